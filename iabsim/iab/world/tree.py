"""The trees that the stations' parents make."""

from typing import Any

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.rules import NO_DONOR, NO_PARENT
from iabsim.iab.world.relaying import Relaying


def children_of(parents: list[int]) -> list[list[int]]:
    """For each station, the stations that have it as their parent."""
    children: list[list[int]] = [[] for _ in parents]
    for child, parent in enumerate(parents):
        if parent != NO_PARENT:
            children[parent].append(child)
    return children


class Trees:
    """One or several sets of parents, side by side. Arrays are by (set, station).

    A link goes by its child's number. An SBS has a path if its parents lead to a donor within
    `max_hops`, so an SBS on a loop has none. Only the links of such paths count.
    """

    def __init__(self, relaying: Relaying, parents: Ints) -> None:
        stations, is_donor = np.arange(relaying.stations), relaying.is_donor()
        offsets = relaying.stations * np.arange(len(parents))[:, None]
        above = np.where(is_donor | (parents == NO_PARENT), stations, parents)
        steps = [np.broadcast_to(stations, parents.shape)]
        while len(steps) <= relaying.max_hops:
            if ((step := above.take(offsets + steps[-1])) == steps[-1]).all():
                break
            steps.append(step)
        path = np.stack(steps)  # from each station up; it stays at a donor once it is there
        self.has_path = is_donor[path[-1]]
        self.has_link = self.has_path & ~is_donor
        self.parents = np.where(self.has_link, parents, NO_PARENT)
        self.donors = np.where(self.has_path, path[-1], NO_DONOR)
        self.hops = (~is_donor[path]).sum(0) * self.has_path
        self.depth = int(self.hops.max())
        self.first_links = np.take_along_axis(path, np.maximum(self.hops - 1, 0)[None], 0)[0]
        self.above = np.where(self.has_link, parents, stations)  # itself, if it has no parent
        self._places_above = offsets + self.above
        self._donor_places = offsets + np.where(self.has_path, path[-1], stations)
        self._beyond_path = np.where(self.has_path, np.inf, 0.0)
        self._path_places = offsets + np.where(self.has_path, path[: max(self.depth, 1)], stations)

    def at_parents(self, values: Floats) -> Floats:
        return values.take(self._places_above)

    def sum_over_children(self, values: Floats) -> Floats:
        sums: Any = np.bincount(
            self._places_above.ravel(), (values * self.has_link).ravel(), values.size
        )
        return sums.reshape(values.shape)

    def sum_behind(self, values: Floats) -> Floats:
        """For each link, the sum of the values of the stations whose paths lead over it."""
        repeated = np.concatenate([values.ravel()] * len(self._path_places))
        sums = np.bincount(self._path_places.ravel(), repeated, values.size)
        return sums.reshape(values.shape) * self.has_link

    def sum_by_donor(self, values: Floats) -> Floats:
        """For each station, the sum of the values of all the stations that have its donor. A
        station with no path counts alone."""
        sums: Any = np.bincount(self._donor_places.ravel(), values.ravel())
        return sums.take(self._donor_places)

    def least_on_path(self, values: Floats) -> Floats:
        """For each station, the least value among the links of its path. It is infinite at a donor,
        and 0 for a station with no path."""
        return np.where(self.has_link, values, self._beyond_path).take(self._path_places).min(0)
