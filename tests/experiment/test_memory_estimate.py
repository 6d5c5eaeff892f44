"""The memory that `check` announces, against what a real process takes."""

import gc
import json
import subprocess
import sys
from weakref import WeakSet

import pytest
from support import PRICED

import iabsim
from iabsim.experiment.plan import Plan
from iabsim.iab.world.world import World
from iabsim.learning.dqn import Learner
from iabsim.system.footprint import episode_bytes, team_bytes

SMALL = {
    "topology.ues": 2,
    "topology.sbs": 2,
    "control.rate_mbps": 10_000,
    "control.latency_ms": 0.01,
    "evaluation.superframes": 2,
}
BRIEF_TRAINING = {"training.episodes": 1, "training.superframes_per_episode": 2}
# The small run loads the libraries, whose size depends on their builds.
PRINT_GROWTH = r"""
import json, re, sys
from pathlib import Path

import iabsim

peaks_kib = []
for keys in json.loads(sys.argv[1]):
    iabsim.run({}, keys)
    peaks_kib.append(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]))
print((peaks_kib[1] - peaks_kib[0]) * 1024 / 1e6)
"""
SHAPES = {
    "the MBS hears every link": ({"schemes": ["hl"]}, {"topology.ues": 2000, "topology.sbs": 100}),
    "each SBS has a row in each detailed superframe": (
        {"schemes": ["da"]},
        {"topology.sbs": 600, "evaluation.superframes": 500},
    ),
    "every UE values every demand": (
        {"schemes": ["maddqn"], "training.updates_per_episode": 1} | BRIEF_TRAINING | PRICED,
        {"topology.sbs": 50, "backhaul.blocks": 100_000},
    ),
    "every UE's steady network learns from a minibatch": (
        {"schemes": ["maddqn"], "training.updates_per_episode": 1} | BRIEF_TRAINING,
        {"topology.sbs": 50, "backhaul.blocks": 100_000, "training.minibatch": 20_000},
    ),
    "every UE remembers every cell in every lane": (
        {"schemes": ["maddqn-plus"], "training.updates_per_episode": 1, "training.episodes": 1}
        | {"training.engine": "batched", "training.lanes": 20}
        | {"training.superframes_per_episode": 20},
        {"topology.ues": 100, "topology.sbs": 60},
    ),
}


def estimated_mb(keys):
    """Without the libraries and the report."""
    (trial,) = Plan(iabsim.load({}, keys)).trials.values()
    return (episode_bytes(trial) + team_bytes(trial)) / 1e6


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
@pytest.mark.parametrize("shape", SHAPES)
def test_the_estimate_grows_as_the_peak_does(tmp_path, shape):
    own, larger = SHAPES[shape]
    small, large = SMALL | own, SMALL | own | larger
    command = [sys.executable, "-c", PRINT_GROWTH, json.dumps([small, large])]
    done = subprocess.run(command, capture_output=True, check=True, cwd=tmp_path)
    assert 0.8 < (estimated_mb(large) - estimated_mb(small)) / float(done.stdout) < 2.5


def test_a_run_must_have_room_to_resume(cli, monkeypatch):
    keys = {"schemes": ["maddqn"], "training.replay": 10**6, "training.episodes": 2000}
    plan = Plan(iabsim.load("dense", keys))
    printed = cli("check", "dense", *(f"--set={k}={json.dumps(v)}" for k, v in keys.items())).stdout
    assert f"Memory: about {plan.memory_bytes / 1e6:,.0f} MB" in printed
    monkeypatch.setattr("iabsim.experiment.plan.installed_memory_bytes", lambda: plan.memory_bytes)
    with pytest.raises(iabsim.UsageError, match="GB of memory"):
        plan.require_this_machine()


def test_a_large_world_is_freed_before_the_next_is_built(monkeypatch, tmp_path):
    alive, counts, make = WeakSet(), [], World.__init__

    def make_and_count(world, *arguments):
        make(world, *arguments)
        alive.add(world)
        counts.append(len(alive))

    monkeypatch.setattr(World, "__init__", make_and_count)
    monkeypatch.setattr("iabsim.experiment.plan.LARGE_EPISODE_BYTES", 0)
    keys = SMALL | BRIEF_TRAINING | {"schemes": ["maddqn", "sl"], "training.updates_per_episode": 1}
    gc.disable()
    try:
        iabsim.run({}, keys, out=tmp_path / "run")
    finally:
        gc.enable()
    assert counts == [1, 1, 1]


def test_the_learner_that_trained_is_freed_before_a_large_one_is_tested(monkeypatch, tmp_path):
    alive, counts, make = WeakSet(), [], Learner.__init__

    def make_and_count(learner, *arguments):
        make(learner, *arguments)
        alive.add(learner)
        counts.append(len(alive))

    monkeypatch.setattr(Learner, "__init__", make_and_count)
    keys = SMALL | BRIEF_TRAINING | {"schemes": ["maddqn"], "training.hidden": [1100, 1100]}
    gc.disable()
    try:
        iabsim.run({}, keys | {"training.updates_per_episode": 1}, out=tmp_path / "run")
    finally:
        gc.enable()
    assert counts == [1, 1]
