"""What the links of a backhaul tree carry: their shares of the band, interference and capacity."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.world.commitments import ROUNDING
from iabsim.iab.world.efficiency import Efficiency
from iabsim.iab.world.relaying import TINY_SHARE, USUAL_SHARE, Relaying
from iabsim.iab.world.tree import Trees

# Shannon's bit/s/Hz. Time is shared out as if no link were worse, or a blocked one would take
# nearly all of its parent's, and the parent's own UEs and other children would go dark with it.
LEAST_COUNTED_BITS = 2.0


class Carried(NamedTuple):
    """By (tree, station), of the link that feeds the station."""

    share: Floats
    snr: Floats  # linear and over the whole band, as is the next
    sinr: Floats
    capacity_gbps: Floats
    gbps_per_share: Floats  # what a UE of this cell gets over its whole path, for a share of 1


class Links(Trees):
    """`bearings_rad` is by (station, the station that it looks at).

    Where a method takes `snr`, that is by (tree, receiver, sender), with both beams aligned. One
    matrix may stand for all the trees. An array that is given again must not have changed.
    """

    def __init__(
        self, relaying: Relaying, efficiency: Efficiency, bearings_rad: Floats, parents: Ints
    ) -> None:
        super().__init__(relaying, parents)
        self._efficiency, self._least_counted = (
            efficiency,
            efficiency.from_shannon(LEAST_COUNTED_BITS),
        )
        self._relaying, self._bearings_rad = relaying, bearings_rad
        self._is_first_hop = self.hops == 1
        self._last_snr: Floats | None = None
        self._feeds = relaying.stations * np.arange(relaying.stations) + self.above

    def needs_of(self, load: Floats, efficiency: Floats) -> Floats:
        """In proportion to the time that a link, or a cell's access, takes to carry this load."""
        return load / np.maximum(efficiency, self._least_counted)

    def serve(
        self, snr: Floats, behind: Floats, access_needs: Any = 0.0, is_sending: Any = None
    ) -> Carried:
        """Schedule the links for the UEs' shares `behind` each, and carry data over them.

        In-band, `access_needs` is `needs_of` each cell's access, and `is_sending` says which cells
        transmit in the time that their links leave.
        """
        if self._relaying.shares_power:
            shares = self._schedule(self._pick(snr, self._feeds), behind, access_needs)
            times = None if is_sending is None else self.time_left(shares) * is_sending
            return self.carry(snr, shares, behind, self.noise(snr, shares, times))
        noise = self.noise(snr, np.sign(behind))  # which the shares do not change
        shares = self._schedule(self._pick(snr, self._feeds) / noise, behind, access_needs)
        return self.carry(snr, shares, behind, noise)

    def _schedule(self, sinr: Floats, behind: Floats, access_needs: Any) -> Floats:
        """Each link's share. A station needs only the traffic that it is handed, and the quality
        of its own links.

        A first hop gets the shares of the UEs behind it. A relay divides the band that its feed
        leaves by what each child needs: its load over its link's efficiency. No feed takes so much
        that its child could not pass on what it brings.
        """
        needs = self.needs_of(behind, self._efficiency.of_link(sinr, USUAL_SHARE))
        onward = self.sum_over_children(needs) + access_needs + TINY_SHARE
        most, parts = needs / (needs + onward), needs / self.at_parents(onward)
        shares = first = np.minimum(behind, most) * self._is_first_hop
        for _ in range(self.depth - 1):
            deeper = np.minimum((1 - self.at_parents(shares)) * parts, most)
            shares = np.where(self._is_first_hop, first, deeper)
        return shares

    def within_donors_bands(self, cell_shares: Floats) -> Floats:
        """A donor that is asked for more than its band gives each cell the same part of its ask."""
        asked = self.sum_by_donor(cell_shares)
        if asked.max() <= 1 + ROUNDING:
            return cell_shares
        return cell_shares / np.maximum(asked, 1)

    def time_left(self, shares: Floats) -> Floats:
        """Half duplex: what the links that touch a station leave of its time."""
        return np.maximum(1 - shares - self.sum_over_children(shares), 0)

    def noise(self, snr: Floats, powers: Floats, access_times: Floats | None = None) -> Floats:
        """With interference, at each link's child, as a multiple of the noise alone.

        `powers` are the parts of their stations' power that the links radiate. In-band,
        `access_times` are the shares of the time in which the cells transmit.
        """
        if snr is not self._last_snr:
            places, gains = self._crossings
            self._last_snr, self._stray = snr, self._pick(snr, places) * gains
        noise = 1 + (self._stray @ powers[..., None])[..., 0]
        if access_times is not None:
            noise += ((snr * self._access_gains) @ access_times[..., None])[..., 0]
        return noise

    def carry(self, snr: Floats, shares: Floats, behind: Floats, noise: Floats) -> Carried:
        relaying, feed_snr = self._relaying, self._pick(snr, self._feeds)
        sinr = feed_snr / noise
        capacity_gbps = relaying.bandwidth_ghz * shares * self._efficiency.of_link(sinr, shares)
        gbps_per_share = self.least_on_path(capacity_gbps / (behind + TINY_SHARE))
        return Carried(shares, feed_snr, sinr, capacity_gbps, gbps_per_share)

    @cached_property
    def beams_rad(self) -> Floats:
        """Where each link's parent points."""
        return self._bearings_rad[self.above, np.arange(self._relaying.stations)]

    @cached_property
    def _crossings(self) -> tuple[Ints, Floats]:
        stations = np.arange(self._relaying.stations)
        return self.crossings(stations[:, None], stations)

    @cached_property
    def _access_gains(self) -> Floats:
        return self.access_gains(np.arange(self._relaying.stations)[:, None])

    def crossings(self, links: Ints, others: Ints) -> tuple[Ints, Floats]:
        """For pairs of links: where `snr` has the other's parent at this one's child, and both
        antennas' gains on that way. They are 0 for two links that share a station.

        The arguments broadcast against each other to three axes, of which the first is the tree.
        """
        parents, senders, bearings_rad = *map(self._parents_of, (links, others)), self._bearings_rad
        sending = self._relaying.lobe_gains(
            senders, bearings_rad[senders, others], bearings_rad[senders, links]
        )
        is_apart = (senders != parents) & (senders != links) & (others != parents)
        receiving = self._receiving_gains(links, senders)
        return self._relaying.stations * links + senders, sending * receiving * is_apart

    def access_gains(self, links: Ints) -> Floats:
        """By (tree, link, cell), for links by (tree, link, 1). A cell's access beams count at their
        mean gain."""
        cells = np.arange(self._relaying.stations)
        is_apart = (cells != self._parents_of(links)) & (cells != links)
        return self._receiving_gains(links, cells) * self._relaying.mean_gains() * is_apart

    def _receiving_gains(self, links: Ints, senders: Ints) -> Floats:
        """The gain toward each sender of a child that looks at its parent."""
        beams_rad = self._bearings_rad[links, self._parents_of(links)]
        return self._relaying.lobe_gains(links, beams_rad, self._bearings_rad[links, senders])

    def _parents_of(self, links: Ints) -> Ints:
        return self.above[np.arange(len(self.above))[:, None, None], links]

    @staticmethod
    def _pick(snr: Floats, places: Ints) -> Floats:
        if len(snr) > 1:
            places = (places.T + snr[0].size * np.arange(len(snr))).T
        return snr.take(places)
