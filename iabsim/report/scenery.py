"""Buildings under a map."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from iabsim.arrays import Floats
from iabsim.system.presentation import Scenery

FILL, EDGE = "#dcdad5", "#b3b0a8"
MOST_VECTOR_CORNERS = 20_000  # beyond this, a figure holds the buildings as a picture


def rings_m(scenery: Scenery) -> Iterator[Floats]:
    """Outlines run one way and courtyards the other, so that a fill leaves the courtyards open."""
    for rings in scenery.buildings:
        for place, xy_m in enumerate(map(np.array, rings)):
            x_m, y_m = xy_m.T
            is_anticlockwise = x_m @ np.roll(y_m, -1) > y_m @ np.roll(x_m, -1)
            yield xy_m if is_anticlockwise == (place == 0) else xy_m[::-1]


def draw_buildings(panels: list[Axes], scenery: Scenery) -> None:
    """Draw the buildings, and leave the limits of the axes as they are."""
    if not scenery.buildings:
        return
    rings = (Path(np.vstack([xy_m, xy_m[0]]), closed=True) for xy_m in rings_m(scenery))
    path = Path.make_compound_path(*rings)
    for axes in panels:
        patch = PathPatch(path, facecolor=FILL, edgecolor=EDGE, linewidth=0.3, zorder=1.5)
        patch.set(rasterized=len(path) > MOST_VECTOR_CORNERS, in_layout=False)
        axes.add_artist(patch)
        axes.grid(False)
