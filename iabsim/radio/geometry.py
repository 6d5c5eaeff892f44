"""Positions in the plane, in metres."""

import numpy as np

from iabsim.arrays import Floats, Ints


def uniform_in_disc(rng: np.random.Generator, count: int, radius_m: float) -> Floats:
    """Shape (count, 2), uniform over the area. A larger count only appends points."""
    area_share, turn = rng.random((count, 2)).T
    angle = 2 * np.pi * turn
    return (radius_m * np.sqrt(area_share) * [np.cos(angle), np.sin(angle)]).T


def distances_m(from_xy_m: Floats, to_xy_m: Floats, only: Ints | slice = slice(None)) -> Floats:
    """Shapes (..., n, 2) and (m, 2) give (..., n, m). `only` may pick some of the m for each n."""
    east_m = from_xy_m[..., 0, None] - to_xy_m[:, 0].copy()[only]
    north_m = from_xy_m[..., 1, None] - to_xy_m[:, 1].copy()[only]
    east_m *= east_m
    north_m *= north_m
    east_m += north_m
    return np.sqrt(east_m)
