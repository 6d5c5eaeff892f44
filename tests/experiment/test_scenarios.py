import resource
import subprocess
import sys
import tomllib

import numpy as np
import pytest

import iabsim
from iabsim.experiment.bundled import bundled_scenarios
from iabsim.experiment.loading import parse_values

BAD_FILES = {
    "control.loss = 0,1\nseed = 1": ["line 1", "'control.loss = 0,1'", "a decimal point"],
    "seed =\u00a01": [r"'seed =\xa01'"],
    "seed = 1.5": ["seed: 1.5", "a whole number"],
    'backhaul.blocks = "30"': ["backhaul.blocks", "without quotes"],
    'schemes = "hl"': ["schemes", "square brackets"],
    "control = 3": ["control", "table of keys"],
    "control.loss = 2": ["control.loss: 2", "at most 1"],
    "control.loss = nan": ["control.loss: nan", "finite"],
    "topology.ues = [[1, inf]]": ["topology.ues: inf", "finite"],
    "topology.ues = 2.5": ["topology.ues", "a whole number, or a list"],
    "control.los = 0.1": ["control.los:", "Did you mean 'control.loss'?"],
    "loss = 0.1": ["Did you mean 'control.loss'?"],
    '"\\u001b[2J" = 1': [r"\x1b[2J: unknown key"],
    'training.recipe = "papr"': ["training.recipe", "'tuned' or 'paper'"],
    'schemes = ["madqn"]': ["Did you mean 'maddqn'?"],
    'schemes = ["iabsim.absent:Mine"]': ["importing 'iabsim.absent' failed"],
    'system = "iba"': ["system", "iab"],
    "evaluation.control.los = 0.1": ["Did you mean 'evaluation.control.loss'?"],
    "evaluation.control.loss = 7": ["evaluation.control.loss: 7", "at most 1"],
    "evaluation.topology.ues = 7": ["evaluation.topology", "Only [control] and [channel]"],
    "training.hidden = [100_000, 100_000]": ["GB of memory", "training.hidden"],
}


def assert_refused(done, words, folder, files=()):
    assert (done.returncode, done.stdout) == (2, "")
    for word in words:
        assert word in done.stderr
    assert [path.name for path in folder.iterdir()] == list(files)


@pytest.mark.parametrize("text", BAD_FILES)
def test_a_bad_scenario_is_refused_with_the_key_and_the_fix(text, cli, tmp_path):
    (tmp_path / "bad.toml").write_text(text, encoding="utf-8")
    assert_refused(cli("run", "bad.toml"), BAD_FILES[text], tmp_path, ["bad.toml"])


@pytest.mark.parametrize(
    "command, words",
    [
        ("run absent.toml", ["no scenario file 'absent.toml'"]),
        ("run tny", ["Did you mean 'tiny'?"]),
        ("run tiny --set control.loss", ["KEY=VALUE"]),
        ("run tiny --set topology.ues.count=3", ["'ues' is a value"]),
        ("run tiny --seed -1", ["seed: -1", "at least 0"]),
        ("evaluate .", ["not a run folder"]),
        ("sweep tiny --vary control.loss=0,2", ["At control.loss=2, seed=1", "at most 1"]),
        ("sweep tiny --vary control.los=0", ["Did you mean 'control.loss'?"]),
        ("sweep tiny --vary control.loss=0,", ["lacks a value"]),
        ("sweep tiny --vary control.loss=0,0", ["twice"]),
        ("sweep tiny --vary control.loss=0 --vary control.loss=1", ["Give it once"]),
        ("sweep tiny --vary control.loss=0 --set control.loss=1", ["both --vary and --set"]),
        ("sweep tiny --vary seed=1,2", ["--seeds N"]),
        (
            "sweep tiny --zip --vary control.loss=0,1 --vary topology.ues=3",
            ["the same number of values"],
        ),
        ("sweep tiny --seeds 0", ["--seeds", "1 or more"]),
        ("sweep tiny --seeds 1000000000", ["the limit is 10,000"]),
        ("sweep tiny --jobs 0", ["--jobs", "1 or more"]),
    ],
)
def test_a_bad_command_is_refused(command, words, cli, tmp_path):
    assert_refused(cli(*command.split()), words, tmp_path)


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_cuda_without_a_device_is_refused(command, cli, monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    done = cli(command, "tiny", "--set", "training.device=cuda")
    assert_refused(done, ["no CUDA device", 'training.device = "cpu"'], tmp_path)


def test_a_billion_ues_are_refused_within_2_gb(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "iabsim", "run", "tiny", "--set", "topology.ues=1000000000"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9)),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert_refused(done, ["topology.ues", "at most 10000"], tmp_path)


@pytest.mark.parametrize("change", [{"topology.ues": 4}, {"topology": {"ues": np.int64(4)}}])
def test_overriding_a_nested_key_keeps_its_siblings(change):
    topology = iabsim.load("tiny", change).scenario.topology
    assert (topology.ues, topology.sbs, topology.radius_m) == (4, 3, 80)


def test_a_file_from_windows_reads_the_same(tmp_path):
    text = bundled_scenarios()["tiny"].read_text()
    (tmp_path / "tiny.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert iabsim.load(tmp_path / "tiny.toml").scenario == iabsim.load("tiny").scenario


@pytest.mark.parametrize("name", bundled_scenarios())
def test_what_check_prints_is_the_same_scenario(name, cli):
    printed = cli("check", name).stdout
    assert iabsim.load(tomllib.loads(printed)).scenario == iabsim.load(name).scenario


@pytest.mark.parametrize(
    "text, values",
    [
        ("1, 2.5,true", [1, 2.5, True]),
        ("on-change,auto,12", ["on-change", "auto", 12]),
        ("[32],[64, 64],[]", [[32], [64, 64], []]),
        ("[hl,mine:Mine],[sl]", [["hl", "mine:Mine"], ["sl"]]),
        ("\"a,[b\",'c,d'", ["a,[b", "c,d"]),
        ('[{node="mbs", superframes=2}],[]', [[{"node": "mbs", "superframes": 2}], []]),
    ],
)
def test_values_split_only_at_the_outer_commas(text, values):
    assert parse_values(text) == values
