"""Time iabsim through its API and its command line, as ratios within one run.

Run it with nothing else running. A shared machine's speed still drifts from second to second, so
the two sides of a ratio take turns, and the median of the turns' ratios counts. The peers are
installed into an environment of their own.
"""

import argparse
import json
import os
import subprocess
import time
import venv
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from statistics import harmonic_mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from districts import made_up_district
from harness import Keys, Lab, by_name, measured_command, print_tables, settings_of

import iabsim
from iabsim.experiment.plan import Plan
from iabsim.learning.hardware import fastest_dtype, threads

Rows = Iterator[tuple[str, str, str]]  # the path, what was measured, and the ratio

FEW_TURNS, MANY_TURNS = 3, 11
PEERS = {"AIMM-simulator": "2.0.3", "mobile-env": "2.1.0", "HandoverLab": "2.8.0"}
# It asks for pygame, which has no wheel for this Python. pygame-ce stands in, and only draws.
MOBILE_ENV_NEEDS = ["gymnasium", "matplotlib", "pandas", "pygame-ce", "shapely", "svgpath2mpl"]
OTHER_SCHEMES = [
    "hl",
    "sl",
    "da",
    "mbs-only",
    "matched",
    "maddqn-plus",
    "joint",
    "max-weight",
    "a3",
]
TEN_TIMES = {"topology.ues": 300, "topology.sbs": 200, "topology.radius_m": 632}
TEN_TIMES |= {"backhaul.blocks": 3000}
HUNDRED_TIMES = {"topology.ues": 3000, "topology.sbs": 2000, "topology.radius_m": 2000}
HUNDRED_TIMES |= {"topology.wired": 99, "control.rate_mbps": 2000}  # the MBS is a donor too
WALKING = {"mobility.model": "waypoint", "channel.blockage": "markov"}
WALKING |= {"channel.blockage_hold_ms": 3000}
OPTIONS = {
    "5% loss": {"control.loss": 0.05},
    "5% loss, explicit acknowledgements": {"control.loss": 0.05, "control.ack": "explicit"},
    "Packed link states": {"control.link_states": "packed"},
    "Markov blockage": {"channel.blockage": "markov"},
    "Random waypoint": {"mobility.model": "waypoint"},
    "38.901 UMi, busy SBSs interfere": {"channel.model": "umi", "channel.interference": "busy"},
    "Random access": {"control.access": "random"},
}
MULTIHOP = {"backhaul.routing": "widest-path", "backhaul.los_decay_m": 100}
MULTIHOP |= {"backhaul.blocked_fraction": 0.02}


class Compared(NamedTuple):
    reference_rate: float
    rate: float
    times_as_long: float


def compare(reference: Callable[[], float], other: Callable[[], float], turns: int) -> Compared:
    """Both give a rate. Each turn of `other` is held against the reference's before and after."""
    references, rates = [reference()], []
    for _ in range(turns):
        rates.append(other())
        references.append(reference())
    beside = map(harmonic_mean, pairwise(references))
    ratios = [around / rate for around, rate in zip(beside, rates, strict=True)]
    return Compared(median(references), median(rates), median(ratios))


def repeated(rate: Callable[[], float], times: int) -> Callable[[], float]:
    """A short run's rate over several, so that it meets as much of the drift as a long one."""
    return lambda: harmonic_mean([rate() for _ in range(times)])


