"""Measure the tables of docs/schemes.md and docs/learning.md, and print them as Markdown.

Every study is a sweep under --out, so a stopped one continues when the command is repeated.
"""

from collections.abc import Iterable
from pathlib import Path
from statistics import fmean, stdev

from harness import Keys, Lab, Table, by_name, column, parser_with_set, print_tables

import iabsim
from iabsim.cli.app import exit_on_mistakes
from iabsim.cli.sweeps import exit_if_failed
from iabsim.experiment.loading import parse_overrides
from iabsim.report.statistics import mean_interval, paired_ratio
from iabsim.tables import Row

THROUGHPUT = "throughput_gbps"
BASELINES = ["hl", "sl", "da", "mbs-only"]
UNTRAINED = ["hl", "matched", "joint"]
BATCHED = {"training.engine": "batched"}
LEARNING_SEEDS, OTHER_SEEDS, TOPOLOGIES, FEW_SEEDS = 10, 30, 50, 3
COLUMNS = {
    THROUGHPUT: ("Gbit/s", ".1f"),
    "goodput_gbps": ("Goodput", ".1f"),
    "served_ues": ("UEs served", ".1f"),
    "jain_index": ("Jain", ".2f"),
    "p5_ue_gbps": ("5th pct.", ".2f"),
    "handovers": ("Handovers", ".1f"),
    "control_messages": ("Messages", ".0f"),
    "control_bytes": ("Bytes", ",.0f"),
}
ABLATIONS = {
    "No reward baseline": {"training.reward_baseline": False},
    "No price on blocks": {"training.block_price": False},
    "No price, one output for each action": {
        "training.block_price": False,
        "training.network": "dense",
    },
    "The paper's inputs and reward unit": {"training.inputs": "paper"},
    "The paper's epsilon schedule and replay": {
        "training.epsilon_end": 0.002,
        "training.epsilon_decay_share": 0.8,
        "training.replay": 150_000,
    },
    "The paper's RMSProp, one minibatch of 1,000 an episode": {
        "training.optimizer": "rmsprop",
        "training.learning_rate": 1e-4,
        "training.learning_rate_decay_share": 0,
        "training.minibatch": 1000,
        "training.updates_per_episode": 1,
    },
}


class Sweeps(Lab):
    """Runs variations of the `dense` scenario, with seeds counted from 1."""

    def __init__(self, out: Path, overrides: Keys, most_seeds: int, jobs: int | None) -> None:
        super().__init__("dense", out, {"evaluation.detailed_superframes": 1}, overrides)
        self._most_seeds, self._jobs = most_seeds, jobs

    def sweep(self, name: str, seeds: int, keys: Keys) -> list[Row]:
        sweep = iabsim.sweep(
            self.scenario,
            {},
            self.keys(keys),
            seeds=min(seeds, self._most_seeds),
            jobs=self._jobs,
            out=self.folder / name,
            resume=True,
        )
        exit_if_failed(sweep)
        return sweep.results()

    def all_schemes(self) -> list[Row]:
        schemes = ["maddqn", *BASELINES, "matched", "maddqn-plus", "joint"]
        return self.sweep("schemes", LEARNING_SEEDS, BATCHED | {"schemes": schemes})

    def again(self, name: str, seeds: int, changes: Keys) -> list[Row]:
        """The agents of `all_schemes`, evaluated under other conditions."""
        rows = []
        for trained in list(dict.fromkeys(row["run"] for row in self.all_schemes()))[:seeds]:
            out = self.folder / name / trained
            if not out.exists():
                tested = {k: v for k, v in self.overrides.items() if not k.startswith("training")}
                iabsim.evaluate(self.folder / "schemes" / trained, changes | tested, out=out)
            rows += iabsim.Run(out).results()
        return rows


def values(rows: list[Row], scheme: str, figure: str = THROUGHPUT) -> list[float]:
    return column(rows, scheme, figure)


