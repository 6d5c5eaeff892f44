"""From what the nodes have committed to, to what each UE's link carries.

While nobody commits to anything new, the rates of many superframes are worked out at once.
"""

from collections.abc import Collection, Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Ints
from iabsim.iab.rules import NO_CELL
from iabsim.iab.world.commitments import Agreement, Commitments, agree
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.links import Links
from iabsim.iab.world.rates import Allocation, Rates, Relayed, note_handovers, rates_of
from iabsim.iab.world.routes import Routes

FIRST_LOOK_AHEAD = 8  # superframes; it doubles for as long as nothing changes


class Setting(NamedTuple):
    """All that the agreement depends on. The last two are None in the paper's star."""

    committed: Commitments
    off: frozenset[int]
    lasting: Collection[int]  # the stations whose admissions last
    routes: Routes | None
    links: Links | None


class Outcome(NamedTuple):
    allocation: Allocation
    rates: Rates
    by_ue_gbps: list[float]
    last_station: Ints  # of each attached UE, before this superframe


class Carrier:
    """`carry` must be called for every superframe, in order."""

    agreement: Agreement

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self.last_stations = np.full(deployment.ue_count, NO_CELL)
        self._setting: Setting | None = None
        self._ahead: Iterator[Outcome] = iter(())
        self._look_ahead = FIRST_LOOK_AHEAD

    def carry(self, draws: Draws, now: int, setting: Setting) -> Outcome:
        """The outcome of the superframe at `now` in the draws. A prelude stays at `now` = 0."""
        if setting != self._setting:
            return self._begin(draws, now, setting)
        if now == 0 or not (outcome := next(self._ahead, None)):
            self._ahead = self._unchanged(draws, now, setting.links)
            outcome = next(self._ahead)
        return outcome

    def _begin(self, draws: Draws, now: int, setting: Setting) -> Outcome:
        committed, off, lasting, routes, links = setting
        self._setting = Setting(committed.copy(), off, set(lasting), routes, links)
        self._ahead, self._look_ahead = iter(()), FIRST_LOOK_AHEAD
        self.agreement = agreement = agree(self._deployment, committed, off, routes, lasting)
        ue, station = np.array(agreement.ues, np.intp), np.array(agreement.stations, np.intp)
        before = self.last_stations[ue]
        handed_over = note_handovers(self.last_stations, ue, station)
        self._allocation = Allocation(now, ue, station, np.array(agreement.shares), handed_over)
        return Outcome(
            self._allocation, *self._carried(draws, now, self._allocation, links), before
        )

    def _unchanged(self, draws: Draws, now: int, links: Links | None) -> Iterator[Outcome]:
        """From `now` on. A tree is served for one superframe at a time, unless its links are the
        same in each."""
        count = min(self._look_ahead, len(draws.states) - now)
        self._look_ahead = max(self._look_ahead, 2 * count)
        _, ue, station, share, _ = self._allocation
        held = ue, station, share, np.zeros(len(ue), bool)
        if draws.mesh and (self._deployment.relaying.is_in_band or draws.mesh.steady_snr is None):
            allocation = Allocation(now, *held)
            return iter(
                [Outcome(allocation, *self._carried(draws, now, allocation, links), station)]
            )
        span = Allocation(np.arange(now, now + count)[:, None], *held)
        rates, by_ue_gbps = self._carried(draws, now, span, links)
        return map(
            Outcome,
            (Allocation(superframe, *held) for superframe in range(now, now + count)),
            map(Rates, *rates[:4], repeat(rates.carried)),
            by_ue_gbps,
            repeat(station),
        )

    def _carried(
        self, draws: Draws, now: int, allocation: Allocation, links: Links | None
    ) -> tuple[Rates, Any]:
        """The attached UEs' rates, and every UE's throughput as a list, or one for each row."""
        relayed = Relayed(links, draws.mesh.snr_in(now), 0) if links and draws.mesh else None
        rates = rates_of(self._deployment, draws, allocation, relayed)
        by_ue_gbps = np.zeros((*rates.throughput_gbps.shape[:-1], self._deployment.ue_count))
        by_ue_gbps.T[allocation.ue] = rates.throughput_gbps.T
        return rates, by_ue_gbps.tolist()
