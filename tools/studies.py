"""Measure the tables on schemes, learning and signaling in docs/studies/, and print them.

Every study is a sweep under --out, so a stopped one continues when the command is repeated.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean, stdev

from harness import Keys, Lab, Table, by_name, column, parser_with_set, print_tables

import iabsim
from iabsim.cli.app import exit_on_mistakes
from iabsim.cli.sweeps import exit_if_failed
from iabsim.experiment.loading import parse_overrides
from iabsim.report.statistics import paired_ratio
from iabsim.tables import Row

THROUGHPUT = "throughput_gbps"
BASELINES = ["hl", "sl", "da", "mbs-only"]
NO_LEARNING = ["hl", "matched", "joint"]
BATCHED = {"training.engine": "batched"}
UNTRAINED = {"training.episodes": 0}
MAIN_SEEDS, LEARNING_SEEDS, OTHER_SEEDS, TOPOLOGIES, FEW_SEEDS = 20, 10, 30, 50, 3
VARIANTS = {
    "priced": {"use": "maddqn", "block_price": True},
    "plus-by-place": {"use": "maddqn-plus", "network": "factored"},
    "plus-with-penalty": {"use": "maddqn-plus", "sit_out_penalty": 0.15},
    "always-yield": {"use": "always_yield:AlwaysYield"},
}
FURTHER_LEARNERS = ["plus-with-penalty", "plus-by-place"]
LEARNERS = ["maddqn", "priced", "maddqn-plus", *FURTHER_LEARNERS]
CONDITIONS: dict[str, Keys] = {
    "Another topology": {},
    "Waypoints at 10 m/s": {"mobility.model": "waypoint", "mobility.speed_m_s": 10},
    "Half the UEs off": {"activity.mean_on_s": 5, "activity.mean_off_s": 5},
    "60 UEs, 10 SBSs": {"topology.ues": 60, "topology.sbs": 10},
    "38.901 UMi": {"channel.model": "umi"},
}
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
    "The factored network, with no price": {"training.network": "factored"},
    "One output for each action": {"training.network": "dense"},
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

    def seeds(self, wanted: int) -> int:
        return min(wanted, self._most_seeds)

    def sweep(self, name: str, seeds: int, keys: Keys) -> list[Row]:
        sweep = iabsim.sweep(
            self.scenario,
            {},
            self.keys(keys),
            seeds=self.seeds(seeds),
            jobs=self._jobs,
            out=self.folder / name,
            resume=True,
        )
        exit_if_failed(sweep)
        return sweep.results()

    def all_schemes(self) -> list[Row]:
        schemes = ["maddqn", "priced", *BASELINES, "matched", "maddqn-plus", "joint"]
        return self.sweep("schemes", MAIN_SEEDS, BATCHED | listing(*schemes))

    def untrained(self) -> list[Row]:
        return self.sweep("untrained", MAIN_SEEDS, UNTRAINED | listing(*LEARNERS, "always-yield"))

    def again(self, name: str, seeds: int, changes: Keys, trained: str = "schemes") -> list[Row]:
        """The agents of the sweep `trained`, evaluated under other conditions."""
        if trained == "schemes":
            self.all_schemes()
        rows, results = [], iabsim.Sweep(self.folder / trained).results()
        tested = {k: v for k, v in self.overrides.items() if not k.startswith("training")}
        for run, seed in list({row["run"]: row["seed"] for row in results}.items())[:seeds]:
            out = self.folder / name / run
            if not out.exists():
                keys = {k: v(seed) if callable(v) else v for k, v in changes.items()}
                iabsim.evaluate(self.folder / trained / run, keys | tested, out=out)
            rows += iabsim.Run(out).results()
        return rows


def listing(*schemes: str) -> Keys:
    return {"schemes": list(schemes)} | {
        f"scheme.{s}": VARIANTS[s] for s in schemes if s in VARIANTS
    }


def values(rows: list[Row], scheme: str, figure: str = THROUGHPUT) -> list[float]:
    return column(rows, scheme, figure)


def mean(rows: list[Row], scheme: str, figure: str, style: str) -> str:
    return format(fmean(values(rows, scheme, figure)), style)


def multiple(numbers: list[float], references: list[float]) -> str:
    ratio, half_width, _ = paired_ratio(numbers, references[: len(numbers)])
    return f"{ratio:.3f} ± {half_width:.3f}"


def comparison(rows: list[Row], schemes: Iterable[str], untrained: Sequence[Row] = ()) -> Table:
    """Given the `untrained` controls, it also has each learner's control and its worst seed."""
    for_learners = ["Untrained", "Worst seed"] if untrained else []
    yield ["Scheme", "Multiple of HL", *for_learners, *(label for label, _ in COLUMNS.values())]
    hl_gbps, blanks = values(rows, "hl"), [""] * len(for_learners)
    for scheme in schemes:
        gbps, checks = values(rows, scheme), blanks
        if control_gbps := values(list(untrained), scheme):
            worst = min(ours / theirs for ours, theirs in zip(gbps, hl_gbps, strict=True))
            checks = [multiple(control_gbps, hl_gbps), f"{worst:.3f}"]
        means = (mean(rows, scheme, figure, style) for figure, (_, style) in COLUMNS.items())
        yield [f"`{scheme}`", "1" if scheme == "hl" else multiple(gbps, hl_gbps), *checks, *means]
    bounds = values(rows, "hl", "bound_gbps")
    cells = [multiple(bounds, hl_gbps), *blanks, f"{fmean(bounds):.1f}"]
    yield ["Upper bound", *cells, *[""] * (len(COLUMNS) - 1)]


