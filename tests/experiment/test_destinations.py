"""Which folders iabsim writes into, and the commands that it advises for them."""

import shlex

import pytest
from experiment.comparing import (
    MISCHIEVOUS,
    UNTRAINED,
    advised,
    as_options,
    contents,
    files_limited_to,
    stop,
)

import iabsim
from iabsim.experiment import files

BRIEF = (*as_options(UNTRAINED), "--no-report")


@pytest.mark.parametrize(
    "other", ["ues.csv", "summary.json", "label.json", "run.log", "sweep.json", "report.html"]
)
def test_a_users_folder_is_not_resumed(other, cli, tmp_path):
    (tmp_path / "scenario.toml").write_text(cli("check", "tiny", *as_options(UNTRAINED)).stdout)
    (tmp_path / other).write_text('{"name": "mine", "format": 1}\n')
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    for command in (
        ["run", "scenario.toml", "--out", "."],
        ["run", "scenario.toml", "--out", ".", "--resume"],
        ["sweep", "scenario.toml", "--out", ".", "--resume"],
        ["overhead", "."],
        ["evaluate", "."],
    ):
        refused = cli(*command)
        assert refused.returncode == 2
        assert "--resume" not in refused.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("files_written", range(5))
def test_a_run_killed_between_its_first_files_resumes(files_written, monkeypatch, tmp_path):
    (tmp_path / "mine.py").write_text(MISCHIEVOUS.replace("MISCHIEF", "pass"))
    monkeypatch.chdir(tmp_path)
    keys, replacing, written = UNTRAINED | {"schemes": ["mine:Mine"]}, files.replacing, []

    def dying(path):
        if len(written) == files_written:
            path.with_name(f"{path.name}.partial").write_text("half")
            raise SystemExit
        written.append(path)
        return replacing(path)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(files, "replacing", dying)
        iabsim.run("tiny", keys, out="killed")
    resumed = iabsim.run("tiny", keys, out="killed", resume=True)
    assert contents(resumed.path) == contents(iabsim.run("tiny", keys, out="whole").path)


def test_a_run_that_had_no_room_to_begin_can_be_repeated(cli, tmp_path):
    with files_limited_to(500):
        refused = cli("run", "tiny", *BRIEF, "--out", "run")
    assert "repeat the command" in refused.stderr
    (tmp_path / "run/mine.txt").write_text("mine")
    assert cli("run", "tiny", *BRIEF, "--out", "run").returncode == 2
    (tmp_path / "run/mine.txt").unlink()
    assert cli("run", "tiny", *BRIEF, "--out", "run").returncode == 0


def test_the_advice_for_a_folder_in_use_works(tiny_run, cli, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        iabsim.run("tiny", UNTRAINED, out="-my run", progress=stop)
    refused = cli("evaluate", tiny_run.path, "--out=-my run")
    assert cli(*advised(refused.stderr), "--no-report").returncode == 0
    assert iabsim.Run("-my run").results()
    assert "--resume" not in cli("evaluate", tiny_run.path, "--out=-my run").stderr


def test_the_next_commands_work_for_a_name_that_begins_with_a_dash(cli, monkeypatch):
    monkeypatch.setattr("iabsim.api.write_report", lambda *_: "")
    monkeypatch.setattr("iabsim.report.page.write_report", lambda *_: "")
    steps = cli("run", "tiny", *BRIEF, "--out=-dash").stderr.partition("Next:\n")[2].splitlines()
    assert [cli(*advised(step)).returncode for step in steps] == [0, 0, 0, 0]
    opening = cli("trace", "./-dash", "--format", "pcapng", "--out=-a.pcapng").stderr
    assert shlex.split(opening)[-2:] == ["-r", "./-a.pcapng"]


def test_advice_on_windows_has_double_quotes(cli, monkeypatch):
    monkeypatch.setattr("iabsim.experiment.advice.sys", type("sys", (), {"platform": "win32"}))
    assert 'iabsim overhead "my run"' in cli("run", "tiny", *BRIEF, "--out", "my run").stderr
    assert iabsim.Run("my run").resume_command.endswith('--out "my run" --resume')
