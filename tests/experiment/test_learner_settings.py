"""Untrained controls, topologies and the learners' options, through whole runs and sweeps."""

import signal

import pytest
from experiment.comparing import SMALL, UNTRAINED, as_options, contents, events, untimed

import iabsim

BOTH = {"schemes": ["maddqn", "maddqn-plus"]}
NO_EPISODES = {"training.episodes": 0, "evaluation.superframes": 10}
PER_EPISODE = SMALL | {"training.topology": "per-episode"}


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    monkeypatch.setattr("iabsim.report.page.render", lambda *_: b"")


def rates_gbps(results):
    return [row["throughput_gbps"] for row in results]


@pytest.mark.parametrize(
    ("scenario", "keys"),
    [("tiny", BOTH | {"trace.record": "all"}), ("symbiotic", {})],
    ids=["iab", "symbiotic"],
)
def test_no_episodes_give_a_whole_run_of_untrained_agents(scenario, keys, cli):
    done = cli("run", scenario, *as_options(NO_EPISODES | keys), "--out", "run")
    assert done.returncode == 0, done.stderr
    run = iabsim.Run("run")
    assert (run.path / "report.html").is_file()
    assert "learning" not in run.tables()
    assert not events(run.path, "episode")
    assert "not at all" in cli("overhead", "run", "--stage", "training").stderr

    again = iabsim.evaluate(run, out="again")
    assert again.table("superframes") == run.table("superframes")
    whole = contents(run.path)
    (run.path / "summary.json").unlink()
    iabsim.run(scenario, NO_EPISODES | keys, out=run.path, resume=True)
    assert contents(run.path) == whole


def test_a_sweep_puts_the_untrained_control_beside_the_trained_agents(cli, tmp_path):
    vary, keys = {"training.episodes": [0, 4]}, SMALL | BOTH
    del keys["training.episodes"]
    sweep = iabsim.sweep("tiny", vary, keys, jobs=1, out=tmp_path / "sweep")
    control = iabsim.run("tiny", SMALL | BOTH | NO_EPISODES, out=tmp_path / "control")
    swept = rates_gbps(sweep.results())
    assert swept[:2] == rates_gbps(control.results())
    assert len(set(swept)) == 4
    assert cli("report", sweep.path).returncode == 0


@pytest.mark.parametrize(
    ("key", "values", "shared_key"),
    [
        ("scheme.maddqn.block_price", [True, False], "training.block_price"),
        ("training.topology", ["fixed", "per-episode"], "training.topology"),
        ("topology.seed", [4, 5], "topology.seed"),
    ],
)
def test_each_point_of_a_sweep_trains_its_own_agents(key, values, shared_key, cli):
    keys, varied = SMALL | {"schemes": ["maddqn"]}, f"{key}={values[0]},{values[1]}".lower()
    options = [*as_options(keys), "--jobs=1", "--out=out"]
    assert cli("sweep", "tiny", "--vary", varied, *options).returncode == 0
    curves = [iabsim.Sweep("out").runs(point)[0].table("learning") for point in (0, 1)]
    assert curves[0] != curves[1]
    assert curves == [iabsim.run("tiny", keys | {shared_key: v}).table("learning") for v in values]


@pytest.mark.parametrize("engine", ["emulator", "batched"])
@pytest.mark.parametrize("scheme", BOTH["schemes"])
def test_training_on_new_topologies_resumes_exactly(engine, scheme, tmp_path):
    def stop_after_two(task, done, *_):
        if task.startswith("Training") and done == 2:
            signal.raise_signal(signal.SIGINT)

    keys = PER_EPISODE | {"schemes": [scheme], "training.engine": engine}
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        iabsim.run("tiny", keys, out=tmp_path / "stopped", progress=stop_after_two)
    signal.signal(signal.SIGINT, before)
    resumed = iabsim.run("tiny", keys, out=tmp_path / "stopped", resume=True)
    assert [event["episode"] for event in events(resumed.path, "resumed")] == [2]
    assert contents(resumed.path) == contents(iabsim.run("tiny", keys, out=tmp_path / "all").path)


def test_only_the_scoring_maddqn_plus_is_evaluated_with_other_numbers_of_nodes(tmp_path):
    keys = PER_EPISODE | {"schemes": ["maddqn-plus", "by-place"]}
    keys["scheme.by-place"] = {"use": "maddqn-plus", "network": "factored"}
    run, larger = iabsim.run("tiny", keys, out=tmp_path / "run"), {"topology.ues": 14}
    larger["topology.sbs"] = 9
    with pytest.raises(iabsim.UsageError, match=r"topology\.ues is 14 here and was 6"):
        iabsim.evaluate(run, larger, out=tmp_path / "refused")
    other = iabsim.evaluate(run, larger | {"schemes": ["maddqn-plus"]}, out=tmp_path / "other")
    assert other.results()[0]["served_ues"] > 3
    back = iabsim.evaluate(other, {"topology.ues": 6, "topology.sbs": 3}, out=tmp_path / "back")
    assert untimed(back.results()[0]) == untimed(run.results()[0])


def test_a_checkpoint_is_not_evaluated_under_another_learner(tiny_run, tmp_path):
    with pytest.raises(iabsim.UsageError, match="block_price"):
        iabsim.evaluate(tiny_run, {"scheme.maddqn.block_price": True}, out=tmp_path / "out")


def topology_remarks(run):
    return [remark for remark in run.summary["remarks"] if "another topology" in remark]


def places(run):
    return [(row["x_m"], row["y_m"]) for row in run.table("associations")]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, None),
        ({"control.loss": 0.1}, None),
        ({"seed": 2, "topology.seed": 1}, None),
        ({"seed": 2}, "add --set topology.seed=1."),
        ({"topology.seed": 2}, "as topology.seed changed"),
        ({"topology.ues": 4, "topology.radius_m": 50}, "topology.ues and topology.radius_m"),
    ],
    ids=str,
)
def test_evaluate_says_when_it_changes_the_topology(changes, said, tmp_path):
    first = iabsim.run("tiny", UNTRAINED, out=tmp_path / "first")
    second = iabsim.evaluate(first, changes, out=tmp_path / "second")
    assert (places(second) != places(first)) == bool(said)
    assert [said in remark for remark in topology_remarks(second)] == [True] * bool(said)


def test_the_remark_compares_with_the_run_that_trained(tmp_path):
    first = iabsim.run("tiny", UNTRAINED, out=tmp_path / "first")
    moved = iabsim.evaluate(first, {"topology.seed": 2}, out=tmp_path / "moved")
    assert len(topology_remarks(iabsim.evaluate(moved, out=tmp_path / "still"))) == 1
    assert not topology_remarks(iabsim.evaluate(moved, {"topology.seed": 1}, out=tmp_path / "back"))


@pytest.mark.parametrize(("shadowing", "count"), [("per-link", 1), ("per-superframe", 0)])
def test_a_new_seed_changes_listed_sites_only_if_their_links_keep_a_draw(
    shadowing, count, tmp_path
):
    keys = {"topology.sbs": [[10, 0]], "topology.ues": [[0, 20]], "channel.shadowing": shadowing}
    first = iabsim.run("tiny", UNTRAINED | keys, out=tmp_path / "first")
    second = iabsim.evaluate(first, {"seed": 2}, out=tmp_path / "second")
    assert len(topology_remarks(second)) == count