class Bench(Lab):
    def __init__(self, folder: Path, seed: int, scale: float, peers: Path) -> None:
        base = {"seed": seed, "schemes": ["maddqn"], "evaluation.superframes": 10}
        super().__init__("dense", folder, base, {})
        self._scale, self._peers = scale, peers

    def scaled(self, superframes: int) -> int:
        return max(10, round(superframes * self._scale))

    def turns(self, wanted: int) -> int:
        return max(1, round(wanted * min(self._scale, 1)))

    def trained(self, scheme: str, size: Keys) -> iabsim.Run:
        """Trained just enough that its UEs are served, and send what served UEs send."""
        budget = {"training.episodes": 3, "training.superframes_per_episode": self.scaled(200)}
        budget |= {"training.engine": "batched", "training.updates_per_episode": 3}
        return self.run(budget | size | {"schemes": [scheme]})

    def evaluation(self, scheme: str, superframes: int, size: Keys, changes: Keys) -> Keys:
        """The scheme's summary figures, and its superframes per second, files and all."""
        superframes = self.scaled(superframes)
        changes = changes | {"evaluation.superframes": superframes}
        figures = self.evaluate(self.trained(scheme, size), changes).summary["schemes"][scheme]
        return figures | {"rate": superframes / figures["evaluation_wall_s"]}

    def rate(
        self, scheme: str, changes: Keys, size: Keys | None = None, superframes: int = 1000
    ) -> float:
        return self.evaluation(scheme, superframes, size or {}, changes)["rate"]

    def against(self, plain: str, scheme: str, changes: Keys, turns: int = FEW_TURNS) -> Compared:
        """Against the `plain` scheme, with no changes."""
        return compare(partial(self.rate, plain, {}), partial(self.rate, scheme, changes), turns)

    def run_command(
        self, scenario: str, keys: Keys, *options: str, out: Path | None = None
    ) -> tuple[float, float]:
        out = out or self.new_folder()
        return measured_command("run", scenario, *settings_of(keys), "--out", out, *options)

    def peer_rate(self, name: str, steps: int) -> float:
        python = self._peers / "bin" / "python"
        if not python.exists():
            venv.create(self._peers, with_pip=True)
        installed = f"lib/*/site-packages/{name.lower().replace('-', '_')}-{PEERS[name]}.dist-info"
        if not any(self._peers.glob(installed)):
            install = [python, "-m", "pip", "install", "--quiet", f"{name}=={PEERS[name]}"]
            if name == "mobile-env":
                subprocess.run([*install[:-1], *MOBILE_ENV_NEEDS], check=True)
                install.append("--no-deps")
            subprocess.run(install, check=True)
        line = [python, Path(__file__).with_name("peers.py"), name, str(self.scaled(steps))]
        return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)


