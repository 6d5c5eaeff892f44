"""The routing in which the MBS picks every parent, from the SBSs' reports."""

import numpy as np

from iabsim.arrays import Ints
from iabsim.iab.nodes.routing import Router, Routing
from iabsim.iab.routing import messages as m
from iabsim.iab.routing.planner import Planner
from iabsim.iab.rules import NO_PARENT
from iabsim.iab.world.tree import children_of
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import Phase

LOOK, REPORT, COMMAND = "route-look", "route-report", "route-command"
NO_LINK_DB, TOP_DB = -128, 127
MOST_NEIGHBOURS = 32  # in a report: the strongest
FIRST_LOAD_SUPERFRAME = 9  # a cell first reports its load then, and after that with each refresh


class Central(Routing):
    """An SBS reports its links when they change, and its cell's load once in routing.refresh_ms."""

    @property
    def prelude_superframes(self) -> int:
        return 2

    def phases(self) -> list[Phase]:
        stations = self.network.relaying.stations
        heard = min(stations, MOST_NEIGHBOURS)
        links = m.LINK_REPORT.load(stations, True, [stations] * heard, [-20] * heard, [300] * heard)
        return [
            Phase(LOOK),
            Phase(REPORT, links, m.LOAD_REPORT.load(stations, 1.0, 1.0)),
            Phase(COMMAND, m.ROUTE_COMMAND.load(stations, stations, [stations] * 2)),
        ]

    def station(self, station: Router) -> Program:
        self._refresh = self.superframes_in(self.network.routing.refresh_ms)
        return self._plan(station) if station.is_mbs else self._report(station)

    def _is_load_due(self, superframe: int) -> bool:
        return superframe >= 0 and self._next_load(superframe - 1) == superframe

    def _next_load(self, superframe: int) -> int:
        if superframe < FIRST_LOAD_SUPERFRAME:
            return FIRST_LOAD_SUPERFRAME
        return superframe + self._refresh - (superframe - FIRST_LOAD_SUPERFRAME) % self._refresh

    def _report(self, sbs: Router) -> Program:
        network, mbs = self.network, self.network.relaying.mbs
        bearings_deg = np.round(sbs.bearings_deg()).astype(int) % 360
        patience = self.superframes_in(network.routing.failure_ms)
        told_db = weak_for = None
        wake_at = sbs.superframe
        while True:
            phase = yield sbs.until_news(wake_at)
            if not sbs.is_on:
                sbs.attach(NO_PARENT)
                sbs.adopt(())
                told_db, wake_at = None, sbs.superframe
                continue
            for command in sbs.collect(m.ROUTE_COMMAND):
                sbs.attach(command.parent)
                sbs.adopt(command.children)
            if phase != LOOK:
                continue
            snr_db, wake_at = self._heard_db(sbs), self._next_load(sbs.superframe)
            if is_whole := bool(sbs.unconfirmed(m.LINK_REPORT)) or told_db is None:
                told_db, weak_for = np.full(len(snr_db), NO_LINK_DB), np.zeros(len(snr_db), int)
            assert told_db is not None and weak_for is not None
            weak_for = (weak_for + 1) * ((snr_db == NO_LINK_DB) & (told_db != NO_LINK_DB))
            is_waiting = (weak_for > 0) & (weak_for < patience)
            has_moved = abs(snr_db - told_db) >= max(network.routing.hysteresis_db, 1)
            has_moved |= (snr_db == NO_LINK_DB) != (told_db == NO_LINK_DB)
            changed = np.flatnonzero(has_moved & ~is_waiting)
            if is_whole or len(changed):
                told_db[changed] = snr_db[changed]
                sbs.send(
                    mbs, m.LINK_REPORT, is_whole, changed, snr_db[changed], bearings_deg[changed]
                )
            if is_waiting.any():
                wake_at = sbs.superframe
            if self._is_load_due(sbs.superframe):
                sbs.send(mbs, m.LOAD_REPORT, *sbs.cell_load())

    def _heard_db(self, sbs: Router) -> Ints:
        snr_db = np.array(sbs.snr_db())
        least_db = max(self.network.routing.min_snr_db, np.sort(snr_db)[-MOST_NEIGHBOURS:][0])
        is_heard = snr_db >= least_db
        is_heard[-1] = snr_db[-1] >= self.network.routing.min_snr_db  # the MBS is always listed
        return np.where(is_heard, snr_db.clip(1 - TOP_DB, TOP_DB).round(), NO_LINK_DB).astype(int)

    def _plan(self, mbs: Router) -> Program:
        planner, stations = Planner(self.network), self.network.relaying.stations
        commands: list[tuple[int, list[int]]] = [(NO_PARENT, [])] * stations
        published, untold, off = None, set[int](), set[int]()
        while True:
            phase = yield mbs.until_news()
            if phase == LOOK:
                untold.update(mbs.unconfirmed(m.ROUTE_COMMAND))
                if not mbs.is_on:
                    continue
                were_off, off = off, {s for s, db in enumerate(mbs.snr_db()[:-1]) if db == -np.inf}
                for sbs in off - were_off:  # it will report anew when it is back
                    planner.note_links(sbs, True, [], np.zeros(0), np.zeros(0))
                if published and off <= were_off and not untold:
                    continue
                yield mbs.until(REPORT)
            for sbs, is_whole, others, snr_db, bearings_deg in mbs.collect(m.LINK_REPORT):
                heard_db = np.where(np.equal(snr_db, NO_LINK_DB), -np.inf, snr_db)
                planner.note_links(sbs, is_whole, others, heard_db, np.radians(bearings_deg))
                if is_whole:  # it may have been down, and have forgotten
                    untold.add(sbs)
            if loads := mbs.collect(m.LOAD_REPORT):
                planner.note_loads([*loads, (mbs.index, *mbs.cell_load())])
            parents = planner.plan()
            if published != (published := (parents, planner.feed_snr_db())):
                mbs.publish(*published)
                wanted = list(zip(parents, children_of(parents), strict=True))
                untold.update(s for s in range(stations) if wanted[s] != commands[s])
                commands = wanted
                mbs.adopt(commands[mbs.index][1])
            for sbs in sorted(untold - off - {mbs.index}):
                mbs.send(sbs, m.ROUTE_COMMAND, *commands[sbs])
            untold.clear()
