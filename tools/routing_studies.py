"""Measure the tables of docs/studies/multihop.md, and print them as Markdown."""

from harness import Keys, Table, by_name
from studies import LEARNING_SEEDS, OTHER_SEEDS, THROUGHPUT, Sweeps, main, mean, multiple, values

import iabsim
from iabsim.cli.app import exit_on_mistakes
from iabsim.iab.presentation import PRESENTATION
from iabsim.report import style
from iabsim.report.statistics import mean_interval
from iabsim.tables import Row

BY_MESSAGES = ["wired-first", "best-snr", "widest-path", "central"]
OBSTRUCTED = {"backhaul.los_decay_m": 100, "schemes": ["sl"], "evaluation.superframes": 300}
PASSING = {"backhaul.blocked_fraction": 0.02}
WIRED = [0, 1, 2, 4, 8]


def _over(lab: Sweeps, name: str, routing: str, seeds: int, keys: Keys) -> list[Row]:
    return lab.sweep(f"{name}-{routing}", seeds, OBSTRUCTED | {"backhaul.routing": routing} | keys)


def _routing_bytes(lab: Sweeps, name: str, routing: str, rows: list[Row]) -> float:
    """Per superframe."""
    runs = (iabsim.Run(lab.folder / f"{name}-{routing}" / row["run"]) for row in rows)
    by_link = (link for run in runs for link in run.overhead(by="link"))
    return sum(link["bytes_mean"] for link in by_link if link["link"] == "routing") / len(rows)


def routings(lab: Sweeps) -> Table:
    figures = ["Gbit/s", "Of `direct`", "5th pct.", "Of `direct`", "Jain", "Hops"]
    yield ["Routing", *figures, "Bytes, quiet", "Bytes, blockage", "Gbit/s, blockage"]
    direct = _over(lab, "quiet", "direct", OTHER_SEEDS, {})
    for routing in ("direct", *BY_MESSAGES):
        quiet = _over(lab, "quiet", routing, OTHER_SEEDS, {})
        passing = _over(lab, "passing", routing, OTHER_SEEDS, PASSING)
        cells = []
        for figure, digits in ((THROUGHPUT, ".1f"), ("p5_ue_gbps", ".2f")):
            ratio = multiple(values(quiet, "sl", figure), values(direct, "sl", figure))
            cells += [mean(quiet, "sl", figure, digits), "1" if routing == "direct" else ratio]
        yield [
            f"`{routing}`",
            *cells,
            *(mean(quiet, "sl", figure, ".2f") for figure in ("jain_index", "mean_hops")),
            f"{_routing_bytes(lab, 'quiet', routing, quiet):.0f}",
            f"{_routing_bytes(lab, 'passing', routing, passing):.0f}",
            mean(passing, "sl", THROUGHPUT, ".1f"),
        ]


def donors(lab: Sweeps) -> Table:
    """It also draws donors.svg, into --out."""
    bands, routing = ("out-of-band", "in-band"), "widest-path"
    gbps = {}
    for band in bands:
        for wired in WIRED:
            keys = {"backhaul.band": band, "topology.wired": wired, "evaluation.superframes": 100}
            rows = _over(lab, f"{band}-{wired}", routing, LEARNING_SEEDS, keys)
            gbps[band, wired] = mean_interval(values(rows, "sl"))
    with style.house_style():
        figure, axes = style.new_figure("Donors, the MBS included", "Throughput (Gbit/s)")
        counts, looks = [1 + wired for wired in WIRED], style.scheme_looks(bands, PRESENTATION)
        lines = {
            band: style.plot_intervals(axes, counts, [gbps[band, n] for n in WIRED], looks[band])
            for band in bands
        }
        axes.set(xticks=counts, ylim=(0, None))
        style.add_legend(figure, lines)
        style.save_figure(figure, lab.folder / "donors", (".svg", ".png"))
    yield ["Donors", *(f"Gbit/s, {band}" for band in bands)]
    yield from ([1 + wired, *(f"{gbps[band, wired]:.1f}" for band in bands)] for wired in WIRED)


def schemes(lab: Sweeps) -> Table:
    listed, tested = ["sl", "hl", "da", "matched", "joint"], ("direct", "widest-path", "central")
    keys = {"schemes": listed, "evaluation.superframes": 100}
    results = [_over(lab, "schemes", routing, LEARNING_SEEDS, keys) for routing in tested]
    yield ["Scheme", *(f"`{routing}`" for routing in tested)]
    for scheme in listed:
        cells = (
            f"{mean(rows, scheme, THROUGHPUT, '.1f')} / {mean(rows, scheme, 'p5_ue_gbps', '.2f')}"
            for rows in results
        )
        yield [f"`{scheme}`", *cells]


if __name__ == "__main__":
    with exit_on_mistakes():
        main(__doc__, by_name(routings, donors, schemes))
