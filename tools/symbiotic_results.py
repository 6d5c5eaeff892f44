"""Measure the tables of docs/symbiotic.md, and print them as Markdown."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import iabsim
from iabsim.cli.app import exit_on_mistakes
from iabsim.experiment.loading import parse_overrides
from iabsim.experiment.plan import Plan
from iabsim.learning.hardware import threads
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.optimum import Associations
from iabsim.system.stages import EVALUATION

Keys = dict[str, Any]
Table = Iterator[list[Any]]

RATE = "sum_rate_bps_hz"
SCHEMES = ["centralized", "distributed", "random"]
SHORT = {"training.episodes": 8, "evaluation.superframes": 2000}
SEEDS, FEW_SEEDS = range(1, 6), range(1, 4)


class Bench:
    """Runs the bundled scenario into a scratch folder, each set of keys once."""

    def __init__(self, folder: Path, overrides: Keys) -> None:
        self._folder, self._overrides = folder, overrides
        self._runs: dict[str, iabsim.Run] = {}

    def load(self, keys: Keys) -> iabsim.Loaded:
        base = {"schemes": SCHEMES, "trace.record": "off"}
        return iabsim.load("symbiotic", base | keys | self._overrides)

    def run(self, keys: Keys, changes: Keys | None = None) -> iabsim.Run:
        """With `changes`, the agents of that run are evaluated again."""
        name = repr((keys, changes))
        if name not in self._runs:
            trained = self.run(keys) if changes else None
            out = self._folder / str(len(self._runs))
            self._runs[name] = (
                iabsim.evaluate(trained, changes, out=out)
                if trained
                else iabsim.run(self.load(keys), out=out)
            )
        return self._runs[name]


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


def default(bench: Bench) -> Table:
    yield ["Seed", "Optimum (bit/s/Hz)", *SCHEMES, "Best fixed", "One superframe late"]
    rows = []
    for seed in SEEDS:
        runs = [bench.run({"seed": seed})]
        network = Network(bench.load({"seed": seed}).scenario, EVALUATION)
        rows.append([*optima(runs), *(share(runs, name) for name in SCHEMES), *bounds(network)])
        yield [seed, *rows[-1]]
    yield ["Mean", *np.mean(rows, 0)]


def control(bench: Bench) -> Table:
    yield ["Evaluated with", "centralized", "distributed", "Bytes a superframe, distributed"]
    for label, changes in {
        "the defaults": None,
        "`control.loss=0.05`": {"control.loss": 0.05, "schemes": SCHEMES[:2]},
        "`control.units=devices`": {"control.units": "devices", "schemes": SCHEMES[:2]},
    }.items():
        runs = [bench.run({"seed": seed}, changes) for seed in SEEDS]
        control_bytes = round(fmean(figures(runs, "distributed", "control_bytes")))
        yield [label, *(share(runs, name) for name in SCHEMES[:2]), control_bytes]


def rho(bench: Bench) -> Table:
    yield ["rho", *SCHEMES, "Best fixed"]
    for value in (0.0, 0.9, 0.99):
        points = [SHORT | {"channel.rho": value, "seed": seed} for seed in FEW_SEEDS]
        runs = [bench.run(keys) for keys in points]
        fixed = fmean(bounds(Network(bench.load(keys).scenario, EVALUATION))[0] for keys in points)
        yield [f"{value:g}", *(share(runs, name) for name in SCHEMES), fixed]


def size(bench: Bench) -> Table:
    yield ["Users", "Devices", *SCHEMES, "Optimum"]
    for users, devices, schemes in [(3, 6, SCHEMES), (8, 8, SCHEMES[1:]), (8, 32, SCHEMES[1:])]:
        keys = SHORT | {"topology.users": users, "topology.devices": devices, "schemes": schemes}
        runs = [bench.run(keys | {"seed": seed}) for seed in FEW_SEEDS]
        rates = [fmean(figures(runs, name)) if name in schemes else "refused" for name in SCHEMES]
        yield [users, devices, *rates, fmean(optima(runs)) if schemes == SCHEMES else "refused"]


def change(bench: Bench) -> Table:
    schemes, counts, length = ["distributed", "random", "optimal"], [3, 6, 2], 700
    keys = SHORT | {"topology.devices": max(counts), "schemes": schemes}
    keys["training.devices_on"] = [[0, counts[0]]]
    keys["evaluation.devices_on"] = [[k * length, count] for k, count in enumerate(counts)]
    keys["evaluation.superframes"] = length * len(counts)
    frames = [
        row for seed in FEW_SEEDS for row in bench.run(keys | {"seed": seed}).rows("superframes")
    ]
    yield ["Superframes", "Devices on", *schemes]
    for part, count in enumerate(counts):
        rows = [row for row in frames if row["superframe"] // length == part]
        rates = [fmean(row[RATE] for row in rows if row["scheme"] == name) for name in schemes]
        yield [f"{part * length} to {(part + 1) * length - 1}", count, *rates]


def cost(bench: Bench) -> Table:
    """CPU time of `distributed` in training, updates included, after an episode to warm up."""
    yield ["Devices", "CPU ms a superframe", "Relative to 8 devices"]
    times_ms = []
    for devices in (8, 16, 32, 64, 128):
        keys = {"topology.users": 8, "topology.devices": devices, "schemes": ["distributed"]}
        plan = Plan(bench.load(keys))
        with threads(1):
            plan.trials["distributed"].train(0, None)
            started_s = time.process_time()
            plan.trials["distributed"].train(1, None)
        elapsed_ms = 1000 * (time.process_time() - started_s)
        times_ms.append(elapsed_ms / plan.scenario.training.superframes_per_episode)
        yield [devices, f"{times_ms[-1]:.2f}", f"{times_ms[-1] / times_ms[0]:.1f}"]


TABLES = {table.__name__: table for table in (default, control, rho, size, change, cost)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override a scenario key"
    )
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        bench = Bench(Path(folder), parse_overrides(arguments.set))
        for name in arguments.tables:
            for number, row in enumerate(TABLES[name](bench)):
                cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
                print(f"| {' | '.join(cells)} |", flush=True)
                if not number:
                    print("|---" * len(row) + "|")
            print()


if __name__ == "__main__":
    with exit_on_mistakes():
        main()
