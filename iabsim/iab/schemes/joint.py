"""Joint: the MBS optimises association and blocks together."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.nodes.roles import Mbs
from iabsim.iab.rules import NO_CELL
from iabsim.iab.schemes.grants import Granter, Grants
from iabsim.iab.schemes.mbs_chooses import MbsChooses
from iabsim.iab.schemes.paths import Paths
from iabsim.system.scheme import shared

PRICE_ROUNDS = 3
MIN_GAIN_GBPS = 1e-6


class Joint(MbsChooses):
    """Alternates between choosing the UEs' cells and finding the price of a block.

    At a given price, each cell's surplus is independent of the others'. A cell carries the mean of
    its UEs' access rates, so without l_max it is best to have one UE in each cell, and that is an
    assignment problem. With l_max, cells need more UEs, which a local search adds.
    """

    class Options(MbsChooses.Options):
        limit_to_l_max: bool = shared("backhaul.limit_all_schemes")

    @cached_property
    def granter(self) -> Granter:
        return Granter(self.network, 0, self.options.limit_to_l_max)

    def decide(self, mbs: Mbs, reports: Sequence[Any]) -> tuple[list[int], list[int]]:
        network, routes = self.network, mbs.routes()
        paths = Paths(network, self.granter, routes, mbs.backhaul_snr())
        snr = paths.first_hop_snr()[: network.sbs_count]
        alone_gbps = self.reported_gbps(reports, self.granter)
        links: Any = alone_gbps.nonzero()
        usable_gbps = paths.usable_gbps(alone_gbps)

        plans: list[tuple[Ints, Ints, Grants]] = []
        prices_gbps = np.zeros(network.sbs_count)  # of a block, at each cell's donor
        for _ in range(PRICE_ROUNDS):
            cells = self._associate(links, usable_gbps, snr, prices_gbps)
            ues: Ints = np.flatnonzero(cells != NO_CELL)
            if not len(ues):
                prices_gbps /= 2
                continue
            grants = paths.grant(cells[ues], alone_gbps[ues, cells[ues]])
            plans.append((cells, ues, grants))
            found_gbps = paths.prices_gbps
            if (found_gbps == prices_gbps).all():
                break
            # Later rounds move only halfway, since the price jumps as cells join or leave.
            prices_gbps = np.where(prices_gbps, (prices_gbps + found_gbps) / 2, found_gbps)

        blocks = np.zeros(network.ue_count, int)
        if plans:
            # Of equal plans the first wins. Rounding must not choose: processors differ in it.
            enough_gbps = max(plan[2].throughput_gbps for plan in plans) - MIN_GAIN_GBPS
            cells, ues, grants = next(p for p in plans if p[2].throughput_gbps >= enough_gbps)
            blocks[ues] = grants.blocks
        return self.without_the_unfed(cells, blocks)

    def _associate(
        self, links: tuple[Ints, Ints], alone_gbps: Floats, snr: Floats, prices_gbps: Floats
    ) -> Ints:
        from scipy.optimize import linear_sum_assignment  # slow to import, and only needed here

        network = self.network
        surplus_gbps = np.zeros(alone_gbps.shape)
        surplus_gbps[links] = self.granter.cell_surplus_gbps(
            1, alone_gbps[links], snr[links[1]], prices_gbps[links[1]]
        )
        surplus_gbps = np.maximum(surplus_gbps, 0) + 1e-6 * alone_gbps  # ties go to the stronger
        ues, sbs = linear_sum_assignment(surplus_gbps, maximize=True)
        cells = np.full(network.ue_count, NO_CELL)
        cells[ues] = np.where(alone_gbps[ues, sbs] > 0, sbs, NO_CELL)
        if self.granter.most_blocks < network.blocks:
            while self._move_ues(cells, links, alone_gbps, snr, prices_gbps):
                pass
        return cells

    def _move_ues(
        self,
        cells: Ints,
        links: tuple[Ints, Ints],
        alone_gbps: Floats,
        snr: Floats,
        prices_gbps: Floats,
    ) -> bool:
        """Make the best moves that touch different cells; return whether there was any."""
        network, (ue, sbs) = self.network, links
        placed = np.flatnonzero(cells != NO_CELL)
        homes, own_gbps = cells[placed], alone_gbps[placed, cells[placed]]
        loads = np.bincount(homes, minlength=network.sbs_count)

        def surplus_gbps(cell: Ints, joining: int, rate_gbps: Floats) -> Floats:
            """The surplus of each `cell` once a UE with that rate has joined (1) or left (-1)."""
            # Cap each rate at what l_max allows, or a strong UE's excess would hide a weak UE.
            band = np.maximum(loads + joining, 1) * self.granter.most_blocks / network.blocks
            useful_gbps = (
                network.backhaul_ghz * band * self.granter.efficiency(snr, np.minimum(band, 1))
            )
            totals_gbps = np.bincount(homes, np.minimum(own_gbps, useful_gbps[homes]), len(loads))
            total_gbps = totals_gbps[cell] + joining * np.minimum(rate_gbps, useful_gbps[cell])
            return self.granter.cell_surplus_gbps(
                loads[cell] + joining, np.maximum(total_gbps, 0), snr[cell], prices_gbps[cell]
            )

        now_gbps = surplus_gbps(np.arange(len(loads)), 0, np.zeros(len(loads)))

        def change_gbps(cell: Ints, joining: int, rate_gbps: Floats) -> Floats:
            return surplus_gbps(cell, joining, rate_gbps) - now_gbps[cell]

        leaving_gbps = np.zeros(network.ue_count)
        leaving_gbps[placed] = change_gbps(homes, -1, own_gbps)
        is_open = (loads[sbs] < network.max_ues_per_sbs) & (cells[ue] != sbs)
        moving_gbps = is_open * (leaving_gbps[ue] + change_gbps(sbs, 1, alone_gbps[links]))
        gains_gbps = np.concatenate([moving_gbps, leaving_gbps[placed]])
        movers = np.concatenate([ue, placed])
        goals = np.concatenate([sbs, np.full(len(placed), NO_CELL)])
        good = np.flatnonzero(gains_gbps > MIN_GAIN_GBPS)
        good = good[np.argsort(-gains_gbps[good])]
        touched: set[int] = set()
        for mover, goal in zip(movers[good].tolist(), goals[good].tolist(), strict=True):
            involved = {int(cells[mover]), goal} - {NO_CELL}
            if not involved & touched:
                touched |= involved
                cells[mover] = goal
        return bool(touched)
