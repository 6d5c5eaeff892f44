"""`evaluate` when it is stopped, and what it remarks on."""

import shutil

import pytest
from experiment.comparing import UNTRAINED, advised, contents, events, files_limited_to, stop

import iabsim

CHECKPOINT = "schemes/maddqn/checkpoint.npz"
OTHER_SEED = {"seed": 2, "schemes": ["maddqn"], "evaluation.superframes": 5}


@pytest.fixture
def first(tiny_run, tmp_path):
    return shutil.copytree(tiny_run.path, tmp_path / "first")


def fail_for_want_of_room(first):
    with files_limited_to(8192), pytest.raises(iabsim.UsageError, match="no room") as failure:
        iabsim.evaluate(first, OTHER_SEED, out="ev")
    return advised(str(failure.value))


@pytest.mark.parametrize("mishap", ["full disk", "ctrl-c", "ctrl-c and a lost checkpoint"])
def test_a_stopped_evaluation_resumes_with_the_first_runs_agents(mishap, first, cli, tmp_path):
    if mishap == "full disk":
        command = fail_for_want_of_room(first)
    else:
        with pytest.raises(KeyboardInterrupt) as stopped:
            iabsim.evaluate(first, OTHER_SEED, out="ev", progress=stop)
        command = advised(str(stopped.value))
    whole = iabsim.evaluate(first, OTHER_SEED, out="whole")
    if mishap == "ctrl-c":
        shutil.rmtree(first)
    else:
        (tmp_path / "ev" / CHECKPOINT).unlink(missing_ok=True)
    assert cli(*command, "--no-report").returncode == 0
    assert not events(tmp_path / "ev", "episode")
    assert contents(tmp_path / "ev") == contents(whole.path)


@pytest.mark.parametrize("fate", ["removed", "trained again"])
def test_without_those_agents_it_is_refused(fate, first, brief, cli, tmp_path):
    command = fail_for_want_of_room(first)
    shutil.rmtree(first)
    if fate == "trained again":
        iabsim.run("tiny", brief | OTHER_SEED | {"training.episodes": 1}, out=first)
    refused = cli(*command)
    assert refused.returncode == 2
    assert str(first / CHECKPOINT) in refused.stderr
    assert not (tmp_path / "ev" / CHECKPOINT).exists()


@pytest.fixture
def remarked(cli, tmp_path):
    """A run with a clipped site, and a speed for UEs that stand still."""
    (tmp_path / "places.csv").write_text("x,y\n10,0\n0,20\n5000,0\n")
    keys = UNTRAINED | {"topology.ues": "places.csv", "mobility.speed_m_s": 3}
    return iabsim.run("tiny", keys, out="first")


def subjects(run):
    return [remark.split()[0].rstrip(":") for remark in run.summary["remarks"]]


def test_an_evaluation_has_the_remarks_of_a_run_each_once(remarked, cli, monkeypatch, tmp_path):
    monkeypatch.setattr("iabsim.report.page.render", lambda *_: b"")
    done = cli("evaluate", "first", "--set", "mobility.pause_s=2", "--out", "ev")
    keys = UNTRAINED | {"topology.ues": "places.csv", "mobility.speed_m_s": 3}
    expected = iabsim.run("tiny", keys | {"mobility.pause_s": 2}, out="direct")
    assert {"topology.ues", "mobility.speed_m_s", "mobility.pause_s"} <= set(subjects(expected))
    assert iabsim.Run("ev").summary["remarks"] == expected.summary["remarks"]
    page = (tmp_path / "ev/report.html").read_text(encoding="utf-8").replace("&#34;", '"')
    for remark in expected.summary["remarks"]:
        assert done.stderr.count(remark) == page.count(remark) == 1


def test_remarks_that_no_longer_hold_are_left_out(remarked):
    moving = iabsim.evaluate(remarked, {"mobility.model": "waypoint"})
    assert "mobility.speed_m_s" not in subjects(moving)
    assert "topology.ues" in subjects(moving)
    assert "topology.ues" not in subjects(iabsim.evaluate(moving, {"topology.ues": 2}))


def test_a_key_that_no_listed_scheme_reads_is_remarked_on(cli):
    options = ["--set=schemes=[hl]", "--set=evaluation.superframes=2", "--no-report"]
    done = cli("run", "tiny", *options, "--set=backhaul.floor_blocks=1")
    assert done.stderr.count("backhaul.floor_blocks has no effect") == 1
    assert "backhaul.floor_blocks" in subjects(iabsim.Run("runs/tiny"))
