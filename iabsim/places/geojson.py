"""GeoJSON (RFC 7946): its features, and its points as sites. Longitude comes before latitude."""

import json
import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from iabsim.arrays import Floats
from iabsim.places.projection import DEGREE_KEYS, METRE_KEYS, Area
from iabsim.places.source import Positions, Source, what_it_seems

SUFFIXES = (".geojson", ".json")
WGS84_NAMES = ("CRS84", "4326", "4979")  # in the `crs` member that older writers add
MAX_NESTING = 20


class GeoJson:
    def __init__(self, source: Source) -> None:
        self._source, text = source, source.text()
        try:
            root = json.loads(text)
        except json.JSONDecodeError as error:
            if seems := what_it_seems(text):
                source.refuse(f"it seems to be {seems}. Convert it to GeoJSON.")
            source.refuse(
                f"it is not valid JSON ({error.msg}). Export it again as GeoJSON, with all its "
                "features in one collection, in UTF-8.",
                f"line {error.lineno}",
            )
        except RecursionError, ValueError:
            source.refuse(
                "it is too deeply nested, or has a number with too many digits. Export it again."
            )
        match root:
            case {"elements": [*_]}:
                source.refuse("it seems to be Overpass's own JSON. Export it as GeoJSON.")
            case {"type": "Topology"}:
                source.refuse("it seems to be TopoJSON. Convert it to GeoJSON.")
            case {"spatialReference": _}:
                source.refuse("it seems to be Esri's own JSON. Export it as GeoJSON.")
            case {"features": [*features]}:
                self._features = features
            case _:
                self._features = [root]
        self._crs: Any = root.get("crs") if isinstance(root, dict) else None
        source.check_count(len(self._features))

    def features(self) -> Iterator[tuple[str, Any]]:
        """Each feature, after a phrase that says where it is in the file."""
        return ((f"feature {number}", one) for number, one in enumerate(self._features, 1))

    def geometries(self, item: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
        """A feature's geometries. An item that is no JSON object is yielded as `{"type": item}`."""
        if depth > MAX_NESTING:
            self._source.refuse("it is too deeply nested. Export it again.")
        match item:
            case {"type": "Feature", "geometry": None}:
                return
            case {"type": "Feature", "geometry": geometry}:
                yield from self.geometries(geometry, depth + 1)
            case {"type": "GeometryCollection", "geometries": [*geometries]}:
                for geometry in geometries:
                    yield from self.geometries(geometry, depth + 1)
            case _:
                yield item if isinstance(item, dict) else {"type": item}

    def positions(
        self, given: Floats, places: list[str], left_out: dict[str, list[str]], area: Area
    ) -> Positions:
        """The coordinates are degrees, unless they can be metres and the MBS is in metres."""
        source, in_degrees = self._source, True
        is_wgs84 = any(name in str(self._crs) for name in WGS84_NAMES)
        is_beyond_degrees = np.abs(given).max(initial=0) > 360
        if self._crs and not is_wgs84:
            given, in_degrees = self._from_its_crs(given, area)
        elif area.prefers_degrees is False and not is_wgs84:
            in_degrees = not is_beyond_degrees and np.abs(given - given[:1]).max(initial=0) < 1
        elif is_beyond_degrees:
            source.refuse(
                "its coordinates are not degrees, and it names no other crs. Export it in WGS 84 "
                f"(EPSG:4326). Or, if they are metres, place the MBS only by {METRE_KEYS}."
            )
        return Positions(source, given, bool(in_degrees), places, left_out)

    def _from_its_crs(self, given: Floats, area: Area) -> tuple[Floats, bool]:
        from pyproj import CRS, Transformer
        from pyproj.exceptions import ProjError

        try:
            # Only a code is looked up, since a whole definition could name files.
            authority, *_, code = self._crs["properties"]["name"].split("crs:")[-1].split(":")
            crs = CRS.from_authority(authority, code)
            to_degrees = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        except ProjError, LookupError, TypeError, ValueError, AttributeError:
            self._source.refuse(f"its crs is {self._crs!s:.100}. Export it in WGS 84 (EPSG:4326).")
        if area.centre_deg:
            return np.column_stack(to_degrees.transform(*given.T.tolist())), True
        # Web Mercator's metres are too short everywhere but at the equator.
        if crs.axis_info[0].unit_name != "metre" or "Pseudo-Mercator" in crs.name:
            self._source.refuse(f"its crs, {crs.name}, is not in true metres. Set {DEGREE_KEYS}.")
        return given, False


def read_points(source: Source, area: Area) -> Positions:
    file = GeoJson(source)
    points, places, blank = [], [], []
    for place, feature in file.features():
        found = [at for one in file.geometries(feature) for at in _points(source, one, place)]
        if not found:
            blank.append(place)
        points += found
        places += [place] * len(found)
        source.check_count(len(points))
    given = np.array(points, float).reshape(-1, 2)
    return file.positions(given, places, {"without a position": blank}, area)


def _points(source: Source, geometry: dict[str, Any], place: str) -> Iterator[list[float]]:
    match geometry:
        case {"type": "Point", "coordinates": []}:
            return
        case {"type": "Point", "coordinates": point}:
            yield _checked(source, point, place)
        case {"type": "MultiPoint", "coordinates": [*points]}:
            yield from (_checked(source, point, place) for point in points)
        case _:
            shown = reprlib.repr(geometry.get("type", geometry))
            source.refuse(
                f"{shown} is not a whole Point or MultiPoint. Export the sites as GeoJSON points.",
                place,
            )


def _checked(source: Source, point: Any, place: str) -> list[float]:
    is_pair = isinstance(point, list) and len(point) >= 2
    if not (is_pair and all(type(v) in (int, float) and abs(v) < 1e9 for v in point[:2])):
        source.refuse(
            f"the coordinates are {reprlib.repr(point)}. Write [longitude, latitude] as numbers.",
            place,
        )
    return point[:2]
