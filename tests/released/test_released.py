"""The folders of version 0.1.0 stay usable. Expected values come from the files that it wrote."""

import json
import re
import tomllib
from importlib.metadata import version
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import tomli_w
from experiment.comparing import advised, as_options, contents, events, untimed
from released.archive import released

import iabsim
from iabsim.experiment.loading import flatten
from iabsim.trace.views import View

FINISHED = ["iab", "symbiotic", "evaluated", "sweep/point-1/seed-1"]
IAB_KEYS = ["--set", "schemes=[hl,sl]", "--set", "evaluation.superframes=5"]


def assert_books_balance(run, scheme, stage, superframes):
    """The trace, the overhead's table and its totals were written apart, and must agree."""
    sent = pd.DataFrame(run.trace(scheme, stage=stage))
    table = pd.DataFrame(run.overhead(scheme, stage, "superframe"))
    assert table.superframe.tolist() == list(range(superframes))
    if sent.empty:
        assert not table.bytes.any()
        return
    assert sent.id.tolist() == list(range(len(sent)))
    traced = sent.groupby("superframe").bytes.sum().reindex(table.superframe, fill_value=0)
    assert traced.tolist() == table.bytes.tolist()
    for by, column in (("kind", "kind"), ("node", "src")):
        *groups, total = run.overhead(scheme, stage, by)
        counted = {row[by]: row["bytes_total"] for row in groups if row["bytes_total"]}
        assert counted == sent.groupby(column).bytes.sum().to_dict()
        assert total["bytes_total"] == sent.bytes.sum()


@pytest.mark.parametrize("name", FINISHED)
def test_a_run_opens_whole(name, tmp_path):
    run = iabsim.Run(released(name, tmp_path))
    assert run.summary["versions"]["iabsim"] == "0.1.0"
    assert run.tables() == sorted(path.stem for path in run.path.glob("*.csv"))
    for table in run.tables():
        assert len(run.table(table)) == len(pd.read_csv(run.path / f"{table}.csv"))
    for figures in run.results():
        assert_books_balance(run, figures["scheme"], "evaluation", 5)
        assert run.overhead(figures["scheme"])[-1]["bytes_mean"] == figures["control_bytes"]
        if "training_wall_s" in figures and name != "evaluated":
            assert_books_balance(run, figures["scheme"], "training", 40)


@pytest.mark.parametrize(
    "view", [view for view in get_args(View) if view not in ("unserved", "delays")]
)
@pytest.mark.parametrize(
    "name, options, kind",
    [
        ("iab", [], "access-request"),
        ("iab", ["--scheme", "da", "--stage", "setup"], None),
        ("symbiotic", [], None),
        ("evaluated", [], "access-request"),
        ("sweep/point-1/seed-1", [], None),
        ("killed-lossy", ["--stage", "training", "--superframe", "3"], "ack"),
    ],
)
def test_a_trace_shows_in_every_view(name, options, kind, view, cli, tmp_path):
    folder = released(name, tmp_path)
    kind = (
        kind
        or json.loads(cli("trace", folder, *options, "--format", "jsonl").stdout.split("\n")[0])[
            "kind"
        ]
    )
    assert cli("trace", folder, *options, "--format", view, "--out", "shown.out").returncode == 0
    assert (
        kind.encode()
        in (tmp_path / ("shown.lua" if view == "pcapng" else "shown.out")).read_bytes()
    )


def test_a_trace_gives_its_notes_and_the_nodes_that_they_name(cli, tmp_path):
    run = iabsim.Run(released("evaluated", tmp_path))
    notes = list(run.unserved("hl"))
    rows = [row for row in run.table("associations") if row["scheme"] == "hl"]
    assert [(note["superframe"], note["node"], note["reason"]) for note in notes] == [
        (row["superframe"], row["ue"], None) for row in rows if not row["throughput_gbps"]
    ]
    shown = cli("trace", run.path, "--scheme", "hl", "--format", "unserved").stdout
    assert list(map(json.loads, shown.splitlines())) == notes
    texts = {note["text"]: note["about"] for note in notes}
    assert texts["attached to no cell"] == []
    assert texts["believes it is attached to sbs0, which does not serve it"] == ["sbs0"]