def schemes(lab: Sweeps) -> Table:
    rows = lab.all_schemes() + lab.sweep("others", MAIN_SEEDS, listing("max-weight", "a3"))
    yield from comparison(rows, dict.fromkeys(row["scheme"] for row in rows), lab.untrained())


def margins(lab: Sweeps) -> Table:
    yield ["Comparison", "Result"]
    rows = lab.sweep("no-learning", OTHER_SEEDS, {"schemes": NO_LEARNING})
    yield ["`joint` / bound", multiple(values(rows, "joint"), values(rows, "hl", "bound_gbps"))]


def limited(lab: Sweeps) -> Table:
    keys = {"schemes": [*NO_LEARNING, "maddqn-plus"], "backhaul.limit_all_schemes": True}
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
    """Blockage that is drawn in each superframe is left to the study `schemes`."""
    blockages = {}
    for hold_ms in (300, 3000):
        keys = {"channel.blockage": "markov", "channel.blockage_hold_ms": hold_ms}
        blockages[f"lasts {hold_ms:,} ms"] = keys
    reporting = ["hl", "joint", "sl", "matched", "maddqn-plus", "a3"]
    variants = {
        "on-change": ({}, ["maddqn"]),
        "packed": ({"control.link_states": "packed"}, ["maddqn"]),
        "local": ({"control.link_states": "local"}, ["maddqn"]),
        "float": ({}, reporting),
        "nr": ({"control.measurements": "nr"}, reporting),
    }
    cells: dict[tuple[str, str], list[str]] = {}
    for number, blockage in enumerate(blockages.values(), 1):
        for name, (keys, tested) in variants.items():
            changes = blockage | keys | {"schemes": tested, "evaluation.superframes": 500}
            rows = lab.again(f"signaling-{number}-{name}", FEW_SEEDS, changes)
            for scheme in tested:
                figures = {
                    "control_messages": ".0f",
                    "control_bytes": ",.0f",
                    "goodput_gbps": ".1f",
                }
                text = " / ".join(mean(rows, scheme, *item) for item in figures.items())
                cells.setdefault((scheme, name), []).append(text)
    yield ["Scheme", *(f"Blockage {name}" for name in blockages)]
    for scheme, name in sorted(cells, key=lambda row: ["maddqn", *reporting].index(row[0])):
        yield [f"`{scheme}`, {name}", *cells[scheme, name]]


def handover(lab: Sweeps) -> Table:
    variants = {"a3": (3, 0), "no-margin": (0, 0), "wide": (6, 0), "widest": (12, 0)}
    variants |= {"slow": (3, 160), "slowest": (3, 640)}
    keys: Keys = {"schemes": ["sl", *variants], "mobility.model": "waypoint"}
    for name, (margin_db, trigger_ms) in variants.items():
        options = {"use": "a3", "hysteresis_db": margin_db, "time_to_trigger_ms": trigger_ms}
        keys[f"scheme.{name}"] = options
    headings = ["Blockage lasts", "Scheme", "Throughput, of `sl`", "Control bytes, of `sl`"]
    yield [*headings, "Handovers", "Ping-pongs"]
    for hold_ms in (3000, 300):
        blockage = {"channel.blockage": "markov", "channel.blockage_hold_ms": hold_ms}
        rows = lab.sweep(f"handover-{hold_ms}", LEARNING_SEEDS, keys | blockage)
        for name in ("sl", *sorted(variants, key=lambda name: variants[name][::-1])):
            label = "`sl`" if name == "sl" else "`a3`, {} dB, {} ms".format(*variants[name])
            ratios = (
                "1" if name == "sl" else multiple(values(rows, name, key), values(rows, "sl", key))
                for key in (THROUGHPUT, "control_bytes")
            )
            counts = (mean(rows, name, key, ".2f") for key in ("handovers", "ping_pongs"))
            yield [f"{hold_ms:,} ms", label, *ratios, *counts]


