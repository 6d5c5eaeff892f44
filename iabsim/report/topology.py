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

from iabsim.arrays import Bools
from iabsim.report import style
from iabsim.report.associations import UNATTACHED, Associations, square_around
from iabsim.report.content import Plate, first_of
from iabsim.report.source import Source

ROLE_MARKERS = (("s", 6.0), ("^", 5.5), ("D", 3.5), ("v", 5.0))
CROWD = 60  # markers shrink with more nodes than this, and grow with fewer


def topology(source: Source, associations: Associations) -> Iterator[Plate]:
    schemes = list(associations.stations)[: style.MAX_PANELS]
    side_in = 2.2 if len(schemes) > 1 else 3.8
    figure, panels = new_maps(associations, [style.shorten(name) for name in schemes], side_in)
    entries: dict[str, Artist] = {}
    for axes, scheme in zip_longest(panels, schemes):
        entries |= draw_frame(axes, source, associations, scheme, -1)
    style.add_legend(figure, entries)
    caption = "Where the nodes stand."
    if schemes:
        caption = (
            f"Superframe {associations.superframes[-1]:,}. A line joins each terminal to the node "
            "that it is attached to."
            + first_of(len(schemes), len(associations.stations), "schemes")
        )
    yield Plate("topology", "Topology and associations", caption, figure)


def new_maps(
    associations: Associations, titles: Sequence[str], side_in: float
) -> tuple[Figure, list[Axes]]:
    figure, panels = style.new_panels(titles or [""], "x (m)", "y (m)", (side_in, side_in + 0.1))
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
    axes.add_collection(LineCollection(list(links), color=colour, linewidth=scale, zorder=1.9))
    role = roles[is_terminal][0]
    mark(f"{role}, attached", is_attached, "o", 3.2, colour)
    mark("not attached", is_terminal & is_on & ~is_attached, "o", 3.6, colour, mfc="white")
    if not associations.is_on.all():
        mark("off", is_terminal & ~is_on, "x", 3.6, style.MUTED)
    return entries
