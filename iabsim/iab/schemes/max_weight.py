"""Max-weight: the MBS serves the longest queues over the fastest links."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Mbs
from iabsim.iab.rules import NO_CELL
from iabsim.iab.scenario.traffic import MBIT_PER_MB
from iabsim.iab.schemes.grants import Granter
from iabsim.iab.schemes.mbs_chooses import MbsChooses
from iabsim.iab.schemes.paths import Paths
from iabsim.system.scheme import shared

LOAD_MEMORY_SUPERFRAMES = 50
LEAST_LOAD = 0.25  # as a share of the mean load: even a quiet UE may get a file at any moment
LEAST_NEED_GBPS = 1e-3
MATCHING_GAIN = 1.02  # a matching puts some UEs in poor cells, so it must be worth this much more
TIE = 1e-3  # between cells that both meet a need, the faster wins
MOST_SPARE_ROUNDS = 4

Offers = list[list[list[Any]]]  # by UE and heard cell: the cell, the rate, and its cost in band


class MaxWeight(MbsChooses):
    """Weights each UE by its need: its queue, plus the data likely to arrive in this superframe.

    UEs pick cells in turn, and each takes only the time that it needs. So at a light load, every UE
    has a good cell in case a file arrives. If that leaves needs unmet, a matching by weight times
    rate first gives each cell to one UE. Blocks are granted by weight times marginal rate, up to
    each UE's need, and any that are left over speed up the files.
    """

    class Options(MbsChooses.Options):
        limit_to_l_max: bool = shared("backhaul.limit_all_schemes")

    def __init__(self, network: Network, episode: int = 0) -> None:
        super().__init__(network, episode)
        self._loads_gbps, self._samples = np.zeros(network.ue_count), 0

    @cached_property
    def granter(self) -> Granter:
        return Granter(self.network, 0, self.options.limit_to_l_max)

    def decide(self, mbs: Mbs, reports: Sequence[Any]) -> tuple[list[int], list[int]]:
        network, needs_gbps = self.network, self._needs_gbps(mbs)
        weights: Floats = np.ones(network.ue_count)  # with full buffers, all queues are alike
        if network.has_queues:
            weights = needs_gbps / needs_gbps.max()
        paths = Paths(network, self.granter, mbs.routes(), mbs.backhaul_snr())
        alone_gbps = self.reported_gbps(reports, self.granter)
        usable_gbps = paths.usable_gbps(alone_gbps)
        cells, wanted_gbps = self._place(usable_gbps, self._band_costs(paths), weights, needs_gbps)
        blocks, ues = np.zeros(network.ue_count, int), np.flatnonzero(cells != NO_CELL)
        if len(ues):
            homes, wanted_gbps = cells[ues], wanted_gbps[ues]
            as_if_alone_gbps = wanted_gbps * np.bincount(homes)[homes]
            granted = paths.grant(homes, as_if_alone_gbps, weights[ues]).blocks
            useful = np.ceil(granted * usable_gbps[ues, homes] / wanted_gbps)
            pools = np.take(mbs.routes().pools, homes)
            for pool in np.unique(pools[granted > 0]):
                own = pools == pool
                blocks[ues[own]] = self._with_spare(granted[own], useful[own])
        return self.without_the_unfed(cells, blocks)

    def _needs_gbps(self, mbs: Mbs) -> Floats:
        gbps_per_mb = MBIT_PER_MB / self.network.superframe_ms
        if self.network.has_queues and mbs.superframe > 0:
            self._samples = min(self._samples + 1, LOAD_MEMORY_SUPERFRAMES)
            self._loads_gbps += (gbps_per_mb * mbs.arrived_mb() - self._loads_gbps) / self._samples
        likely_gbps = np.maximum(self._loads_gbps, LEAST_LOAD * self._loads_gbps.mean())
        return gbps_per_mb * mbs.queues_mb() + likely_gbps + LEAST_NEED_GBPS

    def _band_costs(self, paths: Paths) -> Floats:
        """By cell, the share of its donor's band that 1 Gbit/s takes, in units of a cell's time."""
        network = self.network
        busy_cells = min(network.ue_count, network.sbs_count) / len(network.relaying.donors)
        snr = paths.first_hop_snr()[: network.sbs_count]
        band_gbps = network.backhaul_ghz * self.granter.efficiency(snr, min(1 / busy_cells, 1))
        costs = busy_cells / np.maximum(band_gbps, 1e-9)
        return costs * ~network.relaying.is_donor()[: network.sbs_count]

    def _place(
        self, usable_gbps: Floats, band_costs: Floats, weights: Floats, needs_gbps: Floats
    ) -> tuple[Ints, Floats]:
        """Each UE's cell, and the rate for which that cell has time."""
        heard: Offers = [[] for _ in weights]
        links = usable_gbps.nonzero()
        columns = (*links, usable_gbps[links], band_costs[links[1]])
        for ue, *offer in zip(*(column.tolist() for column in columns), strict=True):
            heard[ue].append(offer)
        best_gbps = usable_gbps.max(1)
        order = np.argsort(-weights * best_gbps, kind="stable").tolist()
        in_turn = self._fill(order, heard, needs_gbps.tolist())
        least_worth = MATCHING_GAIN * weights @ in_turn[1]
        if weights @ np.minimum(needs_gbps, best_gbps) <= least_worth:
            return in_turn

        from scipy.optimize import linear_sum_assignment  # slow to import

        net_gbps = usable_gbps / (1 + usable_gbps * band_costs)
        worths = weights[:, None] * np.minimum(net_gbps, needs_gbps[:, None]) + TIE * net_gbps
        matches = zip(*(c.tolist() for c in linear_sum_assignment(worths, True)), strict=True)
        cell_of = {ue: sbs for ue, sbs in matches if usable_gbps[ue, sbs]}
        for ue, sbs in cell_of.items():
            heard[ue] = [offer for offer in heard[ue] if offer[0] == sbs]
        matched = self._fill(
            sorted(order, key=lambda ue: ue not in cell_of), heard, needs_gbps.tolist()
        )
        return matched if weights @ matched[1] > least_worth else in_turn

    def _fill(
        self, order: list[int], heard: Offers, needs_gbps: list[float]
    ) -> tuple[Ints, Floats]:
        """Each UE in turn takes the cell where a bit costs least access time and backhaul."""
        network = self.network
        cells, wanted_gbps = [NO_CELL] * network.ue_count, [0.0] * network.ue_count
        free, places = [1.0] * network.sbs_count, [network.max_ues_per_sbs] * network.sbs_count
        for ue in order:
            offers = [
                (1 / (free[sbs] * gbps) + band_cost, sbs, gbps)
                for sbs, gbps, band_cost in heard[ue]
                if free[sbs] > 1e-9 and places[sbs]
            ]
            if offers:
                _, sbs, gbps = min(offers)
                cells[ue], wanted_gbps[ue] = sbs, min(needs_gbps[ue], free[sbs] * gbps)
                free[sbs] -= wanted_gbps[ue] / gbps
                places[sbs] -= 1
        return np.array(cells), np.array(wanted_gbps)

    def _with_spare(self, granted: Ints, useful: Floats) -> Ints:
        """Share out one donor's spare blocks in proportion to the grants, up to what is useful."""
        blocks, most = granted, np.minimum(np.maximum(useful, granted), self.granter.most_blocks)
        for _ in range(MOST_SPARE_ROUNDS):
            spare, claims = self.network.blocks - blocks.sum(), granted * (blocks < most)
            if not (spare and claims.any()):
                break
            # Rounding the running sum hands out every block.
            more = np.diff(spare * claims.cumsum() // claims.sum(), prepend=0)
            blocks = np.minimum(blocks + more, most).astype(int)
        return blocks
