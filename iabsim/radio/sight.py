"""Line of sight among buildings, each of which is a prism that stands on flat ground.

A ray between two points outside the prisms passes through one exactly if it meets a wall below that
wall's top. Touching a wall or a corner counts as meeting it. Places are complex numbers, x + iy.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from iabsim.arrays import Array, Bools, Floats, Ints
from iabsim.errors import UsageError

Places = NDArray[np.complexfloating]

SECTORS = 1024  # of bearing, around each antenna
RINGS, FIRST_RING_M, RING_RATIO = 63, 15.0, 1.09  # of distance: a bit each, out to 3 km
SLACK = 1e-6  # of a sector or a metre, so that rounding never hides a wall from a ray
MAX_ENTRIES = 50_000_000
BATCH = 200_000  # rays, or pairs of a ray and a wall, that are worked on at once
NO_ROOF = -1


class Walls(NamedTuple):
    start_m: Places
    end_m: Places
    height_m: Floats
    building: Ints


class Antennas(NamedTuple):
    place_m: Places
    height_m: Floats
    roof: Ints  # the building that each stands on, or NO_ROOF


def as_places(xy_m: Floats) -> Places:
    return xy_m[..., 0] + 1j * xy_m[..., 1]


class Sightlines:
    """From antennas that stand still, to each other and to points at one height.

    Each antenna lists the walls in each sector of bearing, nearest first. The list ends at the
    sector's horizon: a wall that fills the sector, and is higher than both ends of every ray.
    A lower wall that fills it casts a shadow that ends, and the rings that lie in one are marked.
    Most rays end beyond the horizon or in such a ring, and need no wall to be tried.
    """

    def __init__(self, walls: Walls, antennas: Antennas, point_height_m: float) -> None:
        self._walls, self._antennas, self._point_height_m = walls, antennas, point_height_m
        self._roof_walls = {
            antenna: np.flatnonzero(walls.building == roof)
            for antenna, roof in enumerate(antennas.roof.tolist())
            if roof != NO_ROOF
        }
        lists, entries = [], 0
        for antenna in range(len(antennas.roof)):
            lists.append(self._list_walls(antenna, MAX_ENTRIES - entries))
            entries += len(lists[-1][-1])
        columns = [np.concatenate(column) for column in zip(*lists, strict=True)]
        self._horizons_m, self._shaded_rings, self._keys, self._listed = columns
        self._list_starts = self._keys.searchsorted(np.arange(len(self._horizons_m)))
        self.nbytes = sum(array.nbytes for array in (*columns, self._list_starts))

    def to_points(self, antennas: Ints, points_m: Places) -> Bools:
        """By (point, antenna), whether the ray is clear. No point may be inside a building."""
        is_clear = np.empty((len(points_m), len(antennas)), bool)
        step = max(1, BATCH // len(antennas))
        for start in range(0, len(points_m), step):
            rows = slice(start, start + step)
            is_clear[rows] = self._are_clear(antennas, points_m[rows, None])
        return is_clear

    def between_antennas(self) -> Bools:
        """Whether the ray between each two antennas is clear, as a symmetric matrix. Each ray is
        followed from its higher end, since only that antenna's horizons hold for it."""
        place_m, height_m, _ = self._antennas
        by_height = np.argsort(height_m, kind="stable")
        high, low = (by_height[ranks] for ranks in np.tril_indices(len(place_m), -1))
        is_clear = np.eye(len(place_m), dtype=bool)
        is_clear[high, low] = self._are_clear(high, place_m[low], height_m[low])
        return is_clear | is_clear.T

    def _list_walls(self, antenna: int, most: int) -> tuple[Floats, Ints, Floats, Ints]:
        """Each sector's horizon and shaded rings; and its walls, with the keys that sort them."""
        walls, (place_m, height_m, _) = self._walls, self._antennas
        start_m, end_m = walls.start_m - place_m[antenna], walls.end_m - place_m[antenna]
        turn = np.angle(end_m * start_m.conj()) * (SECTORS / 2 / np.pi)
        first = _bearing(start_m) + np.minimum(turn, 0)
        last = first + np.abs(turn)
        lowest = np.floor(first - SLACK).astype(np.intp)
        counts = np.floor(last + SLACK).astype(np.intp) - lowest + 1
        if counts.sum() > most:
            raise UsageError(
                f"topology.buildings: the stations have over {MAX_ENTRIES:,} stretches of wall in "
                "view, which is the limit. Simplify the outlines, or use fewer SBSs."
            )
        wall = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        sector = np.arange(len(wall)) + np.repeat(lowest - (counts.cumsum() - counts), counts)
        is_high = walls.height_m > max(height_m[antenna], self._point_height_m)
        fills = (sector > first[wall] + SLACK) & (sector + 1 < last[wall] - SLACK)
        hides = fills & is_high[wall]
        sector %= SECTORS

        horizons_m, far_m = np.full(SECTORS, np.inf), np.maximum(abs(start_m), abs(end_m))
        np.minimum.at(horizons_m, sector[hides], far_m[wall[hides]] + SLACK)
        along_m = end_m - start_m
        near_m = abs(start_m + along_m * (-start_m / along_m).real.clip(0, 1))
        near_m = np.maximum(near_m - SLACK, 0)
        is_seen = near_m[wall] <= horizons_m[sector]
        wall, sector, fills = wall[is_seen], sector[is_seen], fills[is_seen]
        shaded = np.zeros(SECTORS, np.int64)
        np.bitwise_or.at(shaded, sector[fills], self._shadows(antenna, near_m, far_m)[wall[fills]])
        keys = _key(antenna * SECTORS + sector, near_m[wall])
        order = keys.argsort()
        return horizons_m, shaded, keys[order], wall[order]

    def _shadows(self, antenna: int, near_m: Floats, far_m: Floats) -> Ints:
        """For each wall, a bit for each ring in which it surely hides the points behind it."""
        height_m, tops_m = self._antennas.height_m[antenna], self._walls.height_m
        is_low = (self._point_height_m < tops_m) & (tops_m < height_m)
        stretch = (height_m - self._point_height_m) / np.where(is_low, height_m - tops_m, 1)
        edge_m = far_m[self._roof_walls.get(antenna, [])].max(initial=0)  # see _roof_edges
        ends_m = np.where(is_low, edge_m + stretch * (near_m - edge_m) - SLACK, 0)
        first, beyond = _ring(far_m + SLACK) + 1, _ring(ends_m)
        return np.where(first < beyond, (1 << beyond) - (1 << first), 0)

    def _are_clear(
        self, antenna: Ints, ends_m: Places, end_height_m: Floats | None = None
    ) -> Bools:
        """Whether each ray from an antenna to an end is clear. The arguments broadcast against each
        other. By default the ends are at the height of the points."""
        rays_m = ends_m - self._antennas.place_m[antenna]
        lists = antenna * SECTORS + _bearing(rays_m).astype(np.intp) % SECTORS
        length_m = np.sqrt(rays_m.real**2 + rays_m.imag**2)
        is_clear = length_m <= self._horizons_m[lists]
        near = is_clear.nonzero()
        if end_height_m is None:
            is_lit = self._shaded_rings[lists[near]] >> _ring(length_m[near]) & 1 == 0
            is_clear[near], near = is_lit, tuple(index[is_lit] for index in near)
        ends = self._point_height_m if end_height_m is None else end_height_m[near]
        is_clear[near] = self._pass_their_walls(lists[near], rays_m[near], length_m[near], ends)
        return is_clear

    def _pass_their_walls(
        self, lists: Ints, rays_m: Places, length_m: Floats, end_height_m: Floats | float
    ) -> Bools:
        """Whether each ray passes all the walls in its list. They are tried from the ray's end
        backwards, since the ray is usually lowest there."""
        antenna, first = lists // SECTORS, self._list_starts[lists]
        origin_m, height_m = self._antennas.place_m[antenna], self._antennas.height_m[antenna]
        rise_m = end_height_m - height_m
        edge = self._roof_edges(antenna, rays_m, rise_m)
        untried = self._keys.searchsorted(_key(lists, length_m), "right") - first
        is_clear, open_rays, width = np.ones(len(lists), bool), np.flatnonzero(untried), 2
        while len(open_rays):
            ray = open_rays[:, None]
            wall = self._listed[first[ray] + np.maximum(untried[ray] - 1 - np.arange(width), 0)]
            along = self._meeting(origin_m[ray], rays_m[ray], wall)
            sloped = np.maximum(along - edge[ray], 0) / (1 - edge[ray])
            is_cut = (height_m[ray] + rise_m[ray] * sloped < self._walls.height_m[wall]).any(1)
            is_clear[open_rays[is_cut]] = False
            untried[open_rays] -= width
            open_rays = open_rays[~is_cut & (untried[open_rays] > 0)]
            width = max(2, min(3 * width, BATCH // max(len(open_rays), 1)))
        return is_clear

    def _roof_edges(self, antenna: Ints, rays_m: Places, rise_m: Floats) -> Floats:
        """Where its own roof would cut a ray, the antenna stands at that roof's edge instead.

        This is the share of each ray that lies before that edge, and otherwise 0.
        """
        edges, (place_m, height_m, _) = np.zeros(len(rays_m)), self._antennas
        for own, walls in self._roof_walls.items():
            mast_m = height_m[own] - self._walls.height_m[walls[0]]
            rays = np.flatnonzero(antenna == own)
            for some in np.array_split(rays, 1 + len(rays) * len(walls) // BATCH):
                edge = np.fmin.reduce(self._meeting(place_m[own], rays_m[some, None], walls), 1)
                edges[some] = np.where((mast_m + rise_m[some] * edge < 0) & (edge < 1), edge, 0)
        return edges

    def _meeting(self, origin_m: Array, rays_m: Places, wall: Ints) -> Floats:
        """The share of a ray's length at which it meets a wall, or NaN."""
        start_m, end_m = self._walls.start_m[wall] - origin_m, self._walls.end_m[wall] - origin_m
        start_side, end_side = _cross(rays_m, start_m), _cross(rays_m, end_m)
        with np.errstate(divide="ignore", invalid="ignore"):  # a ray along a wall meets its corner
            along = _cross(start_m, end_m) / (end_side - start_side)
        return np.where((start_side * end_side <= 0) & (along >= 0) & (along <= 1), along, np.nan)


def _cross(one: Places, other: Places) -> Floats:
    return one.real * other.imag - one.imag * other.real


def _bearing(offset_m: Places) -> Floats:
    """The direction of each offset, counted in sectors from 0 to SECTORS."""
    return np.angle(offset_m) * (SECTORS / 2 / np.pi) + SECTORS / 2


def _ring(distance_m: Floats) -> Ints:
    """The ring that each distance lies in. The last ring has no end, and is never marked as
    shaded."""
    rings = np.log(np.maximum(distance_m / FIRST_RING_M, 1)) / np.log(RING_RATIO)
    return np.minimum(rings, RINGS - 1).astype(np.int64)


def _key(lists: Ints, distance_m: Floats) -> Floats:
    """One number that sorts walls by their list, and within a list by their distance."""
    return lists + distance_m / (distance_m + 1000)
