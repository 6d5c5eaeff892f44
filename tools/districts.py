"""Made-up buildings as GeoJSON, around latitude 0 and longitude 0, for measuring speed."""

from typing import Any

import numpy as np

METRES_PER_DEGREE = np.array([111_319.5, 110_574.3])  # east and north, at the equator
U_SHAPE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, 0.4 + 1j, 0.4, -0.4, -0.4 + 1j, -1 + 1j, -1 - 1j])


def made_up_district(count: int, radius_m: float) -> dict[str, Any]:
    """Houses of eight corners and of 1 to 9 levels, turned at random, on the lots of a grid."""
    rng, lot_m = np.random.default_rng(0), radius_m * np.sqrt(np.pi / count)
    line_m = (np.arange(-(count**0.5) // 1, count**0.5) + 0.5) * lot_m
    lots_m = (line_m + 1j * line_m[:, None]).ravel()
    features = []
    for centre_m in lots_m[np.abs(lots_m).argsort(kind="stable")[:count]]:
        corners_m = centre_m + U_SHAPE * lot_m * rng.uniform(0.25, 0.35) * 1j ** rng.uniform(0, 4)
        ring = np.column_stack([corners_m.real, corners_m.imag]) / METRES_PER_DEGREE
        geometry = {"type": "Polygon", "coordinates": [ring.tolist()]}
        properties = {"building:levels": str(rng.integers(1, 10))}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    return {"type": "FeatureCollection", "features": features}
