"""Why a UE got nothing in a superframe: a fixed word, and a sentence that is built from it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from iabsim.iab.rules import NO_CELL, NO_DONOR
from iabsim.iab.world.backhaul import Backhaul
from iabsim.iab.world.commitments import Agreement, Commitments
from iabsim.iab.world.deployment import STATION, Deployment
from iabsim.iab.world.draws import OUTAGE, Draws
from iabsim.kernel.log import DELIVERED, EVERYONE, SuperframeLog
from iabsim.kernel.timetable import Timetable
from iabsim.trace.records import Note

NO_DATA = "no-data"
# By word: what it means, and the sentence that a trace shows.
REASONS = {
    "off": ("The UE is switched off.", "switched off"),
    NO_DATA: ("With traffic, its queue was empty throughout. The trace leaves this out.", ""),
    "mbs-down": ("The MBS is down.", "{station} is down"),
    "cell-down": (
        "The SBS that it asked, or would have had, is down.",
        "its cell, {station}, is down",
    ),
    "out-of-reach": (
        "It has no cell, and every link is in outage.",
        "attached to no cell, and hears none",
    ),
    "uplink-lost": (
        "Its report or request never arrived.",
        "attached to no cell, as its {detail} never reached {station}",
    ),
    "collided": (
        "Its report or request never arrived, and the last attempt collided.",
        "attached to no cell, as its {detail} to {station} collided",
    ),
    "downlink-lost": (
        "It missed its answer, allocation or assignment.",
        "attached to no cell, as it missed the {detail} of {station}",
    ),
    "cell-message-lost": (
        "A message between its cell and the MBS never arrived.",
        "attached to {station}, with no backhaul granted for it, as a {detail} was lost",
    ),
    "left-out": (
        "No lost message explains it: it sat out, or the scheme has not placed it.",
        "attached to no cell: the scheme left it out",
    ),
    "overloaded": (
        "More than N_s UEs asked its SBS, which turned them all away.",
        "attached to no cell, as more than N_s UEs asked {station}",
    ),
    "overdrawn": (
        "The UEs asked for more than L blocks, so the MBS granted none.",
        "attached to {station}, but the demands broke (22) and the MBS granted nothing",
    ),
    "not-attached": (
        "A cell admitted it, but it did not attach.",
        "never learned that {station} took it",
    ),
    "not-admitted": (
        "It attached to a cell that did not admit it.",
        "believes it is attached to {station}, which does not serve it",
    ),
    "link-outage": (
        "The link to its cell is in outage. The sentence says if all its other links are too.",
        "its link to {station} is in outage{detail}",
    ),
    "no-path": (
        "Its cell has no path to a donor. The sentence names the link that is broken.",
        "its cell, {station}, has no path to a donor: {detail}",
    ),
    "no-backhaul": (
        "Its share of the backhaul is zero. The sentence says if the MBS knows no path there.",
        "attached to {station}, with no backhaul granted for it{detail}",
    ),
    "over-capacity": ("Its cell admitted more than N_s UEs.", "its cell, {station}, {detail}"),
    "over-grant": ("Its cell claimed more than its grant.", "its cell, {station}, {detail}"),
    "over-band": ("The MBS granted more than the whole band.", "its cell, {station}, {detail}"),
    "no-time": (
        "A handover or an in-band backhaul took all the time, or a signal is too weak to count.",
        "attached to {station}, with no time or signal left for data",
    ),
}

Finding = tuple[str, int, str]  # the word, the station that it is about, and a detail


class Inquiry:
    """Looks into one superframe. `log` holds the signaling that decided it, in its first `rows`."""

    def __init__(
        self,
        deployment: Deployment,
        timetable: Timetable,
        draws: tuple[Draws, int],
        committed: Commitments,
        agreement: Agreement,
        last_stations: list[int],
        backhaul: Backhaul | None,
        log: SuperframeLog,
        rows: int,
    ) -> None:
        self._deployment, self._timetable = deployment, timetable
        self._draws, self._now = draws
        self._committed, self._agreement, self._last_stations = committed, agreement, last_stations
        self._backhaul, self._log, self._rows = backhaul, log, rows
        self._ue_is_on = self._draws.ue_is_on[self._now].tolist()
        self._station_is_on = self._draws.station_is_on[self._now].tolist()

    def note(self, ue: int) -> Note:
        reason, station, detail = self._find(ue)
        stations = self._deployment.stations
        involved = [] if station == NO_CELL else [station]
        if self._backhaul and reason == "no-path":
            detail, above = self._backhaul.why_no_path(station, self._draws, self._now)
            involved = list(dict.fromkeys([station, *above]))
        text = REASONS[reason][1].format(station=stations.names[station], detail=detail)
        about = [stations.addresses.item(one) for one in involved]
        return Note(self._deployment.ue_addresses[ue], text, reason, about)

    def _find(self, ue: int) -> Finding:
        station, mbs = self._committed.attachments[ue], self._deployment.mbs
        if not self._ue_is_on[ue]:
            return "off", NO_CELL, ""
        if self._is_down(mbs):
            return "mbs-down", mbs, ""
        if station == NO_CELL:
            return self._why_unattached(ue)
        if self._is_down(station):
            return "cell-down", station, ""
        if self._backhaul and self._backhaul.hops[station] < 0:
            return "no-path", station, ""
        is_admitted = ue in self._committed.admissions.get(station, ())
        if is_admitted and (breach := self._agreement.breaches.get(station)):
            return breach.reason, station, breach.text
        link = self._draws.link(self._now, ue, self._deployment.column_of[station])
        if is_admitted and link.of(self._draws.states) == OUTAGE:
            return "link-outage", station, "" if self._hears_any(ue) else ", and it hears no cell"
        is_wired = self._backhaul and self._deployment.stations.is_wired[station]
        if is_admitted and (is_wired or self._shares.get(ue)):
            return "no-time", station, ""
        address = self._deployment.stations.addresses.item(station)
        if is_admitted and self._was_refused_by_the_mbs(address, "backhaul-reject"):
            return "overdrawn", station, ""
        for other, kind, _ in self._failures.get(address, ()):
            if other == mbs != station:  # the MBS's own cell needs no radio to hear it
                return "cell-message-lost", station, kind
        if is_admitted and self._backhaul and self._backhaul.routes.donors[station] == NO_DONOR:
            return "no-backhaul", station, ", and the MBS has not heard of that cell's path"
        return "no-backhaul" if is_admitted else "not-admitted", station, ""

    def _hears_any(self, ue: int) -> bool:
        return any(self._draws.states[self._now, ue].data)

    def _why_unattached(self, ue: int) -> Finding:
        address = self._deployment.ue_addresses[ue]
        failures = self._failures.get(address, [])
        holder = self._holders.get(ue, NO_CELL)
        missed = [(station, kind) for station, kind, has_sent in failures if not has_sent]
        for station, kind, has_sent in failures:
            if has_sent and (holder == NO_CELL or not missed):
                word = "collided" if (address, kind) in self._collisions else "uplink-lost"
                return "cell-down" if self._is_down(station) else word, station, kind
        for station in self._committed.refusing - {self._deployment.mbs}:
            if (address, self._deployment.stations.addresses[station]) in self._pairs:
                return "overloaded", station, ""
        mbs_serves = self._deployment.relaying.mbs_serves
        if mbs_serves and self._was_refused_by_the_mbs(address, "access-reject"):
            return "overloaded", self._deployment.mbs, ""
        is_silent = address not in self._senders
        hears_any = self._hears_any(ue)
        if is_silent and (lost_cell := self._dead_cell_of(ue, hears_any)) != NO_CELL:
            return "cell-down", lost_cell, ""
        if holder == NO_CELL and not hears_any:
            return "out-of-reach", NO_CELL, ""
        if missed and (holder != NO_CELL or is_silent):
            return "downlink-lost", *next((m for m in missed if m[0] == holder), missed[0])
        for station, kind in missed:
            if self._would_hide_a_place(address, kind):
                return "downlink-lost", station, kind
        return "left-out" if holder == NO_CELL else "not-attached", holder, ""

    def _was_refused_by_the_mbs(self, address: int, kind: str) -> bool:
        """Where it may have refused for its own cell, or for another donor, its messages tell."""
        deployment = self._deployment
        if deployment.mbs not in self._committed.refusing:
            return False
        if not deployment.relaying.mbs_serves and len(deployment.relaying.donors) == 1:
            return True
        return (deployment.stations.addresses.item(deployment.mbs), address, kind) in self._sent()

    def _sent(self) -> Iterator[tuple[int, int, str]]:
        """The sender, receiver and kind of each transmission that led to the decision."""
        rows = islice(zip(*map(self._log.column, ("src", "dst", "code")), strict=True), self._rows)
        return ((src, dst, self._timetable.messages[code].kind) for src, dst, code in rows)

    def _would_hide_a_place(self, address: int, kind: str) -> bool:
        """Whether a UE that missed this could have been given a place, though no cell holds one:
        a cell missed the same broadcast, or no answer at all reached the UE."""
        messages = self._timetable.messages
        if any(message.kind == kind and message.is_broadcast for message in messages):
            at_stations = (self._failures.get(at, ()) for at in self._deployment.station_at)
            return any(failed == kind for failures in at_stations for _, failed, _ in failures)
        rows = zip(*map(self._log.column, ("dst", "code", "fate")), strict=True)
        return not any(
            (dst, fate) == (address, DELIVERED) and messages[code].kind != "ack"
            for dst, code, fate in islice(rows, self._rows)
        )

    def _dead_cell_of(self, ue: int, hears_any: bool) -> int:
        """Its last cell, if that is down; or its nearest, if that is down and it hears no other."""
        deployment = self._deployment
        candidates = [self._last_stations[ue]]
        if not hears_any:
            apart_m = (
                deployment.stations.xy_m[deployment.cells] - self._draws.ue_xy_m[self._now, ue]
            )
            candidates.append(int(deployment.cells[np.hypot(*apart_m.T).argmin()]))
        return next((s for s in candidates if s != NO_CELL and self._is_down(s)), NO_CELL)

    def _is_down(self, station: int) -> bool:
        return not self._station_is_on[station]

    @cached_property
    def _shares(self) -> dict[int, float]:
        return dict(zip(self._agreement.ues, self._agreement.shares, strict=True))

    @cached_property
    def _holders(self) -> dict[int, int]:
        admissions = self._committed.admissions
        return {ue: s for s, ues in admissions.items() if not self._is_down(s) for ue in ues}

    @cached_property
    def _collisions(self) -> set[tuple[int, str]]:
        messages = self._timetable.messages
        return {(src, messages[code].kind) for src, code in self._log.collisions(self._rows)}

    @cached_property
    def _senders(self) -> set[int]:
        return set(self._log.column("src")[: self._rows])

    @cached_property
    def _pairs(self) -> set[tuple[int, int]]:
        """The sender and the receiver of each message, but for acknowledgements."""
        return {(src, dst) for src, dst, kind in self._sent() if kind != "ack"}

    @cached_property
    def _failures(self) -> dict[int, list[tuple[int, str, bool]]]:
        """By address, each message that failed there: the station at its other end or NO_CELL, its
        kind, and whether this node was the sender."""
        failures: defaultdict[int, list[tuple[int, str, bool]]] = defaultdict(list)
        roster, station_at = self._timetable.roster, self._deployment.station_at
        for src, dst, code in self._log.failures(self._rows):
            message = self._timetable.messages[code]
            if message.kind == "ack" or message.sender == STATION:
                continue
            receivers: Sequence[int] = [dst]
            if dst == EVERYONE:
                receivers = [at for role in message.receivers for at in roster.addresses[role]]
            elif not message.is_broadcast:
                failures[src].append((station_at.get(dst, NO_CELL), message.kind, True))
            for receiver in receivers:
                failures[receiver].append((station_at.get(src, NO_CELL), message.kind, False))
        return failures
