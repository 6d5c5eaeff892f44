"""Replaces the files that a scenario names with the positions and tracks in them."""

from pathlib import Path
from typing import Any

import numpy as np

from iabsim.arrays import Floats
from iabsim.places import geojson
from iabsim.places.projection import Area, metres_from_mbs
from iabsim.places.selection import Thinning, clip, thin
from iabsim.places.source import Positions, Source
from iabsim.places.table import Table
from iabsim.places.tracks import notes_on_names, paths_from_zero, tracks_of
from iabsim.radio.mobility import nearest_approach_m, spans_s

# Read as degrees, these are about 10 km and 1 km. A walker logged at 100 Hz takes 14 mm steps.
LEAST_SITE_SPACING_M, LEAST_WAYPOINT_SPACING_M = 0.1, 0.01


class Resolver:
    """Gathers a remark on each file, and which of the MBS's two positions were needed."""

    def __init__(self, folder: Path, area: Area) -> None:
        self._folder = folder
        self._area = area
        self.remarks: list[str] = []
        self.units_read: set[str] = set()

    def sites(self, key: str, given: str | list[Any], thinning: Thinning) -> list[list[float]]:
        if isinstance(given, str):
            source = Source(key, self._folder / given)
            if source.path.suffix.lower() in geojson.SUFFIXES:
                positions, notes = geojson.read_points(source), []
            else:
                table = Table(source, (), self._area.prefers_degrees)
                positions, notes = table.positions(), _notes_on_times(table)
            xy_m = self._in_metres(positions, LEAST_SITE_SPACING_M)
            account = [f"{len(xy_m):,} sites read from {source.path.name}", *notes]
            xy_m = xy_m[clip(np.hypot(*xy_m.T), positions, self._area, account)]
        elif thinning.keep:
            xy_m, account = np.array(given), [f"{len(given):,} sites listed"]
        else:
            return given
        xy_m = xy_m[thin(xy_m, thinning, account)]
        if repeats := len(xy_m) - len(np.unique(xy_m, axis=0)):
            account.append(f"{repeats:,} of them on the same spot as another")
        self.remarks.append(f"{key}: {', '.join(account)}.")
        return xy_m.tolist()

    def tracks(self, key: str, given: str | list[Any], thinning: Thinning) -> list[Floats]:
        if isinstance(given, str):
            paths, account = self._read_tracks(Source(key, self._folder / given), thinning)
        else:
            paths, account = [np.array(track) for track in given], [f"{len(given):,} tracks listed"]
            if not thinning.keep:
                return paths
            paths = [paths[index] for index in thin(starts_m(paths), thinning, account)]
        if still := sum(len(path) == 1 for path in paths):
            account.append(f"{still:,} of them a single point")  # often a misspelt name
        radius_m = self._area.radius_m
        if straying := sum(np.hypot(*path[:, 1:].T).max() > radius_m for path in paths):
            account.append(f"{straying:,} of them followed beyond the radius")
        self.remarks.append(f"{key}: {', '.join(account)}.")
        return paths

    def _read_tracks(self, source: Source, thinning: Thinning) -> tuple[list[Floats], list[str]]:
        if source.path.suffix.lower() in geojson.SUFFIXES:
            source.refuse("tracks are not read from JSON. Convert it to CSV.")
        table = Table(source, ("ue", "time"), self._area.prefers_degrees)
        positions = table.positions()
        xy_m = self._in_metres(positions, LEAST_WAYPOINT_SPACING_M)
        tracks = tracks_of(table, xy_m)
        account = [f"{len(tracks):,} tracks read from {len(xy_m):,} rows of {source.path.name}"]
        account += notes_on_names(tracks)
        nearest_m = np.array([nearest_approach_m(track.waypoints) for track in tracks])
        tracks = [tracks[index] for index in clip(nearest_m, positions, self._area, account)]
        first_xy_m = starts_m([track.waypoints for track in tracks])
        tracks = [tracks[index] for index in thin(first_xy_m, thinning, account)]
        return paths_from_zero(source, tracks), account

    def _in_metres(self, positions: Positions, least_spacing_m: float) -> Floats:
        self.units_read.add("degrees" if positions.in_degrees else "metres")
        return metres_from_mbs(positions, self._area, least_spacing_m)


def starts_m(paths: list[Floats]) -> Floats:
    return np.array([path[0, 1:] for path in paths])


def remarks_on_absent_ues(paths: list[Floats], last_s: float) -> list[str]:
    """`last_s` is when the evaluation's last superframe begins."""
    if not (late := int((spans_s(paths)[:, 0] > last_s).sum())):
        return []
    return [
        f"mobility.tracks: {late:,} of the {len(paths):,} tracks begin after the evaluation's last "
        f"superframe, at {last_s:g} s. Those UEs are off throughout it. Raise "
        "evaluation.superframes, or leave them out."
    ]


def _notes_on_times(table: Table) -> list[str]:
    """Each row of a site file is a node, which is not what the rows of a track mean."""
    header = table.header
    if "time" not in header.names:
        return []
    if "ue" in header.names:
        ues = table.texts(header.names.index("ue"))
        if len(set(ues)) < len(ues) and len(set(table.texts(header.names.index("time")))) > 1:
            header.refuse(
                "it holds tracks, and each row would become a node of its own.",
                'Give it as mobility.tracks, with mobility.model = "tracks" or "static".',
            )
    return ["one for each row whatever its time (for UEs that move, set mobility.tracks)"]
