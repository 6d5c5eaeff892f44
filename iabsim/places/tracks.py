"""From the timed positions of a file to a path for each UE."""

import re
import reprlib
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from iabsim.arrays import Floats
from iabsim.places.source import Positions, Source
from iabsim.radio.mobility import MAX_SPEED_M_S

TIME_DECIMALS = 6  # a float holds today's Unix time to a microsecond
ROUNDING_M = 0.002  # what rounding both ends of a step to the millimetre can add to it
# A GPS receiver may give two fixes the same second. Two devices would do so far more often.
SAME_FIX_M, MOST_REPEATED_SHARE = 30.0, 0.2


class Fixes(NamedTuple):
    """A file's rows, whatever its format."""

    positions: Positions
    names: list[str]  # of each row's UE
    times_s: Floats
    notes: list[str]  # on how they were read, for the user


class Track(NamedTuple):
    name: str
    waypoints: Floats  # rows of (time_s, x_m, y_m), with the file's own origin of time
    places: list[str]  # where each stands in the file


def tracks_of(fixes: Fixes, xy_m: Floats) -> list[Track]:
    """A track for each UE, in the order of their names."""
    waypoints = np.column_stack([fixes.times_s, xy_m])
    rows_by_ue = defaultdict(list)
    for row in np.argsort(waypoints[:, 0], kind="stable").tolist():
        rows_by_ue[fixes.names[row]].append(row)
    tracks, repeats = [], 0
    for ue in sorted(rows_by_ue, key=_in_counting_order):
        rows = np.array(rows_by_ue[ue])
        rows = rows[np.append(True, np.diff(waypoints[rows], axis=0).any(1))]  # without repeats
        lapses_s, *steps_m = np.diff(waypoints[rows], axis=0).T
        is_repeat = (lapses_s == 0) & (np.hypot(*steps_m) < SAME_FIX_M)
        if fixes.positions.in_degrees and is_repeat.sum() <= MOST_REPEATED_SHARE * len(rows):
            rows, repeats = rows[np.append(True, ~is_repeat)], repeats + int(is_repeat.sum())
        tracks.append(Track(ue, waypoints[rows], [fixes.positions.places[row] for row in rows]))
    if repeats:
        fixes.notes.append(f"{repeats:,} of those left out for repeating the time of a nearby fix")
    return tracks


def notes_on_names(tracks: list[Track]) -> list[str]:
    """Note names that differ only in case or spaces. They are separate UEs, but may be typos."""
    spellings = defaultdict(list)
    for track in tracks:
        spellings["".join(track.name.casefold().split()).strip(".,;:")].append(track.name)
    alike = [names for names in spellings.values() if names[1:]]
    if not alike:
        return []
    example = " and ".join(map(reprlib.repr, alike[0][:2]))
    return [f"{sum(map(len, alike)):,} of them separate UEs with names as alike as {example}"]


def paths_from_zero(source: Source, tracks: list[Track]) -> list[Floats]:
    """The tracks' waypoints, shifted so that the earliest time among them becomes 0."""
    first_s = min(track.waypoints[0, 0] for track in tracks)
    paths = []
    for track in tracks:
        path = track.waypoints.copy()
        path[:, 0] = (path[:, 0] - first_s).round(TIME_DECIMALS)
        _check_speeds(source, track, np.diff(path, axis=0))
        paths.append(path[np.append(True, np.diff(path[:, 0]) > 0)])
    return paths


def _check_speeds(source: Source, track: Track, steps: Floats) -> None:
    lengths_m, ue = np.hypot(*steps[:, 1:].T), f"UE {reprlib.repr(track.name)}"
    for step in np.flatnonzero(lengths_m > MAX_SPEED_M_S * steps[:, 0] + ROUNDING_M):
        before, place, lapse_s = track.places[step], track.places[step + 1], steps[step, 0]
        if not lapse_s:
            source.refuse(
                f"{ue} is somewhere else at the same time in {before}. Delete one of the two rows, "
                f"or if they are of two devices, name their column as {source.columns_key}.ue.",
                place,
            )
        source.refuse(
            f"{ue} moves {lengths_m[step]:,.1f} m in the {lapse_s:g} s since {before}, and the "
            f"limit is {MAX_SPEED_M_S} m/s. Delete the wrong row. Or, if the times are a "
            'spreadsheet\'s days, set mobility.time_unit = "days".',
            place,
        )


def _in_counting_order(name: str) -> tuple[str, str]:
    """A sort key under which ue2 comes before UE10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name
