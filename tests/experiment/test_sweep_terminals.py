"""Sweeps under other terminals and operating systems. Windows is played by mocks."""

import io
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from experiment.comparing import UNTRAINED, as_options
from experiment.own_scheme import write_scenario
from filelock import FileLock

import iabsim
from iabsim.experiment import loading
from iabsim.experiment.monitor import Monitor
from iabsim.report.page import read_page

SWEEP = ("sweep", "tiny", "--jobs=1", *as_options(UNTRAINED))


@pytest.fixture
def in_ascii(cli, monkeypatch):
    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
            assert cli(*arguments).returncode == 0
        return terminal.buffer.getvalue().decode("ascii")

    return run


@pytest.fixture
def ctrl_c_in_the_first_run(monkeypatch):
    def interrupt(*_, **__):
        monkeypatch.setattr(Monitor, "log", log)
        raise KeyboardInterrupt

    log = Monitor.log
    monkeypatch.setattr(Monitor, "log", interrupt)


def test_an_ascii_terminal_gets_an_aligned_table(in_ascii):
    rule, row = in_ascii(*SWEEP, "--seeds=2").splitlines()[-2:]
    assert row.count("+/-") == 6
    assert len(row) == len(rule)


def test_what_check_prints_in_ascii_is_still_the_scenario(in_ascii, tmp_path):
    write_scenario(tmp_path)
    (tmp_path / "mine.py").rename(tmp_path / "müller.py")
    printed = in_ascii("check", "own.toml", "--set=schemes=[müller:Mine]")
    assert tomllib.loads(printed)["schemes"] == ["müller:Mine"]


def test_a_file_name_that_the_locale_cannot_decode_ends_no_sweep(in_ascii, tmp_path):
    name = os.fsdecode(b"caf\xe9.csv")
    try:
        (tmp_path / name).write_text("x,y\n10,0")
    except OSError:
        pytest.skip("This file system takes only UTF-8 names.")
    in_ascii(*SWEEP, f"--vary=topology.sbs={name},2", "--out=out")
    names = [row["topology.sbs"] for row in iabsim.Sweep("out").results()]
    assert names == [read_page(tmp_path / "out").intervals[0]["topology.sbs"], 2]


def test_long_values_show_where_they_differ(cli):
    sites = [[[10, y_m] for y_m in (*range(8), middle, *range(8, 16))] for middle in (77, 55)]
    done = cli(*SWEEP, "--vary", f"topology.sbs={sites[0]},{sites[1]}")
    first, second = done.stdout.splitlines()[-2:]
    assert "[10, 77]" in first
    assert "[10, 55]" in second


def test_many_seeds_begin_at_once(cli, ctrl_c_in_the_first_run, monkeypatch):
    build, built = loading.build, []
    monkeypatch.setattr(loading, "build", lambda *given: built.append(1) or build(*given))
    stopped = cli(*SWEEP, "--seeds=10000")
    assert "Runs: 0/10000" in stopped.stderr
    assert 0 < len(built) < 10


def test_advised_commands_work_for_a_folder_named_with_a_dash(cli, ctrl_c_in_the_first_run):
    def advised(done):
        return shlex.split(done.stderr.splitlines()[-1])[1:]

    resumed = cli(*advised(cli("sweep", "--out=-dash", *SWEEP[2:], "--", "tiny")))
    assert resumed.returncode == 0
    assert len(iabsim.Sweep("-dash").results()) == 1
    assert advised(resumed) == ["report", "./-dash"]


def test_on_windows_commands_are_quoted_for_its_shell(cli, ctrl_c_in_the_first_run, monkeypatch):
    monkeypatch.setattr("iabsim.experiment.advice.sys", type("Windows", (), {"platform": "win32"}))
    assert '--out "my runs" --resume' in cli(*SWEEP, "--out=my runs").stderr
    assert 'iabsim report "my runs"' in cli(*SWEEP, "--out=my runs", "--resume").stderr


def test_a_table_that_a_spreadsheet_holds_open_loses_no_results(cli, monkeypatch, tmp_path):
    def replace_unless_open(path, goal):
        if Path(goal).name == "results.csv":
            raise PermissionError(13, "Access is denied")
        return replace(path, goal)

    assert cli(*SWEEP, "--out=out").returncode == 0
    more, replace = (*SWEEP, "--out=out", "--seeds=3", "--resume"), Path.replace
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_unless_open)
        held = cli(*more)
    assert held.returncode == 0
    assert "results.csv is out of date" in held.stderr
    rows = iabsim.Sweep("out").results()
    assert [row["seed"] for row in rows] == [1, 2, 3]

    assert "out of date" not in cli(*more).stderr
    assert [path.name for path in (tmp_path / "out").glob("*.csv")] == ["results.csv"]
    assert iabsim.Sweep("out").results() == rows


def test_workers_end_with_a_killed_sweep_although_their_parents_id_stays(tmp_path):
    orphaned = (
        "sweep = os.getppid(); os.getppid = lambda: sweep; os.kill(sweep, signal.SIGKILL); "
        "import time; time.sleep(20); os._exit(0)"
    )
    write_scenario(tmp_path, f"if seed == 1: {orphaned}")
    command = [sys.executable, "-m", "iabsim", "sweep", "own.toml", "--seeds=2", "--jobs=2"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as sweep:
        assert sweep.wait(timeout=120) == -9
    with FileLock(tmp_path / "runs/own-sweep/point-0/seed-1/.lock", timeout=10):
        pass
