"""Replaces the files that a scenario names with the sites, tracks and buildings in them."""

from pathlib import Path
from typing import Any

import numpy as np

from iabsim.arrays import Floats
from iabsim.places import geojson
from iabsim.places.heights import BY_DEFAULT, BY_LEVELS, Heights
from iabsim.places.projection import Area, metres_from_mbs
from iabsim.places.recordings import format_of, read_recording
from iabsim.places.selection import Thinning, clip, thin
from iabsim.places.source import Positions, Source
from iabsim.places.table import Table
from iabsim.places.times import Clock
from iabsim.places.tracks import notes_on_names, paths_from_zero, tracks_of
from iabsim.radio.mobility import nearest_approach_m, spans_s

# Read as degrees, these are about 10 km and 1 km. A walker logged at 100 Hz takes 14 mm steps.
LEAST_SITE_SPACING_M, LEAST_WAYPOINT_SPACING_M = 0.1, 0.01


class Resolver:
    """Reads the files, and gathers a remark on each. It removes each key that it has applied."""

    def __init__(self, folder: Path, area: Area, keys: dict[str, Any]) -> None:
        self._folder, self._area, self._keys = folder, area, keys
        self.remarks: list[str] = []
        self._units_read: set[str] = set()

    def sites(self, key: str, given: str | list[Any], thinning: Thinning) -> list[list[float]]:
        if isinstance(given, str):
            source = Source(key, self._folder / given)
            if source.path.suffix.lower() in geojson.SUFFIXES:
                positions, notes = geojson.read_points(source, self._area), []
            else:
                table = Table(self._with_columns(source), (), self._area.prefers_degrees)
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

    def buildings(self, name: str, within_m: float) -> tuple[list[dict[str, Any]], bool]:
        """The buildings within that distance of the MBS on both axes; and whether others exist."""
        from iabsim.places.buildings import buildings_within, read_outlines  # imports shapely

        source = self._with_columns(Source("topology.buildings", self._folder / name))
        outlines, topology = read_outlines(source, self._area), self._keys["topology"]
        xy_m = self._in_metres(outlines.corners._replace(says_metres=True), 0)
        heights = Heights(source, topology.get("default_height_m"), topology.get("level_height_m"))
        kept, is_clipped, account = buildings_within(outlines, xy_m, self._area, within_m, heights)
        for kind, key in ((BY_DEFAULT, "default_height_m"), (BY_LEVELS, "level_height_m")):
            if heights.counts[kind]:
                topology.pop(key, None)
        self.remarks.append(f"{source.key}: {account}")
        return kept, is_clipped

    def record_origin(self) -> None:
        """After the last file, move the MBS's position to keys that only exports read."""
        topology, area = self._keys["topology"], self._area
        if "degrees" in self._units_read and area.centre_deg:
            del topology["mbs_latitude_deg"], topology["mbs_longitude_deg"]
            topology["origin_deg"] = list(area.centre_deg)
        if "metres" in self._units_read and area.centre_m:
            self._take("topology.mbs_x_m")
            self._take("topology.mbs_y_m")
            topology["origin_m"] = list(area.centre_m)
        if len(self._units_read) > 1 and topology["buildings"]:
            self.remarks.append(
                "Some files are in degrees and some in metres. They fit together only if y points "
                "to true north, which on a UTM grid is up to 3 degrees off. Look at the map."
            )

    def _take(self, key: str) -> Any:
        section, _, name = key.partition(".")
        return self._keys[section].pop(name, None)

    def _with_columns(self, source: Source) -> Source:
        return source._replace(columns=self._take(source.columns_key) or {})

    def _read_tracks(self, source: Source, thinning: Thinning) -> tuple[list[Floats], list[str]]:
        kind, clock = format_of(source), Clock()
        if kind == "csv":
            source = self._with_columns(source)
            clock = Clock(self._take("mobility.time_unit"), self._take("mobility.time_format"))
        fixes = read_recording(source, kind, self._area, clock)
        positions = fixes.positions
        xy_m = self._in_metres(positions, LEAST_WAYPOINT_SPACING_M)
        tracks = tracks_of(fixes, xy_m)
        rows = "" if kind == "ns-2" else f"{len(xy_m):,} rows of "
        account = [f"{len(tracks):,} tracks read from {rows}{source.path.name}"]
        account += fixes.notes + notes_on_names(tracks)
        nearest_m = np.array([nearest_approach_m(track.waypoints) for track in tracks])
        tracks = [tracks[index] for index in clip(nearest_m, positions, self._area, account)]
        first_xy_m = starts_m([track.waypoints for track in tracks])
        tracks = [tracks[index] for index in thin(first_xy_m, thinning, account)]
        return paths_from_zero(source, tracks), account

    def _in_metres(self, positions: Positions, least_spacing_m: float) -> Floats:
        self._units_read.add("degrees" if positions.in_degrees else "metres")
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
    """Warn of a column of times, or refuse it: in a file of sites, every row becomes a node."""
    header = table.header
    if "time" not in header.names:
        return []
    if "ue" in header.names:
        ues = table.column(header.names.index("ue"))
        if len(set(ues)) < len(ues) and len(set(table.column(header.names.index("time")))) > 1:
            header.refuse(
                "it holds tracks, and each row would become a node of its own.",
                'Give it as mobility.tracks, with mobility.model = "tracks" or "static".',
            )
    return ["one for each row whatever its time (for UEs that move, set mobility.tracks)"]