def peers(bench: Bench) -> Rows:
    aimm_rate = partial(bench.peer_rate, "AIMM-simulator", 200)
    aimm, ours, times = compare(aimm_rate, partial(bench.rate, "maddqn", {}), 2 * MANY_TURNS)
    yield "AIMM-simulator", f"{aimm:,.0f} steps/s", "1"
    _, mobile, slower = compare(aimm_rate, partial(bench.peer_rate, "mobile-env", 30), 1)
    yield "mobile-env", f"{mobile:,.0f} steps/s", f"{1 / slower:.2f} of AIMM-simulator"
    ratio = f"{1 / times:.1f} times AIMM-simulator"
    yield "`maddqn`, tracing off", f"{ours:,.0f} superframes/s", ratio
    # HandoverLab's steps are of 10 ms, and its UEs drive at 60 km/h among 22 cells.
    moving = {"schemes": ["a3"], "topology.sbs": 22}
    moving |= {"mobility.model": "waypoint", "mobility.speed_m_s": 60 / 3.6}
    moving |= {"channel.blockage": "markov", "channel.blockage_hold_ms": 3000}

    def a3_rate(superframe_ms: int, simulated_s: int) -> float:
        superframes = bench.scaled(simulated_s * 1000 // superframe_ms)
        keys = {"control.superframe_ms": superframe_ms, "evaluation.superframes": superframes}
        run = iabsim.run(bench.load(moving | keys), out=bench.new_folder())
        return superframes / run.summary["schemes"]["a3"]["evaluation_wall_s"]

    lab_rate = partial(bench.peer_rate, "HandoverLab", 12_000)
    for superframe_ms, turns in ((10, MANY_TURNS), (100, FEW_TURNS)):
        lab, rate, times = compare(lab_rate, partial(a3_rate, superframe_ms, 120), turns)
        if superframe_ms == 10:
            yield "HandoverLab, `a3`", f"{lab:,.0f} steps/s, {lab / 100:,.0f} simulated s/s", "1"
        yield (
            f"`a3` on moving UEs, {superframe_ms} ms superframes",
            f"{rate:,.0f} superframes/s, {rate * superframe_ms / 1000:,.0f} simulated s/s",
            f"{1 / times:.2f} times HandoverLab per step, "
            f"{superframe_ms / 10 / times:.2f} per simulated second",
        )


def evaluation(bench: Bench) -> Rows:
    cases = {"Full tracing": ("maddqn", {"trace.record": "evaluation"})}
    cases |= {f"`{scheme}`": (scheme, {}) for scheme in OTHER_SCHEMES}
    cases |= {name: ("maddqn", changes) for name, changes in OPTIONS.items()}
    for name, (scheme, changes) in cases.items():
        turns = MANY_TURNS if "control.loss" in changes else FEW_TURNS
        _, rate, times = bench.against("maddqn", scheme, changes, bench.turns(turns))
        yield name, f"{rate:,.0f} superframes/s", f"{times:.2f} times `maddqn`'s time"


def multihop(bench: Bench) -> Rows:
    """The keys of the scenario `multihop`, against the same scheme on one hop."""
    cases = {f"`{scheme}`": (scheme, MULTIHOP) for scheme in ("maddqn", "sl", "matched", "da")}
    cases["`sl` with `central`"] = "sl", MULTIHOP | {"backhaul.routing": "central"}
    for name, (scheme, changes) in cases.items():
        _, rate, times = bench.against(scheme, scheme, changes)
        ratio = f"{times:.2f} times its time on one hop"
        yield f"`multihop`: {name}", f"{rate:,.0f} superframes/s", ratio


def traffic(bench: Bench) -> Rows:
    files = {"traffic.model": "files", "traffic.rate_mbps": 100 * 16 / 0.1 / 30}  # 16 Mbit each
    cases = {"100 files a superframe": files, "a constant flow": {"traffic.model": "constant"}}
    for name, changes in cases.items():
        _, rate, times = bench.against("sl", "sl", changes)
        ratio = f"{times:.2f} times its time with full buffers"
        yield f"`sl` with {name}", f"{rate:,.0f} superframes/s", ratio


def size(bench: Bench) -> Rows:
    for scheme in ("maddqn", *OTHER_SCHEMES):
        small, large = (bench.evaluation(scheme, 300, keys, {}) for keys in ({}, TEN_TIMES))
        small_rate, large_rate = (partial(bench.rate, scheme, {}, k, 300) for k in ({}, TEN_TIMES))
        _, rate, times = compare(repeated(small_rate, 4), large_rate, FEW_TURNS)
        measured = f"{rate:,.0f} superframes/s, {large['late_messages']:.0f} late"
        ratio = f"{times:.1f} times the time"
        if small["control_messages"]:
            ratio += f", {large['control_messages'] / small['control_messages']:.1f} the messages"
        yield f"`{scheme}` at ten times the size", measured, ratio

    def episodes_per_s(keys: Keys) -> float:
        budget = {"training.episodes": 1, "training.superframes_per_episode": bench.scaled(500)}
        return 1 / training_s(iabsim.run(bench.load(budget | keys), out=bench.new_folder()))

    small_rate, large_rate = (partial(episodes_per_s, keys) for keys in ({}, TEN_TIMES))
    _, rate, times = compare(repeated(small_rate, 6), large_rate, FEW_TURNS)
    measured = f"{1 / rate:.1f} s"
    yield "An episode of emulated training, the same", measured, f"{times:.1f} times the time"
    # Episodes that fill the default replay reach the most memory that training takes.
    filled = {"training.episodes": 20, "training.superframes_per_episode": bench.scaled(1000)}
    filled |= {"training.engine": "batched", "training.updates_per_episode": 1}
    filled |= {"training.epsilon_end": 1.0}
    _, peak_mb = bench.run_command("dense", bench.keys(filled | TEN_TIMES), "--no-report")
    yield "Batched training with a full replay, the same", f"{peak_mb:,.0f} MB", ""


def city(bench: Bench) -> Rows:
    """The large one runs through the command line. The small one is warm."""
    superframes = bench.scaled(200)
    for name, more in {"": {}, ", walking, lasting blockage": WALKING}.items():
        more = more | {"evaluation.detailed_superframes": 10}
        small_rate = repeated(partial(bench.rate, "a3", {}, more, 200), 10)
        before = small_rate()
        keys = HUNDRED_TIMES | more | {"schemes": ["a3"], "evaluation.superframes": superframes}
        out = bench.new_folder()
        wall_s, peak_mb = bench.run_command("dense", bench.keys(keys), "--no-report", out=out)
        large_s = iabsim.Run(out).summary["schemes"]["a3"]["evaluation_wall_s"]
        measured = f"{large_s:.0f} s of the command's {wall_s:.0f} s, {peak_mb:,.0f} MB"
        ratio = (
            f"{harmonic_mean([before, small_rate()]) * large_s / superframes:.0f} times the time"
        )
        yield f"`a3` at a hundred times the size{name}", measured, ratio


def length(bench: Bench) -> Rows:
    results = []
    for superframes in (bench.scaled(1000), bench.scaled(10_000)):
        out = bench.new_folder()
        options = settings_of({"trace.record": "evaluation", "evaluation.superframes": superframes})
        _, peak_mb = measured_command(
            "evaluate", bench.trained("maddqn", {}).path, *options, "--out", out, "--no-report"
        )
        results.append((iabsim.Run(out).summary["schemes"]["maddqn"]["evaluation_wall_s"], peak_mb))
    (short_s, short_mb), (long_s, long_mb) = results
    ratio = f"{long_s / short_s:.1f} times the time, {long_mb / short_mb:.2f} the memory"
    yield "Ten times the superframes, traced", f"{long_s:.1f} s, {long_mb:.0f} MB", ratio


def commands(bench: Bench) -> Rows:
    traced = {"trace.record": "evaluation", "evaluation.superframes": bench.scaled(1000)}
    run = bench.evaluate(bench.trained("maddqn", {}), traced).path
    large = settings_of(TEN_TIMES)
    last = str(bench.scaled(1000) - 1)
    for name, arguments, repeats in [
        ("--help", ["--help"], 3),
        ("check dense", ["check", "dense"], 3),
        ("check, ten times the size", ["check", "dense", *large], 3),
        ("overhead", ["overhead", run], 3),
        ("trace, one superframe", ["trace", run, "--superframe", last], 3),
        ("report", ["report", run], 1),
    ]:
        yield (
            f"`{name}`",
            f"{min(measured_command(*arguments)[0] for _ in range(repeats)):.2f} s",
            "",
        )

    def export_rate() -> float:
        return bench.scaled(1000) / measured_command("trace", run, "--format", "jsonl")[0]

    _, rate, times = compare(partial(bench.rate, "maddqn", {}), export_rate, MANY_TURNS)
    ratio = f"{times:.2f} times the time of emulating them, untraced"
    yield "`trace, 1,000 superframes as jsonl`", f"{bench.scaled(1000) / rate:.2f} s", ratio


def scenarios(bench: Bench) -> Rows:
    for name in ("tiny", "dense", "symbiotic"):
        keys = bench.keys({})
        budget = {"seed": keys["seed"]}
        if bench.scaled(1000) < 1000:
            budget |= {"training.episodes": 1, "training.superframes_per_episode": 20}
            budget |= {"evaluation.superframes": 10}
        wall_s, peak_mb = bench.run_command(name, budget)
        yield f"`iabsim run {name}`", f"{wall_s:.0f} s, {peak_mb:.0f} MB", ""


def training_s(run: iabsim.Run) -> float:
    return run.summary["schemes"]["maddqn"]["training_wall_s"]


def plain_loop_episode_s(superframes: int) -> float:
    """Algorithm 1 as commonly written: 30 modules, a decision at a time, one update at the end.

    It is spared the environment and the replay memory, which iabsim's time includes.
    """
    sizes, minibatch = [25, 400, 350, 300, 260], 1000

    def network() -> torch.nn.Module:
        layers = [m for pair in pairwise(sizes) for m in (torch.nn.Linear(*pair), torch.nn.ReLU())]
        return torch.nn.Sequential(*layers[:-1])

    agents = [(network(), network()) for _ in range(30)]
    optimizers = [torch.optim.RMSprop(online.parameters(), 1e-4) for online, _ in agents]
    states, actions = torch.rand(minibatch, sizes[0]), torch.zeros(minibatch, 1, dtype=torch.long)
    started_s = time.perf_counter()
    with torch.no_grad():
        for step in range(superframes):
            for online, _ in agents:
                online(states[step : step + 1]).argmax().item()
    for (online, target), optimizer in zip(agents, optimizers, strict=True):
        with torch.no_grad():
            targets = 0.9 * target(states).gather(1, online(states).argmax(1, keepdim=True))
        optimizer.zero_grad()
        (targets - online(states).gather(1, actions)).square().sum().backward()
        optimizer.step()
    return time.perf_counter() - started_s


def training(bench: Bench) -> Rows:
    superframes, episodes = bench.scaled(1000), 3
    greedy = {"training.epsilon_start": 0.0, "training.superframes_per_episode": superframes}
    greedy |= {"training.dtype": fastest_dtype("cpu")}
    trial = Plan(iabsim.load("paper", bench.keys(greedy))).trials["maddqn"]
    with threads(min(2, os.cpu_count() or 1)):
        plain_s = min(plain_loop_episode_s(superframes) for _ in range(2))
        times_s = []
        for episode in range(episodes):
            started_s = time.perf_counter()
            trial.train(episode, None)
            times_s.append(time.perf_counter() - started_s)
    yield "A greedy episode in a plain loop", f"{plain_s:.2f} s", "1"
    name = f"The same in the `paper` recipe, {greedy['training.dtype']}"
    yield name, f"{min(times_s):.2f} s", f"{plain_s / min(times_s):.1f} times as fast"

    budget = {"training.episodes": 8, "training.superframes_per_episode": bench.scaled(500)}
    emulator_s, batched_s = (
        training_s(bench.run(budget | {"training.engine": engine}))
        for engine in ("emulator", "batched")
    )
    yield "8 episodes of `tuned` in the emulator", f"{emulator_s:.1f} s", "1"
    yield "The same, batched", f"{batched_s:.1f} s", f"{batched_s / emulator_s:.2f} of the time"


def buildings(bench: Bench) -> Rows:
    """A square kilometre with 2,000 buildings, 100 SBSs and 200 UEs that walk."""
    path = bench.new_folder().with_suffix(".geojson")
    path.write_text(json.dumps(made_up_district(2000, radius_m=564)))
    bare = {"topology.ues": 200, "topology.sbs": 100, "topology.radius_m": 564}
    bare |= {"backhaul.blocks": 2000, "mobility.model": "waypoint", "control.rate_mbps": 100}
    built = bare | {"topology.buildings": str(path)}
    built |= {"topology.mbs_latitude_deg": 0.0, "topology.mbs_longitude_deg": 0.0}
    settings = settings_of(built)
    yield (
        "2,000 buildings: `check`",
        f"{measured_command('check', 'dense', *settings)[0]:.1f} s",
        "",
    )
    cases = {f"`{scheme}`": (scheme, {}) for scheme in ("sl", "da", "maddqn")}
    cases["`da`, SBSs above all roofs"] = "da", {"topology.sbs_height_m": 30}
    for name, (scheme, more) in cases.items():
        rates = (partial(bench.rate, scheme, {}, keys, 200) for keys in (bare, built | more))
        _, rate, times = compare(*rates, 2)
        ratio = f"{times:.2f} times its time without them"
        yield f"2,000 buildings: {name}", f"{rate:,.0f} superframes/s", ratio
    wall_s, peak_mb = measured_command("coverage", "dense", *settings, "--out", bench.new_folder())
    yield "2,000 buildings: `coverage` at 5 m", f"{wall_s:.1f} s, {peak_mb:.0f} MB", ""


GROUPS = by_name(
    peers,
    evaluation,
    multihop,
    traffic,
    buildings,
    size,
    city,
    length,
    training,
    commands,
    scenarios,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--seed", type=int, default=901, help="one that nothing was tuned on")
    parser.add_argument("--scale", type=float, default=1.0, help="shorten every run by this factor")
    parser.add_argument("--peers", type=Path, default=Path(".peers"), help="their environment")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arguments.seed, arguments.scale, arguments.peers)
        groups = (GROUPS[group](bench) for group in arguments.only)
        print_tables([chain([("Path", "Measured", "Ratio")], *groups)])


if __name__ == "__main__":
    main()
