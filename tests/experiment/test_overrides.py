"""What the user has just typed takes effect, whatever the scenario's file says."""

import json

import pytest

import iabsim

LOSSY = {
    "schemes": ["hl"],
    "topology": {"ues": 4, "sbs": 2, "radius_m": 60},
    "evaluation": {"superframes": 5, "control": {"loss": 0.05, "retries": 1}},
}


def evaluated(loaded):
    return loaded.scenario.in_stage("evaluation")


def test_a_typed_loss_reaches_the_evaluation(cli):
    options = ["--set=schemes=[hl]", "--set=evaluation.superframes=5", "--set=control.loss=1"]
    done = cli("run", "lossy", *options, "--json", "--no-report")
    summary = json.loads(done.stdout)
    assert summary["schemes"]["hl"]["throughput_gbps"] == 0
    (remark,) = (r for r in summary["remarks"] if "evaluation.control.loss = 0.05" in r)
    assert done.stderr.count(remark) == 1


def test_a_varied_loss_reaches_the_evaluation(tmp_path):
    sweep = iabsim.sweep(LOSSY, {"control.loss": [0.0, 1.0]}, jobs=1, out=tmp_path)
    clean, deaf = sweep.results()
    assert clean["lost_messages"] == 0 < clean["throughput_gbps"]
    assert deaf["throughput_gbps"] == 0


@pytest.mark.parametrize("change", [{"control.loss": 0.5}, {"control": {"loss": 0.5}}])
def test_only_the_hiding_key_gives_way(change):
    for loaded in (iabsim.load(LOSSY, change), iabsim.load(iabsim.load(LOSSY), change)):
        control = evaluated(loaded).control
        assert (loaded.scenario.control.loss, control.loss, control.retries) == (0.5, 0.5, 1)
    assert LOSSY["evaluation"]["control"]["loss"] == 0.05


def test_a_typed_channel_key_reaches_the_symbiotic_evaluation():
    keys = {"system": "symbiotic", "evaluation": {"channel": {"rho": 0.5}}}
    assert evaluated(iabsim.load(keys, {"channel.rho": 0.1})).channel.rho == 0.1


def test_both_keys_hold_if_both_were_typed():
    loaded = iabsim.load(LOSSY, {"evaluation.control.loss": 0.2, "control.loss": 0.5})
    assert (loaded.scenario.control.loss, evaluated(loaded).control.loss) == (0.5, 0.2)
    assert loaded.remarks == []


def test_the_remark_lasts_as_long_as_it_is_true():
    loaded = iabsim.load(LOSSY, {"control.loss": 0.5})
    assert iabsim.load(loaded, {"seed": 2}).remarks == loaded.remarks != []
    assert iabsim.load(loaded, {"evaluation.control.loss": 0.1}).remarks == []


@pytest.mark.parametrize(
    "change", [{"training.recipe": "paper"}, {"training": {"recipe": "paper"}}]
)
def test_a_typed_recipe_replaces_what_the_old_one_implied(change):
    stored = iabsim.load({}).resolved_keys()
    assert iabsim.load(stored, change).scenario.training.hidden == [400, 350, 300]


def test_a_number_of_ues_that_tracks_would_hide_is_refused():
    keys = {"mobility": {"model": "tracks", "tracks": [[[0, 1, 2], [5, 3, 4]]]}}
    with pytest.raises(iabsim.UsageError, match=r"topology\.ues .* mobility\.tracks"):
        iabsim.load(keys, {"topology.ues": 9})


def test_an_evaluation_of_an_evaluation_takes_the_newest_value(tmp_path):
    first = iabsim.run(LOSSY, out=tmp_path / "first")
    deaf = iabsim.evaluate(first, {"control.loss": 1.0}, out=tmp_path / "deaf")
    clean = iabsim.evaluate(deaf, {"control": {"loss": 0.0}}, out=tmp_path / "clean")
    assert deaf.results()[0]["throughput_gbps"] == 0 == clean.results()[0]["lost_messages"]
    with pytest.raises(iabsim.UsageError, match="Keep one"):
        iabsim.evaluate(first, {"control.loss": 0.1, "evaluation.control.loss": 0.2})
