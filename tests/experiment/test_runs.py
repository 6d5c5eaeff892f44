import json
import os
import subprocess
import sys

import pytest
from experiment.comparing import (
    MISCHIEVOUS,
    SMALL,
    UNTRAINED,
    as_options,
    contents,
    events,
    untimed,
)

import iabsim

LOSSY = SMALL | {"control.loss": 0.1}
TRACE = "schemes/maddqn/evaluation-trace.msgpack"
PEAK_AFTER_EACH_LENGTH = """
import iabsim
for superframes in (2_000, 10_000):
    keys = {"schemes": ["hl"], "topology.ues": 2, "evaluation.superframes": superframes}
    iabsim.run("tiny", keys)
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return iabsim.run("tiny", LOSSY, out=tmp_path_factory.mktemp("first"))


def test_a_seed_fixes_everything_whatever_ran_in_between(first, tmp_path):
    other = iabsim.run("tiny", LOSSY | {"seed": 2, "training.threads": 2}, out=tmp_path / "other")
    assert contents(other.path)[TRACE] != contents(first.path)[TRACE]
    assert contents(iabsim.run("tiny", LOSSY, out=tmp_path / "again").path) == contents(first.path)


def test_a_run_begun_in_the_middle_of_another_changes_neither(first, tmp_path):
    def run_another(task, done, total, remark):
        if task.startswith("Training") and done == 2:
            iabsim.run("tiny", LOSSY, out=tmp_path / "inner")

    iabsim.run("tiny", LOSSY, out=tmp_path / "outer", progress=run_another)
    assert contents(tmp_path / "inner") == contents(tmp_path / "outer") == contents(first.path)


def test_the_hash_seed_changes_nothing(first, tmp_path):
    """This process has a random one, or the one it was given; the child gets another."""
    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    command = [sys.executable, "-m", "iabsim", "run", "tiny", *as_options(LOSSY), "--no-report"]
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    subprocess.run(command, env=environment, cwd=tmp_path, check=True, capture_output=True)
    assert contents(tmp_path / "runs/tiny") == contents(first.path)


def test_the_saved_scenario_reproduces_the_run(first, tmp_path):
    again = contents(iabsim.run(first.path / "scenario.toml", out=tmp_path).path)
    again["summary.json"]["name"] = "tiny"
    assert again == contents(first.path)


@pytest.mark.parametrize("record", ["off", "all"])
def test_tracing_changes_no_result(record, first, tmp_path):
    run = iabsim.run("tiny", LOSSY | {"trace.record": record}, out=tmp_path)
    ours, theirs = (
        {name: data for name, data in contents(path).items() if "trace" not in name}
        for path in (run.path, first.path)
    )
    assert ours | {"scenario.toml": None} == theirs | {"scenario.toml": None}
    assert (tmp_path / TRACE).exists() == (record == "all")


def test_the_order_of_the_schemes_changes_no_result(first, tmp_path):
    run = iabsim.run("tiny", LOSSY | {"schemes": ["sl", "hl", "maddqn"]}, out=tmp_path)
    for scheme, figures in first.summary["schemes"].items():
        assert untimed(run.summary["schemes"][scheme]) == untimed(figures)


def test_the_summary_holds_the_means_of_the_superframes(first):
    for scheme, figures in first.summary["schemes"].items():
        rows = [row for row in first.table("superframes") if row["scheme"] == scheme]
        assert [row["superframe"] for row in rows] == list(range(10))
        for name in rows[0].keys() - {"scheme", "superframe"}:
            assert figures[name] == pytest.approx(sum(row[name] for row in rows) / 10)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_stays_flat_over_10_000_superframes(tmp_path):
    command = [sys.executable, "-c", PEAK_AFTER_EACH_LENGTH]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout
    short_kb, long_kb = map(int, printed.split())
    assert long_kb - short_kb < 3_000


def test_evaluating_unchanged_repeats_the_figures_without_training(first, cli, tmp_path):
    done = cli("evaluate", first.path, "--out", "again", "--json", "--no-report")
    assert untimed(json.loads(done.stdout)["schemes"]) == untimed(first.summary["schemes"])
    assert not events(tmp_path / "again", "episode")


def test_evaluating_equals_a_run_with_those_evaluation_keys(first, tmp_path):
    before = contents(first.path)
    tested = iabsim.evaluate(first, {"control.loss": 0.6}, out=tmp_path / "tested")
    direct = iabsim.run("tiny", LOSSY | {"evaluation.control.loss": 0.6}, out=tmp_path / "direct")
    assert tested.table("superframes") == direct.table("superframes") != first.table("superframes")
    assert tested.scenario == direct.scenario
    assert contents(first.path) == before


def test_nothing_is_overwritten(cli, tmp_path):
    command = ("run", "tiny", *as_options(UNTRAINED), "--no-report")
    assert [cli(*command).returncode, cli(*command, "--seed", 2).returncode] == [0, 0]
    assert [iabsim.Run(f"runs/{name}").summary["seed"] for name in ("tiny", "tiny-2")] == [1, 2]
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/mine.txt").write_text("mine")
    before = contents(tmp_path)
    for options in (["runs/tiny"], ["notes"], ["notes", "--resume"], ["notes/mine.txt"]):
        refused = cli(*command, "--out", *options)
        assert refused.returncode == 2
        assert "--out" in refused.stderr
    assert cli(*command, "--resume").returncode == 0
    assert contents(tmp_path) == before


def test_a_bundled_scenario_takes_a_scheme_from_the_working_folder(cli, tmp_path):
    (tmp_path / "mine.py").write_text(MISCHIEVOUS.replace("MISCHIEF", "pass"))
    options = ("--set", "schemes=[mine:Mine,hl]", "--set", "evaluation.superframes=5")
    done = cli("run", "tiny", *options, "--json", "--no-report")
    schemes = untimed(json.loads(done.stdout)["schemes"])
    assert schemes["mine:Mine"] == schemes["hl"]
    (tmp_path / "mine.py").unlink()
    assert cli("evaluate", "runs/tiny", "--no-report").returncode == 0


def test_a_reader_that_stops_reading_is_no_error(first):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-u", "-m", "iabsim", "overhead", first.path]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_debug_prints_every_transmission_and_leaves_the_results_alone(cli):
    done = cli(
        "run", "tiny", *as_options(UNTRAINED), "--log-level", "debug", "--json", "--no-report"
    )
    lines = [line for line in done.stderr.splitlines() if "[debug" in line]
    assert len(lines) == 10 * json.loads(done.stdout)["schemes"]["hl"]["control_messages"]
