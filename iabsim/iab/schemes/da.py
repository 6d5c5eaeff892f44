"""DA: each UE takes the nearest SBS, and every SBS gets an equal share of the backhaul."""

from operator import itemgetter

import numpy as np

from iabsim.iab import messages as m
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.rules import NO_CELL
from iabsim.iab.schemes.ue_chooses import answer_loads, take_best
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import DATA, START, Phase

RETRY_NEARER_EVERY = 10  # superframes until a UE tries a nearer cell that was full again


class Da(Scheme):
    """Sends nothing once it is set up. A UE that has no cell, or has moved, asks while data flows.

    A change takes effect in the next superframe, so data never waits for signaling.
    """

    @property
    def prelude_superframes(self) -> int:
        return self.network.planning.most_rounds

    def phases(self) -> list[Phase]:
        ues, cells = self.network.ue_count, self.network.sbs_count
        parts = [] if self.network.relaying.is_star else [m.BAND_PARTS.load(cells, cells)]
        return [
            Phase(DATA),
            Phase("request", m.DISTANCE_REQUEST.load(ues, 1.0)),
            Phase("answer", *answer_loads(self.network, ues), *parts),
            Phase("release", m.ACCESS_RELEASE.load(ues)),
        ]

    def ue(self, ue: Ue) -> Program:
        planning = self.network.planning
        cell = NO_CELL
        full: set[int] = set()
        to_release: set[int] = set()
        while True:
            yield ue.until(START)
            if not ue.is_on:
                cell = NO_CELL
                full.clear()
                continue
            ue.attach(cell)
            to_release.update(ue.unconfirmed(m.ACCESS_RELEASE))
            if cell != NO_CELL and not planning.ues_move and not to_release:
                continue

            yield ue.until(DATA)
            if (
                ue.superframe > 0
                and ue.superframe % RETRY_NEARER_EVERY == 0
                and (planning.places_change or self.network.has_random_access)
            ):
                full.clear()
            distance_m = ue.distances_m()
            distance_m[list(full - {cell})] = np.inf
            nearest = int(distance_m.argmin())
            asks = nearest != cell and distance_m[nearest] < np.inf
            if asks:
                ue.send(nearest, m.DISTANCE_REQUEST, float(distance_m[nearest]))
            yield ue.until("answer")
            full.update(sbs for (sbs,) in ue.collect(m.CELL_FULL))
            if ue.collect(m.ACCESS_ACCEPT):
                to_release.add(cell)
                cell = nearest
            elif ue.collect(m.ACCESS_REJECT):
                full.add(nearest)
            elif asks:
                to_release.add(nearest)  # the answer never came, but the SBS may keep a place
            for sbs in to_release - {cell, NO_CELL}:
                ue.send(sbs, m.ACCESS_RELEASE)
            to_release.clear()

    def sbs(self, sbs: Sbs) -> Program:
        network, admitted = self.network, dict[int, float]()
        share = network.relaying.is_star / network.sbs_count
        while True:
            yield sbs.until(START)
            if admitted := {ue: merit for ue, merit in admitted.items() if sbs.hears(ue)}:
                sbs.admit(dict.fromkeys(admitted, share / len(admitted)))
            yield sbs.until("request")
            if askers := sbs.collect(m.DISTANCE_REQUEST):
                take_best(sbs, sorted(askers, key=itemgetter(1)), admitted, network.max_ues_per_sbs)
            yield sbs.until("release")
            for (ue,) in sbs.collect(m.ACCESS_RELEASE):
                admitted.pop(ue, None)
            for _, parts in () if network.relaying.is_star else sbs.collect(m.BAND_PARTS):
                share = 1 / parts if parts else 0.0

    def mbs(self, mbs: Mbs) -> Program:
        cells = range(self.network.sbs_count)
        shares = dict.fromkeys(cells, 1 / len(cells))
        while self.network.relaying.is_star:
            yield mbs.until(START)
            mbs.grant(shares)

        # An SBS's share depends on how many SBSs its donor has, so it must be told of changes.
        routes, told = None, [0] * len(cells)
        while True:
            yield mbs.until(START)
            mbs.grant({sbs: 1 / parts for sbs, parts in enumerate(told) if parts})
            yield mbs.until("request")
            untold = set(mbs.unconfirmed(m.BAND_PARTS))
            if routes is not (routes := mbs.routes()):
                parts = {sbs: len(group) for group in routes.by_donor(cells) for sbs in group}
                untold.update(sbs for sbs in cells if told[sbs] != parts.get(sbs, 0))
                told = [parts.get(sbs, 0) for sbs in cells]
            mbs.send_each(m.BAND_PARTS, sorted(untold), told)
