"""Buildings as solids: what is outdoors, where an antenna stands, and where a walker can go.

Importing this module imports shapely, so only a scenario with buildings does.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

import msgpack
import numpy as np
import shapely

from iabsim.arrays import Array, Bools, Floats
from iabsim.errors import UsageError
from iabsim.radio.geometry import uniform_in_disc
from iabsim.radio.sight import NO_ROOF, Antennas, Walls, as_places

MARGIN_M = 0.2  # the distance that random nodes, walkers and antennas keep from every wall
TOUCHING_M = 0.01
STATION_REACH_M, UE_REACH_M = 2.0, 0.1  # a node this far inside a wall is taken to be on it
MAST_M = 3.0  # above the roof, for a station that would otherwise be inside its building
LEAST_OUTDOOR_SHARE = 0.001
GOALS_TRIED = 32
STREET, WALL, ROOF = "street", "wall", "roof"


class Footprint(Protocol):
    @property
    def outline(self) -> Sequence[Sequence[float]]: ...

    @property
    def courtyards(self) -> Sequence[Sequence[Sequence[float]]]: ...

    @property
    def height_m(self) -> float | None: ...


class Zone(NamedTuple):
    """Buildings as one area, with MARGIN_M around them."""

    area: Any
    rim: Any


class City:
    def __init__(self, polygons: Array, heights_m: Floats) -> None:
        self._polygons, self._heights_m = polygons, heights_m
        self._tree = shapely.STRtree(polygons)
        self._zones: dict[int, Zone] = {}

    @cached_property
    def walls(self) -> Walls:
        rings, building = shapely.get_rings(self._polygons, return_index=True)
        xy_m, ring = shapely.get_coordinates(rings, return_index=True)
        corners_m = as_places(xy_m)
        wall = np.flatnonzero((np.diff(ring) == 0) & (np.diff(corners_m) != 0))
        building = building[ring[wall]]
        return Walls(corners_m[wall], corners_m[wall + 1], self._heights_m[building], building)

    def refuse_impossible_outlines(self) -> None:
        for index in np.flatnonzero(~shapely.is_valid(self._polygons)).tolist():
            raise UsageError(
                f"topology.buildings: building {index + 1} is no polygon "
                f"({shapely.is_valid_reason(self._polygons[index])}). List its corners in their "
                "order along the walls, and keep its courtyards inside it."
            )
        if np.ptp(shapely.get_coordinates(self._polygons), axis=0).max() < 0.1:
            raise UsageError(
                "topology.buildings: all corners lie within 0.1 m, so they look like degrees. List "
                "metres from the MBS, or give a GeoJSON file."
            )

    def are_outdoors(self, xy_m: Floats) -> Bools:
        """For each point, whether it lies neither within a building nor on a wall."""
        is_outdoors = np.ones(len(xy_m), bool)
        is_outdoors[self._tree.query(shapely.points(xy_m), "intersects")[0]] = False
        return is_outdoors

    def random_outdoors(self, rng: np.random.Generator, count: int, radius_m: float) -> Floats:
        """Uniform points on the disc's open ground. A larger count only appends points."""
        found_m, tried = np.empty((0, 2)), 0
        while len(found_m) < count:
            if tried * LEAST_OUTDOOR_SHARE > len(found_m) + 20:
                raise UsageError(
                    f"topology.buildings leaves almost no open ground within topology.radius_m = "
                    f"{radius_m:g} for random nodes. Raise the radius, or list the nodes."
                )
            xy_m = uniform_in_disc(rng, 2 * count + tried, radius_m)
            is_free = ~shapely.intersects_xy(self._zone(0).area, *xy_m.T)
            found_m, tried = np.vstack([found_m, xy_m[is_free]]), tried + len(xy_m)
        return found_m[:count]

    def mount(self, xy_m: Floats, heights_m: Floats) -> tuple[Antennas, list[str]]:
        """Each station's antenna, and whether that is in the STREET, on a WALL or on a ROOF."""
        moved_m, raised_m, roof = xy_m.copy(), heights_m.copy(), np.full(len(xy_m), NO_ROOF)
        is_inside = np.zeros(len(xy_m), bool)
        for height_m in np.unique(heights_m).tolist():
            some = heights_m == height_m
            moved_m[some], is_inside[some] = self._off_walls(xy_m[some], height_m, STATION_REACH_M)
        stations, below = self._tree.query(shapely.points(moved_m), "dwithin", TOUCHING_M)
        for pair in np.argsort(self._heights_m[below], kind="stable").tolist():
            station, building = stations[pair], below[pair]  # the highest comes last
            if is_inside[station]:
                raised_m[station] = self._heights_m[building] + MAST_M
            is_within = shapely.contains_xy(self._polygons[building], *moved_m[station])
            roof[station] = building if is_within else NO_ROOF
        is_on_roof, is_moved = is_inside | (roof != NO_ROOF), (moved_m != xy_m).any(1)
        mounts = np.select([is_moved, is_on_roof], [WALL, ROOF], STREET)
        return Antennas(as_places(moved_m), raised_m, roof), mounts.tolist()

    def place_ues(self, xy_m: Floats, height_m: float) -> tuple[Floats, Bools]:
        """The positions, with any on a wall moved in front of it; and which are indoors."""
        return self._off_walls(xy_m, height_m, UE_REACH_M)

    def _off_walls(self, xy_m: Floats, height_m: float, reach_m: float) -> tuple[Floats, Bools]:
        """The points, with those on a wall set in front of it; and which are deeper inside."""
        point, building = self._tree.query(shapely.points(xy_m), "dwithin", TOUCHING_M)
        is_inside = np.zeros(len(xy_m), bool)
        is_inside[point[self._heights_m[building] >= height_m]] = True
        if not is_inside.any():
            return xy_m, is_inside
        inside, xy_m = np.flatnonzero(is_inside), xy_m.copy()
        outside_m, is_near = self._nearest_outside(xy_m[inside], height_m, reach_m)
        xy_m[inside[is_near]], is_inside[inside[is_near]] = outside_m[is_near], False
        return xy_m, is_inside

    def walk(
        self,
        rng: np.random.Generator,
        start_xy_m: Floats,
        radius_m: float,
        speed_m_s: float,
        pause_s: float,
        duration_s: float,
    ) -> Floats:
        """Like `random_waypoints`, by straight legs that avoid buildings. Indoors, a UE stays."""
        path, here_m, time_s = [[0.0, *start_xy_m]], start_xy_m, 0.0
        goal_m: Floats | None
        # So it first steps away from the wall.
        if shapely.intersects_xy(self._zone(0).area, *here_m):
            outside_m, is_near = self._nearest_outside(here_m[None], 0, UE_REACH_M)
            goal_m = outside_m[0] if is_near[0] else None
        else:
            goal_m = self._goal_in_sight(rng, here_m, radius_m)
        while goal_m is not None:
            time_s += float(np.hypot(*(goal_m - here_m))) / speed_m_s + pause_s
            path += [[time_s - pause_s, *goal_m], [time_s, *goal_m]]
            here_m = goal_m
            goal_m = self._goal_in_sight(rng, here_m, radius_m) if time_s <= duration_s else None
        return np.array(path)

    def _goal_in_sight(
        self, rng: np.random.Generator, here_m: Floats, radius_m: float
    ) -> Floats | None:
        """A random point that a UE can walk to in a straight line. Each new try looks nearer."""
        goals_m, within_m = uniform_in_disc(rng, GOALS_TRIED, radius_m), radius_m
        area, farthest_m = self._zone(0).area, max(radius_m, np.hypot(*here_m))
        while within_m > MARGIN_M:
            is_open = (np.hypot(*goals_m.T) <= farthest_m) & ~shapely.intersects_xy(
                area, *goals_m.T
            )
            legs_m = np.stack(np.broadcast_arrays(here_m, goals_m[is_open]), 1)
            if len(free_m := legs_m[~shapely.intersects(area, shapely.linestrings(legs_m))]):
                return free_m[0, 1]
            within_m /= 2
            goals_m = here_m + uniform_in_disc(rng, GOALS_TRIED, within_m)
        return None

    def _nearest_outside(
        self, xy_m: Floats, height_m: float, reach_m: float
    ) -> tuple[Floats, Bools]:
        """For points in a zone, the nearest ones beyond its rim, and which are within reach."""
        lines = shapely.shortest_line(self._zone(height_m).rim, shapely.points(xy_m))
        steps_m = shapely.get_coordinates(lines)[::2] - xy_m
        lengths_m = np.maximum(np.hypot(*steps_m.T), 1e-9)
        is_near = lengths_m <= reach_m + MARGIN_M + TOUCHING_M
        return xy_m + steps_m * (1 + 1e-3 / lengths_m)[:, None], is_near

    def _zone(self, height_m: float) -> Zone:
        """The zone of the buildings that reach this height. Shared walls lie inside it."""
        is_high = self._heights_m >= height_m
        if (count := int(is_high.sum())) not in self._zones:
            grown = shapely.buffer(self._polygons[is_high], MARGIN_M, join_style="mitre")
            area = shapely.union_all(grown)
            self._zones[count] = Zone(area, area.boundary)
        shapely.prepare(self._zones[count])  # each time, since pickling undoes it
        return self._zones[count]


def city_of(buildings: Iterable[Footprint]) -> City:
    """The `City` of these buildings. It is cached, so all stages and episodes share its work."""
    return _unpacked(msgpack.packb([(b.outline, b.courtyards, b.height_m) for b in buildings]))


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> City:
    outlines, courtyards, heights_m = zip(*msgpack.unpackb(packed), strict=True)
    return City(
        np.array([*map(shapely.Polygon, outlines, courtyards, strict=True)]),
        np.array(heights_m, float),
    )