def mean(rows: list[Row], scheme: str, figure: str, style: str) -> str:
    return format(fmean(values(rows, scheme, figure)), style)


def multiple(numbers: list[float], references: list[float]) -> str:
    ratio, half_width, _ = paired_ratio(numbers, references[: len(numbers)])
    return f"{ratio:.3f} ± {half_width:.3f}"


def comparison(rows: list[Row], schemes: Iterable[str]) -> Table:
    yield ["Scheme", "Multiple of HL", *(label for label, _ in COLUMNS.values())]
    for scheme in schemes:
        ratio = "1" if scheme == "hl" else multiple(values(rows, scheme), values(rows, "hl"))
        means = (mean(rows, scheme, figure, style) for figure, (_, style) in COLUMNS.items())
        yield [f"`{scheme}`", ratio, *means]
    bounds = values(rows, "hl", "bound_gbps")
    blanks = [""] * (len(COLUMNS) - 1)
    yield ["Upper bound", multiple(bounds, values(rows, "hl")), f"{fmean(bounds):.1f}", *blanks]


def schemes(lab: Sweeps) -> Table:
    rows = lab.all_schemes()
    yield from comparison(rows, dict.fromkeys(row["scheme"] for row in rows))


def margins(lab: Sweeps) -> Table:
    rows = lab.all_schemes()
    pairs = zip(values(rows, "maddqn-plus"), values(rows, "matched"), strict=True)
    gain = multiple([plus - matched for plus, matched in pairs], values(rows, "hl"))
    yield ["Comparison", "Result"]
    yield ["`maddqn-plus` less `matched`, in multiples of HL", gain]
    rows = lab.sweep("untrained", OTHER_SEEDS, {"schemes": UNTRAINED})
    yield ["`matched` / HL", multiple(values(rows, "matched"), values(rows, "hl"))]
    yield ["`matched`: UEs served", mean(rows, "matched", "served_ues", ".2f")]
    percentiles = (mean(rows, scheme, "p5_ue_gbps", ".2f") for scheme in ("matched", "hl"))
    yield ["5th percentile in Gbit/s, `matched` and HL", " and ".join(percentiles)]
    yield ["`joint` / HL", multiple(values(rows, "joint"), values(rows, "hl"))]
    yield ["`joint` / bound", multiple(values(rows, "joint"), values(rows, "hl", "bound_gbps"))]


def limited(lab: Sweeps) -> Table:
    keys = {"schemes": [*UNTRAINED, "maddqn-plus"], "backhaul.limit_all_schemes": True}
    rows = lab.sweep("limited", 5, BATCHED | keys | {"evaluation.superframes": 300})
    yield from comparison(rows, ["matched", "maddqn-plus", "joint"])


def baselines(lab: Sweeps) -> Table:
    yield ["UEs, SBSs", *(f"`{scheme}`" for scheme in BASELINES)]
    for ues, sbs in [(30, 20), (20, 20), (40, 20), (30, 10), (30, 30)]:
        keys = {"schemes": BASELINES, "topology.ues": ues, "topology.sbs": sbs}
        rows = lab.sweep(
            f"baselines-{ues}-{sbs}", TOPOLOGIES, keys | {"evaluation.superframes": 100}
        )
        rates = (values(rows, scheme) for scheme in BASELINES)
        yield [f"{ues}, {sbs}", *(f"{fmean(gbps):.1f} ({stdev(gbps):.1f})" for gbps in rates)]


