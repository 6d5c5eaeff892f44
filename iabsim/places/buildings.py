"""Buildings from GeoJSON, as OpenStreetMap and city portals export them. It imports shapely."""

import re
import reprlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely

from iabsim.arrays import Array, Floats
from iabsim.places.geojson import GeoJson
from iabsim.places.heights import Heights
from iabsim.places.projection import DECIMALS, DEGREE_KEYS, METRE_KEYS, Area
from iabsim.places.source import MAX_POSITIONS, Positions, Source

MAX_FILE_CORNERS = 2_000_000
MAX_CROSSING_CORNERS = 1_000  # for an outline that crosses itself: repairs take quadratic time
OPEN_GROUND_TAGS = {"landuse", "leisure", "natural", "highway", "boundary", "place", "waterway"}
PACKED_TAG = re.compile(r'"([^"]{1,60})"(?:=>|: ?)"([^"]{0,60})"')


class Outlines(NamedTuple):
    """Every polygon of a file, before it is projected or clipped."""

    corners: Positions
    ring_sizes: list[int]
    ring_owners: list[int]  # each ring's polygon; the first of a polygon's rings is its outline
    properties: list[dict[str, Any]]  # by polygon, as is the next
    places: list[str]


def read_outlines(source: Source, area: Area) -> Outlines:
    file, left_out = GeoJson(source), defaultdict[str, list[str]](list)
    rings: list[Floats] = []
    owners, tags_of, places, corner_places = [], [], list[str](), list[str]()
    for place, feature in file.features():
        tags, is_empty = _tags(feature), True
        for geometry in file.geometries(feature):
            is_empty = False
            if geometry.get("type") not in ("Polygon", "MultiPolygon"):
                left_out["with another geometry than a polygon"].append(place)
            elif _is_no_building(tags):
                left_out["tagged as open ground or as underground"].append(place)
            else:
                for polygon in _polygons(source, geometry, place):
                    for ring in (ring for ring in polygon if 0 < len(ring) < 3):
                        # Refuses a corner that has one bracket too few.
                        _corners(source, ring, place)
                    if len(polygon[0]) < 3:
                        left_out["without an area"].append(place)
                        continue
                    for ring in (ring for ring in polygon if len(ring) >= 3):
                        source.check_count(len(corner_places) + len(ring), MAX_FILE_CORNERS)
                        rings.append(_corners(source, ring, place))
                        owners.append(len(places))
                        corner_places += [place] * len(ring)
                    tags_of.append(tags)
                    places.append(place)
        if is_empty:
            left_out["without a position"].append(place)
    if not rings:
        source.refuse(
            "it has no Polygon or MultiPolygon that is a building. Export the buildings' "
            "footprints as areas, and not as points or lines."
        )
    corners = file.positions(np.concatenate(rings), corner_places, left_out, area)
    return Outlines(corners, [*map(len, rings)], owners, tags_of, places)


