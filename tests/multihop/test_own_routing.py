"""A routing that a user writes: one that only chooses, and the example that learns."""

import shutil
from pathlib import Path

import pytest

import iabsim

EXAMPLES = Path(__file__).parents[2] / "examples"
# The MBS reaches sbs1 only through a blockage, so sbs0 is by far its best parent.
CHAIN = {
    "topology.sbs": [[60.0, 0.0], [100.0, 30.0]],
    "topology.ues": [[62.0, 3.0], [103.0, 30.0]],
    "channel.shadowing": "off",
    "channel.blockage": "off",
    "backhaul.los_decay_m": 1e9,
    "backhaul.blockages": [{"between": ["mbs", "sbs1"]}],
    "training.episodes": 3,
    "training.superframes_per_episode": 30,
    "routing.options.curiosity": 1.0,
    "evaluation.superframes": 10,
}
CHOOSING = """
from iabsim.iab import *

class Weakest(SbsChooses):
    def choose(self, station, candidates):
        return {}

class Chatty(SbsChooses):
    choose = Weakest.choose

    def phases(self):
        return [*super().phases(), Phase("hello", Message("hi", "sbs", "mbs", "").load(1))]
"""


@pytest.fixture
def example(tmp_path):
    for path in EXAMPLES.glob("own_routing.*"):
        shutil.copy(path, tmp_path)
    return tmp_path / "own_routing.toml"


def last_parents(run):
    return {row["child"]: row["parent"] for row in run.rows("links") if row["superframe"] == 9}


def choosing(example, expression, name="Weakest"):
    example.with_name("mine.py").write_text(CHOOSING.format(expression))
    keys = {k: v for k, v in CHAIN.items() if not k.startswith(("routing", "training"))}
    scenario = example.with_name("mine.toml")
    scenario.write_text(f'schemes = ["sl"]\n[backhaul]\nrouting = "mine:{name}"')
    return iabsim.run(scenario, keys, out=example.parent / "run")


def test_the_parent_is_the_one_that_choose_returns(example):
    run = choosing(example, "min(candidates, key=lambda one: one.hops)")
    assert last_parents(run) == {"sbs0": "mbs", "sbs1": "mbs"}


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("Weakest", "Return one of `candidates`"), ("Chatty", "from 'station' to 'station'")],
)
def test_a_routing_that_cannot_work_is_refused(name, complaint, example):
    with pytest.raises(iabsim.UsageError, match=complaint):
        choosing(example, "candidates[0].station", name)


def test_the_example_learns_the_better_parent_and_its_folder_stands_alone(example, tmp_path):
    untrained = iabsim.run(example, CHAIN | {"training.episodes": 0}, out=tmp_path / "untrained")
    trained = iabsim.run(example, CHAIN, out=tmp_path / "trained")
    assert last_parents(untrained)["sbs1"] == "mbs"
    assert last_parents(trained)["sbs1"] == "sbs0"
    assert len(trained.table("learning")) == 3

    example.with_suffix(".py").unlink()
    again = iabsim.evaluate(trained, out=tmp_path / "again")
    assert again.table("superframes") == trained.table("superframes")
    with pytest.raises(iabsim.UsageError, match=r"routing\.options\.hop_cost_db is 1"):
        iabsim.evaluate(trained, {"routing.options.hop_cost_db": 1.0}, out=tmp_path / "other")


def test_its_options_can_be_swept(example, tmp_path):
    """At 30 dB a hop, the relay is no longer worth it."""
    costs = {"routing.options.hop_cost_db": [3.0, 30.0]}
    sweep = iabsim.sweep(example, costs, CHAIN, jobs=1, out=tmp_path / "sweep")
    parents = [last_parents(sweep.runs(point)[0])["sbs1"] for point in range(2)]
    assert parents == ["sbs0", "mbs"]
