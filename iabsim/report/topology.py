"""The map: where the nodes stand, and who is attached to whom."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from iabsim.arrays import Bools, Floats
from iabsim.report import style
from iabsim.report.associations import UNATTACHED, Associations, square_around
from iabsim.report.content import Plate, first_of
from iabsim.report.scenery import draw_buildings
from iabsim.report.source import Source
from iabsim.report.trees import NO_PARENT, Trees

ROLE_MARKERS = (("s", 6.0), ("^", 5.5), ("D", 3.5), ("v", 5.0))
CROWD = 60  # markers shrink with more nodes than this, and grow with fewer
STILL = -1  # the last frame, drawn as a picture on its own
MAX_NAMED = 30  # stations in a tree
LINK_LOOKS: tuple[dict[str, Any], ...] = (
    {"color": style.INK, "linestyle": "-", "linewidth": 1.2},
    {"color": style.INK, "linestyle": (0, (3.5, 1.8)), "linewidth": 1.2},
    {"color": style.ALARM, "linestyle": (0, (0.8, 0.8)), "linewidth": 2.4},
)
MOVED_LOOK: dict[str, Any] = {"color": "#f0e442", "linewidth": 6}
MOVED_FRAMES = 3  # for which a link to a new parent stands out


def topology(source: Source, associations: Associations) -> Iterator[Plate]:
    schemes = list(associations.stations)[: style.MAX_PANELS]
    among_others_in, alone_in = (3.3, 4.4) if associations.trees else (2.2, 3.8)
    side_in = among_others_in if len(schemes) > 1 else alone_in
    figure, panels = new_maps(associations, [style.shorten(name) for name in schemes], side_in)
    draw_buildings(panels, source.scenery)
    entries: dict[str, Artist] = {}
    for axes, scheme in zip_longest(panels, schemes):
        entries |= draw_frame(axes, source, associations, scheme, STILL)
    style.add_legend(figure, entries)
    caption = "Where the nodes stand."
    if schemes:
        caption = (
            f"Superframe {associations.superframes[-1]:,}. A line joins each terminal to the node "
            "that it is attached to."
            + _tree_caption(associations.trees)
            + " Buildings are grey." * bool(source.scenery.buildings)
            + first_of(len(schemes), len(associations.stations), "schemes")
        )
    yield Plate("topology", "Topology and associations", caption, figure)


def _tree_caption(trees: Trees | None) -> str:
    if not trees:
        return ""
    return f" Heavier lines join each {trees.declared.role} to its parent, up to a ringed node."


def new_maps(
    associations: Associations, titles: Sequence[str], side_in: float
) -> tuple[Figure, list[Axes]]:
    panel_in, max_columns = (side_in, side_in + 0.1), 2 if associations.trees else 3
    figure, panels = style.new_panels(titles or [""], "x (m)", "y (m)", panel_in, max_columns)
    x_m, y_m, half_m = square_around(associations)
    panels[0].set(xlim=(x_m - half_m, x_m + half_m), ylim=(y_m - half_m, y_m + half_m))
    for axis in (panels[0].xaxis, panels[0].yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 1.5, 2, 5]))
    for axes in panels:
        axes.set_box_aspect(1)
    return figure, panels


def draw_frame(
    axes: Axes, source: Source, associations: Associations, scheme: str | None, frame: int
) -> dict[str, Artist]:
    """Draws the nodes, and a scheme's associations. Returns the legend's entries."""
    xy_m, is_terminal = associations.xy_m[frame], associations.is_terminal
    roles = np.array([row["role"] for row in source.nodes])
    scale = max(0.45, min(1.3, (CROWD / len(roles)) ** 0.4))
    entries: dict[str, Artist] = {}

    def mark(label: str, chosen: Bools, marker: str, size: float, colour: str, **more: Any) -> None:
        look: dict[str, Any] = {"linestyle": "", "marker": marker} | more
        axes.plot(*xy_m[chosen].T, color=colour, ms=size * scale, mew=0.8 * scale, **look)
        entries[label] = Line2D([], [], color=style.INK, ms=size * 1.3, mew=0.8, **look)

    for place, role in enumerate(dict.fromkeys(roles[~is_terminal].tolist())):
        marker, size = ROLE_MARKERS[place % len(ROLE_MARKERS)]
        mark(role, (roles == role) & ~is_terminal, marker, size, style.INK, mec="white", zorder=3)
    if scheme is None:
        return entries
    colour, stations = source.looks[scheme].colour, associations.stations[scheme][frame]
    is_attached, is_on = stations != UNATTACHED, associations.is_on[frame]
    links = np.stack([xy_m[is_attached], xy_m[stations[is_attached]]], axis=1)
    trees = associations.trees
    has_tree = trees is not None and scheme in trees.parents
    width = scale * (0.55 if has_tree else 1)
    axes.add_collection(LineCollection(list(links), color=colour, linewidth=width, zorder=1.9))
    role = roles[is_terminal][0]
    mark(f"{role}, attached", is_attached, "o", 3.2, colour)
    mark("not attached", is_terminal & is_on & ~is_attached, "o", 3.6, colour, mfc="white")
    if not associations.is_on.all():
        mark("off", is_terminal & ~is_on, "x", 3.6, style.MUTED)
    if trees and has_tree:
        mark(trees.declared.root_label, trees.is_root, "o", 11, style.INK, mfc="none", zorder=3)
        entries[trees.declared.root_label].set(markersize=9)
        entries |= _draw_links(axes, trees, scheme, frame, xy_m, scale)
        if (is_cut := trees.are_cut_off(scheme))[frame if frame == STILL else slice(None)].any():
            mark("no path", is_cut[frame], "X", 9, style.ALARM, mec="white", zorder=4)
            entries["no path"].set(color=style.ALARM, markersize=9)
        if (~is_terminal).sum() <= MAX_NAMED:
            _name_stations(axes, source, xy_m, trees)
    return entries


def _draw_links(
    axes: Axes, trees: Trees, scheme: str, frame: int, xy_m: Floats, scale: float
) -> dict[str, Artist]:
    parents, states = trees.parents[scheme][frame], trees.states[scheme][frame]
    is_linked = parents != NO_PARENT
    kinds: list[tuple[str, Bools, dict[str, Any]]] = [
        (f"{label} link", is_linked & (states == state), LINK_LOOKS[state] | {"zorder": 2.5})
        for state, label in enumerate(trees.declared.states.values())
    ]
    if frame != STILL:
        recent = trees.have_moved(scheme)[max(0, frame + 1 - MOVED_FRAMES) : frame + 1]
        kinds.append(("new parent", is_linked & recent.any(0), MOVED_LOOK | {"zorder": 1.8}))
    for _, chosen, look in kinds:
        links = np.stack([xy_m[chosen], xy_m[parents[chosen]]], axis=1)
        axes.add_collection(
            LineCollection(list(links), **look | {"linewidth": look["linewidth"] * scale})
        )
    return {label: Line2D([], [], **look) for label, _, look in kinds}


def _name_stations(axes: Axes, source: Source, xy_m: Floats, trees: Trees) -> None:
    for node in np.flatnonzero(trees.is_root | trees.needs_parent).tolist():
        name_node(axes, source.nodes[node]["node"], xy_m[node], trees.is_root[node])


def name_node(axes: Axes, name: str, xy_m: Any, is_ringed: bool) -> None:
    axes.annotate(
        name,
        xy_m,
        (0, 7.5 if is_ringed else 4.5),
        textcoords="offset points",
        ha="center",
        size=5.5,
        bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.3},
        zorder=2.7,
        in_layout=False,
    )
