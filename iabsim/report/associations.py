"""Who is attached to whom, in evenly spaced superframes out of the detailed ones."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from iabsim.arrays import Bools, Floats
from iabsim.report.scenery import rings_m
from iabsim.report.source import Source
from iabsim.report.trees import Trees, read_trees

MAX_FRAMES = 300
MAX_ENTRIES = (
    400_000  # frames x nodes x (x, y and each scheme's lists), which bounds the page's size
)
UNATTACHED = -1


class Associations(NamedTuple):
    """Arrays are indexed [frame, node], with nodes in the order of nodes.csv.

    Places and activity come from the channel draws, so they are the same under every scheme.
    """

    superframes: range
    is_terminal: Bools  # [node]
    xy_m: Floats
    is_on: Bools
    stations: dict[str, NDArray[np.int32]]  # by scheme: the node attached to, or UNATTACHED
    trees: Trees | None = None


def read_associations(source: Source) -> Associations:
    """For a system without associations.csv there is one frame, of the nodes alone."""
    nodes = {row["node"]: place for place, row in enumerate(source.nodes)}
    detailed = min(source.superframes, source.run.scenario["evaluation"]["detailed_superframes"])
    lists = len(source.looks) * (2 if source.tree else 1) + 2
    affordable = MAX_ENTRIES // (len(nodes) * lists)
    stride = math.ceil(detailed / max(1, min(MAX_FRAMES, affordable)))
    superframes = range(0, detailed, stride)
    shape = (len(superframes), len(nodes))
    xy_m = np.tile(
        [[float(row["x_m"]), float(row["y_m"])] for row in source.nodes], (shape[0], 1, 1)
    )
    is_terminal, is_on = np.zeros(len(nodes), bool), np.ones(shape, bool)
    stations = {scheme: np.full(shape, UNATTACHED, np.int32) for scheme in source.looks}
    ends = source.presentation.terminal_column, source.presentation.station_column
    rows = source.columns("associations", "superframe", *ends, "x_m", "y_m", "on")
    for scheme, superframe, terminal, station, x_m, y_m, on in rows:
        frame, is_between = divmod(int(superframe), stride)
        if not is_between and frame < len(superframes):
            node = nodes[terminal]
            is_terminal[node] = True
            xy_m[frame, node] = float(x_m), float(y_m)
            is_on[frame, node] = on != "0"
            stations[scheme][frame, node] = nodes[station] if station else UNATTACHED
    if not is_terminal.any():
        return Associations(range(1), is_terminal, xy_m[:1], is_on[:1], {})
    trees = read_trees(source, source.tree, superframes, stations) if source.tree else None
    return Associations(superframes, is_terminal, xy_m, is_on, stations, trees)


def square_around(associations: Associations) -> tuple[float, float, float]:
    """The centre and half the side, in metres, of a square that holds every node at all times."""
    low, high = associations.xy_m.min((0, 1)), associations.xy_m.max((0, 1))
    x_m, y_m = ((low + high) / 2).tolist()
    return x_m, y_m, max(0.55 * float((high - low).max()), 1.0)


def animation_data(source: Source, associations: Associations) -> dict[str, Any] | None:
    """What animation.js plays. In a list by frame, null repeats the frame before."""
    if not associations.stations:
        return None
    terminals = np.flatnonzero(associations.is_terminal)
    places = associations.xy_m[:, terminals].round(1).reshape(len(associations.superframes), -1)
    return (
        {
            "superframes": list(associations.superframes),
            "square_m": square_around(associations),
            "nodes": [[row["node"], row["role"], row["x_m"], row["y_m"]] for row in source.nodes],
            "terminals": terminals.tolist(),
            "places": _changes(places.tolist()),
            "off": _changes(
                [np.flatnonzero(~on).tolist() for on in associations.is_on[:, terminals]]
            ),
            "schemes": [
                {"name": name, "colour": source.looks[name].colour}
                | {"stations": _changes(stations[:, terminals].tolist())}
                | _links(associations.trees, name)
                for name, stations in associations.stations.items()
            ],
        }
        | _tree_key(associations.trees)
        | _buildings_key(source)
    )


def _buildings_key(source: Source) -> dict[str, Any]:
    rings = [xy_m.round(1).ravel().tolist() for xy_m in rings_m(source.scenery)]
    return {"buildings": rings} if rings else {}


def _tree_key(trees: Trees | None) -> dict[str, Any]:
    if not trees:
        return {}
    return {
        "tree": {
            "roots": np.flatnonzero(trees.is_root).tolist(),
            "children": np.flatnonzero(trees.needs_parent).tolist(),
            "root_label": trees.declared.root_label,
            "states": list(trees.declared.states.values()),
        }
    }


def _links(trees: Trees | None, scheme: str) -> dict[str, Any]:
    """By frame, each child's parent and the state of its link."""
    if not trees or scheme not in trees.parents:
        return {}
    lists = {"parents": trees.parents[scheme], "states": trees.states[scheme]}
    return {key: _changes(frames[:, trees.needs_parent].tolist()) for key, frames in lists.items()}


def _changes(frames: list[Any]) -> list[Any]:
    return [
        None if now == before else now for before, now in zip([None, *frames], frames, strict=False)
    ]
