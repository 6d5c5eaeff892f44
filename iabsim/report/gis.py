"""The nodes and the links between stations as GeoJSON, for a GIS."""

import json
from collections.abc import Iterable

import numpy as np

from iabsim.places.projection import DECIMALS, projection_around
from iabsim.report.source import Source
from iabsim.system.presentation import Scenery
from iabsim.tables import Row, read_table

DEGREE_DECIMALS = 8  # a millimetre


def network_geojson(nodes: list[Row], links: Iterable[Row], scenery: Scenery) -> bytes:
    """A point for each node and a line for each link, with their rows as properties."""
    xy_m = np.array([[row["x_m"], row["y_m"]] for row in nodes], float)
    if scenery.origin_deg:
        to_metres = projection_around(*scenery.origin_deg)
        places = np.column_stack(to_metres(*xy_m.T.tolist(), inverse=True)).round(DEGREE_DECIMALS)
    else:
        places = (xy_m + (scenery.origin_m or 0)).round(DECIMALS)
    at = {row["node"]: place for row, place in zip(nodes, places.tolist(), strict=True)}
    shapes = [("Point", at[row["node"]], row) for row in nodes]
    shapes += [("LineString", [at[row["parent"]], at[row["child"]]], row) for row in links]
    features = (
        {"type": "Feature", "properties": row, "geometry": {"type": kind, "coordinates": points}}
        for kind, points, row in shapes
    )
    lines = ",\n".join(json.dumps(feature, allow_nan=False) for feature in features)
    return f'{{"type": "FeatureCollection", "features": [\n{lines}\n]}}\n'.encode()


def run_geojson(source: Source, superframe: int) -> bytes | None:
    """With each scheme's links in that superframe. None for a run that stands nowhere special."""
    if not any(source.scenery):
        return None
    tree = source.presentation.tree
    links: Iterable[Row] = ()
    if tree and tree.table in source.run.tables():
        links = read_table(source.run.table_path(tree.table), superframe)
    return network_geojson(source.nodes, links, source.scenery)
