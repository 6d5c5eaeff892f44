"""Where a sweep's runs are carried out: in local processes, or on a Dask cluster."""

import os
import shutil
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from joblib import Parallel, cpu_count, delayed, parallel_config

from iabsim.errors import UsageError
from iabsim.experiment.destination import LOCK_FILE
from iabsim.experiment.files import write_bytes
from iabsim.experiment.folder import SCENARIO_FILE, Run, checkpoint_path
from iabsim.experiment.grid import Grid, Job
from iabsim.experiment.loading import Loaded
from iabsim.experiment.monitor import Monitor
from iabsim.experiment.plan import installed_memory_bytes
from iabsim.experiment.run import run

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 60
ORPHAN_CHECK_EVERY_S = 0.2
DIED = "Its process died, perhaps for want of memory."

Files = dict[str, bytes]  # by path within a folder
_one_run_at_a_time = threading.Lock()  # torch's threads and sys.path belong to the whole process


class Task(NamedTuple):
    job: Job
    folder: Path
    trained: Path | None  # a finished run with the agents that this one would train


class Outcome(NamedTuple):
    position: int  # of the task in its batch
    error: str | None
    files: Files | None = None  # the run folder, if it was written on another machine


class LocalWorkers:
    """Write straight into the sweep's folder, and so continue from its checkpoints."""

    deaths: tuple[type[Exception], ...] = (BrokenProcessPool,)

    def __init__(self, count: int) -> None:
        self.count = count

    def carry_out(self, tasks: list[Task]) -> Iterator[tuple[Task, str | None]]:
        """Yield each task as it ends, with its error if it failed."""
        batches = [tasks]
        while batches:
            batch = batches.pop(0)
            waiting = dict(enumerate(batch))
            try:
                with closing(self._start(batch)) as outcomes:
                    for position, error, files in outcomes:
                        if files:
                            _replace_folder(batch[position].folder, files)
                        yield waiting.pop(position), error
            except self.deaths:
                # A death stops the whole batch and names no task, so the suspects run alone.
                left = list(waiting.values())
                if len(batch) == 1:
                    yield batch[0], DIED
                else:
                    batches += [*([task] for task in left[: self.count]), left[self.count :]]

    def _start(self, batch: list[Task]) -> Any:
        parallel = Parallel(self._joblib_jobs(), return_as="generator_unordered", batch_size=1)
        return parallel(self._call(position, task) for position, task in enumerate(batch))

    def _joblib_jobs(self) -> int:
        return self.count

    def _call(self, position: int, task: Task) -> Any:
        # A reused process may stand in another working folder.
        loaded = task.job.loaded._replace(folder=task.job.loaded.folder.resolve())
        trained = task.trained and task.trained.resolve()
        return delayed(_run_here)(position, loaded, task.folder.resolve(), trained, os.getpid())


class ClusterWorkers(LocalWorkers):
    """Share no disk with the sweep: each gets its inputs, and sends its run folder back."""

    def __init__(self, count: int, death: type[Exception]) -> None:
        super().__init__(count)
        self.deaths = (death,)

    def _joblib_jobs(self) -> int:
        return max(self.count, 2)  # joblib would carry out a single job on this machine

    def _call(self, position: int, task: Task) -> Any:
        agents = {}
        if task.trained:
            checkpoints = (checkpoint_path(task.trained, name) for name in task.job.learners)
            agents = _read_files(task.trained, [task.trained / SCENARIO_FILE, *checkpoints])
        return delayed(_run_elsewhere)(position, task.job, agents)


@contextmanager
def hire(grid: Grid, jobs: int | None, scheduler: str | None) -> Iterator[LocalWorkers]:
    if scheduler is not None:
        with _cluster(scheduler) as workers:
            yield workers
        return
    threads = max(job.loaded.scenario.training.threads for job in grid.jobs)
    fitting = min(cpu_count() // threads, installed_memory_bytes() // grid.memory_bytes)
    with parallel_config("loky"):
        yield LocalWorkers(min(jobs or max(fitting, 1), len(grid.jobs)))


@contextmanager
def _cluster(address: str) -> Iterator[ClusterWorkers]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError("--scheduler needs Dask. Install iabsim's `cluster` extra.") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"No Dask scheduler answers at '{address}' ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError:
            raise UsageError(
                f"The scheduler has no workers. Start some with `dask worker {address}`."
            ) from None
        versions = client.run(version, "iabsim", on_error="return")
        if unlike := [name for name, found in versions.items() if found != version("iabsim")]:
            raise UsageError(f"Install iabsim {version('iabsim')} on the worker at {unlike[0]}.")
        with parallel_config("dask", client=client):
            yield ClusterWorkers(len(versions), KilledWorker)


def _run_here(
    position: int, loaded: Loaded, folder: Path, trained: Path | None, sweep_pid: int
) -> Outcome:
    if os.getpid() != sweep_pid:
        _serve(sweep_pid)
    return Outcome(position, _attempt(loaded, folder, trained))


def _run_elsewhere(position: int, job: Job, agents: Files) -> Outcome:
    with _one_run_at_a_time, TemporaryDirectory(prefix="iabsim-") as scratch:
        schemes, trained, folder = (Path(scratch, name) for name in ("schemes", "trained", "run"))
        _write_files(schemes, job.sources)
        _write_files(trained, agents)
        error = _attempt(job.loaded._replace(folder=schemes), folder, trained if agents else None)
        if error:
            return Outcome(position, error)
        paths = [path for path in folder.rglob("*") if path.is_file() and path.name != LOCK_FILE]
        return Outcome(position, None, _read_files(folder, paths))


def _attempt(loaded: Loaded, folder: Path, trained: Path | None) -> str | None:
    try:
        run(loaded, folder, True, Monitor(), Run(trained) if trained else None)
    except UsageError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__}: {error} ({Path(place.filename).name}:{place.lineno})"
    return None


@cache
def _serve(sweep_pid: int) -> None:
    """Leave Ctrl-C to the sweep, and end with it: an orphan would keep its run folder locked."""

    def watch() -> None:
        while os.getppid() == sweep_pid:
            time.sleep(ORPHAN_CHECK_EVERY_S)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _read_files(folder: Path, paths: list[Path]) -> Files:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        write_bytes(folder / name, content)


def _replace_folder(folder: Path, files: Files) -> None:
    """A finished run takes the place of whatever an earlier attempt left."""
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    _write_files(partial, files)
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)
