"""Regenerate the paper's Figs. 4 to 9, and set each of its claims beside our result.

All figures come from one sweep, so the network that they share trains once for each seed.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import markdown, parser_with_set
from matplotlib.figure import Figure

import iabsim
from iabsim.cli.app import exit_on_mistakes
from iabsim.cli.progress import progress_display
from iabsim.cli.sweeps import exit_if_failed
from iabsim.experiment.loading import parse_overrides
from iabsim.iab.presentation import PRESENTATION
from iabsim.report import style
from iabsim.report.statistics import Interval, mean_interval, paired_ratio
from iabsim.tables import Row


class Point(NamedTuple):
    selfishness: float = 0.2
    ues: int = 30
    max_blocks_per_ue: int = 12
    sbs: int = 20


KEYS = ("training.selfishness", "topology.ues", "backhaul.max_blocks_per_ue", "topology.sbs")
SHARED = Point()
SMALL_CELL_SCHEMES = ["maddqn", "hl", "sl", "da"]
SCHEMES = [*SMALL_CELL_SCHEMES, "mbs-only"]
THROUGHPUT_LABEL = "Total throughput (Gbit/s)"
SETTLED_SHARE = 0.2  # the last episodes, in which epsilon no longer falls
ROUNDING = 0.0005  # the paper gives percentages to a tenth

# The paper's Section V: each point, with the figure that it reports there.
EFFECTIVE_SHARES = {
    Point(selfishness=delta): share
    for delta, share in [(0.0, 1.0), (0.2, 1.0), (0.5, 0.932), (0.8, 0.811), (1.0, 0.728)]
}
GAINS_OVER = {"hl": 0.101, "sl": 0.132, "da": 0.427}
GAINS_BY_UES = {
    Point(ues=20, max_blocks_per_ue=18): 0.118,
    Point(ues=25, max_blocks_per_ue=15): 0.115,
    SHARED: 0.101,
    Point(ues=35, max_blocks_per_ue=10): 0.0939,
    Point(ues=40, max_blocks_per_ue=9): 0.1299,
}
GAINS_BY_SBS = {
    Point(sbs=sbs): gain
    for sbs, gain in [(10, 0.073), (15, 0.097), (20, 0.101), (25, 0.104), (30, 0.107)]
}
TIMES_MBS_ONLY = 7.88


class Claim(NamedTuple):
    text: str
    ours: Interval
    paper: float | None = None  # None where the paper only says that it is positive
    format: str = "+.1%"

    def verdict(self) -> str:
        mean, half_width, _ = self.ours
        if math.isnan(half_width):
            return "no interval"
        if self.paper is not None:
            if abs(mean - self.paper) <= half_width + ROUNDING:
                return "within our interval" if mean - half_width > 0 else "undecided"
            return "ours is higher" if mean > self.paper else "ours is lower"
        if mean - half_width > 0:
            return "holds"
        return "does not hold" if mean + half_width <= 0 else "undecided"

    def cells(self) -> list[str]:
        paper = "above 0" if self.paper is None else format(self.paper, self.format)
        ours = format(self.ours, self.format).replace("± +", "± ")
        return [self.text, paper, ours, self.verdict()]


class Results:
    """A sweep's figures by point and scheme. Each list has an entry for each seed."""

    def __init__(self, sweep: iabsim.Sweep, points: list[Point]) -> None:
        self.runs = {point: sweep.runs(number) for number, point in enumerate(points)}
        self.schemes = self.runs[SHARED][0].scenario["schemes"]
        self.looks = style.scheme_looks(self.schemes, PRESENTATION)

    def gbps(self, point: Point, scheme: str = "maddqn") -> list[float]:
        return [run.summary["schemes"][scheme]["throughput_gbps"] for run in self.runs[point]]

    def rows(self, point: Point, table: str, scheme: str = "maddqn") -> list[list[Row]]:
        return [
            [row for row in run.rows(table) if row["scheme"] == scheme] for run in self.runs[point]
        ]

    def column(self, point: Point, table: str, name: str, scheme: str = "maddqn") -> np.ndarray:
        """Seeds by rows."""
        return np.array([[row[name] for row in rows] for rows in self.rows(point, table, scheme)])


