"""Measure the tables of docs/studies/symbiotic.md, and print them as Markdown."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from harness import Keys, Lab, Table, by_name, column, parser_with_set, print_tables

import iabsim
from iabsim.cli.app import exit_on_mistakes
from iabsim.experiment.loading import parse_overrides
from iabsim.experiment.plan import Plan
from iabsim.learning.hardware import threads
from iabsim.symbiotic.deployment import Deployment
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.optimum import Associations
from iabsim.system.stages import EVALUATION

RATE = "sum_rate_bps_hz"
SCHEMES = ["centralized", "distributed", "random"]
LEARNERS = SCHEMES[:2]
UNTRAINED = {"training.episodes": 0}
SHORT = {"training.episodes": 8, "evaluation.superframes": 2000}
SEEDS, FEW_SEEDS = range(1, 6), range(1, 4)


def figures(runs: list[iabsim.Run], scheme: str, name: str = RATE) -> list[float]:
    return [run.summary["schemes"][scheme][name] for run in runs]


def optima(runs: list[iabsim.Run]) -> list[float]:
    return [run.summary["optimum_bps_hz"] for run in runs]


def share(runs: list[iabsim.Run], scheme: str) -> float:
    return fmean(np.divide(figures(runs, scheme), optima(runs)))


def controls(lab: Lab, points: list[Keys], measure: Callable[..., float], names: list[str]) -> str:
    """Of these learners, untrained."""
    runs = [lab.run(keys | UNTRAINED | {"schemes": names}) for keys in points]
    return " / ".join(f"{measure(runs, name):.3f}" for name in names)


def rate(runs: list[iabsim.Run], scheme: str) -> float:
    return fmean(figures(runs, scheme))


def bounds(loaded: iabsim.Loaded) -> list[float]:
    """Shares of the optimum: the best fixed association, and the last superframe's best."""
    deployment = Deployment(loaded.scenario, EVALUATION)
    associations = Associations(Network.of(deployment, 0))
    rates = np.array([associations.sum_rates_bps_hz(snr) for snr in deployment.snr_draws(0)])
    late = rates[np.arange(1, len(rates)), rates[:-1].argmax(1)]
    return [rates.mean(0).max() / rates.max(1).mean(), late.mean() / rates[1:].max(1).mean()]


def default(lab: Lab) -> Table:
    yield ["Seed", "Optimum (bit/s/Hz)", *SCHEMES, "Best fixed", "One superframe late", "Untrained"]
    rows = []
    for seed in SEEDS:
        runs = [lab.run({"seed": seed})]
        shares = (share(runs, name) for name in SCHEMES)
        rows.append([*optima(runs), *shares, *bounds(lab.load({"seed": seed}))])
        yield [seed, *rows[-1], controls(lab, [{"seed": seed}], share, LEARNERS)]
    yield ["Mean", *np.mean(rows, 0), controls(lab, [{"seed": s} for s in SEEDS], share, LEARNERS)]


def control(lab: Lab) -> Table:
    yield ["Evaluated with", "centralized", "distributed", "Bytes a superframe, distributed"]
    for label, changes in {
        "the defaults": None,
        "`control.loss=0.05`": {"control.loss": 0.05, "schemes": LEARNERS},
        "`control.units=devices`": {"control.units": "devices", "schemes": LEARNERS},
    }.items():
        trained = [lab.run({"seed": seed}) for seed in SEEDS]
        runs = [lab.evaluate(run, changes) for run in trained] if changes else trained
        control_bytes = round(fmean(figures(runs, "distributed", "control_bytes")))
        yield [label, *(share(runs, name) for name in LEARNERS), control_bytes]


def rho(lab: Lab) -> Table:
    yield ["rho", *SCHEMES, "Best fixed", "Untrained"]
    for value in (0.0, 0.9, 0.99):
        points = [SHORT | {"channel.rho": value, "seed": seed} for seed in FEW_SEEDS]
        runs = [lab.run(keys) for keys in points]
        fixed = fmean(bounds(lab.load(keys))[0] for keys in points)
        untrained = controls(lab, points, share, LEARNERS)
        yield [f"{value:g}", *(share(runs, name) for name in SCHEMES), fixed, untrained]


def size(lab: Lab) -> Table:
    yield ["Users", "Devices", *SCHEMES, "Optimum", "Untrained"]
    for users, devices, schemes in [(3, 6, SCHEMES), (8, 8, SCHEMES[1:]), (8, 32, SCHEMES[1:])]:
        keys = SHORT | {"topology.users": users, "topology.devices": devices, "schemes": schemes}
        points = [keys | {"seed": seed} for seed in FEW_SEEDS]
        runs = [lab.run(point) for point in points]
        rates = [rate(runs, name) if name in schemes else "refused" for name in SCHEMES]
        optimum = fmean(optima(runs)) if schemes == SCHEMES else "refused"
        yield [users, devices, *rates, optimum, controls(lab, points, rate, schemes[:-1])]


def change(lab: Lab) -> Table:
    schemes, counts, length = ["distributed", "random", "optimal"], [3, 6, 2], 700
    keys = SHORT | {"topology.devices": max(counts), "schemes": schemes}
    keys["training.devices_on"] = [[0, counts[0]]]
    keys["evaluation.devices_on"] = [[k * length, count] for k, count in enumerate(counts)]
    keys["evaluation.superframes"] = length * len(counts)
    trained, untrained = (
        [row for seed in FEW_SEEDS for row in lab.run(each | {"seed": seed}).rows("superframes")]
        for each in (keys, keys | UNTRAINED | {"schemes": ["distributed"]})
    )
    yield ["Superframes", "Devices on", *schemes, "Untrained"]
    columns = [*((trained, name) for name in schemes), (untrained, "distributed")]
    for part, count in enumerate(counts):
        rates = [
            fmean(column((row for row in rows if row["superframe"] // length == part), name, RATE))
            for rows, name in columns
        ]
        yield [f"{part * length} to {(part + 1) * length - 1}", count, *rates]


def cost(lab: Lab) -> Table:
    """CPU time of `distributed` in training, updates included, after an episode to warm up."""
    yield ["Devices", "CPU ms a superframe", "Relative to 8 devices"]
    times_ms = []
    for devices in (8, 16, 32, 64, 128):
        keys = {"topology.users": 8, "topology.devices": devices, "schemes": ["distributed"]}
        plan = Plan(lab.load(keys))
        with threads(1):
            plan.trials["distributed"].train(0, None)
            started_s = time.process_time()
            plan.trials["distributed"].train(1, None)
        elapsed_ms = 1000 * (time.process_time() - started_s)
        times_ms.append(elapsed_ms / plan.scenario.training.superframes_per_episode)
        yield [devices, f"{times_ms[-1]:.2f}", f"{times_ms[-1] / times_ms[0]:.1f}"]


TABLES = by_name(default, control, rho, size, change, cost)


def main() -> None:
    parser = parser_with_set(__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        lab = Lab("symbiotic", Path(folder), {"schemes": SCHEMES}, parse_overrides(arguments.set))
        print_tables(TABLES[name](lab) for name in arguments.tables)


if __name__ == "__main__":
    with exit_on_mistakes():
        main()
