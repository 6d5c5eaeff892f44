"""Grants each backhaul block where it carries most, and works out what a UE adds to its cell."""

from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.errors import UsageError
from iabsim.iab.nodes.network import Network
from iabsim.iab.world.bound import water_fill

FLOOR_PRIORITY = 1e6  # above any rate in Gbit/s
MOST_REFINEMENTS = 200  # a handful are enough, unless the backhaul SNR is far below 0 dB
CANDIDATES_PER_BLOCK = 2


class Grants(NamedTuple):
    blocks: Ints  # for each UE
    price_gbps: float  # what one more block would have carried
    throughput_gbps: float  # what the MBS expects the blocks to carry


class Granter:
    """`floor_blocks` go first to each UE that can use them; "auto" is 4, or L / 2N if less."""

    def __init__(self, network: Network, floor_blocks: int | str, limit_to_l_max: bool) -> None:
        self._network, self._blocks, self._band_ghz = network, network.blocks, network.backhaul_ghz
        self._law, self._shares_power = network.efficiency, network.relaying.shares_power
        self.efficiency = self._law.of_link
        self.floor_blocks = min(4, network.blocks // (2 * network.ue_count))
        if isinstance(floor_blocks, int):
            self.floor_blocks = floor_blocks
        if self.floor_blocks > network.blocks:
            raise UsageError(
                f"floor_blocks is {floor_blocks}. Lower it to backhaul.blocks or less."
            )
        self.most_blocks = network.max_blocks_per_ue if limit_to_l_max else network.blocks

    def access_alone_gbps(self, sinr_db: Floats) -> Floats:
        """The access rate of equation (15), for a UE that has its cell to itself."""
        return self._network.access_ghz * self._law.at_db(sinr_db)

    def floor_gbps(self, snr: Floats) -> Floats:
        """The rate that `floor_blocks` carry over a link that has no other blocks."""
        share = self.floor_blocks / self._blocks
        return self._band_ghz * share * self.efficiency(snr, share)

    def grant(
        self, sbs: Ints, alone_gbps: Floats, backhaul_snr: Floats, weights: Floats | None = None
    ) -> Grants:
        """`sbs` and `alone_gbps` are by attached UE, and `backhaul_snr` is by SBS."""
        return self.grant_for_rates(sbs, alone_gbps / np.bincount(sbs)[sbs], backhaul_snr, weights)

    def grant_for_rates(
        self, sbs: Ints, access_gbps: Floats, backhaul_snr: Floats, weights: Floats | None = None
    ) -> Grants:
        """Give each UE the floor that it can use, and then each block to the UE where it carries
        most.

        A block's worth falls slowly as its cell's share of the band grows, and to nothing once its
        UE's backhaul matches its access rate. The UEs of one cell take blocks in turn. So do any
        UEs whose blocks are worth the same, as under shared power or at the cap on efficiency.
        `weights` multiply the worth of each UE's blocks.
        """
        block_ghz, total_blocks = self._band_ghz / self._blocks, self._blocks
        snr = backhaul_snr[sbs]
        wanted = self._wanted_blocks(sbs, access_gbps, snr, total_blocks)
        is_plain = (weights is None or weights.min() == weights.max()) and not self._shares_power
        if is_plain and wanted.sum() > CANDIDATES_PER_BLOCK * total_blocks:
            most_won = self._most_won(sbs, wanted, backhaul_snr)
            wanted = self._wanted_blocks(sbs, access_gbps, snr, most_won)
            if self._law.is_capped:  # leave room for capped UEs to take turns
                most_won = np.maximum(most_won, CANDIDATES_PER_BLOCK * total_blocks // len(sbs))
            wanted = np.minimum(wanted, most_won + self.floor_blocks)

        # A candidate for each block that a UE can use; the last of them only in part.
        counts = np.ceil(wanted).astype(np.intp)
        owner = np.repeat(np.arange(len(sbs)), counts)
        turn = np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
        used = np.minimum(wanted[owner] - turn, 1)
        is_floor = turn < self.floor_blocks
        tier = ~is_floor * (1 + (used < 1))  # floors, then whole blocks, then parts
        order = np.argsort((sbs[owner] * 3 + tier) * total_blocks + turn, kind="stable")
        owner, turn, used, is_floor = owner[order], turn[order], used[order], is_floor[order]
        cell = sbs[owner]
        by_cell = np.bincount(cell)
        earlier = np.arange(len(owner)) - (by_cell.cumsum() - by_cell)[cell]
        cell_snr = snr[owner]
        before, after = (
            self.efficiency(cell_snr, n / total_blocks) for n in (earlier, earlier + 1)
        )
        worth_gbps = block_ghz * (used * after - earlier * (before - after))
        if weights is not None:
            worth_gbps *= weights[owner]

        price_gbps = 0.0
        if len(owner) > total_blocks:
            priority = worth_gbps + is_floor * FLOOR_PRIORITY * (self.floor_blocks - turn)
            if self._law.is_capped or self._shares_power:
                ranked = np.lexsort((turn, -priority))
            else:
                ranked = np.argpartition(-priority, total_blocks)
            price_gbps = float(worth_gbps[ranked[total_blocks]])
            owner = owner[ranked[:total_blocks]]
        blocks = np.bincount(owner, minlength=len(sbs))
        efficiency = self.efficiency(snr, np.bincount(sbs, blocks)[sbs] / total_blocks)
        throughput_gbps = np.minimum(access_gbps, blocks * block_ghz * efficiency).sum()
        return Grants(blocks, price_gbps, float(throughput_gbps))

    def _wanted_blocks(
        self, sbs: Ints, access_gbps: Floats, snr: Floats, most_held: Floats | int
    ) -> Floats:
        """How many blocks each UE needs to carry its access rate; the last may be a fraction.

        A block carries less the more blocks its cell holds, so this iterates. The counts only rise,
        and stop at the smallest that are enough.
        """
        block_ghz, cell_blocks = self._band_ghz / self._blocks, np.ones(len(sbs))
        for _ in range(MOST_REFINEMENTS):
            block_gbps = block_ghz * self.efficiency(snr, cell_blocks / self._blocks)
            wanted = np.minimum(access_gbps / np.maximum(block_gbps, 1e-30), self.most_blocks)
            held = np.minimum(np.bincount(sbs, np.ceil(wanted))[sbs], most_held)
            if (held <= cell_blocks).all():
                break
            cell_blocks = np.maximum(held, 1)
        return wanted

    def _most_won(self, sbs: Ints, wanted: Floats, backhaul_snr: Floats) -> Floats:
        """An upper bound on the blocks that each UE's cell can win, so that fewer need ranking."""
        snr = np.maximum(backhaul_snr, 1e-200)
        whole_blocks = np.bincount(sbs, np.floor(wanted), len(snr))
        band_blocks = self._blocks + len(snr)
        return np.ceil(band_blocks * water_fill(whole_blocks / band_blocks, snr))[sbs] + 2

    def cell_surplus_gbps(self, ues: Any, total_gbps: Any, snr: Any, price_gbps: Any) -> Floats:
        """A cell's throughput less the price of its blocks, if it takes the most profitable number.

        `total_gbps` is the sum of what its `ues` UEs would each get with the cell to themselves.
        """
        band_ghz, access_gbps = self._band_ghz, total_gbps / np.maximum(ues, 1)
        share = access_gbps / band_ghz / (self.efficiency(snr, 1 / self._network.sbs_count) + 1e-30)
        share = access_gbps / band_ghz / (self.efficiency(snr, share) + 1e-30)
        profitable = self._profitable_share(snr, price_gbps * self._blocks / band_ghz)
        share = np.minimum(share, np.maximum(profitable, ues * self.floor_blocks / self._blocks))
        share = np.minimum(share, np.minimum(ues * self.most_blocks / self._blocks, 1))
        carried_gbps = np.minimum(access_gbps, band_ghz * share * self.efficiency(snr, share))
        return carried_gbps - price_gbps * self._blocks * share

    def _profitable_share(self, snr: Any, price_efficiency: Any) -> Floats:
        """The share of the band at which a link's marginal rate has fallen to the price."""
        law = self._law
        if self._shares_power:  # every block carries the same, so all are worth it or none
            return 1.0 * (law.at(snr) > price_efficiency)
        # Shannon's marginal rate is close to log2(snr / share / e).
        share = snr / (np.e * law.sinr_for(price_efficiency) + 1e-30)
        if law.is_capped:  # the marginal rate is the cap, until the link falls below the cap
            return np.maximum(share, snr / law.sinr_for(law.most)) * (price_efficiency < law.most)
        return share

    def contributions_gbps(
        self,
        ues: Any,
        total_gbps: Any,
        alone_gbps: Floats,
        snr: Any,
        price_gbps: Any,
        heir_gbps: Any = 0.0,
    ) -> Floats:
        """What each UE adds to the surplus of its cell, which has `ues` UEs, this one included.

        `heir_gbps` is the rate that the UE next in line for its place would have with the cell to
        itself, or 0 if there is no such UE.
        """
        leaves = np.array([[0], [1]])
        with_ue, without_ue = self.cell_surplus_gbps(
            ues - leaves * (heir_gbps == 0),
            np.maximum(total_gbps - leaves * (alone_gbps - heir_gbps), 0),
            snr,
            price_gbps,
        )
        return with_ue - without_ue