def gain(values: Sequence[float], references: Sequence[float]) -> Interval:
    ratio = paired_ratio(values, references)
    return ratio._replace(mean=ratio.mean - 1)


def panels(count: int, x_label: str, y_label: str, columns: int) -> tuple[Figure, list]:
    rows = math.ceil(count / columns)
    figure = Figure((3.4 * columns, 2.5 * rows), layout="constrained")
    first = figure.add_subplot(rows, columns, 1)
    others = [figure.add_subplot(rows, columns, n + 1, sharey=first) for n in range(1, count)]
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    return figure, [first, *others]


def convergence(results: Results) -> tuple[Figure, list[Claim]]:
    y_label = "Throughput, 0 when not effective (Gbit/s)"
    figure, all_axes = panels(len(EFFECTIVE_SHARES), "Episode", y_label, columns=3)
    settled = {}
    for axes, point in zip(all_axes, EFFECTIVE_SHARES, strict=True):
        curves = results.column(point, "learning", "effective_throughput_gbps")
        axes.plot(curves.T, color=style.MUTED, linewidth=0.4, alpha=0.6, label="each seed")
        axes.plot(curves.mean(0), color=results.looks["maddqn"].colour, label="mean")
        axes.set_title(f"δ = {point.selfishness:g}")
        settled[point] = curves[:, -math.ceil(SETTLED_SHARE * curves.shape[1]) :]
    style.add_legend(figure)
    claims = [
        Claim(
            f"Final throughput in training, δ = 0.2 over δ = {point.selfishness:g}",
            gain(settled[SHARED].mean(1), curves.mean(1)),
        )
        for point, curves in settled.items()
        if point != SHARED
    ]
    spread = mean_interval(settled[Point(selfishness=1.0)].std(1) - settled[SHARED].std(1))
    text = "Its standard deviation over episodes, δ = 1 less δ = 0.2 (Gbit/s)"
    return figure, [*claims, Claim(text, spread, format="+.2f")]


def effective_decisions(results: Results) -> tuple[Figure, list[Claim]]:
    deltas = [point.selfishness for point in EFFECTIVE_SHARES]
    counts, gbps, claims = [], [], []
    for point, share in EFFECTIVE_SHARES.items():
        is_effective = results.column(point, "superframes", "effective_fraction") == 1
        totals = (results.column(point, "superframes", "throughput_gbps") * is_effective).sum(1)
        counts.append(is_effective.sum(1))
        with np.errstate(invalid="ignore"):  # NaN for a seed with no effective decision
            gbps.append(totals / counts[-1])
        text = f"Effective decisions at δ = {point.selfishness:g}"
        claims.append(Claim(text, mean_interval(is_effective.mean(1)), share, ".1%"))

    figure = Figure((7.2, style.HEIGHT_IN), layout="constrained")
    labels = ("Throughput when effective (Gbit/s)", "Effective decisions")
    for axes, label, values in zip(figure.subplots(1, 2), labels, (gbps, counts), strict=True):
        intervals = [mean_interval(seeds) for seeds in values]
        ours = style.plot_intervals(axes, deltas, intervals, results.looks["maddqn"])
        axes.set(xlabel="Selfish factor δ", ylabel=label, xticks=deltas)
    reported = [share * is_effective.shape[1] for share in EFFECTIVE_SHARES.values()]
    (theirs,) = axes.plot(deltas, reported, "x--", color=style.MUTED)
    style.add_legend(figure, {"maddqn": ours, "the paper": theirs})
    text = "Throughput of effective decisions, δ = 1 over δ = 0"
    return figure, [*claims, Claim(text, gain(gbps[-1], gbps[0]))]


