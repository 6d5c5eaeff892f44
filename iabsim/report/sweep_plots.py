"""A sweep's figures: one varied key along the axis, and a panel for each setting of the others."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from iabsim.report import style
from iabsim.report.content import Plate, first_of
from iabsim.report.signaling import BYTES_LABEL
from iabsim.report.sweep_labels import distinct_labels
from iabsim.report.sweep_results import SHAKY_TEXT, SweepResults
from iabsim.system.contract import Metric

FEW_DECADES, FEW_TICKS = 100, 6  # within these, a logarithmic axis is marked at the values
MAX_TICK_LABELS = 24
Y_LABEL_LETTERS = 28  # in a line
NUDGE_PT = 2.5
BYTES_KEY = "control_bytes"
MARKER_SIZES_PT = (4.0, 9.0)
LEAST_RATIO_SPAN = 0.02  # of an axis of ratios

Mark = Callable[[int, str, str], str]  # of a point, a scheme and a metric's key


def sweep_plates(results: SweepResults) -> Iterator[Plate]:
    if not results.points:
        return
    grid = Grid(results)
    note = first_of(style.MAX_PANELS, len(grid.panels), "panels")
    if grid.is_nudged:
        note += " Schemes are drawn slightly apart."

    def on_marks(mark: Mark, key: str, schemes: list[str]) -> str:
        is_marked = any(mark(point, scheme, key) for point in results.points for scheme in schemes)
        return f" Hollow markers: {results.presentation.caveat.text}" * is_marked

    for name, metric, schemes in results.named_metrics():
        figure = grid.draw(metric._replace(label=results.label(metric)), schemes, are_ratios=False)
        caption = f"Means over seeds, with 95% intervals.{note}"
        caption += on_marks(results.mark, metric.key, schemes)
        yield Plate(name, metric.label, caption, figure)

        if others := results.compared(metric, schemes):
            quantity = metric.label.partition(" (")[0]  # without its unit
            title = f"{quantity}, as a ratio to {style.shorten(results.reference, 16)}"
            figure = grid.draw(Metric(metric.key, title), others, are_ratios=True)
            caption = f"Ratios of means, with 95% intervals paired by seed.{note}"
            caption += on_marks(results.ratio_mark, metric.key, others)
            if any(results.is_shaky(point, metric.key) for point in results.points):
                caption += f" At some points, {SHAKY_TEXT}"
            yield Plate(f"{name}-ratio", title, caption, figure)
        is_cost = metric.key == results.presentation.cost
        if (is_cost or metric == results.metrics[0]) and results.schemes_with(BYTES_KEY):
            marks = on_marks(results.mark, metric.key, schemes)
            plate = grid.against_overhead(metric, schemes, is_cost)
            yield plate._replace(caption=plate.caption + marks)


class Grid:
    """Where each point of a sweep goes."""

    def __init__(self, results: SweepResults) -> None:
        self._results = results
        points, varied = results.points, results.varied

        def merit(key: str) -> tuple[bool, int]:
            values = {point[key] for point in points.values()}
            return len(values) > 1 and _are_numbers(values), len(values)

        is_one_line = results.description["zipped"] or not varied
        self._keys = varied if is_one_line else [max(varied, key=merit)]
        self._ticks = {number: tuple(p[key] for key in self._keys) for number, p in points.items()}
        ticks = list(dict.fromkeys(self._ticks.values()))
        self._is_ordered = bool(self._keys) and _are_numbers({tick[0] for tick in ticks})
        has_intervals = len(results.description["seeds"]) > 1
        self.is_nudged = self._is_ordered and has_intervals and len(results.looks) > 1
        self._is_scale = self._is_ordered and len(self._keys) == 1
        self._places = {tick: tick[0] if self._is_scale else at for at, tick in enumerate(ticks)}
        others = [key for key in varied if key not in self._keys]
        names = distinct_labels(others, 32)
        settings = _labelled([[point[key] for key in others] for point in points.values()], 24)
        titles = {
            number: "\n".join(f"{names[k]} = {v}" for k, v in zip(others, values, strict=True))
            for number, values in zip(points, settings, strict=True)
        }
        self.panels: dict[str, list[int]] = {}  # by title
        for number in sorted(points, key=self._x):
            self.panels.setdefault(titles[number], []).append(number)

    def _x(self, point: int) -> float:
        return self._places[self._ticks[point]]

    def draw(self, metric: Metric, schemes: list[str], are_ratios: bool) -> Figure:
        results = self._results
        estimate = results.ratio if are_ratios else results.mean
        mark = results.ratio_mark if are_ratios else results.mark
        x_label = "\n".join(style.shorten(key, 48) for key in self._keys) or "Scheme"
        figure, panels = self._new_panels(x_label, metric.label)
        entries: dict[str, Artist] = {}
        means: list[float] = []
        for axes, points in zip(panels, self.panels.values(), strict=False):
            for place, scheme in enumerate(schemes):
                x = [self._x(point) + self._offset(place, len(schemes)) for point in points]
                intervals = [estimate(point, scheme, metric.key) for point in points]
                look, line = self._results.looks[scheme], "-" if self._is_ordered else ""
                nudge_pt = NUDGE_PT * (place - (len(schemes) - 1) / 2) if self.is_nudged else 0.0
                entries[scheme] = style.plot_intervals(axes, x, intervals, look, nudge_pt, ls=line)
                means += (interval.mean for interval in intervals)
                for at, point, (mean, *_) in zip(x, points, intervals, strict=True):
                    if mark(point, scheme, metric.key):
                        place_of_line = entries[scheme].get_transform()
                        hollow: Any = {"mfc": "white", "transform": place_of_line, "zorder": 3}
                        axes.plot(at, mean, color=look.colour, marker=look.marker, **hollow)
            if are_ratios:
                axes.axhline(1, color=style.MUTED, linewidth=0.9, zorder=1)
            self._mark_x(axes, schemes)
        if metric.format.endswith("%"):
            panels[0].yaxis.set_major_formatter(PercentFormatter(1))
            style.start_at_zero(panels[0])
        if metric.key in self._results.presentation.logarithmic and style.spans_decades(means):
            style.make_logarithmic(panels[0], "y")
        else:
            _bound_y(panels[0], means, are_ratios)
        if self._keys:
            style.add_legend(figure, entries)
        return figure

    def against_overhead(self, metric: Metric, schemes: list[str], is_cost: bool) -> Plate:
        """A mark for each scheme at each point. The marks grow along the varied key."""
        results = self._results
        figure, panels = self._new_panels(BYTES_LABEL, metric.label)
        places = sorted(self._places.values())
        sizes_pt = dict(zip(places, np.linspace(*MARKER_SIZES_PT, len(places)), strict=True))
        entries: dict[str, Artist] = {}
        all_bytes, means = list[float](), list[float]()
        for axes, points in zip(panels, self.panels.values(), strict=False):
            for scheme in schemes:
                costs = [results.mean(point, scheme, BYTES_KEY) for point in points]
                gains = [results.mean(point, scheme, metric.key) for point in points]
                x, look = [cost.mean for cost in costs], results.looks[scheme]
                line, spreads = "-" if self._is_ordered else "", [c.half_width for c in costs]
                entries[scheme] = style.plot_intervals(axes, x, gains, look, ls=line, xerr=spreads)
                areas = [sizes_pt[self._x(point)] ** 2 for point in points]
                y = [gain.mean for gain in gains]
                marks = [results.mark(point, scheme, metric.key) for point in points]
                fills = ["white" if mark else look.colour for mark in marks]
                axes.scatter(x, y, areas, fills, marker=look.marker, ec=look.colour, zorder=3)
                all_bytes, means = all_bytes + x, means + y
        if style.spans_decades(all_bytes):
            style.make_logarithmic(panels[0], "x")
        if metric.key in results.presentation.logarithmic and style.spans_decades(means):
            style.make_logarithmic(panels[0], "y")
        else:
            style.start_at_zero(panels[0])
            _bound_y(panels[0], means, are_ratios=False)
        style.add_legend(figure, entries)
        better = "Lower" if is_cost else "Higher"
        caption = f"Means over seeds, with 95% intervals. {better} and further left is better."
        if len(places) > 1:
            first, *_, last = _labelled(sorted(self._places, key=self._places.__getitem__), 24)
            caption += (
                f" The marks grow with {', '.join(self._keys)}: the smallest is "
                f"{', '.join(first)}, and the largest is {', '.join(last)}."
            )
        caption += first_of(style.MAX_PANELS, len(self.panels), "panels")
        if is_cost:
            title = f"{metric.label} against overhead"
            return Plate(f"{metric.key}-against-overhead", title, caption, figure)
        return Plate("against-overhead", "What the signaling buys", caption, figure)

    def _new_panels(self, x_label: str, y_label: str) -> tuple[Figure, list[Axes]]:
        titles = list(self.panels)[: style.MAX_PANELS]
        panel_in = (2.9, 2.1) if len(titles) > 1 else (4.0, 2.3)
        lines = textwrap.fill(style.shorten(y_label, 56), Y_LABEL_LETTERS)
        return style.new_panels(titles, x_label, lines, panel_in)

    def _offset(self, place: int, schemes: int) -> float:
        """Where the axis is no scale, schemes stand side by side, so that no interval is hidden."""
        if not self._keys:
            return place
        return 0.0 if self._is_ordered else 0.6 * ((place + 0.5) / schemes - 0.5)

    def _mark_x(self, axes: Axes, schemes: list[str]) -> None:
        values = sorted(self._places.values())
        if not self._keys:
            _name_ticks(axes, [[scheme] for scheme in schemes])
        elif not self._is_scale:
            _name_ticks(axes, list(self._places))
        elif _grow_by_factors(values):
            style.make_logarithmic(axes, "x")
            if values[-1] < FEW_DECADES * values[0] and len(values) <= FEW_TICKS:
                axes.set_xticks(values)
        elif all(6 * (b - a) >= values[-1] - values[0] for a, b in pairwise(values)):
            axes.set_xticks(values)  # few and far enough apart
        elif all(isinstance(value, int) for value in values):
            axes.xaxis.set_major_locator(style.whole_ticks())


def _bound_y(axes: Axes, means: list[float], are_ratios: bool) -> None:
    """Cut wide intervals off at zero if no mean is negative, and do not magnify rounding errors."""
    low, high = axes.get_ylim()
    if are_ratios:
        low, high = min(low, 1 - LEAST_RATIO_SPAN / 2), max(high, 1 + LEAST_RATIO_SPAN / 2)
    if not any(mean < 0 for mean in means):
        low = max(low, -0.03 * high)
    axes.set_ylim(low, high)


def _grow_by_factors(values: list[float]) -> bool:
    """Whether these rising values lie more evenly on a logarithmic axis than on a linear one."""
    if len(values) < 3 or not style.spans_decades(values):
        return False
    widest_gaps = [np.diff(places).max() / np.ptp(places) for places in (np.log(values), values)]
    return bool(widest_gaps[0] < widest_gaps[1])


def _name_ticks(axes: Axes, ticks: Sequence[Sequence[Any]]) -> None:
    places = range(0, len(ticks), -(-len(ticks) // MAX_TICK_LABELS))
    shown = [ticks[at] for at in places]
    labels = _labelled(shown, 20)
    if len(labels) * max(len(part) + 1 for label in labels for part in label) <= 44:
        axes.set_xticks(places, ["\n".join(label) for label in labels])
    else:
        lines = _labelled([[", ".join(map(str, tick))] for tick in shown], 24)
        slanted = [line for (line,) in lines]
        axes.set_xticks(places, slanted, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(ticks) - 0.5)
    axes.grid(False, axis="x")


def _labelled(rows: Sequence[Sequence[Any]], limit: int) -> list[list[str]]:
    """Each value as a short label, which no other value in its column has."""
    columns = [distinct_labels(map(str, column), limit) for column in zip(*rows, strict=True)]
    return [[labels[str(v)] for labels, v in zip(columns, row, strict=True)] for row in rows]


def _are_numbers(values: set[Any]) -> bool:
    return all(isinstance(value, int | float) and abs(value) < float("inf") for value in values)
