"""The template in which UEs ask cells in turn, cells take their best askers, and the MBS grants."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np

from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Sbs, Ue
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.rules import best_askers
from iabsim.kernel.emulator import Program, Steps
from iabsim.kernel.messages import Load, Message
from iabsim.kernel.timetable import DATA, START, Phase


def take_best(sbs: Sbs, askers: list[Any], admitted: dict[int, float], places: int) -> None:
    """Answer `(ue, merit)` requests, which come best first, and announce the last place."""
    room = places - len(admitted)
    refused: Collection[int] = ()
    if len(askers) > room:
        new = np.array([ue for ue, _ in askers if ue not in admitted], int)
        refused = set(new[~best_askers(0 * new, -np.arange(len(new), dtype=float), room)].tolist())
    for ue, merit in askers:
        if ue in refused:
            sbs.send(ue, m.ACCESS_REJECT, m.Reason.CELL_FULL)
        else:
            admitted[ue] = merit
            sbs.send(ue, m.ACCESS_ACCEPT)
    if len(admitted) >= places and room > 0:
        sbs.broadcast(m.CELL_FULL)


def answer_loads(network: Network, askers: int) -> list[Load]:
    return [
        m.ACCESS_ACCEPT.load(0),  # a UE gets one answer, and a rejection is the larger
        m.ACCESS_REJECT.load(askers, m.Reason.CELL_FULL),
        m.CELL_FULL.load(network.ue_count // network.max_ues_per_sbs),
    ]


class UeChooses(Scheme):
    """A scheme in which each UE asks SBSs in turn, and each SBS admits the best UEs that ask.

    You define `request`, `preferences`, `backhaul_loads` and `obtain_backhaul`, and the program
    `mbs`. That program waits for the end of the phase "demand", collects the SBSs' demands, sends
    the grants and calls `mbs.grant`.
    """

    # Set it to a message from "ue" to "sbs" with one number, the merit, such as
    # `iabsim.iab.messages.SNR_REQUEST`. An SBS admits the UEs with the highest merits.
    request: ClassVar[Message]

    @abstractmethod
    def preferences(self, ue: Ue) -> Iterable[tuple[int, float]]:
        """Return the SBSs that `ue` is to ask in this superframe, best first.

        Each is a pair: the SBS's index, and the merit to send it in `request`.
        """

    @abstractmethod
    def backhaul_loads(self) -> tuple[list[Load], list[Load]]:
        """Return two lists of loads: for the SBSs' demands, and for the MBS's grants.

        The demands travel in the phase "demand", and the grants in the phase "grant".
        """

    @abstractmethod
    def obtain_backhaul(self, sbs: Sbs, admitted: dict[int, float]) -> Steps[None]:
        """Get backhaul for the UEs that `sbs` has accepted. It is part of the SBS's program.

        `admitted` maps each such UE's index to its merit, and is never empty. Send the demand to
        the MBS, `yield sbs.until("grant")`, and call `sbs.admit` with the UEs' shares.
        """

    @property
    def askers_by_round(self) -> Sequence[int]:
        """For each round of requests, the number of UEs that its phase makes room for."""
        return self.network.planning.askers_by_round

    @cached_property
    def _merit(self) -> Callable[[Any], Any]:
        """The sort key of requests. Rounded merits often tie, and the lower UE index then wins."""
        if self.network.measurements == "nr":
            return lambda request: (request[1], -request.sender)
        return itemgetter(1)

    @cached_property
    def rounds(self) -> list[tuple[str, str]]:
        """For each round, the names of its phase of requests and of its phase of answers.

        The last round's answers travel in the phase "demand".
        """
        count = len(self.askers_by_round)
        if count == 1:
            return [("request", "demand")]
        return [
            (f"request-{n}", f"answer-{n}" if n < count else "demand") for n in range(1, count + 1)
        ]

    def phases(self) -> list[Phase]:
        demands, grants = self.backhaul_loads()
        phases = []
        for askers, (asking, answering) in zip(self.askers_by_round, self.rounds, strict=True):
            loads = answer_loads(self.network, askers)
            phases += [
                Phase(asking, self.request.load(askers, 1.0)),
                Phase(answering, *loads, *(demands if answering == "demand" else ())),
            ]
        return [*phases, Phase("grant", *grants), Phase(DATA)]

    def ue(self, ue: Ue) -> Program:
        while True:
            yield ue.until(START)
            yield from self.ask(ue, self.preferences(ue))

    def ask(self, ue: Ue, preferences: Iterable[tuple[int, float]]) -> Steps[None]:
        """Make `ue` ask the SBSs in `preferences`, one a round, and attach if one accepts.

        It skips SBSs that are known to be full. Run it with `yield from`, if you write the program
        `ue` yourself.
        """
        full: Collection[int] = ()
        remaining = iter(preferences)
        for _, answering in self.rounds:
            for sbs, merit in remaining:
                if sbs not in full:
                    ue.send(sbs, self.request, merit)
                    break
            else:
                return
            yield ue.until(answering)
            if ue.collect(m.ACCESS_ACCEPT):
                ue.attach(sbs)
                return
            if not ue.collect(m.ACCESS_REJECT):
                return  # the answer was lost; that SBS may hold a place, so ask no other
            full = {*full, *(notice.sender for notice in ue.collect(m.CELL_FULL))}

    def sbs(self, sbs: Sbs) -> Program:
        places = self.network.max_ues_per_sbs
        while True:
            admitted: dict[int, float] = {}
            for asking, _ in self.rounds:
                yield sbs.until(asking)
                if askers := sbs.collect(self.request):
                    take_best(sbs, sorted(askers, key=self._merit, reverse=True), admitted, places)
            if admitted:
                yield from self.obtain_backhaul(sbs, admitted)
