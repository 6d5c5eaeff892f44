"""The points of a GeoJSON file (RFC 7946): longitude, then latitude, on WGS 84."""

import json
import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from iabsim.places.source import Positions, Source

SUFFIXES = (".geojson", ".json")
WGS84_NAMES = ("CRS84", "4326", "4979")  # in the `crs` member that older writers add


def read_points(source: Source) -> Positions:
    try:
        root = json.loads(source.text())
        if isinstance(root, dict) and (crs := root.get("crs")):
            _require_wgs84(source, crs)
        is_collection = isinstance(root, dict) and isinstance(root.get("features"), list)
        features = root["features"] if is_collection else [root]
        source.check_count(len(features))
        points, places, blank = [], [], []
        for number, feature in enumerate(features, 1):
            place = f"feature {number}"
            if not (found := list(_points(source, feature, place))):
                blank.append(place)
            points += found
            places += [place] * len(found)
            source.check_count(len(points))
    except json.JSONDecodeError as error:
        source.refuse(
            f"it is not valid JSON ({error.msg}). Export it again as GeoJSON, in UTF-8.",
            f"line {error.lineno}",
        )
    except (RecursionError, ValueError):
        source.refuse("it is too deeply nested, or has an endless number. Export it again.")
    east_north = np.array(points, float).reshape(-1, 2)
    return Positions(source, east_north, True, places, {"without a position": blank})


def _require_wgs84(source: Source, crs: Any) -> None:
    if not any(name in str(crs) for name in WGS84_NAMES):
        source.refuse(f"its crs is {crs!s:.100}. Export it in WGS 84 (EPSG:4326).")


def _points(source: Source, item: Any, place: str) -> Iterator[list[float]]:
    match item:
        case {"type": "Feature", "geometry": None} | {"type": "Point", "coordinates": []}:
            return
        case {"type": "Feature", "geometry": geometry}:
            yield from _points(source, geometry, place)
        case {"type": "GeometryCollection", "geometries": [*geometries]}:
            for geometry in geometries:
                yield from _points(source, geometry, place)
        case {"type": "Point", "coordinates": point}:
            yield _checked(source, point, place)
        case {"type": "MultiPoint", "coordinates": [*points]}:
            yield from (_checked(source, point, place) for point in points)
        case _:
            shown = reprlib.repr(item.get("type", item) if isinstance(item, dict) else item)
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