@pytest.mark.parametrize("name", ["iab", "symbiotic", "evaluated", "sweep"])
def test_a_folder_is_reported(name, cli, monkeypatch, tmp_path):
    monkeypatch.setattr("iabsim.report.page.render", lambda *_: b"")  # most of a report's time
    folder = released(name, tmp_path)
    results = pd.DataFrame((iabsim.Sweep if name == "sweep" else iabsim.Run)(folder).results())
    assert cli("report", folder).returncode == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    key, style = ("sum_rate_bps_hz", ".3f") if name == "symbiotic" else ("throughput_gbps", ".1f")
    for mean in results.groupby(["scheme", "point"] if name == "sweep" else "scheme")[key].mean():
        assert f">{mean:{style}}" in page


@pytest.mark.parametrize("name", FINISHED)
def test_a_run_is_evaluated_with_its_own_agents(name, tmp_path):
    first = iabsim.Run(released(name, tmp_path))
    lossless = {"control.loss": 0.0} if name == "evaluated" else {}
    again = iabsim.evaluate(first, lossless, out=tmp_path / "again")
    assert not events(again.path, "episode")
    expected = iabsim.Run(released("iab", tmp_path)) if lossless else first
    headline = first.summary["metrics"][0]["key"]
    # These three share the backhaul by a rule that has changed since.
    for scheme in again.summary["schemes"].keys() - {"matched", "maddqn-plus", "joint"}:
        assert again.summary["schemes"][scheme][headline] == pytest.approx(
            expected.summary["schemes"][scheme][headline], rel=1e-6
        )


@pytest.mark.parametrize("name", FINISHED)
def test_resuming_a_finished_run_changes_nothing(name, tmp_path):
    folder = released(name, tmp_path)
    before = contents(folder)
    iabsim.run(folder / "scenario.toml", out=folder, resume=True)
    assert contents(folder) == before


def test_a_sweep_opens_and_resumes(cli, tmp_path):
    folder = released("sweep", tmp_path)
    rows = iabsim.Sweep(folder).results()
    assert len(rows) == 2 * 2 * 2
    assert [run.summary["seed"] for run in iabsim.Sweep(folder).runs(1)] == [1, 2]
    command = ["sweep", "tiny", *IAB_KEYS, "--vary", "backhaul.blocks=30,60", "--jobs", 1]
    refused = cli(*command, "--seeds", 2, "--out", folder, "--resume")
    assert refused.returncode == 2
    assert "--set gives a key its old value" in refused.stderr
    old_values = dict(re.findall(r"([\w.]+) was (\w+), not", refused.stderr))
    assert old_values == {"training.network": "factored", "training.block_price": "true"}
    command += [f"--set={key}={value}" for key, value in old_values.items()]
    assert cli(*command, "--seeds", 2, "--out", folder, "--resume").returncode == 0
    assert iabsim.Sweep(folder).results() == rows
    assert cli(*command, "--seeds", 3, "--out", folder, "--resume").returncode == 0
    longer = [row["throughput_gbps"] for row in iabsim.Sweep(folder).results() if row["seed"] < 3]
    assert longer == pytest.approx([row["throughput_gbps"] for row in rows])


@pytest.mark.parametrize(
    "name, learner, unstopped",
    [
        ("stopped", "maddqn", "iab"),
        ("stopped-symbiotic", "centralized", "symbiotic"),
        ("stopped-batched", "maddqn", None),
        ("stopped-plus", "maddqn-plus", None),
        ("killed-lossy", "maddqn", None),
    ],
)
def test_a_run_stopped_in_training_resumes(name, learner, unstopped, cli, tmp_path):
    folder = released(name, tmp_path)
    with np.load(folder / f"schemes/{learner}/checkpoint.npz") as checkpoint:
        curve_so_far = json.loads(checkpoint["facts"].tobytes())["curve"]
    assert cli(*advised(cli("report", folder).stderr), "--no-report").returncode == 0

    run = iabsim.Run(folder)
    assert [event["episode"] for event in events(folder, "resumed")] == [2]
    curve = pd.DataFrame(run.table("learning")).drop(columns="scheme")
    assert curve.episode.tolist() == [0, 1, 2, 3]
    assert curve[:2].to_dict("records") == curve_so_far
    if unstopped:
        whole = pd.read_csv(released(unstopped, tmp_path) / "learning.csv")
        whole = whole[whole.scheme == learner].drop(columns="scheme")
        assert curve[whole.columns].to_numpy() == pytest.approx(whole.to_numpy(), rel=1e-4)
    if name != "stopped-batched":
        assert run.open_trace(learner, "training").is_complete
        assert_books_balance(run, learner, "training", 40)
    assert set(run.tables()) == {path.stem for path in folder.glob("*.csv")}
    assert cli("evaluate", folder, "--no-report").returncode == 0


