"""What `iabsim coverage` writes: the signal on a grid of points, as a table and as a map."""

from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.ndimage import distance_transform_edt

from iabsim.arrays import Floats
from iabsim.catalog import system_type
from iabsim.experiment.destination import choose_folder, holding
from iabsim.experiment.files import replacing, write_bytes
from iabsim.experiment.folder import GIS_FILE, SCENARIO_FILE
from iabsim.experiment.loading import Loaded
from iabsim.report import style
from iabsim.report.gis import network_geojson
from iabsim.report.scenery import draw_buildings
from iabsim.report.topology import CROWD, MAX_NAMED, ROLE_MARKERS, name_node
from iabsim.system.presentation import Presentation, Scenery, Survey
from iabsim.tables import Row, table_bytes, write_rows

NAME = "coverage"
SUFFIXES = (".png", *style.VECTOR_SUFFIXES)
NO_SIGNAL = "#3b3b3b"
LINK_LOOK: dict[str, Any] = {"color": "#e8501e", "linewidth": 1.0}
ROWS_AT_ONCE = 50_000


class Coverage(NamedTuple):
    """A coverage map, which `iabsim.coverage` returns."""

    path: Path  # the folder that holds coverage.png and coverage.csv
    findings: list[str]  # the sentences that `iabsim coverage` prints about the map
    remarks: list[str]  # sentences about the scenario, such as that a key has no effect


def write_coverage(loaded: Loaded, step_m: float, out: Path | None) -> Coverage:
    """Everything is worked out and drawn before anything is written."""
    system = system_type(loaded.scenario.system)(loaded.scenario)
    survey, scenery = system.survey(step_m), system.presentation.scenery(loaded.resolved_keys())
    with style.house_style():
        figure = coverage_figure(survey, scenery, system.presentation)
        files = {NAME + suffix: style.render(figure, suffix) for suffix in SUFFIXES}
    files |= {"nodes.csv": table_bytes(survey.nodes), SCENARIO_FILE: loaded.toml().encode()}
    files[GIS_FILE] = network_geojson(survey.nodes, survey.links, scenery)
    folder = out or choose_folder(f"{loaded.name}-{NAME}", False, lambda _: False)
    with holding(folder, f"{NAME}.csv", False, "the same command, and another --out"):
        with replacing(folder / f"{NAME}.csv") as file:
            text = TextIOWrapper(file, "utf-8", newline="")
            write_rows(text, _rows(survey), survey.columns)
            text.detach()  # which flushes it, and leaves the file open
        for name, content in files.items():
            write_bytes(folder / name, content)
    return Coverage(folder, survey.findings, loaded.remarks)


def _rows(survey: Survey) -> Iterator[Row]:
    for start in range(0, len(survey.columns["x_m"]), ROWS_AT_ONCE):
        parts = (column[start : start + ROWS_AT_ONCE] for column in survey.columns.values())
        lists = (np.where(part == part, part, np.array(None)).tolist() for part in parts)
        yield from (dict(zip(survey.columns, row, strict=True)) for row in zip(*lists, strict=True))


def coverage_figure(survey: Survey, scenery: Scenery, declared: Presentation) -> Figure:
    titles = list(survey.maps.values())
    figure, panels = style.new_panels(titles, "x (m)", "y (m)", (4.6, 4.3))
    draw_buildings(panels, scenery)
    entries: dict[str, Artist] = {}
    for axes, column in zip(panels, survey.maps, strict=True):
        entries |= draw_signal(axes, survey, column)
        entries |= _draw_stations(axes, survey, declared, with_paths=axes is panels[0])
    style.add_legend(figure, entries)
    return figure


def draw_signal(axes: Axes, survey: Survey, column: str) -> dict[str, Artist]:
    """With its colour bar. Returns the legend's entries."""
    values, step_m = survey.columns[column], survey.step_m
    east, north = (np.rint(survey.columns[axis] / step_m).astype(int) for axis in ("x_m", "y_m"))
    steps = max(np.abs(east).max(), np.abs(north).max())
    half_m, is_heard = (steps + 0.5) * step_m, ~np.isnan(values)
    points = np.full((2 * steps + 1,) * 2, -1)
    points[north + steps, east + steps] = np.arange(len(values))
    # A square whose centre is indoors takes its neighbour's colour, so that no wall has a gap.
    apart, nearest = distance_transform_edt(points < 0, return_indices=True)
    points = np.where(apart < 1.5, points[tuple(nearest)], -1)

    def show(levels: Floats, **look: Any) -> Any:
        grid = np.where(points < 0, np.nan, levels[points])
        extent = (-half_m, half_m, -half_m, half_m)
        return axes.imshow(grid, origin="lower", extent=extent, interpolation="nearest", **look)

    show(np.where(is_heard, np.nan, 1.0), cmap=ListedColormap([NO_SIGNAL]))
    low, high = np.percentile(values[is_heard], [1, 99]) if is_heard.any() else (0, 1)
    image = show(values, cmap="viridis", vmin=np.floor(low), vmax=np.floor(high) + 1)
    axes.figure.colorbar(image, ax=axes, shrink=0.8, aspect=30, pad=0.02, extend="both")
    axes.set_autoscale_on(False)
    axes.grid(False)
    return {} if is_heard.all() else {survey.labels[0]: Patch(color=NO_SIGNAL)}


def _draw_stations(
    axes: Axes, survey: Survey, declared: Presentation, with_paths: bool
) -> dict[str, Artist]:
    nodes, entries = survey.nodes, dict[str, Artist]()
    xy_m = {row["node"]: (row["x_m"], row["y_m"]) for row in nodes}
    scale = max(0.45, min(1.0, (CROWD / len(nodes)) ** 0.4))

    def mark(label: str, rows: list[Row], marker: str, size: float, **more: Any) -> None:
        look: dict[str, Any] = {"ls": "", "marker": marker, "mfc": "white", "mec": style.INK} | more
        if rows:
            places_m = np.array([xy_m[row["node"]] for row in rows]).T
            axes.plot(*places_m, ms=size * scale, mew=0.8 * scale, zorder=3, **look)
            entries[label] = Line2D([], [], ms=min(size * 1.3, 9), mew=0.8, **look)

    for place, role in enumerate(dict.fromkeys(row["role"] for row in nodes)):
        marker, size = ROLE_MARKERS[place % len(ROLE_MARKERS)]
        mark(role, [row for row in nodes if row["role"] == role], marker, size)
    if with_paths and declared.tree and (depth := survey.depth_column) in nodes[0]:
        _, link_label, cut_label = survey.labels
        lines = [(xy_m[row["parent"]], xy_m[row["child"]]) for row in survey.links]
        axes.add_collection(LineCollection(lines, zorder=2, **LINK_LOOK), autolim=False)
        entries[link_label] = Line2D([], [], **LINK_LOOK)
        mark(declared.tree.root_label, [r for r in nodes if r[depth] == 0], "o", 11, mfc="none")
        cut_off = [row for row in nodes if row[depth] is None]
        mark(cut_label, cut_off, "X", 9, mfc=style.ALARM, mec="white")
        for row in nodes if len(nodes) <= MAX_NAMED else cut_off[:MAX_NAMED]:
            name_node(axes, row["node"], xy_m[row["node"]], is_ringed=row[depth] in (0, None))
    return entries
