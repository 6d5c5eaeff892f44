"""The headline figure over training and over time, and the figures that the system declares."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from iabsim.report import style
from iabsim.report.content import Part, Plate, Table, first_of
from iabsim.report.source import Curves, Source
from iabsim.report.trees import Trees
from iabsim.system.agent import FIGURES_PREFIX
from iabsim.system.presentation import Breakdown, Distribution, PairedBars

MAX_EPISODE_POINTS, MAX_TIME_POINTS = 300, 100
MARKERS_PER_LINE = 6
MAX_AGENTS_FIGURES = 6
BAR_WIDTH, BAR_ALPHAS = 0.4, (1.0, 0.35)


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

    if source.cost and source.has("learning", source.cost.key):
        curves = source.curves("learning", source.cost.key, "episode", episodes, MAX_EPISODE_POINTS)
        figure = _curve_figure(source, curves, "Training episode", {}, source.cost.label)
        caption = "Exploration is included, and each episode starts afresh." + _stretch(
            curves, "episodes"
        )
        yield Plate(
            f"learning-{source.cost.key}", f"Learning: {source.cost.label}", caption, figure
        )

    columns = [name for name in source.header("learning") if name.startswith(FIGURES_PREFIX)]
    for number, column in enumerate(columns[:MAX_AGENTS_FIGURES], 1):
        curves = source.curves("learning", column, "episode", episodes, MAX_EPISODE_POINTS)
        label = style.shorten(column.removeprefix(FIGURES_PREFIX))
        caption = "The mean over the agents, in each episode." + _stretch(curves, "episodes")
        if number == MAX_AGENTS_FIGURES:
            caption += first_of(number, len(columns), "such figures")
        if curves.points:
            figure = _curve_figure(source, curves, "Training episode", {}, label)
            yield Plate(f"learning-{number}", f"Learning: {label}", caption, figure)


def over_time(source: Source) -> Iterator[Plate]:
    curves = source.headline_curves(
        "superframes", "superframe", source.superframes, MAX_TIME_POINTS
    )
    if curves.points:
        caption = "Every scheme meets the same channel draws." + _stretch(curves, "superframes")
        figure = _curve_figure(source, curves, "Time (superframes)", {})
        yield Plate("over-time", "Over time", caption, figure)


def lead(source: Source) -> Iterator[Part]:
    if not (declared := source.presentation.lead):
        return
    plates = [*filter(None, (distribution(source, one) for one in declared.distributions))]
    for name, title, caption, column, y_label in declared.over_time:
        if source.has("superframes", column):
            steps = source.superframes, MAX_TIME_POINTS
            curves = source.curves("superframes", column, "superframe", *steps)
            figure = _curve_figure(source, curves, "Time (superframes)", {}, y_label)
            plates.append(Plate(name, title, caption + _stretch(curves, "superframes"), figure))
    yield Part(declared.title, plates)


def _stretch(curves: Curves, steps: str) -> str:
    return f" Each point is the mean of {curves.width:,} {steps}." if curves.width > 1 else ""


def _curve_figure(
    source: Source, curves: Curves, x_label: str, references: dict[str, float], y_label: str = ""
) -> Figure:
    figure, axes = style.new_figure(x_label, y_label or source.headline.label)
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


def distribution(source: Source, declared: Distribution) -> Plate | None:
    if not source.has(declared.table, declared.column):
        return None
    counts: dict[str, Counter[float]] = defaultdict(Counter)
    for scheme, text in source.columns(declared.table, declared.column):
        if text and math.isfinite(value := float(text)):
            step = declared.step
            counts[scheme][math.ceil(value / step) * step if step else value] += 1
    if not counts:
        return None
    figure, axes = style.new_figure(declared.x_label, declared.y_label)
    entries: dict[str, Artist] = {}
    for scheme, (colour, marker) in source.looks.items():
        if own := counts.get(scheme):
            every = (1, max(1, len(own) // MARKERS_PER_LINE))
            entries[scheme] = axes.ecdf(
                [*own], [*own.values()], color=colour, marker=marker, markevery=every, clip_on=False
            )
    low, high = (extreme(0, *map(extreme, counts.values())) for extreme in (min, max))
    span = high - low or 1.0
    if declared.is_logarithmic and style.spans_decades(chain.from_iterable(counts.values())):
        style.make_logarithmic(axes, "x")
    else:
        axes.set_xlim(low - 0.03 * span, low + 1.05 * span)
    style.add_legend(figure, entries)
    return Plate(declared.name, declared.title, declared.caption, figure)


def by_depth(source: Source, trees: Trees) -> Plate | None:
    declared = trees.declared.by_depth
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    sums: dict[tuple[str, int], float] = defaultdict(float)
    for scheme, text, value in source.columns(
        "associations", declared.depth_column, declared.column
    ):
        if text and scheme in trees.parents:
            counts[scheme][depth := int(text)] += 1
            sums[scheme, depth] += float(value)
    if not counts:
        return None
    figure = Figure((style.WIDTH_IN, 3.8), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    entries: dict[str, Artist] = {}
    for scheme, (colour, marker) in source.looks.items():
        if own := counts.get(scheme):
            depths = range(min(own), max(own) + 1)
            means = [sums[scheme, at] / own[at] if own[at] else math.nan for at in depths]
            shares = [own[at] / own.total() for at in depths]
            (entries[scheme],) = upper.plot(depths, means, color=colour, marker=marker)
            lower.plot(depths, shares, color=colour, marker=marker)
    upper.set(ylabel=declared.y_label)
    lower.set(xlabel=declared.x_label, ylabel=declared.share_label)
    lower.xaxis.set_major_locator(style.whole_ticks())
    lower.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes in (upper, lower):
        style.start_at_zero(axes)
    figure.align_ylabels()
    style.add_legend(figure, entries)
    return Plate(declared.name, declared.title, declared.caption, figure)


def breakdown(source: Source, declared: Breakdown) -> Table | None:
    if not source.has("associations", declared.column):
        return None
    counts = {scheme: Counter[str]() for scheme in source.looks}
    for scheme, word in source.columns("associations", declared.column):
        counts[scheme][word] += 1
    words = ["", *(word for word, _ in sum(counts.values(), Counter()).most_common() if word)]
    rows = [
        [scheme, *(f"{own[word] / own.total():.2%}" for word in words)]
        for scheme, own in counts.items()
        if own
    ]
    headings = ["Scheme", declared.empty_label, *words[1:]]
    return Table(declared.title, declared.caption, headings, rows, name=f"by-{declared.column}")


def paired_bars(source: Source, declared: PairedBars) -> Plate | None:
    names = [node["node"] for node in source.nodes if node["role"] == declared.role]
    places = {name: place for place, name in enumerate(names)}
    rows = list(source.columns(declared.table, declared.node_column, *declared.bars))
    having_role = {scheme for scheme, node, *_ in rows if node in places}
    rows = [row for row in rows if row[0] in having_role]
    others = list(dict.fromkeys(node for _, node, *_ in rows if node not in places))
    step = math.ceil(len(names) / 12)  # room for a name
    places |= {node: len(names) - 1 + step * at for at, node in enumerate(others, 1)}
    pairs: dict[str, list[list[float]]] = defaultdict(list)
    for scheme, node, *texts in rows:
        pairs[scheme].append([places[node], *map(float, texts)])
    schemes = [scheme for scheme in source.looks if scheme in pairs][: style.MAX_PANELS]
    if not schemes:
        return None
    figure, panels = style.new_panels(
        [style.shorten(scheme) for scheme in schemes],
        declared.x_label,
        declared.y_label,
        panel_in=(3.4 if len(places) <= 40 else 6.8, 1.55),
        max_columns=2 if len(places) <= 40 else 1,
    )
    for axes, scheme in zip(panels, schemes, strict=True):
        x, *sides = np.array(pairs[scheme]).T
        colour = source.looks[scheme].colour
        for left, heights, alpha in zip((x - BAR_WIDTH, x), sides, BAR_ALPHAS, strict=True):
            # One collection: 400 separate bars would take a second a panel.
            corners = [
                [(at, 0), (at, top), (at + BAR_WIDTH, top), (at + BAR_WIDTH, 0)]
                for at, top in zip(left, heights, strict=True)
            ]
            axes.add_collection(PolyCollection(corners, color=colour, alpha=alpha, linewidth=0))
        axes.grid(False, axis="x")
    highest = max(max(pair[1:]) for scheme in schemes for pair in pairs[scheme]) or 1.0
    panels[0].set(xlim=(-0.7, max(places.values()) + 0.7), ylim=(0, 1.05 * highest))
    panels[0].xaxis.set_major_locator(style.whole_ticks())
    if others:
        numbers = map(int, style.whole_ticks().tick_values(0, len(names) - 1))
        ticks = {str(at): at for at in numbers if 0 <= at < len(names)}
        ticks |= {node: places[node] for node in others}
        panels[0].set_xticks(list(ticks.values()), list(ticks))
    panels[0].yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5]))
    keys = zip(declared.bars.values(), BAR_ALPHAS, strict=True)
    style.add_legend(figure, {word: Patch(color=style.INK, alpha=a, lw=0) for word, a in keys})
    caption = f"{declared.caption} {declared.tree_caption}" if source.tree else declared.caption
    caption += first_of(len(schemes), len(pairs), "schemes")
    return Plate(declared.name, declared.title, caption, figure)
