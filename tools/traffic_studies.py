"""Measure the tables and the figure of docs/studies/traffic.md."""

from itertools import product
from statistics import fmean, median

from harness import Keys, Table, by_name
from studies import FEW_SEEDS, LEARNING_SEEDS, Sweeps, main, multiple, values

import iabsim
from iabsim.cli.app import exit_on_mistakes
from iabsim.iab.presentation import PRESENTATION
from iabsim.iab.system import Iab
from iabsim.report import style
from iabsim.tables import Row

HIGHEST_MBPS, HALVINGS, DELIVERED = 4000, 8, 0.99
LOADS_MBPS = [100, 250, 500, 1000, 1500, 2000, 2500]
HOPS = {
    "One hop": {},
    "Several hops": {"backhaul.los_decay_m": 100, "backhaul.routing": "widest-path"},
}


def _evaluated(lab: Sweeps, scheme: str, seed: int, traffic: Keys) -> Row:
    keys = {"schemes": [scheme], "seed": seed, "evaluation.superframes": 500, "traffic": traffic}
    name = "-".join(map(str, (scheme, seed, traffic["model"], traffic["rate_mbps"])))
    return iabsim.run(lab.load(keys), out=lab.folder / "capacity" / name, resume=True).results()[0]


def _highest_load_mbps(lab: Sweeps, scheme: str, seed: int) -> float:
    """By halving the interval. The buffers hold a second of the load."""
    low_mbps, high_mbps = 0.0, float(HIGHEST_MBPS)
    for _ in range(HALVINGS):
        mbps = (low_mbps + high_mbps) / 2
        traffic = {"model": "constant", "rate_mbps": mbps, "buffer_mb": mbps / 8}
        row = _evaluated(lab, scheme, seed, traffic)
        is_carried = row["throughput_gbps"] >= DELIVERED * row["offered_gbps"]
        low_mbps, high_mbps = (mbps, high_mbps) if is_carried else (low_mbps, mbps)
    return low_mbps


def capacity(lab: Sweeps) -> Table:
    seeds, schemes = range(1, lab.seeds(LEARNING_SEEDS) + 1), ("sl", "max-weight")
    highest = {s: [_highest_load_mbps(lab, s, seed) for seed in seeds] for s in schemes}
    halves = [{"model": "files", "rate_mbps": mbps / 2} for mbps in highest["sl"]]
    rows = [_evaluated(lab, s, *one) for s in schemes for one in zip(seeds, halves, strict=True)]
    delays = {scheme: values(rows, scheme, "delay_p95_ms") for scheme in schemes}
    yield ["", "`sl`", "`max-weight`", "Ratio", "Ratio on each topology"]
    for label, found, digits in (
        ("Highest load for each UE, in Mbit/s", highest, ",.0f"),
        ("95th percentile of delay, in ms", delays, ".1f"),
    ):
        theirs, ours = found.values()
        ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
        means = (format(fmean(numbers), digits) for numbers in found.values())
        yield [label, *means, multiple(ours, theirs), f"{min(ratios):.2f} to {max(ratios):.2f}"]


def delay(lab: Sweeps) -> Table:
    """It draws the figure, and tabulates the highest of its loads that overloads no UE."""
    conditions = {
        f"{hops}, {f'{loss:.0%} loss' if loss else 'no loss'}": keys | {"control.loss": loss}
        for (hops, keys), loss in product(HOPS.items(), (0.0, 0.1))
    }
    schemes, highest = list(Iab.schemes), {}
    looks = style.scheme_looks(schemes, PRESENTATION)
    with style.house_style():
        labels = "Load for each UE (Mbit/s)", "95th pct. delay (ms)"
        figure, panels = style.new_panels(list(conditions), *labels, (3.3, 2.5), max_columns=2)
        for number, (axes, keys) in enumerate(zip(panels, conditions.values(), strict=True)):
            keys = keys | {
                "schemes": schemes,
                "evaluation.superframes": 200,
                "traffic.model": "files",
            }
            by_load = [
                lab.again(f"delay-{number}-{mbps}", FEW_SEEDS, keys | {"traffic.rate_mbps": mbps})
                for mbps in LOADS_MBPS
            ]
            for scheme, (colour, marker) in looks.items():
                delays_ms = [median(values(rows, scheme, "delay_p95_ms")) for rows in by_load]
                swamped = [median(values(rows, scheme, "overloaded_ues")) > 0 for rows in by_load]
                look = {"color": colour, "marker": marker}
                axes.plot(LOADS_MBPS, delays_ms, label=scheme, linewidth=1.1, **look)
                points = zip(LOADS_MBPS, delays_ms, swamped, strict=True)
                for mbps, delay_ms, _ in (point for point in points if point[2]):
                    axes.plot(mbps, delay_ms, markerfacecolor="white", **look)
                highest[scheme, number] = [0, *LOADS_MBPS][[*swamped, True].index(True)]
        style.make_logarithmic(panels[0], "y")
        panels[0].set_ylim(3, 60_000)
        style.add_legend(figure)
        style.save_figure(figure, lab.folder / "delay-against-load", [".svg", ".png"])
    yield ["Scheme", *conditions]
    for scheme in schemes:
        loads_mbps = (highest[scheme, number] for number in range(len(conditions)))
        yield [f"`{scheme}`", *(f"{mbps:,}" if mbps else "none" for mbps in loads_mbps)]


if __name__ == "__main__":
    with exit_on_mistakes():
        main(__doc__, by_name(capacity, delay))
