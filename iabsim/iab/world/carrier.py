"""From what the nodes have committed to, to what each UE's link carries.

While nobody commits to anything new, the rates of many superframes are worked out at once.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats
from iabsim.iab.rules import NO_CELL
from iabsim.iab.world.commitments import Agreement, Commitments, agree
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.handovers import Move, note_moves
from iabsim.iab.world.links import Links
from iabsim.iab.world.rates import Allocation, Rates, Relayed, rates_of
from iabsim.iab.world.routes import Routes
from iabsim.kernel.encoding import new_tuple

FIRST_LOOK_AHEAD = 8  # superframes; it doubles for as long as nothing changes


class Setting(NamedTuple):
    """All that the agreement depends on. The last two are None in the paper's star."""

    committed: Commitments
    off: frozenset[int]
    lasting: Collection[int]  # the stations whose admissions last
    routes: Routes | None
    links: Links | None


# The attached UEs and their rates, every UE's throughput, and the handovers.
Outcome = tuple[Allocation, Rates, list[float], list[Move]]


class Carrier:
    """`carry` must be called for every superframe, in order."""

    agreement: Agreement

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self.last_stations = [NO_CELL] * deployment.ue_count
        self._setting: Setting | None = None
        self._ahead: Iterator[Outcome] = iter(())
        self._look_ahead = FIRST_LOOK_AHEAD

    def carry(self, draws: Draws, now: int, setting: Setting) -> Outcome:
        """The outcome of the superframe at `now` in the draws. A prelude stays at `now` = 0."""
        if setting != self._setting:
            self._ahead = self._begin(draws, now, setting)
        elif now and (outcome := next(self._ahead, None)):
            return outcome
        else:
            self._look_ahead = max(FIRST_LOOK_AHEAD, min(2 * self._look_ahead, len(draws.states)))
            self._ahead = self._work_out(draws, now, [])
        return next(self._ahead)

    def _begin(self, draws: Draws, now: int, setting: Setting) -> Iterator[Outcome]:
        committed, off, lasting, routes, links = setting
        self._setting = new_tuple(Setting, (committed.copy(), off, set(lasting), routes, links))
        self._links, self._look_ahead = links, FIRST_LOOK_AHEAD if lasting else 1
        self.agreement = agreement = agree(self._deployment, committed, off, routes, lasting)
        ue, station = np.array(agreement.ues, np.intp), np.array(agreement.stations, np.intp)
        self._held = ue, station, np.array(agreement.shares)
        return self._work_out(draws, now, note_moves(self.last_stations, agreement))

    def _work_out(self, draws: Draws, now: int, moves: list[Move]) -> Iterator[Outcome]:
        """From `now` on; only that superframe can have handovers. A tree is served for one
        superframe at a time, unless its links are the same in each."""
        (ue, station, share), mesh = self._held, draws.mesh
        varies = mesh and (self._deployment.relaying.is_in_band or mesh.steady_snr is None)
        count = 1 if varies else min(self._look_ahead, len(draws.states) - now)
        marks = bytearray(count * len(ue))
        for place, _, _, _ in moves:
            marks[place] = True
        handed_over: Bools = np.frombuffer(marks, bool)
        if count == 1:
            allocation = new_tuple(Allocation, (now, ue, station, share, handed_over))
            rates, by_ue_gbps = self._carried(draws, now, allocation)
            yield allocation, rates, by_ue_gbps.tolist(), moves
            return
        handed_over = handed_over.reshape(count, len(ue))
        span = Allocation(np.arange(now, now + count)[:, None], *self._held, handed_over)
        (access, backhaul, throughput, sinr, carried), by_ue_gbps = self._carried(draws, now, span)
        for row in range(count):
            allocation = new_tuple(Allocation, (now + row, ue, station, share, handed_over[row]))
            by_row = access[row], backhaul[row], throughput[row], sinr[row], carried
            yield allocation, new_tuple(Rates, by_row), by_ue_gbps[row].tolist(), moves
            moves = []

    def _carried(self, draws: Draws, now: int, allocation: Allocation) -> tuple[Rates, Floats]:
        """The attached UEs' rates, and every UE's throughput."""
        links = self._links
        relayed = Relayed(links, draws.mesh.snr_in(now), 0) if links and draws.mesh else None
        rates = rates_of(self._deployment, draws, allocation, relayed)
        by_ue_gbps = np.zeros((*rates.throughput_gbps.shape[:-1], self._deployment.ue_count))
        by_ue_gbps.T[allocation.ue] = rates.throughput_gbps.T
        return rates, by_ue_gbps