def over_time(results: Results) -> tuple[Figure, list[Claim]]:
    figure, axes = style.new_figure("Superframe (first seed)", THROUGHPUT_LABEL, width_in=7.2)
    series = {
        scheme: results.column(SHARED, "superframes", "throughput_gbps", scheme)
        for scheme in SMALL_CELL_SCHEMES
    }
    for scheme, seeds in series.items():
        axes.plot(seeds[0], color=results.looks[scheme].colour, linewidth=0.6, label=scheme)
    style.add_legend(figure)
    is_best = series["maddqn"] >= np.max(list(series.values()), axis=0)
    ours = results.gbps(SHARED)
    return figure, [
        Claim("Superframes in which maddqn is best", mean_interval(is_best.mean(1)), 1.0, ".1%"),
        *(
            Claim(f"maddqn over {scheme}", gain(ours, results.gbps(SHARED, scheme)), reported)
            for scheme, reported in GAINS_OVER.items()
        ),
        Claim("hl over sl", gain(results.gbps(SHARED, "hl"), results.gbps(SHARED, "sl"))),
    ]


def by_sbs(associations: list[Row]) -> np.ndarray:
    """Superframes by SBSs by the sums of access, backhaul and actual throughput."""
    sums = np.zeros((associations[-1]["superframe"] + 1, SHARED.sbs, 3))
    for row in associations:
        if row["cell"]:
            rates = (row["access_gbps"], row["backhaul_gbps"], row["throughput_gbps"])
            sums[row["superframe"], int(row["cell"].removeprefix("sbs"))] += rates
    return sums


def balance(results: Results) -> tuple[Figure, list[Claim]]:
    x_label = "SBS (first superframe of the first seed)"
    figure, all_axes = panels(len(SMALL_CELL_SCHEMES), x_label, "Throughput (Gbit/s)", columns=2)
    sbs, balances = np.arange(SHARED.sbs), {}
    for axes, scheme in zip(all_axes, SMALL_CELL_SCHEMES, strict=True):
        seeds = [by_sbs(rows) for rows in results.rows(SHARED, "associations", scheme)]
        access, backhaul, actual = seeds[0][0].T
        axes.bar(sbs - 0.2, access, 0.4, color=style.COLOURS[0], label="access")
        axes.bar(sbs + 0.2, backhaul, 0.4, color=style.COLOURS[3], label="backhaul")
        axes.plot(sbs, actual, "_", color=style.INK, markersize=9, label="actual")
        axes.set(title=scheme, xticks=sbs[::2])
        links = np.array(seeds)[..., :2]
        balances[scheme] = links.min(3).sum((1, 2)) / links.max(3).sum((1, 2))
    style.add_legend(figure)
    return figure, [
        Claim(
            f"Balance (each SBS's slower link over its faster), maddqn less {scheme}",
            mean_interval(balances["maddqn"] - balances[scheme]),
            format="+.3f",
        )
        for scheme in GAINS_OVER
    ]


def scaling(
    results: Results, gains: dict[Point, float], field: str, noun: str
) -> tuple[Figure, list[Claim]]:
    figure, axes = style.new_figure(noun, THROUGHPUT_LABEL, width_in=5.2)
    points, sizes = list(gains), [getattr(point, field) for point in gains]
    lines = {
        scheme: style.plot_intervals(
            axes, sizes, [mean_interval(results.gbps(point, scheme)) for point in points], look
        )
        for scheme, look in results.looks.items()
    }
    axes.set(xticks=sizes, ylim=(0, None))
    style.add_legend(figure, lines)
    claims = [
        Claim(
            f"maddqn over hl, {size} {noun}",
            gain(results.gbps(point), results.gbps(point, "hl")),
            gains[point],
        )
        for point, size in zip(points, sizes, strict=True)
    ]
    growth = gain(results.gbps(points[-1]), results.gbps(points[0]))
    return figure, [*claims, Claim(f"maddqn, {sizes[-1]} over {sizes[0]} {noun}", growth)]


def more_ues(results: Results) -> tuple[Figure, list[Claim]]:
    figure, claims = scaling(results, GAINS_BY_UES, "ues", "UEs")
    times = paired_ratio(results.gbps(SHARED), results.gbps(SHARED, "mbs-only"))
    return figure, [
        *claims,
        Claim("maddqn as a multiple of mbs-only", times, TIMES_MBS_ONLY, ".2f"),
    ]


