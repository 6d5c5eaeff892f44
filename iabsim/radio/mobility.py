"""Paths as waypoints: rows of (time_s, x_m, y_m), joined by straight lines."""

import numpy as np

from iabsim.arrays import Floats
from iabsim.radio.geometry import uniform_in_disc

MAX_SPEED_M_S = 500
SLACK_S = 1e-7  # three steps of 0.1 s come to more than 0.3 s in floats


def random_waypoints(
    rng: np.random.Generator,
    start_xy_m: Floats,
    radius_m: float,
    speed_m_s: float,
    pause_s: float,
    duration_s: float,
) -> Floats:
    """Walk to a uniform point of the disc, pause, and repeat, for at least `duration_s`."""
    legs = [np.array([[0.0, *start_xy_m]])]
    while legs[-1][-1, 0] <= duration_s:
        time_s, *here_xy_m = legs[-1][-1]
        goals_xy_m = uniform_in_disc(rng, 16, radius_m)
        lengths_m = np.hypot(*np.diff([here_xy_m, *goals_xy_m], axis=0).T)
        leave_s = time_s + np.cumsum(lengths_m / speed_m_s + pause_s)
        times_s = np.column_stack([leave_s - pause_s, leave_s]).ravel()
        legs.append(np.column_stack([times_s, goals_xy_m.repeat(2, axis=0)]))
    return np.concatenate(legs)


def positions_at(paths: list[Floats], times_s: Floats) -> Floats:
    """Shape (times, paths, 2). A path stands still before it begins and after it ends."""
    positions = np.empty((len(times_s), len(paths), 2))
    for index, path in enumerate(paths):
        for axis in (0, 1):
            positions[:, index, axis] = np.interp(times_s, path[:, 0], path[:, axis + 1])
    return positions


def spans_s(paths: list[Floats]) -> Floats:
    """Each path's first and last time, in shape (paths, 2). A single waypoint lasts for ever."""
    spans = [path[[0, -1], 0] if len(path) > 1 else [-np.inf, np.inf] for path in paths]
    return np.array(spans) + np.array([-SLACK_S, SLACK_S])


def nearest_approach_m(path: Floats) -> float:
    """How close a path comes to the origin, between its waypoints too."""
    starts_m = path[:, 1:]
    legs_m = np.diff(starts_m, axis=0, append=starts_m[-1:])
    along = -(starts_m * legs_m).sum(1) / np.maximum((legs_m**2).sum(1), 1e-30)
    return float(np.hypot(*(starts_m + along.clip(0, 1)[:, None] * legs_m).T).min())
