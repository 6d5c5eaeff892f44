"""The template in which each SBS picks its own parent, from its neighbours' beacons."""

from abc import abstractmethod
from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from iabsim.errors import UsageError
from iabsim.iab.nodes.routing import Router, Routing
from iabsim.iab.routing import messages as m
from iabsim.iab.rules import NO_PARENT
from iabsim.kernel.emulator import Program, Steps
from iabsim.kernel.timetable import Phase

LOOK, JOIN, ANSWER, UPDATE = "route-look", "route-join", "route-answer", "route-update"
FIBRE_DB = 127  # the SNR that a donor gives for its path
SETTLING_SUPERFRAMES = 12  # of the prelude, besides one for each hop
MOST_BACK_OFF_SUPERFRAMES = 2
RESTLESS_SUPERFRAMES = 4  # after a move


class Candidate(NamedTuple):
    """A neighbour that could be the parent."""

    station: int
    snr_db: float  # of the link to it
    weakest_db: float  # the least SNR on the whole path, that link included
    hops: int  # that the SBS would then have; 1 through a donor
    is_parent: bool


class Beacon(NamedTuple):
    path: list[int]
    snr_db: int
    weakest_db: int
    fewest_hops: int
    hops_below: int


class SbsChooses(Routing):
    """A subclass defines `choose`. The template keeps the trees free of loops and within max_hops.

    A beacon goes out when a station's path changes, and else once in routing.refresh_ms. It also
    tells the old parent that its child has left, and tells the MBS the tree.
    """

    chooses_every_superframes: int | None = None  # besides whenever a link or a beacon changes

    @abstractmethod
    def choose(self, station: Router, candidates: Sequence[Candidate]) -> Candidate:
        """The parent to have. The present one is among them, if it can stay."""

    @property
    def prelude_superframes(self) -> int:
        return min(self.network.relaying.max_hops, self.network.relaying.mbs) + SETTLING_SUPERFRAMES

    def phases(self) -> list[Phase]:
        stations, hops = self.network.relaying.stations, self.network.relaying.max_hops
        beacons = m.BEACON.load(stations, [stations] * (hops + 1), -100, -100, hops, hops)
        return [
            Phase(LOOK),
            Phase(JOIN, m.JOIN_REQUEST.load(stations, hops)),
            Phase(ANSWER, m.JOIN_ANSWER.load(stations, True)),
            Phase(UPDATE, beacons, m.NO_PATH.load(0, True)),  # a station sends one or the other
        ]

    def station(self, station: Router) -> Program:
        self._refresh = self.superframes_in(self.network.routing.refresh_ms)
        self._start_afresh(station)
        stations = self.network.relaying.stations
        self._tree = [NO_PARENT] * stations, [0.0] * stations  # in the MBS: parents, and their SNRs
        while True:
            phase = yield station.until_news(min(self._look_at, self._speak_at))
            if not station.is_on:
                self._start_afresh(station)
            elif phase == LOOK:
                yield from self._look(station)
            elif phase == JOIN:
                self._answer(station, is_moving=False)
            elif phase == UPDATE:
                self._listen(station)

    def _start_afresh(self, station: Router) -> None:
        self._beacons: dict[int, Any] = {}  # by station, its latest
        self._children: dict[int, int] = {}  # by child, the hops below it
        self._parent, self._moved_at = NO_PARENT, -inf
        self._said: Beacon | None = None  # its latest, unless it has since had no path
        self._snr_db: list[float] = []
        self._failing_since: int | None = None
        # It gives the donors time to speak first, unless it has been down and has missed that.
        self._look_at, self._pause = station.superframe, 1
        self._speak_at: int = station.superframe + 2 * (station.is_on and not station.is_donor)
        station.attach(NO_PARENT)
        station.adopt(())

    def _look(self, station: Router) -> Steps[None]:
        """Measure, move to another parent if that is called for, and say what has changed."""
        now, self._snr_db = station.superframe, station.snr_db()
        self._look_at = now + (self.chooses_every_superframes or self._refresh)
        if gone := [child for child in self._children if self._snr_db[child] == -inf]:
            self._release(station, gone)
        wanted = NO_PARENT if station.is_donor else self._wanted_parent(station)
        if is_moving := wanted not in (NO_PARENT, self._parent):
            station.send(wanted, m.JOIN_REQUEST, self._hops_below())
        elif not self._has_to_speak(station):
            return
        yield station.until(JOIN)
        self._answer(station, is_moving)
        yield station.until(ANSWER)
        if is_moving:
            self._look_at = now + 1
        for answer in station.collect(m.JOIN_ANSWER):
            if answer.accepted:
                self._attach(station, wanted)
                self._moved_at = station.superframe
            else:
                del self._beacons[wanted]
        if self._has_to_speak(station):
            self._speak(station)

    def _wanted_parent(self, station: Router) -> int:
        """On the way, it gives up a parent that has failed, or has no path but through itself."""
        me, snr_db, least_db = station.index, self._snr_db, self.network.routing.min_snr_db
        if (parent := self._parent) != NO_PARENT:
            if parent not in self._beacons:
                self._attach(station, NO_PARENT)
            elif me in self._beacons[parent].path:  # all on the loop would move again together
                self._attach(station, NO_PARENT)
                if pause := int(station.rng.integers(MOST_BACK_OFF_SUPERFRAMES + 1)):
                    self._look_at = station.superframe + pause
                    return NO_PARENT
            elif snr_db[parent] >= least_db:
                self._failing_since = None
            elif self._may_wait(station):
                return parent
            else:
                self._attach(station, NO_PARENT)
                if snr_db[parent] == -inf:  # it is down, and can tell nobody
                    self._forget(parent)
        is_restless = station.superframe - self._moved_at <= RESTLESS_SUPERFRAMES
        if self._parent != NO_PARENT and is_restless and station.rng.random() < 0.5:
            self._look_at = station.superframe  # two that always moved together might never settle
            return self._parent
        offers = {
            other: beacon
            for other, beacon in self._beacons.items()
            if snr_db[other] >= least_db and me not in beacon.path
        }
        candidates = [
            Candidate(
                other,
                snr_db[other],
                min(snr_db[other], offers[other].weakest_db),
                len(offers[other].path) + 1,
                other == self._parent,
            )
            for other in self._within_max_hops(offers)
        ]
        if not candidates:
            return self._parent
        if (chosen := self.choose(station, candidates)) not in candidates:
            raise UsageError(
                f"{type(self).__name__}.choose returned {chosen!r:.60}. Return one of `candidates`."
            )
        return chosen.station

    def _may_wait(self, station: Router) -> bool:
        """Whether its feed has been too weak for less than routing.failure_ms."""
        if self._failing_since is None:
            self._failing_since = station.superframe
        last = self._failing_since + self.superframes_in(self.network.routing.failure_ms) - 1
        if station.superframe < last:
            self._look_at = last
        return station.superframe < last

    def _within_max_hops(self, offers: dict[int, Any]) -> list[int]:
        """The neighbours under which it and all below it have room. Failing those, the ones that
        could make room by moving up, which they do once they have adopted it."""
        most = self.network.relaying.max_hops
        room = most - 1 - self._hops_below()
        if fitting := [other for other, beacon in offers.items() if len(beacon.path) <= room]:
            return fitting
        room = max(room, min((beacon.fewest_hops for beacon in offers.values()), default=0))
        return [other for other, b in offers.items() if b.fewest_hops <= min(room, most - 1)]

    def _answer(self, station: Router, is_moving: bool) -> None:
        """A station that is moving takes only higher numbers, so two never join each other."""
        for request in station.collect(m.JOIN_REQUEST):
            path = self._path(station)
            is_clear = path is not None and request.sender not in path
            if accepted := is_clear and not (is_moving and request.sender < station.index):
                self._adopt(station, request.sender, request.hops_below)
            else:
                self._speak_at = station.superframe  # the asker forgets its beacon
            station.send(request.sender, m.JOIN_ANSWER, accepted)

    def _listen(self, station: Router) -> None:
        me, now, least_db = station.index, station.superframe, self.network.routing.min_snr_db
        notices, beacons = station.collect(m.NO_PATH), station.collect(m.BEACON)
        for other, wants_beacons in notices:
            self._forget(other)
            self._release(station, [other])
            self._look_at = now
            if wants_beacons and self._said and self._snr_db[other] >= least_db:
                self._speak_at = now
        for beacon in beacons:
            if self._beacons.get(other := beacon.sender) == beacon:
                continue
            self._beacons[other] = beacon
            if beacon.path[:1] == [me]:
                self._adopt(station, other, beacon.hops_below)
            else:
                self._release(station, [other])
            if self._snr_db[other] >= least_db and not station.is_donor:
                self._look_at = now
        if station.is_mbs:
            self._tell_the_scheme(station, notices, beacons)

    def _tell_the_scheme(self, mbs: Router, notices: Sequence[Any], beacons: Sequence[Any]) -> None:
        parents, snr_db = list(self._tree[0]), list(self._tree[1])
        for notice in notices:
            parents[notice.sender] = NO_PARENT
        for beacon in (beacon for beacon in beacons if beacon.path):
            parents[beacon.sender], snr_db[beacon.sender] = beacon.path[0], beacon.snr_db
        if (parents, snr_db) != self._tree:
            self._tree = parents, snr_db
            mbs.publish(parents, snr_db)

    def _has_to_speak(self, station: Router) -> bool:
        said, path = self._said, self._path(station)
        if station.superframe >= self._speak_at or path != (said and said.path):
            return True
        if not said or station.is_donor:
            return False
        least_db = max(self.network.routing.hysteresis_db * (station.superframe >= 0), 1)
        snr_db, weakest_db = self._levels_db()
        has_moved = max(abs(snr_db - said.snr_db), abs(weakest_db - said.weakest_db)) >= least_db
        return has_moved or self._hops_below() != said.hops_below

    def _speak(self, station: Router) -> None:
        """With no path it asks for beacons, ever less often."""
        now, had_path = station.superframe, self._said is not None
        if (path := self._path(station)) is None:
            station.broadcast(m.NO_PATH, not had_path)
            self._said, self._speak_at = None, now + self._pause
            self._pause = min(2 * self._pause, self._refresh)
            return
        levels_db, fewest = (FIBRE_DB, FIBRE_DB), 0
        if path:
            levels_db, least_db = self._levels_db(), self.network.routing.min_snr_db
            heard = (b.fewest_hops for n, b in self._beacons.items() if self._snr_db[n] >= least_db)
            fewest = min(1 + min(heard, default=len(path)), len(path))
        self._said = Beacon(path, *levels_db, fewest, self._hops_below() if path else 0)
        station.broadcast(m.BEACON, *self._said)
        # All refresh in the same superframe, so that all can sleep through the others.
        self._speak_at, self._pause = (max(now, 0) // self._refresh + 1) * self._refresh, 1

    def _path(self, station: Router) -> list[int] | None:
        if station.is_donor:
            return []
        above = self._beacons.get(self._parent)
        return [self._parent, *above.path] if above else None

    def _levels_db(self) -> tuple[int, int]:
        snr_db = round(min(max(self._snr_db[self._parent], -FIBRE_DB), FIBRE_DB))
        return snr_db, min(snr_db, self._beacons[self._parent].weakest_db)

    def _hops_below(self) -> int:
        most = self.network.relaying.max_hops  # or it would grow without end on a loop
        return min(max(self._children.values(), default=-1) + 1, most)

    def _attach(self, station: Router, parent: int) -> None:
        self._parent, self._failing_since = parent, None
        station.attach(parent)

    def _adopt(self, station: Router, child: int, hops_below: int) -> None:
        if self._children.get(child) != hops_below:
            self._children[child], self._look_at = hops_below, station.superframe
            station.adopt(self._children)

    def _release(self, station: Router, children: Sequence[int]) -> None:
        for child in children:
            if self._children.pop(child, None) is not None:
                self._look_at = station.superframe
                station.adopt(self._children)

    def _forget(self, failed: int) -> None:
        """Every path through it is gone too."""
        beacons = self._beacons.items()
        self._beacons = {n: b for n, b in beacons if n != failed and failed not in b.path}
