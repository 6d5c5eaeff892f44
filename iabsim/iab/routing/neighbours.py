"""What a station knows of the others, from its measurements and their beacons."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.routing import Router
from iabsim.iab.rules import NO_PARENT


class Candidate(NamedTuple):
    """A neighbour that could be the parent."""

    station: int
    snr_db: float  # of the link to it
    weakest_db: float  # the least SNR on the whole path, that link included
    hops: int  # that the SBS would then have; 1 through a donor
    is_parent: bool


class Neighbours:
    def __init__(self, network: Network, me: int) -> None:
        self._me, self._relaying = me, network.relaying
        self._least_db = network.routing.min_snr_db
        self.beacons: dict[int, Any] = {}  # by station, its latest
        self.snr_db: list[float] = []  # from each station
        self.off: set[int] = set()
        self._settles_at: dict[int, int] = {}  # by station whose path has lately changed

    def measure(self, station: Router) -> set[int]:
        """Returns the stations that have come back on, and so have forgotten all that they knew."""
        self.snr_db, were_off = station.snr_db(), self.off
        if not were_off and self.snr_db.count(-inf) == 1:  # which is its own
            return set()
        self.off = {other for other, snr_db in enumerate(self.snr_db) if snr_db == -inf} - {
            self._me
        }
        returned = were_off - self.off
        for other in returned.difference(self._relaying.donors):
            self.forget(other)
        return returned

    def note(self, beacon: Any, now: int) -> bool:
        """Returns whether it offers anything other than its sender's last one did."""
        last, self.beacons[beacon.sender] = self.beacons.get(beacon.sender), beacon
        if now >= 0 and len(beacon.path) > 1 and (not last or last.path != beacon.path):
            self._settles_at[beacon.sender] = now + self._relaying.max_hops + 1
        return not last or (last.path, last.weakest_db, last.fewest_hops) != (
            beacon.path,
            beacon.weakest_db,
            beacon.fewest_hops,
        )

    def unsettled(self, now: int) -> dict[int, int]:
        """By station, until when more changes may be on their way down its new path."""
        if self._settles_at:
            self._settles_at = {n: at for n, at in self._settles_at.items() if at > now}
        return self._settles_at

    def forget(self, failed: int) -> None:
        """Every path through it is gone too."""
        beacons = self.beacons.items()
        self.beacons = {n: b for n, b in beacons if n != failed and failed not in b.path}

    def can_feed_me(self, other: int) -> bool:
        return self.snr_db[other] >= self._least_db

    def could_be_fed(self, other: int) -> bool:
        """A link is the same both ways, but for the senders' powers."""
        extra_db = self._relaying.mbs_extra_power_db * (self._me == self._relaying.mbs)
        return self.snr_db[other] + extra_db >= self._least_db

    def is_too_deep(self, other: int) -> bool:
        """Whether its beacon shows that some of its subtree lies past max_hops."""
        beacon = self.beacons.get(other)
        return bool(beacon and len(beacon.path) + beacon.hops_below > self._relaying.max_hops)

    def fewest_hops(self, present_hops: int) -> int:
        """That this station could have."""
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
        new = tuple.__new__  # quicker than calling the class
        return [
            new(Candidate, (n, snr_db[n], min(snr_db[n], weakest_db), len(path) + 1, n == parent))
            for n, path, _, weakest_db, _, _ in chosen
        ]

    def way_out_below(self, hops_below: int) -> int:
        """One of its own subtree, if only that could give it a short enough path; or NO_PARENT."""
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
