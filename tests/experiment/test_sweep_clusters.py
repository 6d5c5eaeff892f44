"""Sweeps on a Dask cluster of the test's own, which loses workers, gains them, or goes away."""

import os
import shlex

import pytest
from experiment.clusters import cluster_here, worker_processes
from experiment.comparing import UNTRAINED, as_options
from experiment.own_scheme import write_scenario

import iabsim
from iabsim.experiment import cluster as clustering
from iabsim.experiment import gathering, software

THREE_RUNS = ("sweep", "tiny", "--seeds=3", *as_options(UNTRAINED))


@pytest.fixture(autouse=True)
def _short_patience(monkeypatch):
    monkeypatch.setattr(clustering, "WORKER_TIMEOUT_S", 0.2)
    monkeypatch.setattr(clustering, "CONNECT_TIMEOUT_S", 2)
    monkeypatch.setattr(clustering, "POLL_EVERY_S", 0.01)


@pytest.fixture
def after_the_first_run(monkeypatch):
    def arrange(event):
        events, add_results = [event], gathering.Gathering.add_results

        def add_results_and_act(*arguments):
            add_results(*arguments)
            while events:
                events.pop()()

        monkeypatch.setattr(gathering.Gathering, "add_results", add_results_and_act)

    return arrange


@pytest.fixture
def odd_workers(monkeypatch):
    """By worker's name, what its software has that this machine's does not."""
    from distributed import Client

    oddities, run = {}, Client.run

    def run_oddly(client, *arguments, **options):
        workers = client.scheduler_info()["workers"]
        return {
            address: answer | oddities.get(workers.get(address, {}).get("name"), {})
            for address, answer in run(client, *arguments, **options).items()
        }

    monkeypatch.setattr(Client, "run", run_oddly)
    return oddities


def test_a_run_that_kills_its_workers_fails_and_the_others_finish(cli, tmp_path):
    in_the_client = f"assert os.getpid() != {os.getpid()}"
    write_scenario(tmp_path, f"{in_the_client}; seed == 1 and os._exit(9)")
    with worker_processes(2, tmp_path) as address:
        done = cli("sweep", "own.toml", "--seeds=3", "--scheduler", address)
    sweep = iabsim.Sweep("runs/own-sweep")
    assert done.returncode == 1
    assert [(f["seed"], "process died" in f["error"]) for f in sweep.failures] == [(1, True)]
    assert [row["seed"] for row in sweep.results()] == [2, 3]


def test_one_worker_of_one_thread_does_the_runs_itself(tmp_path):
    scenario = write_scenario(tmp_path, "import distributed; distributed.get_worker()")
    with cluster_here(1) as cluster:
        sweep = iabsim.sweep(scenario, scheduler=cluster.scheduler_address, out=tmp_path / "out")
    assert (sweep.failures, len(sweep.results())) == ([], 1)


def lose_the_worker(cluster):
    cluster.sync(cluster.workers[0].close)


def lose_the_scheduler(cluster):
    cluster.close()


@pytest.mark.parametrize(
    "lose, advice",
    [(lose_the_scheduler, "`dask scheduler`"), (lose_the_worker, "`dask worker tcp")],
)
def test_losing_the_cluster_gives_a_command_that_resumes(lose, advice, cli, after_the_first_run):
    with cluster_here(1) as cluster:
        after_the_first_run(lambda: lose(cluster))
        stopped = cli(*THREE_RUNS, "--out=-dash", "--scheduler", cluster.scheduler_address)
    assert stopped.returncode == 2
    assert advice in stopped.stderr
    assert "permissions" not in stopped.stderr
    assert [row["seed"] for row in iabsim.Sweep("-dash").results()] == [1]

    command = shlex.split(stopped.stderr.partition("resume with: ")[2].splitlines()[0])
    with cluster_here(1) as cluster:
        assert cli(*command[1:], "--scheduler", cluster.scheduler_address).returncode == 0
    assert [row["seed"] for row in iabsim.Sweep("-dash").results()] == [1, 2, 3]


@pytest.mark.parametrize("part", ["iabsim source", "numpy"])
def test_a_worker_with_other_software_is_refused(part, cli, odd_workers, tmp_path):
    odd_workers[0] = {part: "other"}
    with cluster_here(1) as cluster:
        refused = cli(*THREE_RUNS, "--scheduler", cluster.scheduler_address)
    assert refused.returncode == 2
    assert f"has {part} other instead of" in refused.stderr
    assert not list(tmp_path.iterdir())


def test_of_the_workers_that_join_later_only_a_like_one_gets_runs(
    cli, odd_workers, after_the_first_run
):
    def replace_the_worker():
        cluster.scale(3)
        cluster.wait_for_workers(3)
        cluster.sync(cluster.workers[0].close)

    odd_workers[1] = {"torch": "1.0"}
    with cluster_here(1) as cluster:
        after_the_first_run(replace_the_worker)
        done = cli(*THREE_RUNS, "--scheduler", cluster.scheduler_address)
        runs = [cluster.workers[name].state.executed_count for name in (1, 2)]
    assert (done.returncode, runs) == (0, [0, 2])
    assert done.stderr.count("has torch 1.0 instead of") == 1


def test_the_digest_follows_the_code_and_not_its_line_endings(tmp_path):
    def digest_of(code, name="deep/rates.py"):
        package = tmp_path / str(len(list(tmp_path.iterdir())))
        (package / "deep").mkdir(parents=True)
        (package / name).write_bytes(code)
        return software.source_digest(package)

    assert digest_of(b"x = 1\n") == digest_of(b"x = 1\r\n") != digest_of(b"x = 2\n")
    assert digest_of(b"x = 1\n") != digest_of(b"x = 1\n", "rates.py")