def test_a_released_maddqn_plus_is_evaluated_with_the_network_that_it_trained(tmp_path):
    """The grants have changed a little since, but not what its UEs choose."""
    first = iabsim.Run(released("iab", tmp_path))
    again = iabsim.evaluate(first, {"schemes": ["maddqn-plus"]}, out=tmp_path / "again")
    then, now = (
        [row["cell"] for row in run.table("associations") if row["scheme"] == "maddqn-plus"]
        for run in (first, again)
    )
    assert now == then
    assert len(set(then)) > 1


def test_schemes_that_an_older_version_evaluated_are_evaluated_again(tmp_path):
    folder = released("stopped", tmp_path)
    old = json.loads((folder / "schemes/hl/result.json").read_text())
    resumed = iabsim.run(folder / "scenario.toml", out=folder, resume=True)
    fresh = iabsim.run(folder / "scenario.toml", {"schemes": ["hl"]}, out=tmp_path / "fresh")
    assert untimed(resumed.summary["schemes"]["hl"]) == untimed(fresh.summary["schemes"]["hl"])
    assert resumed.summary["schemes"]["hl"]["evaluation_wall_s"] != old["evaluation_wall_s"]
    assert any("0.1.0" in r and version("iabsim") in r for r in resumed.summary["remarks"])


def test_a_run_resumes_although_its_scenario_lacks_a_later_key(tmp_path):
    path = released("stopped-batched", tmp_path) / "scenario.toml"
    keys = tomllib.loads(path.read_text())
    del keys["activity"], keys["control"]["jitter_ms"]
    path.write_text(tomli_w.dumps(keys))
    resumed = iabsim.run(path, out=path.parent, resume=True)
    assert resumed.scenario["control"]["jitter_ms"] == 0


@pytest.mark.parametrize("model", ["paper", "umi"])
def test_the_first_command_resumes_unless_a_default_now_means_something_else(model, cli, tmp_path):
    path = released("stopped-batched", tmp_path) / "scenario.toml"
    path.write_text(path.read_text().replace('model = "paper"', f'model = "{model}"'))
    stored = tomllib.loads(path.read_text())
    typed = {name: stored[name] for name in ("training", "evaluation", "trace")}
    options = [*as_options(flatten(typed)), "--set", f"channel.model={model}", "--no-report"]
    done = cli("run", "tiny", *options, "--out", path.parent, "--resume")
    if model == "umi":
        assert "channel.blockage was independent" in done.stderr
        done = cli(*advised(done.stderr), "--no-report")
        assert iabsim.Run(path.parent).scenario["channel"]["blockage"] == "independent"
    assert done.returncode == 0
    assert [event["episode"] for event in events(path.parent, "resumed")] == [2]


def test_an_evaluation_without_its_agents_does_not_train_others(cli, tmp_path):
    folder = released("evaluated-without-agents", tmp_path)
    before = contents(folder)
    refused = cli("run", folder / "scenario.toml", "--out", folder, "--resume")
    assert refused.returncode == 2
    assert "another run's agents" in refused.stderr and "checkpoint.npz" in refused.stderr
    assert contents(folder) == before


def test_a_run_killed_before_its_label_was_written_resumes(tmp_path):
    folder = released("stopped", tmp_path / "whole")
    (tmp_path / "begun").mkdir()
    for name in (".lock", "scenario.toml", "nearest.py", "ranking.py"):
        (folder / name).rename(tmp_path / "begun" / name)
    assert iabsim.run(
        tmp_path / "begun/scenario.toml", out=tmp_path / "begun", resume=True
    ).results()
