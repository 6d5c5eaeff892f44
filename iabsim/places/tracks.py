"""From the rows of a CSV file to a path for each UE."""

import re
import reprlib
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from iabsim.arrays import Floats
from iabsim.places.source import Source
from iabsim.places.table import Table
from iabsim.places.times import times_s
from iabsim.radio.mobility import MAX_SPEED_M_S

TIME_DECIMALS = 6  # a float holds today's Unix time to a microsecond
SERIAL_DAYS = (20_000, 80_000)  # the years 1954 to 2119, as spreadsheets count


class Track(NamedTuple):
    name: str
    waypoints: Floats  # rows of (time_s, x_m, y_m), with the file's own origin of time
    places: list[str]  # where each stands in the file


def tracks_of(table: Table, xy_m: Floats) -> list[Track]:
    """In the order of the UEs' names."""
    waypoints = np.column_stack([times_s(table), xy_m])
    rows_by_ue = defaultdict(list)
    for row in np.argsort(waypoints[:, 0], kind="stable").tolist():
        rows_by_ue[table.cells["ue"][row]].append(row)
    tracks = []
    for ue in sorted(rows_by_ue, key=_in_counting_order):
        rows = np.array(rows_by_ue[ue])
        rows = rows[np.append(True, np.diff(waypoints[rows], axis=0).any(1))]  # without repeats
        tracks.append(Track(ue, waypoints[rows], [table.places[row] for row in rows]))
    return tracks


def notes_on_names(tracks: list[Track]) -> list[str]:
    """Generated names may differ only in case, and are separate UEs. Typed ones may be a slip."""
    spellings = defaultdict(list)
    for track in tracks:
        spellings["".join(track.name.casefold().split()).strip(".,;:")].append(track.name)
    alike = [names for names in spellings.values() if names[1:]]
    if not alike:
        return []
    example = " and ".join(map(reprlib.repr, alike[0][:2]))
    return [f"{sum(map(len, alike)):,} of them separate UEs with names as alike as {example}"]


def paths_from_zero(source: Source, tracks: list[Track]) -> list[Floats]:
    """Give only the tracks that take part: their earliest time becomes 0."""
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
    for step in np.flatnonzero(lengths_m > MAX_SPEED_M_S * steps[:, 0]):
        before, place, lapse_s = track.places[step], track.places[step + 1], steps[step, 0]
        if not lapse_s:
            source.refuse(
                f"{ue} is somewhere else at the same time in {before}. Delete one of the two rows.",
                place,
            )
        fix = "Check that times are in seconds and positions in metres, or delete the wrong row."
        if SERIAL_DAYS[0] < track.waypoints[step, 0] < SERIAL_DAYS[1] and lapse_s < 0.1:
            fix = "The times look like a spreadsheet's days. Format them as 2024-05-17 09:30:15."
        source.refuse(
            f"{ue} moves {lengths_m[step]:,.1f} m in the {lapse_s:g} s since {before}, and the "
            f"limit is {MAX_SPEED_M_S} m/s. {fix}",
            place,
        )


def _in_counting_order(name: str) -> tuple[str, str]:
    """ue2 comes before UE10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name
