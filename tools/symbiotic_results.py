"""Measure the tables of docs/studies/symbiotic.md, and print them as Markdown."""

import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from harness import Lab, Table, by_name, column, parser_with_set, print_tables

import iabsim
from iabsim.cli.app import exit_on_mistakes
from iabsim.experiment.loading import parse_overrides
from iabsim.experiment.plan import Plan
from iabsim.learning.hardware import threads
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.optimum import Associations
from iabsim.system.stages import EVALUATION

RATE = "sum_rate_bps_hz"
SCHEMES = ["centralized", "distributed", "random"]
SHORT = {"training.episodes": 8, "evaluation.superframes": 2000}
SEEDS, FEW_SEEDS = range(1, 6), range(1, 4)


def figures(runs: list[iabsim.Run], scheme: str, name: str = RATE) -> list[float]:
    return [run.summary["schemes"][scheme][name] for run in runs]


def optima(runs: list[iabsim.Run]) -> list[float]:
    return [run.summary["optimum_bps_hz"] for run in runs]


def share(runs: list[iabsim.Run], scheme: str) -> float:
    return fmean(np.divide(figures(runs, scheme), optima(runs)))


def bounds(network: Network) -> list[float]:
    """Shares of the optimum: the best fixed association, and the last superframe's best."""
    associations = Associations(network)
    rates = np.array([associations.sum_rates_bps_hz(snr) for snr in network.snr_draws(0)])
    late = rates[np.arange(1, len(rates)), rates[:-1].argmax(1)]
    return [rates.mean(0).max() / rates.max(1).mean(), late.mean() / rates[1:].max(1).mean()]


def default(lab: Lab) -> Table:
    yield ["Seed", "Optimum (bit/s/Hz)", *SCHEMES, "Best fixed", "One superframe late"]
    rows = []
    for seed in SEEDS:
        runs = [lab.run({"seed": seed})]
        network = Network(lab.load({"seed": seed}).scenario, EVALUATION)
        rows.append([*optima(runs), *(share(runs, name) for name in SCHEMES), *bounds(network)])
        yield [seed, *rows[-1]]
    yield ["Mean", *np.mean(rows, 0)]


def control(lab: Lab) -> Table:
    yield ["Evaluated with", "centralized", "distributed", "Bytes a superframe, distributed"]
    for label, changes in {
        "the defaults": None,
        "`control.loss=0.05`": {"control.loss": 0.05, "schemes": SCHEMES[:2]},
        "`control.units=devices`": {"control.units": "devices", "schemes": SCHEMES[:2]},
    }.items():
        trained = [lab.run({"seed": seed}) for seed in SEEDS]
        runs = [lab.evaluate(run, changes) for run in trained] if changes else trained
        control_bytes = round(fmean(figures(runs, "distributed", "control_bytes")))
        yield [label, *(share(runs, name) for name in SCHEMES[:2]), control_bytes]


def rho(lab: Lab) -> Table:
    yield ["rho", *SCHEMES, "Best fixed"]
    for value in (0.0, 0.9, 0.99):
        points = [SHORT | {"channel.rho": value, "seed": seed} for seed in FEW_SEEDS]
        runs = [lab.run(keys) for keys in points]
        fixed = fmean(bounds(Network(lab.load(keys).scenario, EVALUATION))[0] for keys in points)
        yield [f"{value:g}", *(share(runs, name) for name in SCHEMES), fixed]


def size(lab: Lab) -> Table:
    yield ["Users", "Devices", *SCHEMES, "Optimum"]
    for users, devices, schemes in [(3, 6, SCHEMES), (8, 8, SCHEMES[1:]), (8, 32, SCHEMES[1:])]:
        keys = SHORT | {"topology.users": users, "topology.devices": devices, "schemes": schemes}
        runs = [lab.run(keys | {"seed": seed}) for seed in FEW_SEEDS]
        rates = [fmean(figures(runs, name)) if name in schemes else "refused" for name in SCHEMES]
        yield [users, devices, *rates, fmean(optima(runs)) if schemes == SCHEMES else "refused"]


def change(lab: Lab) -> Table:
    schemes, counts, length = ["distributed", "random", "optimal"], [3, 6, 2], 700
    keys = SHORT | {"topology.devices": max(counts), "schemes": schemes}
    keys["training.devices_on"] = [[0, counts[0]]]
    keys["evaluation.devices_on"] = [[k * length, count] for k, count in enumerate(counts)]
    keys["evaluation.superframes"] = length * len(counts)
    frames = [
        row for seed in FEW_SEEDS for row in lab.run(keys | {"seed": seed}).rows("superframes")
    ]
    yield ["Superframes", "Devices on", *schemes]
    for part, count in enumerate(counts):
        rows = [row for row in frames if row["superframe"] // length == part]
        rates = [fmean(column(rows, name, RATE)) for name in schemes]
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
