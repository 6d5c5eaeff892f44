import json

import numpy as np
import pytest
from experiment.comparing import as_options, contents
from symbiotic.playing import BRIEF, ON_DEVICES, play, trial_of

import iabsim
from iabsim.symbiotic import scenario


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    keys = BRIEF | {"evaluation.detailed_superframes": 4}
    return iabsim.run("symbiotic", keys, out=tmp_path_factory.mktemp("symbiotic") / "run")


def test_the_folder_holds_figures_that_agree(run):
    summary, frames = run.summary, run.table("superframes")
    assert summary["schemes"]["optimal"]["sum_rate_bps_hz"] == pytest.approx(
        summary["optimum_bps_hz"]
    )
    for scheme, figures in summary["schemes"].items():
        rates = [row["sum_rate_bps_hz"] for row in frames if row["scheme"] == scheme]
        devices = [row["rate_bps_hz"] for row in run.table("devices") if row["scheme"] == scheme]
        details = [row for row in run.table("associations") if row["scheme"] == scheme]
        assert np.mean(rates) == pytest.approx(figures["sum_rate_bps_hz"])
        assert sum(devices) == pytest.approx(figures["sum_rate_bps_hz"])
        assert sum(row["rate_bps_hz"] for row in details) == pytest.approx(sum(rates[:4]))
        assert {row["cell"] for row in details} <= {"user0", "user1", "user2"}
    assert [row["role"] for row in run.table("nodes")] == ["bs"] + ["user"] * 3 + ["device"] * 3


def test_trace_overhead_and_report_work(run, cli):
    lines = cli("trace", run.path, "--superframe", 0, "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["kind"] for line in lines] == ["association"] + ["report"] * 3
    assert "report" in cli("trace", run.path, "--superframe", 0, "--format", "ladder").stdout
    links = cli("overhead", run.path, "--by", "link").stdout
    assert "uplink" in links
    assert "downlink" in links
    assert cli("report", run.path).returncode == 0
    assert "Sum rate (bit/s/Hz)" in (run.path / "report.html").read_text(encoding="utf-8")


def test_evaluate_repeats_the_run_and_takes_changes(run, tmp_path):
    same = iabsim.evaluate(run, out=tmp_path / "same")
    assert same.table("superframes") == run.table("superframes")
    keys = ON_DEVICES | {"topology.devices": 7, "schemes": ["distributed"]}
    grown = iabsim.evaluate(run, keys, out=tmp_path / "grown")
    assert grown.results()[0]["served_devices"] == 7
    assert "weights" in {row["kind"] for row in grown.overhead()}
    with pytest.raises(iabsim.UsageError, match=r"topology\.devices is 4 here and was 3"):
        iabsim.evaluate(run, {"topology.devices": 4}, out=tmp_path / "refused")


def test_sweep_works(tmp_path):
    keys = BRIEF | {"schemes": ["distributed", "optimal"]}
    sweep = iabsim.sweep("symbiotic", {"channel.rho": [0, 0.99]}, keys, jobs=1, out=tmp_path / "s")
    rows = sweep.results()
    assert [row["channel.rho"] for row in rows] == [0, 0, 0.99, 0.99]
    assert len({row["sum_rate_bps_hz"] for row in rows}) == 4


def test_a_network_too_large_for_the_optimum_has_no_yardstick(cli, tmp_path):
    options = as_options(BRIEF | {"schemes": ["random"]})
    result = cli("run", "symbiotic", "--set", "topology.devices=9", "--no-report", *options)
    assert result.returncode == 0
    assert "Optimum" not in result.stdout
    grid = ["--vary", "topology.devices=2,9", "--jobs", 1, "--out", "s"]
    assert cli("sweep", "symbiotic", *grid, *options).returncode == 0
    assert cli("report", "s").returncode == 0
    rows = iabsim.Sweep(tmp_path / "s").results()
    assert [row["optimum_bps_hz"] is None for row in rows] == [False, True]


@pytest.mark.parametrize("keys", [{}, ON_DEVICES])
def test_a_resumed_run_equals_one_never_stopped(keys, tmp_path):
    keys = BRIEF | keys | {"training.checkpoint_every_s": 0, "training.replay": 25}
    keys |= {"control.loss": 0.1, "trace.record": "all", "trace.every_episodes": 1}

    def stop(task, done, *_):
        if task.startswith("Training") and done == 2 and task not in stopped:
            stopped.add(task)
            raise KeyboardInterrupt

    stopped = set()
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            iabsim.run("symbiotic", keys, out=tmp_path / "a", resume=True, progress=stop)
    iabsim.run("symbiotic", keys, out=tmp_path / "a", resume=True)
    iabsim.run("symbiotic", keys, out=tmp_path / "b")
    assert (tmp_path / "a" / "run.log").read_text().count('"resumed"') == 2
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"evaluation.devices_on": [[5, 2]]}, "`centralized` cannot follow evaluation.devices_on"),
        ({"training.devices_on": [[5, 2]]}, "`centralized` cannot follow training.devices_on"),
        ({"topology.devices": 9}, "3^9; the limit is 10,000"),
        ({"schemes": ["optimal"], "topology.users": 64, "topology.devices": 1024}, "64^1024"),
        ({"topology.devices": 1025}, "topology.devices"),
        ({"evaluation.devices_on": [[5, 4]]}, "Raise topology.devices"),
        ({"training.devices_on": [[5, 2], [5, 3]]}, "rising order"),
        ({"topology.users": [[0, 1]]}, "lower topology.min_distance_m"),
        ({"topology.min_distance_m": 51}, "at most half"),
        ({"training.weights_every_superframes": 5}, "would have no effect"),
        ({"channel.antenna_gain_db": 30, "channel.power_dbm": 100}, "the limit is 200"),
        ({"channel.rho": 1.5}, "channel.rho"),
        (ON_DEVICES | {"training.distributed_hidden": [512, 512]}, "raise control.rate_mbps"),
    ],
)
def test_refusals_come_before_anything_is_written(keys, cause, cli, tmp_path):
    result = cli("run", "symbiotic", "--out", "out", *as_options(keys))
    assert result.returncode == 2
    assert cause in " ".join(result.stderr.split())
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "answer, complaint",
    [
        ("devices", None),
        ("None", "a user for each"),
        ("[0]", "a user for each"),
        ("[3] * 3", "0 to 2"),
    ],
)
def test_a_scheme_of_ones_own(answer, complaint, cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from iabsim.symbiotic.schemes.bs_chooses import BsChooses\n"
        f"class Mine(BsChooses):\n    def decide(self, bs, devices): return {answer}\n"
    )
    (tmp_path / "mine.toml").write_text('system = "symbiotic"\nschemes = ["mine:Mine"]\n')
    result = cli("run", "mine.toml", "--out", "out", "--no-report", *as_options(BRIEF))
    if complaint:
        assert (result.returncode, complaint in result.stderr) == (2, True)
    else:
        rows = iabsim.Run(tmp_path / "out").table("associations")
        assert {(row["ue"], row["cell"]) for row in rows} == {
            (f"device{n}", f"user{n}") for n in range(3)
        }