def signaling(lab: Sweeps) -> Table:
    yield ["Blockage", "Scheme", "Messages", "Bytes", "Set-up ms", "Gbit/s", "Goodput"]
    figures = {"control_messages": ".0f", "control_bytes": ",.0f", "setup_ms": ".1f"}
    figures |= {THROUGHPUT: ".1f", "goodput_gbps": ".1f"}
    for blockage in ("independent", "markov"):
        for mode in ("on-change", "packed", "local"):
            tested = ["maddqn", "hl", "matched"] if mode == "local" else ["maddqn"]
            changes = {"channel.blockage": blockage, "control.link_states": mode}
            rows = lab.again(f"{blockage}-{mode}", FEW_SEEDS, changes | {"schemes": tested})
            for scheme in tested:
                name = f"`{scheme}`" + f", {mode}" * (scheme == "maddqn")
                yield [blockage, name, *(mean(rows, scheme, *item) for item in figures.items())]


def loss(lab: Sweeps) -> Table:
    cases = [(0.0, "ideal"), (0.05, "ideal"), (0.2, "ideal"), (0.5, "ideal"), (1.0, "ideal")]
    cases += [(0.0, "explicit"), (0.05, "explicit")]
    results = [
        lab.again(
            f"loss-{share}-{ack}",
            FEW_SEEDS,
            {"control.loss": share, "control.ack": ack, "evaluation.superframes": 200},
        )
        for share, ack in cases
    ]
    yield ["Scheme", *(f"{share:.0%}" + ", explicit" * (ack != "ideal") for share, ack in cases)]
    for scheme in dict.fromkeys(row["scheme"] for row in results[0]):
        cells = (
            mean(rows, scheme, THROUGHPUT, ".1f")
            + " / "
            + mean(rows, scheme, "control_bytes", ",.0f")
            for rows in results
        )
        yield [f"`{scheme}`", *cells]


def learned(rows: list[Row], references: list[Row]) -> list[str]:
    ratio = multiple(values(rows, "maddqn"), values(references, "hl"))
    return [ratio, mean(rows, "maddqn", "effective_fraction", ".1%")]


def budgets(lab: Sweeps) -> Table:
    references = lab.all_schemes()
    emulated = lab.sweep("emulated", 5, {"schemes": ["maddqn"]})
    longer = {"training.episodes": 160, "training.replay": 40_000, "schemes": ["maddqn"]}
    yield ["Training", "Seeds", "Multiple of HL", "Effective"]
    for label, rows in {
        "`dense.toml`, in the emulator": emulated,
        "The same budget, batched": references,
        "Twice the episodes and replay, batched": lab.sweep(
            "long", LEARNING_SEEDS, BATCHED | longer
        ),
    }.items():
        yield [label, len(values(rows, "maddqn")), *learned(rows, references)]
    pairs = zip(values(emulated, "maddqn"), values(references, "maddqn"), strict=False)
    gap_gbps, half_width, seeds = mean_interval([first - second for first, second in pairs])
    yield ["Emulator less batched, Gbit/s", seeds, f"{gap_gbps:+.2f} ± {half_width:.2f}", ""]


def ablation(lab: Sweeps) -> Table:
    references = lab.all_schemes()
    yield ["Change", "Multiple of HL", "Effective"]
    tuned = [row for row in references if row["seed"] <= FEW_SEEDS]
    yield ["The `tuned` recipe", *learned(tuned, references)]
    for number, (label, keys) in enumerate(ABLATIONS.items()):
        rows = lab.sweep(f"ablation-{number}", FEW_SEEDS, BATCHED | keys | {"schemes": ["maddqn"]})
        yield [label, *learned(rows, references)]


STUDIES = by_name(schemes, margins, limited, baselines, signaling, loss, budgets, ablation)


def main() -> None:
    parser = parser_with_set(__doc__)
    parser.add_argument("study", nargs="+", choices=STUDIES)
    parser.add_argument("--out", type=Path, default=Path("runs/studies"))
    parser.add_argument("--most-seeds", type=int, default=TOPOLOGIES)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    lab = Sweeps(
        arguments.out, parse_overrides(arguments.set), arguments.most_seeds, arguments.jobs
    )
    print_tables(STUDIES[name](lab) for name in arguments.study)


if __name__ == "__main__":
    with exit_on_mistakes():
        main()
