"""What a station knows of the others, from its measurements and their beacons."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.routing import Router
from iabsim.iab.rules import NO_PARENT
from iabsim.kernel.encoding import new_tuple


class Candidate(NamedTuple):
    """A neighbouring station that an SBS could take as its parent."""

    station: int  # the neighbour's number
    snr_db: float  # the SNR of the link from the neighbour to the SBS
    weakest_db: float  # the lowest SNR on the whole path to the donor, that link included
    hops: int  # the number of links from the SBS to the donor; 1 if the neighbour is a donor
    is_parent: bool  # whether the neighbour is the SBS's parent now


class Neighbours:
    def __init__(self, network: Network, me: int) -> None:
        self._me, self._relaying = me, network.relaying
        self._least_db = network.routing.min_snr_db
        self.beacons: dict[int, Any] = {}  # by station, its latest
        self.snr_db: list[float] = []  # from each station
        self.off: set[int] = set()
        self._settles_at: dict[int, int] = {}  # by station whose path has lately changed

    def measure(self, station: Router) -> set[int]:
        """Measure the links. Returns the stations that have come back on, and so have forgotten
        all that they knew."""
        self.snr_db, were_off = station.snr_db(), self.off
        if not were_off and self.snr_db.count(-inf) == 1:  # only its own entry, so none is off
            return set()
        self.off = {other for other, snr_db in enumerate(self.snr_db) if snr_db == -inf} - {
            self._me
        }
        returned = were_off - self.off
        self.forget(returned.difference(self._relaying.donors))
        return returned

    def note(self, beacons: Sequence[Any], now: int) -> list[int]:
        """Keep these beacons. Returns the senders that offer anything other than they last did."""
        with_news, kept = [], self.beacons
        for beacon in beacons:
            other, path, _, weakest_db, fewest_hops, _ = beacon
            last, kept[other] = kept.get(other), beacon
            if not last or last.path != path:
                with_news.append(other)
                if now >= 0 and len(path) > 1:
                    self._settles_at[other] = now + self._relaying.max_hops + 1
            elif last.weakest_db != weakest_db or last.fewest_hops != fewest_hops:
                with_news.append(other)
        return with_news

    def unsettled(self, now: int) -> dict[int, int]:
        """For each station whose path has lately changed, the superframe until which further
        changes may still be on their way down that path."""
        if self._settles_at:
            self._settles_at = {n: at for n, at in self._settles_at.items() if at > now}
        return self._settles_at

    def forget(self, failed: set[int]) -> None:
        """Drop the beacons of these stations, and of all whose paths lead through one of them."""
        if failed:
            self.beacons = {
                other: beacon
                for other, beacon in self.beacons.items()
                if other not in failed and failed.isdisjoint(beacon.path)
            }

    def can_feed_me(self, other: int) -> bool:
        return self.snr_db[other] >= self._least_db

    def could_be_fed(self, other: int) -> bool:
        """Whether this station could feed the other. The two ways differ only in power."""
        extra_db = self._relaying.mbs_extra_power_db * (self._me == self._relaying.mbs)
        return self.snr_db[other] + extra_db >= self._least_db

    def is_too_deep(self, other: int) -> bool:
        """Whether the other station's beacon shows that part of its subtree lies past max_hops."""
        beacon = self.beacons.get(other)
        return bool(beacon and len(beacon.path) + beacon.hops_below > self._relaying.max_hops)

    def fewest_hops(self, present_hops: int) -> int:
        """The fewest hops to a donor that this station could have, through any neighbour."""
        least_db, snr_db = self._least_db, self.snr_db
        through = [b.fewest_hops + 1 for n, b in self.beacons.items() if snr_db[n] >= least_db]
        return min([present_hops, *through])

    def candidates(self, parent: int, hops_below: int) -> list[Candidate]:
        """The neighbours under which it and all below it have room. Failing those, the ones that
        could make room by moving up, which they do once they have adopted it."""
        most, snr_db = self._relaying.max_hops, self.snr_db
        room = most - 1 - hops_below
        offers = self._offers(are_below=False)
        chosen = [offer for offer in offers if len(offer.path) <= room]
        if offers and not chosen:
            room = min(max(room, min(offer.fewest_hops for offer in offers)), most - 1)
            chosen = [offer for offer in offers if offer.fewest_hops <= room]
        return [
            new_tuple(
                Candidate, (n, snr_db[n], min(snr_db[n], weakest_db), len(path) + 1, n == parent)
            )
            for n, path, _, weakest_db, _, _ in chosen
        ]

    def way_out_below(self, hops_below: int) -> int:
        """A station of its own subtree, if only that one could give it a short enough path.
        Otherwise NO_PARENT."""
        most = self._relaying.max_hops
        others = min((offer.fewest_hops for offer in self._offers(are_below=False)), default=most)
        below = ((offer.fewest_hops, offer.sender) for offer in self._offers(are_below=True))
        fewest, station = min(below, default=(most, NO_PARENT))
        return station if others + hops_below >= most and fewest < others else NO_PARENT

    def _offers(self, are_below: bool) -> list[Any]:
        me, most, least_db, snr_db = self._me, self._relaying.max_hops, self._least_db, self.snr_db
        return [
            beacon
            for other, beacon in self.beacons.items()
            if snr_db[other] >= least_db
            and (me in beacon.path) == are_below
            and len(beacon.path) <= most
        ]


class HeardTree:
    """The tree as the MBS overhears it, for the scheme."""

    def __init__(self, stations: int) -> None:
        self._parents, self._snr_db = [NO_PARENT] * stations, [0.0] * stations
        self._is_published = False

    def note(self, mbs: Router, notices: Sequence[Any], beacons: Sequence[Any]) -> None:
        feeds = [(notice.sender, NO_PARENT, 0.0) for notice in notices]
        feeds += [(one.sender, one.path[0], one.snr_db) for one in beacons if one.path]
        for sbs, parent, snr_db in feeds:
            self._is_published &= (self._parents[sbs], self._snr_db[sbs]) == (parent, snr_db)
            self._parents[sbs], self._snr_db[sbs] = parent, snr_db
        if not self._is_published:
            self._is_published = True
            mbs.publish(self._parents, self._snr_db)
