"""What the stations have committed to among themselves. It lasts until they change it."""

from functools import cached_property

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.rules import NO_PARENT
from iabsim.iab.scenario.sections import STANDING_ROUTINGS
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.links import Carried, Links
from iabsim.iab.world.rates import Allocation, Rates
from iabsim.iab.world.relaying import FIBRE_SNR, NO_SNR
from iabsim.iab.world.routes import Routes
from iabsim.iab.world.tree import children_of
from iabsim.radio.units import from_db

MOST_UNSUMMED = 200  # superframes


def configured_routes(deployment: Deployment) -> Routes:
    """Under `direct` and `fixed`, the tree and the SNRs that a survey of its links found. Under
    any other routing the paper's star, until that routing tells the MBS more."""
    relaying = deployment.relaying
    if deployment.is_star or deployment.scenario.backhaul.routing not in STANDING_ROUTINGS:
        return Routes.star(relaying, np.full(relaying.stations, NO_SNR))
    parents = deployment.mesh.configured_parents(relaying)
    return Routes(relaying, parents, deployment.mesh.snr[np.arange(len(parents)), parents])


def star_hops(deployment: Deployment) -> Ints:
    """By station, the backhaul hops in the paper's star."""
    return np.append(np.ones(deployment.sbs_count, int), 0)


class Backhaul:
    """A link carries data only while its child and its parent both hold to it, and both are on."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._relaying = deployment, deployment.relaying
        self._efficiency = deployment.efficiency
        self.parents: list[int] = deployment.mesh.configured_parents(self._relaying).tolist()
        self.children = list(map(frozenset, children_of(self.parents)))
        self.last_parents = list(self.parents)  # each SBS's latest, though it may have none now
        self.has_news = True  # whether a station has committed to anything since `settle`
        self.has_published = False  # since the scheme was last woken for it
        self.route_changes = 0
        self.carried: Carried | None = None  # in the latest data phase
        self._loads = np.zeros((3, len(self.parents)))  # sums of superframes, UEs and their rates
        self._unsummed: list[tuple[Ints, Floats]] = []
        self._agreed: list[int] = []
        self._off: frozenset[int] = frozenset()
        self._published: tuple[list[int], list[float]] | None = None

    def settle(self, off: frozenset[int]) -> Links:
        """Find the links that carry data in this superframe. `off` has the addresses that are
        off."""
        self.route_changes = 0
        if self.has_news or off != self._off:
            self.has_news, self._off, self._claimed = False, off, list(self.parents)
            is_on = [address not in off for address in self._deployment.stations.addresses.tolist()]
            agreed = [
                parent
                if is_on[child] and is_on[parent] and child in self.children[parent]
                else NO_PARENT
                for child, parent in enumerate(self.parents)
            ]
            for child, parent in enumerate(agreed):
                if parent not in (NO_PARENT, self.last_parents[child]):
                    self.route_changes += self.last_parents[child] != NO_PARENT
                    self.last_parents[child] = parent
            if agreed != self._agreed:
                self._agreed, bearings_rad = agreed, self._deployment.mesh.bearings_rad
                self.links = Links(
                    self._relaying, self._efficiency, bearings_rad, np.array([agreed])
                )
                self.hops: Ints = np.where(self.links.has_path[0], self.links.hops[0], -1)
            self.connected_sbs = int((self.links.has_path[0] & is_on)[:-1].sum())
        return self.links

    def note(self, allocation: Allocation, rates: Rates) -> None:
        """Keep what the stations can measure of a data phase."""
        self.carried = rates.carried
        self._unsummed.append((allocation.station, rates.sinr))
        if len(self._unsummed) == MOST_UNSUMMED:
            self._sum_loads()

    def take_load(self, station: int) -> tuple[float, float]:
        self._sum_loads()
        superframes, ues, alone_gbps = self._loads[:, station].tolist()
        self._loads[:, station] = 0
        return ues / max(superframes, 1), alone_gbps / max(ues, 1)

    def _sum_loads(self) -> None:
        if self._unsummed:
            stations, sinr = map(np.concatenate, zip(*self._unsummed, strict=True))
            alone_gbps = self._deployment.scenario.access.bandwidth_ghz * self._efficiency.at(sinr)
            self._loads[0] += sum(len(cells) > 0 for cells, _ in self._unsummed)
            self._loads[1] += np.bincount(stations, None, len(self.parents))
            self._loads[2] += np.bincount(stations, alone_gbps, len(self.parents))
            self._unsummed.clear()

    def publish(self, parents: list[int], snr_db: list[float]) -> None:
        self._published, self.has_published = (parents, snr_db), True
        vars(self).pop("routes", None)

    @cached_property
    def routes(self) -> Routes:
        if not self._published:
            return configured_routes(self._deployment)
        return Routes(self._relaying, self._published[0], from_db(self._published[1]))

    def feed_snr(self, snr: Floats, station: int) -> float:
        """The SNR of the link that feeds this station. `snr` is by (receiver, sender)."""
        if station in self._relaying.donors:
            return FIBRE_SNR
        parent = self.parents[station]
        return NO_SNR if parent == NO_PARENT else max(snr.item(station, parent), NO_SNR)

    def why_no_path(
        self, cell: int, draws: Draws, now: int, below: tuple[int, ...] = ()
    ) -> tuple[str, list[int]]:
        """Explain why a cell has no path: a sentence that names the first broken link above it, and
        the stations that the sentence names."""
        assert draws.mesh
        names, path = self._deployment.stations.names, [cell]
        while (above := self._agreed[path[-1]]) != NO_PARENT and above not in path:
            path.append(above)
        if above != NO_PARENT:
            return f"its parents run in a circle through {names[above]}", [above]
        if (child := path[-1]) in self._relaying.donors:
            return f"{names[child]} is {len(path) - 1} hops away, more than max_hops", [child]
        is_claimed = self._claimed[child] != NO_PARENT
        if (parent := (self._claimed if is_claimed else self.last_parents)[child]) == NO_PARENT:
            return f"{names[child]} has found no parent", [child]
        state = "has been given up"
        if not draws.station_is_on[now, parent]:
            state = f"is broken, as {names[parent]} is down"
        elif is_claimed:
            state = f"is unknown to {names[parent]}"
        elif draws.mesh.is_blocked[now, child, parent]:
            state = "is blocked"
        elif not self.links.has_path[0, parent] and parent not in (*below, *path):
            return self.why_no_path(parent, draws, now, (*below, *path))  # it left a dark parent
        return f"the link from {names[parent]} to {names[child]} {state}", [parent, child]