def more_sbs(results: Results) -> tuple[Figure, list[Claim]]:
    figure, claims = scaling(results, GAINS_BY_SBS, "sbs", "SBSs")
    decline = gain(results.gbps(SHARED, "da"), results.gbps(Point(sbs=30), "da"))
    return figure, [*claims, Claim("da, 20 over 30 SBSs", decline)]


Drawing = Callable[[Results], tuple[Figure, list[Claim]]]
FIGURES: dict[int, tuple[Drawing, list[Point]]] = {
    4: (convergence, list(EFFECTIVE_SHARES)),
    5: (effective_decisions, list(EFFECTIVE_SHARES)),
    6: (over_time, []),
    7: (balance, []),
    8: (more_ues, list(GAINS_BY_UES)),
    9: (more_sbs, list(GAINS_BY_SBS)),
}


def draw(results: Results, numbers: list[int], folder: Path) -> Iterator[list[str]]:
    """Save each figure, and yield the table's rows."""
    for number in numbers:
        with style.house_style():
            figure, claims = FIGURES[number][0](results)
            style.save_figure(figure, folder / f"fig{number}", (".svg", ".pdf", ".png"))
        yield from ([str(number), *claim.cells()] for claim in claims)


def parse_arguments() -> argparse.Namespace:
    parser = parser_with_set(__doc__)
    add = parser.add_argument
    add("--recipe", choices=("tuned", "paper"), default="tuned", help="default: tuned")
    add("--seeds", type=int, default=10, metavar="N", help="default: 10")
    add("--figures", default="4,5,6,7,8,9", metavar="A,B", help="default: all of 4 to 9")
    add("--jobs", type=int, metavar="N", help="local processes; default: as many as fit")
    add("--scheduler", metavar="ADDRESS", help="run on the cluster of this Dask scheduler")
    add("--out", type=Path, metavar="DIR", help="default: under runs/")
    add("--resume", action="store_true", help="continue where it stopped")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    asked = {number.strip() for number in arguments.figures.split(",")}
    numbers = [number for number in FIGURES if str(number) in asked]
    if len(numbers) < len(asked):
        raise iabsim.UsageError(f"--figures is '{arguments.figures}'. List numbers from 4 to 9.")
    points = list(dict.fromkeys([SHARED, *(p for number in numbers for p in FIGURES[number][1])]))
    training = {"recipe": arguments.recipe, "engine": "batched"}
    base = iabsim.load({"schemes": SCHEMES, "training": training, "trace": {"record": "off"}})
    overrides = parse_overrides(arguments.set)
    if not set(SCHEMES) <= set(base.changed(overrides).scenario.schemes):
        raise iabsim.UsageError(f"schemes must keep the paper's five: {', '.join(SCHEMES)}.")

    with progress_display(True, [sys.executable, *sys.argv]) as progress:
        sweep = iabsim.sweep(
            base._replace(name=f"reproduction-{arguments.recipe}"),
            dict(zip(KEYS, zip(*points, strict=True), strict=True)),
            overrides,
            zipped=True,
            seeds=arguments.seeds,
            jobs=arguments.jobs,
            scheduler=arguments.scheduler,
            out=arguments.out,
            resume=arguments.resume,
            progress=progress,
        )
    exit_if_failed(sweep)

    folder, seeds = sweep.path / "paper", sweep.summary["seeds"]
    folder.mkdir(exist_ok=True)
    rows = [["Fig.", "Claim", "Paper", "Ours", "Verdict"]]
    rows += draw(Results(sweep, points), numbers, folder)
    changes = "".join(f", `{assignment}`" for assignment in arguments.set)
    table = (
        f"The `{arguments.recipe}` recipe{changes}, seeds {seeds[0]} to {seeds[-1]}. "
        "Means with 95% intervals; comparisons are paired by seed.\n\n"
    ) + markdown(rows)
    (folder / "claims.md").write_text(table, encoding="utf-8")
    print(table, end="")
    print(f"\nFigures and claims.md: {folder}", file=sys.stderr)


if __name__ == "__main__":
    with exit_on_mistakes():
        main()