def loss(lab: Sweeps) -> Table:
    """Against the scheme's own figures without loss. One that is then silent shows plain bytes."""
    cases = [(0.0, "ideal"), (0.05, "ideal"), (0.2, "ideal"), (0.5, "ideal"), (1.0, "ideal")]
    cases += [(0.0, "explicit"), (0.05, "explicit")]
    lossless, *results = (
        lab.again(
            f"loss-{share}-{ack}",
            FEW_SEEDS,
            {"control.loss": share, "control.ack": ack, "evaluation.superframes": 200},
        )
        for share, ack in cases
    )

    def cell(rows: list[Row], scheme: str) -> str:
        kept = fmean(values(rows, scheme)) / fmean(values(lossless, scheme))
        sent, usual = (fmean(values(each, scheme, "control_bytes")) for each in (rows, lossless))
        return f"{kept:.1%} / " + (f"{sent / usual:.2f}" if usual else f"{sent:,.0f} B")

    headings = (f"{share:.0%}" + ", explicit" * (ack != "ideal") for share, ack in cases[1:])
    yield ["Scheme", *headings]
    for scheme in dict.fromkeys(row["scheme"] for row in lossless):
        yield [f"`{scheme}`", *(cell(rows, scheme) for rows in results)]


def learned(rows: list[Row], references: list[Row]) -> list[str]:
    ratio = multiple(values(rows, "maddqn"), values(references, "hl"))
    return [ratio, mean(rows, "maddqn", "effective_fraction", ".1%")]


def learners(lab: Sweeps) -> Table:
    """The variants of `maddqn-plus`, against its default, which is in the study `schemes`."""
    default_gbps = values(lab.all_schemes(), "maddqn-plus")
    trained = lab.sweep("further", LEARNING_SEEDS, BATCHED | listing(*FURTHER_LEARNERS))
    untrained = lab.untrained()
    headings = ["Multiple of `maddqn-plus`", "Untrained", "Effective", "UEs served", "5th pct."]
    yield ["Variant", "Seeds", *headings]
    for name in [*FURTHER_LEARNERS, "always-yield"]:
        rows = trained if name in LEARNERS else untrained
        gbps = values(rows, name)
        control_gbps = values(untrained, name)[: len(gbps)]
        yield [
            f"`{name}`",
            len(gbps),
            multiple(gbps, default_gbps),
            multiple(control_gbps, default_gbps) if name in LEARNERS else "",
            mean(rows, name, "effective_fraction", ".1%"),
            mean(rows, name, "served_ues", ".1f"),
            mean(rows, name, "p5_ue_gbps", ".2f"),
        ]


def _carried(lab: Sweeps, trained: str, schemes: list[str], condition: str) -> list[Row]:
    """Every condition is met on a topology that no agent has seen."""
    changes = {"topology.seed": lambda seed: 1000 + seed, "evaluation.superframes": 300}
    name = f"{trained}-{schemes[0]}-{list(CONDITIONS).index(condition)}"
    changes |= CONDITIONS[condition] | {"schemes": schemes}
    return lab.again(name, LEARNING_SEEDS, changes, trained)


def carry_over(lab: Sweeps) -> Table:
    keys = BATCHED | {"schemes": ["maddqn-plus"], "training.topology": "per-episode"}
    lab.sweep("per-episode", LEARNING_SEEDS, keys | {"evaluation.superframes": 1})
    controls = listing("maddqn-plus", "always-yield") | {"evaluation.superframes": 1}
    lab.sweep("controls", LEARNING_SEEDS, UNTRAINED | controls)
    headings = ["Per episode", "Its goodput", "Its bytes", "Of `joint`", "On one topology"]
    yield ["Evaluated on", *headings, "Untrained", "`always-yield`"]
    for condition in CONDITIONS:
        rows = _carried(lab, "per-episode", ["maddqn-plus", "matched", "joint"], condition)
        fixed = _carried(lab, "schemes", ["maddqn-plus"], condition)
        others = _carried(lab, "controls", controls["schemes"], condition)
        matched_gbps = values(rows, "matched")
        yield [
            condition,
            *(
                multiple(values(rows, "maddqn-plus", figure), values(rows, "matched", figure))
                for figure in (THROUGHPUT, "goodput_gbps", "control_bytes")
            ),
            multiple(values(rows, "maddqn-plus"), values(rows, "joint")),
            multiple(values(fixed, "maddqn-plus"), matched_gbps),
            *(multiple(values(others, name), matched_gbps) for name in controls["schemes"]),
        ]


