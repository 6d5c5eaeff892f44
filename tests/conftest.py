import subprocess
import sys

import pytest
from hypothesis import settings

import iabsim

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

BRIEF = {
    "training.episodes": 3,
    "training.superframes_per_episode": 40,
    "training.updates_per_episode": 2,
    "evaluation.superframes": 20,
}


@pytest.fixture(scope="session")
def brief():
    """Overrides that make any IAB scenario end at once."""
    return dict(BRIEF)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run of `tiny` with maddqn, hl and da. Tests must not change it."""
    overrides = BRIEF | {"schemes": ["maddqn", "hl", "da"]}
    return iabsim.run("tiny", overrides, out=tmp_path_factory.mktemp("tiny") / "run")


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs the command line in this process, from a scratch folder."""
    from iabsim.cli.app import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["iabsim", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(autouse=True)
def _wide_terminal(monkeypatch):
    """Ladders wrap to the terminal, whose width the tests must not inherit."""
    monkeypatch.setenv("COLUMNS", "100000")