def test_steps_past_the_end_are_remarked_on():
    loaded = iabsim.load("symbiotic", BRIEF | {"evaluation.devices_on": [[12, 1]]})
    assert "never reach" in loaded.remarks[0]


def outcome(scheme, keys):
    trial = trial_of(scheme, {"training.superframes_per_episode": 10} | keys)
    curve = [trial.train(episode, None) for episode in range(3)]
    return curve, [frame.sum_rate for frame in play(trial)]


def own_keys():
    sections = {"topology": scenario.Topology, "channel": scenario.Channel}
    sections |= {"training": scenario.Training, "evaluation": scenario.Evaluation}
    tested_above = {"devices_on", "weights_every_superframes"}
    return [
        (f"{name}.{key}", model.model_fields[key].default)
        for name, model in sections.items()
        for key in model.__annotations__.keys() - tested_above - {"episodes"}
    ]


@pytest.mark.parametrize("key, default", sorted(own_keys()))
def test_every_key_has_an_effect(key, default):
    special = {"training.replay": 5, "evaluation.epsilon": 0.5, "topology.min_distance_m": 45}
    special |= {"training.epsilon_end": 0.9, "training.learning_rate_decay_share": 1}
    special |= {"training.target_every_superframes": 5, "training.epsilon_start": 0.9}
    if isinstance(default, bool):
        value = not default
    elif isinstance(default, list):
        value = [5]
    else:
        value = special.get(key, default + 1 if isinstance(default, int) else default * 0.7)
    scheme = "centralized" if ".centralized" in key else "distributed"
    assert outcome(scheme, {key: value}) != outcome(scheme, {})


@pytest.mark.parametrize("scheme", ["centralized", "distributed"])
def test_learners_find_the_association_that_is_plainly_best(scheme):
    keys = {
        "topology.users": [[-40, 0], [40, 0]],
        "topology.devices": [[38, 0], [-38, 0]],
        "training.superframes_per_episode": 150,
        "training.update_every_superframes": 1,
        "training.epsilon_start": 0.8,
        "training.learning_rate": 0.01,
        "training.minibatch": 32,
        f"training.{scheme}_hidden": [32],
        "evaluation.superframes": 100,
        "channel.rho": 0.5,
    }
    trial = trial_of(scheme, keys)
    for episode in range(3):
        trial.train(episode, None)
    assert np.mean([frame.sent[0][-1] == [1, 0] for frame in play(trial)]) > 0.9