def places(lab: Sweeps) -> Table:
    lab.untrained()
    yield ["Evaluated on", "`maddqn`", "Effective", "Untrained", "`priced`"]
    for condition in (name for name, keys in CONDITIONS.items() if "topology.ues" not in keys):
        rows = _carried(lab, "schemes", ["maddqn", "priced", "hl"], condition)
        control = _carried(lab, "untrained", ["maddqn"], condition)
        yield [
            condition,
            *learned(rows, rows),
            multiple(values(control, "maddqn"), values(rows, "hl")),
            multiple(values(rows, "priced"), values(rows, "hl")),
        ]


def against_price(lab: Sweeps) -> Table:
    """Each is trained under the condition that it is evaluated in."""
    yield ["Network", "`maddqn`", "Effective", "Untrained", "`priced`", "`maddqn` / `priced`"]
    conditions = {
        "5 SBSs": {"topology.sbs": 5},
        "10 SBSs": {"topology.sbs": 10},
        "A tenth of the UEs off": {"activity.mean_on_s": 9, "activity.mean_off_s": 1},
        "Half the UEs off": CONDITIONS["Half the UEs off"],
    }
    for number, (label, keys) in enumerate(conditions.items()):
        keys = keys | BATCHED | {"evaluation.superframes": 300}
        rows = lab.sweep(f"price-{number}", 5, keys | listing("maddqn", "priced", "hl"))
        control = lab.sweep(f"price-{number}-untrained", 5, keys | UNTRAINED | listing("maddqn"))
        yield [
            label,
            *learned(rows, rows),
            multiple(values(control, "maddqn"), values(rows, "hl")),
            multiple(values(rows, "priced"), values(rows, "hl")),
            multiple(values(rows, "maddqn"), values(rows, "priced")),
        ]


def untrained_control(lab: Sweeps, name: str, seeds: int, keys: Keys) -> list[float]:
    keys = keys | UNTRAINED | listing("maddqn")
    return values(lab.sweep(f"{name}-untrained", seeds, keys), "maddqn")


def against_default(lab: Sweeps, name: str, seeds: int, keys: Keys) -> list[str]:
    """`maddqn` with these keys, trained and not, as multiples of the trained default."""
    default = lab.all_schemes()
    rows = lab.sweep(name, seeds, keys | listing("maddqn")) if keys != BATCHED else default
    rows = [row for row in rows if row["seed"] <= seeds]
    return [
        multiple(values(rows, "maddqn"), values(default, "maddqn")) if keys != BATCHED else "1",
        mean(rows, "maddqn", "effective_fraction", ".1%"),
        multiple(untrained_control(lab, name, seeds, keys), values(default, "maddqn")),
    ]


def engines(lab: Sweeps) -> Table:
    yield ["Engine", "Multiple of `batched`", "Effective", "Untrained"]
    yield ["`batched`", *against_default(lab, "batched", 5, BATCHED)]
    yield ["`emulator`", *against_default(lab, "emulated", 5, {})]


def ablation(lab: Sweeps) -> Table:
    yield ["Change", "Multiple of `tuned`", "Effective", "Untrained"]
    yield ["None: the `tuned` recipe", *against_default(lab, "tuned", FEW_SEEDS, BATCHED)]
    for number, (label, keys) in enumerate(ABLATIONS.items()):
        yield [label, *against_default(lab, f"ablation-{number}", FEW_SEEDS, BATCHED | keys)]


STUDIES = by_name(schemes, margins, limited, baselines, signaling, handover, loss)
STUDIES |= by_name(learners, carry_over, places, against_price, engines, ablation)


def main(description: str = __doc__, studies: dict[str, Callable] = STUDIES) -> None:
    parser = parser_with_set(description)
    parser.add_argument("study", nargs="+", choices=studies)
    parser.add_argument("--out", type=Path, default=Path("runs/studies"))
    parser.add_argument("--most-seeds", type=int, default=TOPOLOGIES)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    lab = Sweeps(
        arguments.out, parse_overrides(arguments.set), arguments.most_seeds, arguments.jobs
    )
    print_tables(studies[name](lab) for name in arguments.study)


if __name__ == "__main__":
    with exit_on_mistakes():
        main()
