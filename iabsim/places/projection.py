"""From a file's coordinates to metres east and north of the MBS."""

from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Floats
from iabsim.places.source import Positions

DECIMALS = 3  # millimetres
FAR_M = 100_000  # swapped coordinates or a wrong sign move a site at least this far
SLIPS = {  # likely mistakes, each with the matrix that undoes it
    "latitude and longitude are swapped": [[0, 1], [1, 0]],
    "the longitude has the wrong sign (west is negative)": [[-1, 0], [0, 1]],
    "the latitude has the wrong sign (south is negative)": [[1, 0], [0, -1]],
}
DEGREE_KEYS = "topology.mbs_latitude_deg and topology.mbs_longitude_deg"
METRE_KEYS = "topology.mbs_x_m and topology.mbs_y_m"


class Area(NamedTuple):
    """The disc around the MBS. Its centre is (east, north), and None where it is not given."""

    radius_m: float
    centre_deg: tuple[float, float] | None
    centre_m: tuple[float, float] | None

    @property
    def prefers_degrees(self) -> bool | None:
        return None if bool(self.centre_deg) == bool(self.centre_m) else bool(self.centre_deg)

    def centre_in_words(self, in_degrees: bool) -> str:
        if in_degrees and self.centre_deg:
            return f"latitude {self.centre_deg[1]}, longitude {self.centre_deg[0]}"
        return "x = {:.10g} m, y = {:.10g} m".format(*self.centre_m or (0, 0))


def metres_from_mbs(positions: Positions, area: Area, least_spacing_m: float) -> Floats:
    """x and y are taken for degrees if most lie closer to a neighbour than `least_spacing_m`."""
    positions.require_some()
    if positions.in_degrees:
        xy_m = _from_degrees(positions, area)
    else:
        xy_m = _from_metres(positions, area, least_spacing_m)
    return xy_m.round(DECIMALS) + 0.0  # no negative zero


def _look_like_degrees(positions: Positions, area: Area, least_spacing_m: float) -> bool:
    given = np.unique(positions.east_north, axis=0)
    if area.centre_deg and (np.abs(given - area.centre_deg) < 0.1).all(1).any():
        return True
    if len(given) < 2 or np.abs(given).max() > 180:
        return False
    if np.ptp(given, axis=0).max() < 1:
        return True
    if positions.says_metres:
        return False
    from scipy.spatial import KDTree

    spacings = KDTree(given).query(given, k=[2])[0]  # the nearest of all is the point itself
    return bool(np.mean(spacings < least_spacing_m) >= 0.5)


def _from_metres(positions: Positions, area: Area, least_spacing_m: float) -> Floats:
    if not area.centre_m and _look_like_degrees(positions, area, least_spacing_m):
        positions.source.refuse(
            "x and y look like degrees. If they are, name them as longitude and latitude in "
            f"{positions.source.columns_key}; if they are metres, set {METRE_KEYS}.",
            positions.places[0],
        )
    return positions.east_north - (area.centre_m or (0, 0))


def projection_around(longitude: float, latitude: float) -> Any:
    """Azimuthal equidistant: true distances and bearings from the MBS, anywhere on the globe."""
    from pyproj import Proj

    return Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, ellps="WGS84")


def _from_degrees(positions: Positions, area: Area) -> Floats:
    source, given, places = positions.source, positions.east_north, positions.places
    if not area.centre_deg:
        source.refuse(
            f"it is in degrees, so the MBS needs a position in degrees too. Set {DEGREE_KEYS}. "
            f"(For GeoJSON in metres, set {METRE_KEYS}.)"
        )
    projection = projection_around(*area.centre_deg)

    def project(east_north: Floats) -> Floats:
        return np.column_stack(projection(*east_north.T.tolist()))

    def where(row: int) -> str:
        return f"{places[row]} (latitude {given[row, 1]:.10g}, longitude {given[row, 0]:.10g})"

    xy_m = project(given)
    far = np.flatnonzero(~(np.hypot(*xy_m.T) <= FAR_M + area.radius_m))
    for slip, undo in SLIPS.items() if len(far) else ():
        would_fit = np.hypot(*project(given[far] @ undo).T) <= area.radius_m
        if would_fit.any():
            source.refuse(
                f"it seems that {slip}, here or in {DEGREE_KEYS}. Correct one of them.",
                where(int(far[would_fit.argmax()])),
            )
    if (is_impossible := (np.abs(given) > (180, 90)).any(1)).any():
        source.refuse(
            "there is no such place. Give latitude within 90 degrees and longitude within 180, "
            "and check that they are not swapped.",
            where(int(is_impossible.argmax())),
        )
    return xy_m
