"""The headline figure over training, over time, across UEs and across cells."""

from collections.abc import Iterator

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from iabsim.report import style
from iabsim.report.content import Plate, first_of
from iabsim.report.source import Curves, Source

MAX_EPISODE_POINTS, MAX_TIME_POINTS = 300, 100
MARKERS_PER_LINE = 6
BAR_WIDTH = 0.4
TERMINAL_TABLES = (  # table, column, axis label, what a row is
    ("ues", "throughput_gbps", "Throughput per UE (Gbit/s)", "UE"),
    ("devices", "rate_bps_hz", "Rate per device (bit/s/Hz)", "device"),
)


def learning(source: Source) -> Iterator[Plate]:
    episodes = source.run.scenario["training"]["episodes"]
    curves = source.headline_curves("learning", "episode", episodes, MAX_EPISODE_POINTS)
    if not curves.points:
        return
    references = {
        scheme: figures[source.headline.key]
        for scheme, figures in source.figures.items()
        if scheme not in curves.points
    }
    caption = "The mean of each training episode, exploration included." + _stretch(
        curves, "episodes"
    )
    if references:
        caption += " Dotted lines are the evaluation means of the schemes that do not learn."
    figure = _curve_figure(source, curves, "Training episode", references)
    yield Plate("learning", "Learning curve", caption, figure)


def over_time(source: Source) -> Iterator[Plate]:
    curves = source.headline_curves(
        "superframes", "superframe", source.superframes, MAX_TIME_POINTS
    )
    if curves.points:
        caption = "Every scheme meets the same channel draws." + _stretch(curves, "superframes")
        figure = _curve_figure(source, curves, "Time (superframes)", {})
        yield Plate("over-time", "Over time", caption, figure)


def _stretch(curves: Curves, steps: str) -> str:
    return f" Each point is the mean of {curves.width:,} {steps}." if curves.width > 1 else ""


def _curve_figure(
    source: Source, curves: Curves, x_label: str, references: dict[str, float]
) -> Figure:
    figure, axes = style.new_figure(x_label, source.headline.label)
    entries: dict[str, Artist] = {}
    for scheme, (colour, marker) in source.looks.items():
        if scheme in curves.points:
            x, y = curves.points[scheme]
            every = max(1, len(x) // MARKERS_PER_LINE)
            (entries[scheme],) = axes.plot(x, y, color=colour, marker=marker, markevery=every)
        elif scheme in references:
            entries[scheme] = axes.axhline(references[scheme], color=colour, linestyle=":")
    axes.xaxis.set_major_locator(style.whole_ticks())
    style.start_at_zero(axes)
    style.add_legend(figure, entries)
    return figure


def distributions(source: Source) -> Iterator[Plate]:
    for table in TERMINAL_TABLES:
        yield from _distribution(source, *table)


def _distribution(
    source: Source, table: str, column: str, label: str, terminal: str
) -> Iterator[Plate]:
    means: dict[str, list[float]] = {}
    for scheme, value in source.columns(table, column):
        means.setdefault(scheme, []).append(float(value))
    if not means:
        return
    figure, axes = style.new_figure(label, f"Share of {terminal}s at or below")
    entries: dict[str, Artist] = {}
    for scheme, (colour, marker) in source.looks.items():
        if values := means.get(scheme):
            every = (1, max(1, len(values) // MARKERS_PER_LINE))
            entries[scheme] = axes.ecdf(values, color=colour, marker=marker, markevery=every)
            entries[scheme].set_clip_on(False)
    highest = max(map(max, means.values())) or 1.0
    axes.set_xlim(-0.03 * highest, 1.05 * highest)
    style.add_legend(figure, entries)
    caption = f"Each {terminal}'s mean over the evaluation. A steeper curve is a more even spread."
    yield Plate(f"per-{terminal.lower()}", f"Distribution over {terminal}s", caption, figure)


def access_and_backhaul(source: Source) -> Iterator[Plate]:
    sbs_names = [node["node"] for node in source.nodes if node["role"] == "sbs"]
    places = {name: place for place, name in enumerate(sbs_names)}
    cells: dict[str, list[tuple[float, float, float]]] = {}
    for scheme, cell, *rates in source.columns("cells", "cell", "access_gbps", "backhaul_gbps"):
        if cell in places:
            cells.setdefault(scheme, []).append((places[cell], float(rates[0]), float(rates[1])))
    schemes = [scheme for scheme in source.looks if scheme in cells][: style.MAX_PANELS]
    if not schemes:
        return
    figure, panels = style.new_panels(
        [style.shorten(scheme) for scheme in schemes],
        "SBS",
        "Rate (Gbit/s)",
        panel_in=(3.4 if len(places) <= 40 else 6.8, 1.55),
        max_columns=2 if len(places) <= 40 else 1,
    )
    for axes, scheme in zip(panels, schemes, strict=True):
        x, access, backhaul = np.array(cells[scheme]).T
        colour = source.looks[scheme].colour
        for left, heights, alpha in ((x - BAR_WIDTH, access, 1.0), (x, backhaul, 0.35)):
            # One collection: 400 separate bars would take a second a panel.
            corners = [
                [(at, 0), (at, top), (at + BAR_WIDTH, top), (at + BAR_WIDTH, 0)]
                for at, top in zip(left, heights, strict=True)
            ]
            axes.add_collection(PolyCollection(corners, color=colour, alpha=alpha, linewidth=0))
        axes.grid(False, axis="x")
    highest = max(max(cell[1:]) for scheme in schemes for cell in cells[scheme]) or 1.0
    panels[0].set(xlim=(-0.7, len(places) - 0.3), ylim=(0, 1.05 * highest))
    panels[0].xaxis.set_major_locator(style.whole_ticks())
    panels[0].yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5]))
    style.add_legend(
        figure,
        {
            "access": Patch(color=style.INK, linewidth=0),
            "backhaul": Patch(color=style.INK, alpha=0.35, linewidth=0),
        },
    )
    caption = (
        "Each SBS's rates, summed over its UEs and averaged over the evaluation. A UE receives the "
        "lower of its two, so a gap between the bars is capacity that carries nothing."
    ) + first_of(len(schemes), len(cells), "schemes")
    yield Plate("access-backhaul", "Access against backhaul", caption, figure)
