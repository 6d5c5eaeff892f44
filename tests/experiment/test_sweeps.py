import csv
import os
import shlex
import signal
import socket
import subprocess
import sys

import pytest
from experiment.clusters import worker_processes
from experiment.comparing import (
    SMALL,
    UNTRAINED,
    as_options,
    contents,
    events,
    untimed,
)
from experiment.own_scheme import write_scenario

import iabsim
from iabsim.experiment.monitor import Monitor

VARY = {"topology.ues": [4, 5], "evaluation.control.loss": [0.0, 0.3]}
KEYS = SMALL | {"seed": 7, "schemes": ["maddqn", "mine:Mine"], "topology.sbs": 3}


def sweep_in(folder, **options):
    return iabsim.sweep(write_scenario(folder), VARY, KEYS, seeds=2, out=folder / "out", **options)


def everything(sweep):
    folders = [contents(run.path) for point in range(4) for run in sweep.runs(point)]
    return sweep.summary, [untimed(row) for row in sweep.results()], folders


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return sweep_in(tmp_path_factory.mktemp("serial"), jobs=1)


def test_the_table_has_a_row_for_each_point_seed_and_scheme(serial):
    rows = serial.results()
    assert [tuple(row.values())[:5] for row in rows] == [
        (point, ues, loss, seed, scheme)
        for point, (ues, loss) in enumerate([(4, 0), (4, 0.3), (5, 0), (5, 0.3)])
        for seed in (7, 8)
        for scheme in ("maddqn", "mine:Mine")
    ]
    assert list(rows[0])[:5] == ["point", *VARY, "seed", "scheme"]
    for row in rows:
        summary = iabsim.Run(serial.path / row["run"]).summary
        assert summary["schemes"][row["scheme"]].items() <= row.items()
        assert (row["bound_gbps"], row["seed"]) == (summary["bound_gbps"], summary["seed"])
    expected = {"format": 1, "varied": list(VARY), "zipped": False, "seeds": [7, 8], "failures": []}
    assert (expected | {"metrics": summary["metrics"]}).items() <= serial.summary.items()


def test_points_that_differ_in_evaluation_train_once_and_equal_a_lone_run(serial, tmp_path):
    episodes = [[len(events(run.path, "episode")) for run in serial.runs(n)] for n in range(4)]
    assert episodes == [[4, 4], [0, 0], [4, 4], [0, 0]]
    point = {"topology.ues": 5, "evaluation.control.loss": 0.3, "seed": 8}
    alone = iabsim.run(write_scenario(tmp_path), KEYS | point, out=tmp_path / "alone")
    assert untimed(serial.runs(3)[1].summary) == untimed(alone.summary)


def test_only_a_learners_own_option_makes_it_train_again(tmp_path):
    vary = {"scheme.maddqn.link_states": ["packed", "local"], "scheme.a3.hysteresis_db": [1, 5]}
    sweep = iabsim.sweep("tiny", vary, SMALL | {"schemes": ["maddqn", "a3"]}, jobs=1, out=tmp_path)
    runs = [sweep.runs(point)[0] for point in range(4)]
    assert [len(events(run.path, "episode")) for run in runs] == [4, 0, 4, 0]
    assert [run.summary["options"]["a3"]["hysteresis_db"] for run in runs] == [1, 5, 1, 5]


def test_points_with_one_seed_share_the_nodes_that_they_can(serial):
    fewer, more = (serial.runs(point)[0].table("nodes") for point in (0, 2))
    assert more[:-1] == fewer != serial.runs(0)[1].table("nodes")


def test_only_the_first_seed_is_traced_unless_asked(serial, tmp_path):
    assert [any(run.path.rglob("*.msgpack")) for run in serial.runs(1)] == [True, False]
    with pytest.raises(iabsim.UsageError, match=r"evaluate .*seed-8 --set trace\.record=eval"):
        serial.runs(1)[1].open_trace("maddqn")
    keys = UNTRAINED | {"trace.record": "evaluation"}
    asked = iabsim.sweep("tiny", None, keys, seeds=2, jobs=1, out=tmp_path)
    assert [any(run.path.rglob("*.msgpack")) for run in asked.runs(0)] == [True, True]


def test_a_varied_recipe_keeps_what_was_set(tmp_path):
    keys = {"training.minibatch": 256}  # which is also the tuned recipe's
    scenario = write_scenario(tmp_path)
    sweep = iabsim.sweep(scenario, {"training.recipe": ["paper"]}, keys, out=tmp_path / "out")
    training = sweep.runs(0)[0].scenario["training"]
    assert (training["minibatch"], training["hidden"]) == (256, [400, 350, 300])


def test_two_jobs_give_what_one_does(serial, tmp_path):
    assert everything(sweep_in(tmp_path, jobs=2)) == everything(serial)


def test_a_dask_cluster_gives_what_one_job_does(serial, tmp_path):
    def hide_the_scheme(*_):
        (tmp_path / "mine.py").unlink(missing_ok=True)

    (tmp_path / "elsewhere").mkdir()
    with worker_processes(2, tmp_path / "elsewhere") as address:
        remote = sweep_in(tmp_path, scheduler=address, progress=hide_the_scheme)
        scenario = write_scenario(tmp_path, "raise RuntimeError(os.getcwd())")
        failed = iabsim.sweep(scenario, scheduler=address, out=tmp_path / "failed")
    assert everything(remote) == everything(serial)
    assert "elsewhere" in failed.failures[0]["error"]


