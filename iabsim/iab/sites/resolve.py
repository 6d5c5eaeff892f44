"""Replaces the files that a scenario names with the positions and tracks in them."""

from pathlib import Path
from typing import Any

import numpy as np

from iabsim.iab.sites import geojson
from iabsim.iab.sites.projection import Area, metres_from_mbs
from iabsim.iab.sites.selection import Thinning, clip, thin
from iabsim.iab.sites.source import Positions, Source
from iabsim.iab.sites.table import Table
from iabsim.iab.sites.tracks import paths_of
from iabsim.radio.mobility import nearest_approach_m, positions_at
from iabsim.radio.units import Floats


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
                positions = geojson.read_points(source)
            else:
                positions = Table(source, (), self._area.prefers_degrees).positions()
            xy_m = self._in_metres(positions)
            account = [f"{len(xy_m):,} sites read from {source.path.name}"]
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
            source = Source(key, self._folder / given)
            table = Table(source, ("ue", "time"), self._area.prefers_degrees)
            positions = table.positions()
            xy_m = self._in_metres(positions)
            paths = paths_of(table, xy_m)
            account = [f"{len(paths):,} tracks read from {len(xy_m):,} rows of {source.path.name}"]
            nearest_m = np.array([nearest_approach_m(path) for path in paths])
            paths = [paths[index] for index in clip(nearest_m, positions, self._area, account)]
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

    def _in_metres(self, positions: Positions) -> Floats:
        self.units_read.add("degrees" if positions.in_degrees else "metres")
        return metres_from_mbs(positions, self._area)


def starts_m(paths: list[Floats]) -> Floats:
    return positions_at(paths, np.zeros(1))[0]
