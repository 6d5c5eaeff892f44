"""Granting blocks by what they carry along a UE's whole path, over the trees that the MBS knows."""

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.nodes.network import Network
from iabsim.iab.rules import NO_DONOR
from iabsim.iab.schemes.grants import Granter, Grants
from iabsim.iab.world.relaying import FIBRE_SNR, NO_SNR, USUAL_SHARE
from iabsim.iab.world.routes import Routes

KEPT_FOR_RELAYING = 0.25  # the share of a relay's time that its own UEs cannot take from relaying


class Paths:
    """`mbs_snr` is what the MBS measures of its own link to each cell just now."""

    def __init__(self, network: Network, granter: Granter, routes: Routes, mbs_snr: Floats) -> None:
        self._relaying, self._granter, self._routes = network.relaying, granter, routes
        self._cell_count, self._blocks = network.sbs_count, network.blocks
        self._efficiency = network.efficiency
        self._snr = mbs_snr  # by station, the SNR of the link that feeds it
        if not self._relaying.is_star:
            self._snr = np.maximum(routes.snr, NO_SNR)
            fed = [sbs for sbs, parent in enumerate(routes.parents) if parent == network.mbs_cell]
            self._snr[fed], self._snr[list(self._relaying.donors)] = mbs_snr[fed], FIBRE_SNR
            efficiency = self._efficiency.of_link(self._snr, USUAL_SHARE)
            self._link_gbps: list[float] = (network.backhaul_ghz * efficiency).tolist()

    def first_hop_snr(self) -> Floats:
        """By station, the SNR of the first link on its path, whose blocks its UEs take."""
        return self._snr if self._relaying.is_star else self._snr[list(self._routes.first_links)]

    def usable_gbps(self, alone_gbps: Floats) -> Floats:
        """By (UE, cell): the rate, capped at what the cell's path could carry if idle."""
        if self._relaying.is_star:
            return alone_gbps
        return np.minimum(alone_gbps, self._most_gbps()[: alone_gbps.shape[1]])

    def _most_gbps(self) -> list[float]:
        parents, hops, link_gbps = self._routes.parents, self._routes.hops, self._link_gbps
        most_gbps = [np.inf if donor != NO_DONOR else 0.0 for donor in self._routes.donors]
        for sbs in sorted(range(len(hops)), key=hops.__getitem__):
            if hops[sbs] > 1:  # its parent cannot receive and send at once
                through_gbps = 1 / (1 / link_gbps[sbs] + 1 / link_gbps[parents[sbs]])
                most_gbps[sbs] = min(most_gbps[parents[sbs]], through_gbps)
        return most_gbps

    def grant(self, cells: Ints, alone_gbps: Floats, weights: Floats | None = None) -> Grants:
        """Grant each donor's blocks to the UEs in its tree, up to what the relays can pass on.

        The returned price is the mean of the donors' prices. `prices_gbps` then has, for each cell,
        the price at its own donor.
        """
        relaying, routes, snr = self._relaying, self._routes, self._snr
        if relaying.is_star:
            grants = self._granter.grant(cells, alone_gbps, snr, weights)
            self.prices_gbps = np.full(len(snr), grants.price_gbps)
            return grants
        access_gbps = alone_gbps / np.bincount(cells)[cells]
        cell_gbps = np.bincount(cells, access_gbps, relaying.stations)
        wanted_gbps = access_gbps * np.take(self._deliverable_parts(cell_gbps.tolist()), cells)
        if relaying.is_in_band:  # a donor's own UEs take its time as a link would
            own_snr = np.maximum(
                self._efficiency.sinr_for(cell_gbps / relaying.bandwidth_ghz), NO_SNR
            )
            snr = np.where(relaying.is_donor(), own_snr, snr)
        all_pools = np.array(routes.pools)
        pools, links = all_pools[cells], np.take(routes.first_links, cells)
        # However busy its relays are, a UE keeps as much of the floor as its path could bring it.
        floor_gbps = self._granter.floor_gbps(snr[links])
        floor_gbps = np.minimum(floor_gbps, np.take(self._most_gbps(), cells))
        wanted_gbps = np.maximum(wanted_gbps, np.minimum(access_gbps, floor_gbps))
        blocks, prices_gbps = np.zeros(len(cells), int), np.zeros(relaying.stations)
        total_gbps, donors_gbps = float(wanted_gbps[pools == NO_DONOR].sum()), []
        interfere = len(relaying.donors) > 1 or max(routes.hops) > 1
        for donor in relaying.donors:
            if len(ues := np.flatnonzero((pools == donor) & (wanted_gbps > 0))):
                own = None if weights is None else weights[ues]
                grants = self._granter.grant_for_rates(links[ues], wanted_gbps[ues], snr, own)
                blocks[ues] = self._with_spare(grants.blocks) if interfere else grants.blocks
                prices_gbps[all_pools == donor] = grants.price_gbps
                total_gbps += grants.throughput_gbps
                donors_gbps.append(grants.price_gbps)
        self.prices_gbps = prices_gbps[: self._cell_count]
        return Grants(blocks, sum(donors_gbps) / max(len(donors_gbps), 1), total_gbps)

    def _with_spare(self, blocks: Ints) -> Ints:
        """Hand out the spare blocks too, since interference makes each carry less than expected."""
        return np.minimum(
            blocks * self._blocks // max(int(blocks.sum()), 1), self._granter.most_blocks
        )

    def _deliverable_parts(self, cell_gbps: list[float]) -> list[float]:
        """By cell, the share of its UEs' rates that half-duplex relays on its path can deliver.

        A relay that is short of time serves its own UEs first, since their data takes one link
        less.
        """
        parents, hops, link_gbps = self._routes.parents, self._routes.hops, self._link_gbps
        own_parts = [float(donor != NO_DONOR) for donor in self._routes.donors]
        passed_parts, passed_gbps, sending = ([start] * len(hops) for start in (1.0, 0.0, 0.0))
        downward = sorted((s for s in range(len(hops)) if hops[s]), key=hops.__getitem__)
        for sbs in reversed(downward):
            own_time = cell_gbps[sbs] / link_gbps[sbs]
            own_time += self._relaying.is_in_band and cell_gbps[sbs] > 0
            passing_time = passed_gbps[sbs] / link_gbps[sbs] + sending[sbs]
            if own_time + passing_time > 1:
                left = min(max(1 - own_time, KEPT_FOR_RELAYING), passing_time)
                own_parts[sbs] = min((1 - left) / own_time, 1) if own_time else 1
                passed_parts[sbs] = left / passing_time if passing_time else 1
            gbps = own_parts[sbs] * cell_gbps[sbs] + passed_parts[sbs] * passed_gbps[sbs]
            passed_gbps[parents[sbs]] += gbps
            sending[parents[sbs]] += gbps / link_gbps[sbs]
        for sbs in downward:
            own_parts[sbs] *= passed_parts[parents[sbs]]
            passed_parts[sbs] *= passed_parts[parents[sbs]]
        return own_parts