def test_a_scheduler_that_does_not_answer_is_refused(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("iabsim.experiment.cluster.CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused = cli("sweep", "tiny", "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert refused.returncode == 2
    assert "No Dask scheduler answers" in refused.stderr
    assert not list(tmp_path.iterdir())


def test_zip_pairs_values_and_the_closing_table_gives_intervals(cli, tmp_path):
    varied = ("--vary", "topology.sbs=2,[[0,9],[9,0]]", "--vary", "channel.shadowing=off,per-link")
    done = cli("sweep", "tiny", *varied, "--zip", "--seeds=2", "--jobs=1", *as_options(UNTRAINED))
    with (tmp_path / "runs/tiny-sweep/results.csv").open() as file:
        rows = list(csv.DictReader(file))
    pairs = [(row["topology.sbs"], row["channel.shadowing"]) for row in rows[::2]]
    assert pairs == [("2", "off"), ("[[0, 9], [9, 0]]", "per-link")]
    one, other = (float(row["throughput_gbps"]) for row in rows[:2])
    # Student's t for one degree of freedom is 12.706.
    assert f"{(one + other) / 2:.1f} ± {12.7062 * abs(one - other) / 2:.1f}" in done.stdout


@pytest.mark.parametrize(
    "jobs, mishap, told", [(1, "1 / 0", "ZeroDivisionError"), (2, "os._exit(9)", "process died")]
)
def test_a_failed_run_is_reported_and_resuming_repeats_only_it(jobs, mishap, told, cli, tmp_path):
    flag = tmp_path / "broken"
    flag.touch()
    write_scenario(tmp_path, f"if seed == 2 and Path({str(flag)!r}).exists(): {mishap}")
    done = cli("sweep", "own.toml", "--seeds", 3, "--jobs", jobs)
    sweep = iabsim.Sweep("runs/own-sweep")
    assert done.returncode == 1
    assert "Failed at seed=2" in done.stderr
    assert [(failure["seed"], told in failure["error"]) for failure in sweep.failures] == [
        (2, True)
    ]
    assert [row["seed"] for row in sweep.results()] == [1, 3]

    flag.unlink()
    log = (sweep.path / "point-0/seed-1/run.log").read_text()
    assert cli("sweep", "own.toml", "--seeds", 4, "--jobs", 1, "--resume").returncode == 0
    assert [row["seed"] for row in sweep.results()] == [1, 2, 3, 4]
    assert (sweep.path / "point-0/seed-1/run.log").read_text() == log


def test_resuming_continues_from_a_checkpoint(serial, monkeypatch, tmp_path):
    def stop_after_a_checkpoint(monitor, event, **facts):
        if event == "checkpoint" and facts["episodes"] == 2:
            raise KeyboardInterrupt

    keys = KEYS | {"training.checkpoint_every_s": 0, "topology.ues": 4}
    scenario, options = write_scenario(tmp_path), {"jobs": 1, "out": tmp_path / "out"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Monitor, "log", stop_after_a_checkpoint)
        iabsim.sweep(scenario, None, keys, **options)
    assert not iabsim.Sweep(tmp_path / "out").summary["finished"]
    (run,) = iabsim.sweep(scenario, None, keys, resume=True, **options).runs(0)
    assert [event["episode"] for event in events(run.path, "episode")] == [2, 3]
    assert untimed(run.summary) == untimed(serial.runs(0)[0].summary)


def test_ctrl_c_prints_a_command_that_finishes_the_sweep(cli, tmp_path):
    # As a terminal does, to every process of the sweep's own group.
    interrupt = "Path('once').unlink(); os.killpg(0, signal.SIGINT); signal.pause()"
    write_scenario(tmp_path, f"if seed == 2 and Path('once').exists(): {interrupt}")
    (tmp_path / "once").touch()
    stopped = subprocess.run(
        [sys.executable, "-m", "iabsim", "sweep", "own.toml", "--seeds=2", "--jobs=2"],
        preexec_fn=lambda: (os.setsid(), signal.signal(signal.SIGINT, signal.SIG_DFL)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert stopped.returncode == 130
    command = shlex.split(stopped.stderr.partition("Resume with:\n")[2].splitlines()[0])
    assert cli(*command[1:], "--jobs=1").returncode == 0
    assert [row["seed"] for row in iabsim.Sweep("runs/own-sweep").results()] == [1, 2]


@pytest.mark.parametrize(
    "changes, told",
    [
        ({"resume": False}, "never overwrites"),
        ({"seeds": 1}, "its seeds were 7 to 8"),
        ({"vary": {"topology.ues": [4]}}, "its points were"),
        ({"overrides": KEYS | {"control.retries": 0}}, "control.retries was 2, not 0"),
    ],
)
def test_another_sweep_cannot_use_the_folder(changes, told, serial):
    same = {"vary": VARY, "overrides": KEYS, "seeds": 2, "out": serial.path, "resume": True}
    before = contents(serial.path)
    with pytest.raises(iabsim.UsageError, match=told):
        iabsim.sweep(serial.path.parent / "own.toml", **same | changes)
    assert contents(serial.path) == before
