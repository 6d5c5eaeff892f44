"""The cell of `a3`, as the source and as the target of handovers."""

from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Sbs
from iabsim.iab.schemes.a3.options import A3Options
from iabsim.iab.schemes.a3.phases import NEXT_STEP, RELEASE
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import START

SHUNNED_REPORTS = 4  # for this many intervals, a target that did not take a UE is its last choice


class SbsProgram:
    def __init__(self, sbs: Sbs, network: Network, options: A3Options) -> None:
        self._sbs, self._places = sbs, network.max_ues_per_sbs
        self._t304 = network.superframes_in(options.t304_ms)
        self._interval = network.superframes_in(options.report_interval_ms)
        self._served: dict[int, int] = {}  # by UE, the number of its completion
        self._reserved: dict[int, int] = {}  # by UE, the superframe in which that lapses
        self._asked: dict[int, dict[int, int]] = {}  # by UE and target, the superframe
        self._releases: dict[int, dict[int, int]] = {}  # by cell and UE: those sent last, or owed
        self._owed: set[int] = set()  # the cells that have not confirmed them
        self._told_load: int | None = 0  # None if the MBS may not know it
        self._share = 0.0  # of the band, for the whole cell
        self._admitted: dict[int, float] = {}
        self._retry_at: int | None = None

    def run(self) -> Program:
        sbs = self._sbs
        while True:
            phase = yield sbs.until_news(self._retry_at)
            if phase == START:
                self._look_back()
            if not sbs.is_on:
                continue
            self._act_as_source()
            self._act_as_target()
            # It tells the MBS of a new load only once, when all the handovers are over.
            while self._told_load != len(self._served) and phase in NEXT_STEP:
                yield sbs.until(phase := NEXT_STEP[phase])
                self._act_as_source()
                self._act_as_target()
            if self._told_load != len(self._served) and phase == RELEASE:
                self._told_load = len(self._served)
                sbs.send(sbs.parent, m.CELL_LOAD, self._told_load)
            self._take_grant()

    def _look_back(self) -> None:
        """What failed in the last superframe is tried again, at once and then at intervals."""
        sbs, now = self._sbs, self._sbs.superframe
        self._owed.update(sbs.unconfirmed(m.CONTEXT_RELEASE))
        self._releases = {cell: self._releases[cell] for cell in self._owed}
        if sbs.unconfirmed(m.CELL_LOAD) or not sbs.is_on:
            self._told_load = None
        if not sbs.is_on:
            self._retry_at = None
            return
        self._served = {ue: number for ue, number in self._served.items() if sbs.hears(ue)}
        if self._retry_at is None or now >= self._retry_at:
            self._retry_at = now + self._interval if self._owed else None
            for cell in sorted(self._owed):
                for release in self._releases[cell].items():
                    sbs.send(cell, m.CONTEXT_RELEASE, *release)
            self._owed.clear()

    def _act_as_source(self) -> None:
        sbs = self._sbs
        for ue, (_, *neighbours), (_, *snr_db) in sbs.collect(m.A3_REPORT):
            if ue in self._served:
                sbs.send(self._target_for(ue, neighbours, snr_db), m.HANDOVER_REQUEST, ue)
        for target, ue, accepted in sbs.collect(m.HANDOVER_ANSWER):
            if accepted and ue in self._served:
                sbs.send(ue, m.HANDOVER_COMMAND, target)
        for _, ue, number in sbs.collect(m.CONTEXT_RELEASE):
            if self._served.get(ue, number) < number:
                del self._served[ue]
                self._asked.pop(ue, None)

    def _target_for(self, ue: int, neighbours: list[int], snr_db: list[float]) -> int:
        """The best neighbour not lately asked about this UE, or else the one asked longest ago."""
        now, asked = self._sbs.superframe, self._asked.setdefault(ue, {})
        forgiven = now - SHUNNED_REPORTS * self._interval
        turns = (max(asked.get(cell, forgiven), forgiven) for cell in neighbours)
        _, _, place = min(
            zip(turns, (-level_db for level_db in snr_db), range(len(snr_db)), strict=True)
        )
        asked[neighbours[place]] = now
        return neighbours[place]

    def _act_as_target(self) -> None:
        sbs = self._sbs
        for source, ue in sbs.collect(m.HANDOVER_REQUEST):
            sbs.send(source, m.HANDOVER_ANSWER, ue, self._reserve(ue))
        for (ue,) in sbs.collect(m.RANDOM_ACCESS):
            sbs.send(ue, m.ACCESS_RESPONSE, self._reserve(ue))
        for ue, number, holders in sbs.collect(m.HANDOVER_COMPLETE):
            self._reserved.pop(ue, None)
            self._served[ue] = number
            for cell in holders:
                self._releases.setdefault(cell, {})[ue] = number
                sbs.send(cell, m.CONTEXT_RELEASE, ue, number)

    def _reserve(self, ue: int) -> bool:
        """A place is kept for as long as the UE may try to take it."""
        now = self._sbs.superframe
        self._reserved = {other: end for other, end in self._reserved.items() if end > now}
        if has_room := len({*self._served, *self._reserved, ue}) <= self._places:
            self._reserved[ue] = now + self._t304
        return has_room

    def _take_grant(self) -> None:
        sbs, served = self._sbs, self._served
        for _, ues, parts in sbs.collect(m.LOAD_GRANT):
            self._share = ues / parts if parts else 0.0
            if ues != len(served):
                self._told_load, self._retry_at = None, sbs.superframe + 1
        admitted = dict.fromkeys(served, self._share / max(len(served), 1))
        if admitted != self._admitted:
            self._admitted = admitted
            sbs.admit(admitted, lasting=True)
