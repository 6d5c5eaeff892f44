"""One episode of the world: it advances the radio channel, and carries what the nodes agree on."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.errors import UsageError
from iabsim.iab.world.backhaul import Backhaul, configured_routes, star_hops
from iabsim.iab.world.carrier import Carrier, Setting
from iabsim.iab.world.commitments import Agreement, Commitments
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.handovers import PingPongs
from iabsim.iab.world.ledger import Ledger
from iabsim.iab.world.measurements import Measurements
from iabsim.iab.world.meters import Meters
from iabsim.iab.world.rates import Allocation, Rates
from iabsim.iab.world.reasons import Inquiry
from iabsim.iab.world.routes import Routes
from iabsim.iab.world.traffic.files import FileQueues
from iabsim.iab.world.traffic.plane import DataPlane
from iabsim.iab.world.traffic.slow_files import SlowFiles
from iabsim.kernel.encoding import new_tuple
from iabsim.kernel.log import SuperframeLog
from iabsim.kernel.settings import NS_PER_MS
from iabsim.kernel.timetable import Timetable
from iabsim.system.stages import EVALUATION
from iabsim.system.trial import Evaluated
from iabsim.tables import Row
from iabsim.trace.records import Note

NO_STATIONS = frozenset[int]()


class World:
    """`measured` has the present superframe at `now`."""

    committed: Commitments

    def __init__(
        self, deployment: Deployment, stretches: Iterator[Draws], timetable: Timetable, episode: int
    ) -> None:
        self.deployment = deployment
        self.measured, self.now = Measurements(deployment, next(stretches)), 0
        self.throughput_gbps = [0.0] * deployment.ue_count
        self._stretches, self._timetable = stretches, timetable
        self.plane = (
            DataPlane(deployment, episode) if deployment.scenario.traffic.has_queues else None
        )
        self._slow_files = None
        if self.plane and isinstance(self.plane.queues, FileQueues):
            self._slow_files = SlowFiles(deployment, self.plane, self.plane.queues)
        self._ledger = Ledger(deployment, self.plane)
        self._settled: Commitments | None = None  # as the data phase found them, if none flowed yet
        self._has_late_commitments = False
        self._carrier = Carrier(deployment)
        self._last_log = SuperframeLog()
        self._has_begun = False
        self.off: frozenset[int] = frozenset()  # the addresses that are off
        self.standing: Commitments | None = None  # those that last, once a node has made any
        self._inherited: Commitments | None = None  # the same, as this superframe began
        self._meters: dict[float, Meters] = {}  # by their weight
        self._ping_pongs = PingPongs(deployment.ue_count, deployment.scenario.control.superframe_ms)
        self._star_hops = star_hops(deployment)
        self._read_routes: Routes | None = None
        self.backhaul = None if deployment.is_star else Backhaul(deployment)

    def read_routes(self) -> Routes:
        """The scheme's grants are judged by the routes that it read last."""
        if self.backhaul:
            self._read_routes = self.backhaul.routes
        elif not self._read_routes:
            self._read_routes = configured_routes(self.deployment)
        return self._read_routes

    def stand(self) -> Commitments:
        self.standing = self.standing or Commitments(self.deployment.ue_count)
        return self.standing

    def meters_with(self, weight: float) -> Meters:
        if weight not in self._meters:
            self._meters[weight] = Meters(weight, self.measured.draws, self.now)
        return self._meters[weight]

    def begin(self, superframe: int) -> frozenset[int]:
        """A scheme's prelude takes place on the draws of superframe 0."""
        new_draws = None
        if superframe > 0:
            self.now += 1
            if self.now == self.measured.length:
                new_draws, self.now = next(self._stretches), 0
                self.measured = Measurements(self.deployment, new_draws, self.measured.draws)
        self._superframe = superframe
        for meters in self._meters.values() if superframe >= 0 else ():
            meters.advance(self.now, new_draws)
        standing = self.standing
        if self._settled and not standing:
            self._has_late_commitments |= self._settled != self.committed
        self.committed = standing.copy() if standing else Commitments(self.deployment.ue_count)
        if standing != self._inherited:
            self._inherited = standing and standing.copy()
        self._was_off, self.off = self.off, self.measured.off.get(self.now, frozenset())
        return self.off

    def news(self) -> list[int]:
        """The addresses to wake: UEs whose events fired, cells that lost a lasting UE as it
        switched off, and the MBS if its routing has published new routes."""
        deployment, addresses = self.deployment, self.deployment.ue_addresses
        woken: list[int] = []
        for meters in self._meters.values():
            if meters.fired:
                woken += map(addresses.__getitem__, meters.fired)
        if self.off and self.standing and (gone := self.off - self._was_off):
            ues = {addresses.index(at) for at in gone if at in addresses}
            cells, held = (
                deployment.roster.members[deployment.serving_role],
                self.standing.admissions,
            )
            woken += [cells[deployment.column_of[s]] for s in held if not ues.isdisjoint(held[s])]
        if self.backhaul and self.backhaul.has_published:
            self.backhaul.has_published = False
            woken.append(deployment.stations.addresses.item(deployment.mbs))
        return woken

    def settle(self, log: SuperframeLog) -> None:
        deployment, draws, backhaul = self.deployment, self.measured.draws, self.backhaul
        lasting = self.standing.admissions.keys() if self.standing else NO_STATIONS
        routes = (self._read_routes or backhaul.routes) if backhaul else None
        links = backhaul.settle(self.off) if backhaul else None
        setting = new_tuple(Setting, (self.committed, self.off, lasting, routes, links))
        allocation, rates, by_ue_gbps, moves = self._carrier.carry(draws, self.now, setting)
        agreement = self._carrier.agreement
        if backhaul:
            backhaul.note(allocation, rates)
        setup_ns = self._timetable.layout(self._superframe).setup_ns
        waits_ms = self._waits_ms(agreement, setup_ns / NS_PER_MS)
        if self.plane and self._superframe >= 0:
            self.throughput_gbps = self._serve_queues(self.plane, allocation, rates, waits_ms)
            rates = rates._replace(throughput_gbps=np.take(self.throughput_gbps, allocation.ue))
            waits_ms = 0.0  # what was delivered has paid for them already
        elif not self.plane:
            self.throughput_gbps = by_ue_gbps

        total_gbps, superframe_ms = (
            sum(self.throughput_gbps),
            deployment.scenario.control.superframe_ms,
        )
        missed = (
            total_gbps * waits_ms
            if isinstance(waits_ms, float)
            else rates.throughput_gbps @ waits_ms
        )
        self._figures: dict[str, Any] = {
            "throughput_gbps": total_gbps,
            "goodput_gbps": total_gbps - float(missed) / superframe_ms,
            "effective_fraction": int(not (self.committed.refusing or agreement.breaches)),
            "served_ues": deployment.ue_count - self.throughput_gbps.count(0.0),
            "handovers": len(moves),
            "ping_pongs": 0,
            **self._tree_figures(allocation.station),
        }
        if moves and deployment.stage == EVALUATION:
            self._figures["ping_pongs"] = self._ping_pongs.count(self._superframe, moves)
        if self.plane:
            self._figures |= self.plane.figures()
        # A scheme with no set-up signals while data flows, for the superframe that follows.
        deciding, self._last_log = log if setup_ns else self._last_log, log
        self._deciding = deciding, len(deciding)
        self._dark: dict[int, Note] | None = None
        has_flowed = total_gbps or self._ledger.total_gbps
        self._settled = None if has_flowed else self.committed.copy()
        if self._superframe >= 0:
            self._ledger.enter(draws, allocation, rates, self._figures, self._dark_ues, backhaul)

    def _waits_ms(self, agreement: Agreement, setup_ms: float) -> float | Floats:
        """For each attached UE, or for all. One whose link stood as the superframe began, with
        lasting commitments all along it, does not wait for the set-up."""
        if not (setup_ms and (stood := self._inherited)):
            return setup_ms
        if stood == self.committed:
            return 0.0
        is_wired, granted = (
            self.deployment.stations.is_wired,
            stood.grants.get(self.deployment.mbs, {}),
        )
        attachments, admissions = stood.attachments, stood.admissions
        waiting = [
            not (
                attachments[ue] == station
                and ue in admissions.get(station, ())
                and (is_wired[station] or station in granted)
            )
            for ue, station in zip(agreement.ues, agreement.stations, strict=True)
        ]
        return setup_ms * np.array(waiting) if any(waiting) else 0.0

    def _serve_queues(
        self, plane: DataPlane, allocation: Allocation, rates: Rates, waits_ms: float | Floats
    ) -> list[float]:
        hops = self.backhaul.hops if self.backhaul else self._star_hops
        is_on = self.measured.draws.ue_is_on[self.now].tolist() if self.off else None
        return plane.carry(allocation, rates, waits_ms, hops.tolist(), is_on)

    def _tree_figures(self, stations: Ints) -> dict[str, float | None]:
        """`stations` are the attached UEs'."""
        if backhaul := self.backhaul:
            hops = [hops for hops in backhaul.hops[stations].tolist() if hops >= 0]
            mean_hops = sum(hops) / len(hops) if hops else None
            connected, changes = backhaul.connected_sbs, backhaul.route_changes
        else:
            connected, changes = self.deployment.sbs_count, 0
            mean_hops = int(self.deployment.serving_role == "sbs") if len(stations) else None
            if self.off:
                is_on = self.measured.draws.station_is_on[self.now]
                connected = int(is_on[:-1].sum() * is_on[-1])
        return {"mean_hops": mean_hops, "connected_sbs": connected, "route_changes": changes}

    def news_for_companion(self) -> list[int]:
        """A prelude takes place on one set of draws, so it has no news after its beginning."""
        has_begun = self._superframe <= 0 and self._has_begun
        self._has_begun = True
        return [] if has_begun else self.measured.stations_with_news[self.now]

    def curve_point(self) -> Row:
        self._refuse_commitments_that_all_came_late()
        return self._ledger.curve_point()

    def evaluated(self) -> Evaluated:
        self._refuse_commitments_that_all_came_late()
        return self._ledger.evaluated()

    def _refuse_commitments_that_all_came_late(self) -> None:
        if self._has_late_commitments and not self._ledger.total_gbps:
            raise UsageError(
                "No data flowed, and the scheme calls `attach`, `admit` or `grant` after the data "
                "phase, which is too late for that superframe. Call it in a phase before "
                "Phase(DATA), or give it lasting=True, so that it holds from the next superframe."
            )

    def figures(self) -> dict[str, float | None]:
        return self._figures

    def notes(self) -> list[Note]:
        failed = sorted(self.off.difference(self.deployment.ue_addresses)) if self.off else ()
        return [*(Note(at, "down", "down", []) for at in failed), *self._dark_ues().values()]

    def delays(self) -> list[Note]:
        if not self._slow_files:
            return []
        return self._slow_files.notes(self._dark_ues(), self.committed.attachments)

    def _dark_ues(self) -> dict[int, Note]:
        """Those that got nothing, but for any that is on and had nothing to get."""
        if self._dark is None:
            dark = [ue for ue, rate_gbps in enumerate(self.throughput_gbps) if not rate_gbps]
            if self.plane:
                queued, addresses = self.plane.queued_mbit, self.deployment.ue_addresses
                dark = [ue for ue in dark if queued[ue] or addresses[ue] in self.off]
            notes = map(self._inquiry().note, dark) if dark else ()
            self._dark = dict(zip(dark, notes, strict=True))
        return self._dark

    def _inquiry(self) -> Inquiry:
        facts = self.committed, self._carrier.agreement, self._carrier.last_stations, self.backhaul
        draws = self.measured.draws, self.now
        return Inquiry(self.deployment, self._timetable, draws, *facts, *self._deciding)
