"""The template in which each SBS picks its own parent, from its neighbours' beacons."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from iabsim.errors import UsageError
from iabsim.iab.nodes.routing import Router, Routing
from iabsim.iab.routing import messages as m
from iabsim.iab.routing.neighbours import Candidate, HeardTree, Neighbours
from iabsim.iab.rules import NO_PARENT
from iabsim.kernel.emulator import Program, Steps
from iabsim.kernel.timetable import START, Phase

__all__ = ["Candidate", "SbsChooses"]

LOOK, JOIN, ANSWER, UPDATE = "route-look", "route-join", "route-answer", "route-update"
FIBRE_DB = 127  # the SNR that a donor gives for its path
SETTLING_SUPERFRAMES = 12  # of the prelude, besides one for each hop
MOST_BACK_OFF_SUPERFRAMES = 2
RESTLESS_SUPERFRAMES = 4  # after a move
RESERVED_SUPERFRAMES_PER_HOP = 3  # for which room is kept, while those above move up


class Beacon(NamedTuple):
    path: list[int]
    snr_db: int
    weakest_db: int
    fewest_hops: int
    hops_below: int


class SbsChooses(Routing):
    """A routing in which each SBS picks its parent. You define only `choose`.

    This class keeps the trees free of loops and within max_hops. A beacon goes out when a station's
    path changes, and else once in routing.refresh_ms. It also tells the old parent that its child
    has left, and tells the MBS the tree.
    """

    # set it to have `choose` called at this interval, besides whenever a link or a beacon changes
    chooses_every_superframes: int | None = None

    @abstractmethod
    def choose(self, station: Router, candidates: Sequence[Candidate]) -> Candidate:
        """Return the one of `candidates` that `station` is to have as its parent. The list is never
        empty, and has the present parent if the station can stay with it.
        """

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
        yield station.until(START)  # before which the superframe's number is not known
        self._start_afresh(station)
        while True:
            phase = yield station.until_news(min(self._look_at, self._speak_at))
            if not station.is_on:
                self._start_afresh(station)
            elif phase == LOOK:
                yield from self._look(station)
            elif phase == JOIN:
                self._answer(station, NO_PARENT)
                if self._said and self._is_cramped(len(self._said.path)):
                    yield station.until(ANSWER)  # so that those above can make room at once
                    if self._has_to_speak(station):
                        self._speak(station)
            elif phase == UPDATE:
                self._listen(station)

    def _start_afresh(self, station: Router) -> None:
        self._neighbours = Neighbours(self.network, station.index)
        self._tree = HeardTree(self.network.relaying.stations) if station.is_mbs else None
        self._children: dict[int, int] = {}  # by child, the hops below it
        self._reserved: dict[int, tuple[int, int]] = {}  # by ancestor: its hops below, until when
        self._parent, self._moved_at, self._spoke_at = NO_PARENT, -inf, -inf
        self._said: Beacon | None = None  # its latest, unless it has since had no path
        self._failing_since: int | None = None
        # It gives the donors time to speak first, unless it has been down and has missed that.
        self._look_at, self._pause = station.superframe, 1
        self._speak_at: int = station.superframe + 2 * (station.is_on and not station.is_donor)
        station.attach(NO_PARENT)
        station.adopt(())

    def _look(self, station: Router) -> Steps[None]:
        """Measure, move to another parent if that is called for, and say what has changed."""
        now = station.superframe
        # A cell whose path the MBS does not know may be granted nothing.
        lackers = (*station.unconfirmed(m.BEACON), *station.unconfirmed(m.NO_PATH))
        if self._neighbours.measure(station) or self.network.relaying.mbs in lackers:
            self._speak_at = now
        self._release(station, self._neighbours.off)
        self._look_at = now + (self.chooses_every_superframes or self._refresh)
        if self._reserved:
            self._reserved = {n: room for n, room in self._reserved.items() if room[1] > now}
            self._look_at = min([self._look_at, *(until for _, until in self._reserved.values())])
        wanted = NO_PARENT if station.is_donor else self._wanted_parent(station)
        if is_moving := wanted not in (NO_PARENT, self._parent):
            station.send(wanted, m.JOIN_REQUEST, self._hops_below())
        elif not self._has_to_speak(station):
            return
        yield station.until(JOIN)
        self._answer(station, wanted if is_moving else NO_PARENT)
        yield station.until(ANSWER)
        if is_moving:
            self._look_at = now + 1
        for answer in station.collect(m.JOIN_ANSWER):
            if answer.accepted:
                self._attach(station, wanted)
                self._moved_at = now
            else:
                del self._neighbours.beacons[wanted]
        if self._has_to_speak(station):
            self._speak(station)

    def _wanted_parent(self, station: Router) -> int:
        if self._parent != NO_PARENT and self._holds_still(station):
            return self._parent
        neighbours, hops_below = self._neighbours, self._hops_below()
        candidates = neighbours.candidates(self._parent, hops_below)
        if not candidates:
            self._attach(station, NO_PARENT)
            return NO_PARENT
        is_cramped = self._is_cramped(candidates[0].hops)
        if is_cramped and (below := neighbours.way_out_below(hops_below)) != NO_PARENT:
            return below  # it refuses, but leaves the subtree, and can then be asked again
        if not is_cramped:
            candidates = self._worth_a_risk(station, candidates)
        if (chosen := self.choose(station, candidates)) not in candidates:
            raise UsageError(
                f"{type(self).__name__}.choose returned {chosen!r:.60}. Return one of `candidates`."
            )
        return chosen.station

    def _worth_a_risk(self, station: Router, candidates: list[Candidate]) -> list[Candidate]:
        """An SBS that can keep its parent does not leave for a path that has just changed, and so
        may be about to grow past max_hops."""
        unsettled = self._neighbours.unsettled(station.superframe)
        if not unsettled or not any(one.is_parent for one in candidates):
            return candidates
        waits = {n: unsettled[n] for n, *_ in candidates if n in unsettled and n != self._parent}
        self._look_at = min([self._look_at, *waits.values()])
        return [one for one in candidates if one.station not in waits]

    def _holds_still(self, station: Router) -> bool:
        """Whether the SBS makes no choice for now. This also gives up a parent that has failed, or
        whose path is a loop or is far too long."""
        now, parent, neighbours = station.superframe, self._parent, self._neighbours
        above = neighbours.beacons.get(parent)
        if above and station.index in above.path:  # all on the loop would move again together
            self._attach(station, NO_PARENT)
            if pause := int(station.rng.integers(MOST_BACK_OFF_SUPERFRAMES + 1)):
                self._look_at = now + pause
            return bool(pause)
        if above and len(above.path) <= self.network.relaying.max_hops:
            if neighbours.can_feed_me(parent):
                self._failing_since = None
                is_restless = now - self._moved_at <= RESTLESS_SUPERFRAMES
                if skips := is_restless and station.rng.random() < 0.5:
                    self._look_at = now  # two that always moved together might never settle
                return skips
            if self._may_wait(station):
                return True
        self._attach(station, NO_PARENT)
        if parent in neighbours.off:  # it can tell nobody
            neighbours.forget({parent})
        return False

    def _may_wait(self, station: Router) -> bool:
        """Whether the SBS still waits for its link from its parent to recover. It does so until the
        link has been too weak for routing.failure_ms."""
        if self._failing_since is None:
            self._failing_since = station.superframe
        last = self._failing_since + self.superframes_in(self.network.routing.failure_ms) - 1
        if station.superframe < last:
            self._look_at = min(self._look_at, last)
        return station.superframe < last

    def _answer(self, station: Router, moving_to: int) -> None:
        now, path = station.superframe, self._path(station)
        for asker, hops_below in station.collect(m.JOIN_REQUEST):
            is_clear = path is not None and asker not in path
            if accepted := is_clear and self._can_carry(station, moving_to, asker, hops_below):
                self._adopt(station, asker, hops_below)
            else:
                self._speak_at = now  # the asker forgets its beacon
            if path and asker in path and self._neighbours.is_too_deep(asker):
                until = now + RESERVED_SUPERFRAMES_PER_HOP * self.network.relaying.max_hops
                self._reserved.setdefault(asker, (hops_below, until))
                self._look_at = now
            station.send(asker, m.JOIN_ANSWER, accepted)

    def _can_carry(self, station: Router, moving_to: int, asker: int, hops_below: int) -> bool:
        """A station that is itself changing parent accepts only askers with higher numbers, so that
        two never join each other, and only those that will have room where it is going."""
        if moving_to == NO_PARENT:
            return True
        hops = len(self._neighbours.beacons[moving_to].path) + 1
        return asker > station.index and hops + 1 + hops_below <= self.network.relaying.max_hops

    def _listen(self, station: Router) -> None:
        me, now, neighbours = station.index, station.superframe, self._neighbours
        notices, beacons = station.collect(m.NO_PATH), station.collect_shared(m.BEACON)
        neighbours.forget({notice.sender for notice in notices})
        for other, wants_beacons in notices:
            self._release(station, [other])
            self._look_at = now
            has_more_to_say = self._said and self._spoke_at != now
            if wants_beacons and has_more_to_say and neighbours.could_be_fed(other):
                self._speak_at = now
        for other, path, _, _, _, hops_below in beacons:
            if path and path[0] == me:
                self._adopt(station, other, hops_below)
            elif other in self._children:
                self._release(station, [other])
        with_news = neighbours.note(beacons, now)
        if not station.is_donor and (
            self._parent in with_news or any(map(neighbours.can_feed_me, with_news))
        ):
            self._look_at = now
        if self._tree:
            self._tree.note(station, notices, beacons)

    def _has_to_speak(self, station: Router) -> bool:
        said, path = self._said, self._path(station)
        if station.superframe >= self._speak_at or path != (said and said.path):
            return True
        if not said or station.is_donor:
            return False
        least_db = max(self.network.routing.hysteresis_db * (station.superframe >= 0), 1)
        beacon = self._beacon(said.path)
        moved_db = max(abs(beacon.snr_db - said.snr_db), abs(beacon.weakest_db - said.weakest_db))
        if moved_db >= least_db or beacon.hops_below != said.hops_below:
            return True
        # That it has lost a short way up matters to nobody until one needs it to take that way.
        rise = beacon.fewest_hops - said.fewest_hops
        return rise < 0 or (rise > 0 and self._is_cramped(len(said.path)))

    def _speak(self, station: Router) -> None:
        """Broadcast a beacon. A station with no path says that instead, ever less often."""
        now, had_path = station.superframe, self._said is not None
        if (path := self._path(station)) is None:
            station.broadcast(m.NO_PATH, not had_path)
            self._said, self._speak_at = None, now + self._pause
            self._pause = min(2 * self._pause, self._refresh)
            return
        self._said, self._spoke_at = self._beacon(path), now
        station.broadcast(m.BEACON, *self._said)
        # All refresh in the same superframe, so that all can sleep through the others.
        self._speak_at, self._pause = (max(now, 0) // self._refresh + 1) * self._refresh, 1

    def _path(self, station: Router) -> list[int] | None:
        if station.is_donor:
            return []
        above = self._neighbours.beacons.get(self._parent)
        return [self._parent, *above.path] if above else None

    def _beacon(self, path: list[int]) -> Beacon:
        if not path:
            return Beacon(path, FIBRE_DB, FIBRE_DB, 0, 0)
        neighbours = self._neighbours
        snr_db = round(min(max(neighbours.snr_db[self._parent], -FIBRE_DB), FIBRE_DB))
        weakest_db = min(snr_db, neighbours.beacons[self._parent].weakest_db)
        return Beacon(
            path, snr_db, weakest_db, neighbours.fewest_hops(len(path)), self._hops_below()
        )

    def _is_cramped(self, hops: int) -> bool:
        """Whether, this far from a donor, some of its subtree would lie past max_hops."""
        return hops + self._hops_below() > self.network.relaying.max_hops

    def _hops_below(self) -> int:
        below = [-1, *self._children.values()]
        if self._reserved:
            below += [hops for hops, _ in self._reserved.values()]
        return min(max(below) + 1, self.network.relaying.max_hops)  # or a loop would raise it on

    def _attach(self, station: Router, parent: int) -> None:
        self._parent, self._failing_since = parent, None
        station.attach(parent)

    def _adopt(self, station: Router, child: int, hops_below: int) -> None:
        if self._children.get(child) != hops_below:
            self._children[child], self._look_at = hops_below, station.superframe
            self._reserved.pop(child, None)
            station.adopt(self._children)

    def _release(self, station: Router, children: Iterable[int]) -> None:
        for child in children:
            if self._children.pop(child, None) is not None:
                self._look_at = station.superframe
                station.adopt(self._children)