def buildings_within(
    outlines: Outlines, xy_m: Floats, area: Area, within_m: float, heights: Heights
) -> tuple[list[dict[str, Any]], bool, str]:
    """The buildings near the MBS, whether any were left out, and a remark that accounts for all."""
    source, ring_of_corner = outlines.corners.source, np.arange(len(outlines.ring_sizes))
    rings = shapely.linearrings(xy_m, indices=ring_of_corner.repeat(outlines.ring_sizes))
    polygons = shapely.polygons(rings, indices=outlines.ring_owners)
    bounds_m = shapely.bounds(polygons)
    outside_m = np.maximum(bounds_m[:, :2], -bounds_m[:, 2:]).max(1)
    near, in_degrees = np.flatnonzero(outside_m <= within_m), outlines.corners.in_degrees
    centre = area.centre_in_words(in_degrees)
    if not len(near):
        source.refuse(
            f"no building is within {within_m:g} m of the MBS at {centre}; the nearest is about "
            f"{outside_m.min():,.0f} m away. Check {DEGREE_KEYS if in_degrees else METRE_KEYS}."
        )
    corners = shapely.get_num_coordinates(polygons[near]) - 1
    if corners.sum() > MAX_POSITIONS:
        source.refuse(
            f"the buildings within {within_m:g} m of the MBS have over {MAX_POSITIONS:,} corners. "
            "Simplify the outlines, or lower topology.radius_m."
        )
    is_faulty = ~shapely.is_valid(polygons[near])
    for index in near[is_faulty & (corners > MAX_CROSSING_CORNERS)]:
        source.refuse("its outline crosses itself. Repair it in a GIS.", outlines.places[index])
    buildings = []
    for index, shape in zip(near.tolist(), _repaired(polygons[near]), strict=True):
        if not shape.is_empty:
            height_m = heights.of(outlines.properties[index], outlines.places[index])
            buildings += [
                _listed(part) | {"height_m": height_m} for part in shapely.get_parts(shape)
            ]
    if not buildings:
        source.refuse("none of its buildings has an area. Check the unit of its coordinates.")
    account = [f"{len(polygons):,} buildings read from {source.path.name}"]
    account += outlines.corners.notes()
    account += [
        f"{len(polygons) - len(near):,} clipped (over {within_m:g} m from the MBS at {centre})"
    ]
    if collapsed := len(near) - heights.counts.total():
        account.append(f"{collapsed:,} without an area")
    account += [f"{is_faulty.sum():,} with a faulty outline"] * bool(is_faulty.any())
    account += [f"{heights.counts.total():,} kept. Of those, {heights.account()}"]
    return buildings, len(near) < len(polygons), ", ".join(account)


def _repaired(polygons: Array) -> Array:
    """Make the polygons valid, with every corner rounded to a whole millimetre."""
    valid = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
    return shapely.set_precision(valid, 10.0**-DECIMALS)


def _listed(polygon: Any) -> dict[str, Any]:
    rings = (shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(polygon))
    outline, *courtyards = ((ring.round(DECIMALS) + 0.0).tolist() for ring in rings)
    return {"outline": outline, "courtyards": courtyards}


def _tags(feature: Any) -> dict[str, Any]:
    """A feature's tags. Converters of OpenStreetMap nest some of them, or pack them into a text."""
    properties = feature.get("properties") if isinstance(feature, dict) else None
    tags: dict[str, Any] = {}
    if isinstance(properties, dict):
        for nested in map(properties.get, ("tags", "other_tags")):
            if isinstance(nested, str | dict):
                tags.update(PACKED_TAG.findall(nested) if isinstance(nested, str) else nested)
        tags |= {name: v for name, v in properties.items() if v is not None or name not in tags}
    return tags


def _is_no_building(tags: dict[str, Any]) -> bool:
    if tags.get("building") == "no" or tags.get("location") == "underground":
        return True
    is_ground = any(map(tags.get, OPEN_GROUND_TAGS)) or tags.get("amenity") == "parking"
    return is_ground and not any(v for name, v in tags.items() if name.startswith("building"))


def _polygons(source: Source, geometry: dict[str, Any], place: str) -> Iterator[list[Any]]:
    """The geometry's polygons, each as a list of rings, of which the first may be empty."""
    given = geometry.get("coordinates")
    is_many = geometry["type"] == "MultiPolygon" and isinstance(given, list) and given
    for polygon in given if is_many and given else [given]:
        if not (isinstance(polygon, list) and all(isinstance(ring, list) for ring in polygon)):
            _refuse_corners(source, polygon, place)
        yield polygon or [[]]


def _corners(source: Source, ring: list[Any], place: str) -> Floats:
    try:
        corners = np.array([corner[:2] for corner in ring])
    except TypeError, ValueError, KeyError:
        corners = np.array([])
    is_numeric = corners.shape[1:] == (2,) and corners.dtype.kind in "if"
    if not (is_numeric and (np.abs(corners) < 1e9).all()):
        _refuse_corners(source, ring, place)
    return corners.astype(float)


def _refuse_corners(source: Source, given: Any, place: str) -> None:
    source.refuse(
        f"the coordinates hold {reprlib.repr(given):.100}. A polygon is a list of rings, and a "
        "ring is a list of [longitude, latitude].",
        place,
    )
