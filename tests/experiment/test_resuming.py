import multiprocessing
import pickle
import random
import resource
import shlex
import shutil
import signal

import numpy as np
import pytest
from experiment.comparing import SMALL, as_options, contents, events
from experiment.crashing import run_until_killed
from filelock import FileLock

import iabsim
from iabsim.experiment.monitor import Monitor

EAGER = SMALL | {"training.episodes": 16, "training.checkpoint_every_s": 0}
ENGINES = {
    "emulator": EAGER | {"trace.record": "all", "trace.every_episodes": 2, "control.loss": 0.05},
    "batched": EAGER | {"training.engine": "batched"},
}
CHECKPOINT = "schemes/maddqn/checkpoint.npz"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    return {name: iabsim.run("tiny", keys, out=folder / name) for name, keys in ENGINES.items()}


@pytest.fixture
def ctrl_c(monkeypatch):
    """Arranges one Ctrl-C, as the log gets an event with these facts."""
    before, log = signal.signal(signal.SIGINT, signal.default_int_handler), Monitor.log

    def arrange(name, **wanted):
        def interrupting(monitor, event, **facts):
            log(monitor, event, **facts)
            if event == name and wanted.items() <= facts.items():
                monkeypatch.setattr(Monitor, "log", log)
                signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(Monitor, "log", interrupting)

    yield arrange
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_killed_three_times_equals_one_never_stopped(engine, undisturbed, tmp_path):
    processes, rng = multiprocessing.get_context("forkserver"), random.Random(engine)
    processes.set_forkserver_preload(["iabsim.api", "iabsim.iab.agents.trainer"])
    for _ in range(3):
        arguments = (ENGINES[engine], tmp_path, rng.randint(2, 3), rng.random())
        child = processes.Process(target=run_until_killed, args=arguments)
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
    assert not (tmp_path / "summary.json").exists()

    resumed = iabsim.run(tmp_path / "scenario.toml", out=tmp_path, resume=True)
    assert (tmp_path / "run.log").read_text().count('"resumed"') >= 1
    assert [row["episode"] for row in resumed.table("learning")] == list(range(16))
    assert contents(tmp_path) == contents(undisturbed[engine].path)


@pytest.mark.parametrize(
    "event, facts", [("episode", {"episode": 5}), ("evaluated", {"scheme": "hl"})]
)
def test_ctrl_c_prints_a_command_that_finishes_the_run(event, facts, ctrl_c, cli, tmp_path):
    keys = SMALL | {"training.episodes": 8}
    ctrl_c(event, **facts)
    stopped = cli("run", "tiny", *as_options(keys), "--out", "my run")
    assert (stopped.returncode, stopped.stdout) == (130, "")
    program, *arguments = shlex.split(stopped.stderr.splitlines()[-1])
    assert program == "iabsim"
    assert "--resume" in cli("evaluate", "my run").stderr

    assert cli(*arguments, "--no-report").returncode == 0
    assert [line["episode"] for line in events(tmp_path / "my run", "episode")] == list(range(8))
    assert contents(tmp_path / "my run") == contents(iabsim.run("tiny", keys).path)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_full_disk_is_explained_and_leaves_the_checkpoint_usable(engine, undisturbed, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(task, done, total, remark):
        if done == 4:
            resource.setrlimit(resource.RLIMIT_FSIZE, (8_000, limits[1]))

    try:
        with pytest.raises(iabsim.UsageError, match=r"no room to write.*iabsim run .* --resume"):
            iabsim.run("tiny", ENGINES[engine], out=tmp_path, progress=fill_the_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    iabsim.run("tiny", ENGINES[engine], out=tmp_path, resume=True)
    assert [event["episode"] for event in events(tmp_path, "resumed")] == [3]
    assert contents(tmp_path) == contents(undisturbed[engine].path)


def test_resuming_keeps_the_precision_that_auto_meant_at_first(ctrl_c, monkeypatch, tmp_path):
    keys = SMALL | {"training.dtype": "auto"}
    monkeypatch.setattr("iabsim.learning.hardware.fastest_dtype", lambda _: "float32")
    whole = iabsim.run("tiny", keys, out=tmp_path / "whole")
    ctrl_c("episode", episode=1)
    with pytest.raises(KeyboardInterrupt):
        iabsim.run("tiny", keys, out=tmp_path / "moved")
    monkeypatch.setattr("iabsim.learning.hardware.fastest_dtype", lambda _: "bfloat16")
    moved = iabsim.run("tiny", keys, out=tmp_path / "moved", resume=True)
    assert contents(moved.path) == contents(whole.path)


def test_resuming_under_another_scenario_names_the_difference(undisturbed):
    folder = undisturbed["batched"].path
    with pytest.raises(iabsim.UsageError, match="seed was 1, not 2"):
        iabsim.run("tiny", ENGINES["batched"] | {"seed": 2}, out=folder, resume=True)


def test_two_runs_cannot_write_one_folder(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(iabsim.UsageError, match="Another iabsim"):
        iabsim.run("tiny", SMALL, out=tmp_path)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("damage", ["pickled array", "pickle", "cut short", "lone array"])
def test_a_checkpoint_that_is_not_plain_arrays_is_refused(damage, undisturbed, cli, tmp_path):
    shutil.copytree(undisturbed["batched"].path, tmp_path / "run")
    path, trap = tmp_path / "run" / CHECKPOINT, Trap(tmp_path / "sprung")
    with np.load(path) as archive:
        arrays, whole = dict(archive), path.read_bytes()
    with path.open("wb") as file:
        match damage:
            case "pickled array":
                np.savez(file, **arrays | {"trial/prices": np.array([trap], object)})
            case "pickle":
                pickle.dump(trap, file)
            case "cut short":
                file.write(whole[:-100])
            case "lone array":
                np.save(file, np.zeros(3))
    refused = cli("evaluate", "run")
    assert refused.returncode == 2
    assert "checkpoint.npz is damaged" in refused.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize(
    "change, named",
    [
        ("topology.ues=7", "topology.ues is 7 here and was 6"),
        ("topology.sbs=4", "topology.sbs is 4 here and was 3"),
        ("backhaul.max_blocks_per_ue=5", "backhaul.max_blocks_per_ue is 5 here and was 6"),
        ("backhaul.blocks=60", "backhaul.max_blocks_per_ue is 12 here and was 6"),
        ("schemes=[maddqn-plus]", "did not train this scheme"),
        ("training.episodes=9", "evaluate does not train"),
    ],
)
def test_agents_that_do_not_fit_are_refused(change, named, undisturbed, cli, tmp_path):
    refused = cli("evaluate", undisturbed["batched"].path, "--set", change)
    assert refused.returncode == 2
    assert named in refused.stderr
    assert not list(tmp_path.iterdir())
