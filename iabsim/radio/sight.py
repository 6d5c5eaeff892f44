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
            entries += len(lists[-1][1])
        self._horizons_m, self._keys, self._listed = map(np.concatenate, zip(*lists, strict=True))
        self._list_starts = self._keys.searchsorted(np.arange(len(self._horizons_m)))

    @property
    def nbytes(self) -> int:
        return sum(
            a.nbytes for a in (self._horizons_m, self._keys, self._listed, self._list_starts)
        )

    def to_points(self, antennas: Ints, points_m: Places) -> Bools:
        """By (point, antenna), whether the ray is clear. No point may be inside a building."""
        is_clear = np.empty((len(points_m), len(antennas)), bool)
        step = max(1, BATCH // len(antennas))
        for start in range(0, len(points_m), step):
            rows = slice(start, start + step)
            is_clear[rows] = self._are_clear(antennas, points_m[rows, None], self._point_height_m)
        return is_clear

    def between_antennas(self) -> Bools:
        """Symmetric. Each ray is followed from its higher end, whose horizons hold for it."""
        place_m, height_m, _ = self._antennas
        by_height = np.argsort(height_m, kind="stable")
        high, low = (by_height[ranks] for ranks in np.tril_indices(len(place_m), -1))
        is_clear = np.eye(len(place_m), dtype=bool)
        is_clear[high, low] = self._are_clear(high, place_m[low], height_m[low])
        return is_clear | is_clear.T

    def _list_walls(self, antenna: int, most: int) -> tuple[Floats, Floats, Ints]:
        """Each sector's horizon; and the walls before it, with the keys that they are sorted by."""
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
        fills = is_high[wall] & (sector > first[wall] + SLACK) & (sector + 1 < last[wall] - SLACK)
        sector %= SECTORS

        horizons_m, far_m = np.full(SECTORS, np.inf), np.maximum(abs(start_m), abs(end_m))
        np.minimum.at(horizons_m, sector[fills], far_m[wall[fills]] + SLACK)
        along_m = end_m - start_m
        near_m = abs(start_m + along_m * (-start_m / along_m).real.clip(0, 1))
        near_m = np.maximum(near_m - SLACK, 0)[wall]
        is_seen = near_m <= horizons_m[sector]
        keys = _key(antenna * SECTORS + sector[is_seen], near_m[is_seen])
        order = keys.argsort()
        return horizons_m, keys[order], wall[is_seen][order]

    def _are_clear(self, antenna: Ints, ends_m: Places, end_height_m: Floats | float) -> Bools:
        """The arguments broadcast against each other."""
        rays_m = ends_m - self._antennas.place_m[antenna]
        lists = antenna * SECTORS + _bearing(rays_m).astype(np.intp) % SECTORS
        length_m = np.sqrt(rays_m.real**2 + rays_m.imag**2)
        is_clear = length_m <= self._horizons_m[lists]
        near = is_clear.nonzero()
        ends = np.broadcast_to(end_height_m, is_clear.shape)[near]
        is_clear[near] = self._pass_their_walls(lists[near], rays_m[near], length_m[near], ends)
        return is_clear

    def _pass_their_walls(
        self, lists: Ints, rays_m: Places, length_m: Floats, end_height_m: Floats
    ) -> Bools:
        """Walls are tried from the ray's end backwards, since it is usually lowest there."""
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
    """In sectors, from 0 to SECTORS."""
    return np.angle(offset_m) * (SECTORS / 2 / np.pi) + SECTORS / 2


def _key(lists: Ints, distance_m: Floats) -> Floats:
    """Orders by list, and within a list by distance."""
    return lists + distance_m / (distance_m + 1000)
