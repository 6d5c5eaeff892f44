"""A sweep's runs as tasks, and the local processes that carry them out."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Protocol

import psutil  # type: ignore[import-untyped]
from joblib import Parallel, cpu_count, delayed, parallel_config

from iabsim.errors import SignalingDoesNotFit, UsageError
from iabsim.experiment.folder import Run
from iabsim.experiment.grid import Grid, Job
from iabsim.experiment.loading import Loaded
from iabsim.experiment.monitor import Monitor
from iabsim.experiment.plan import installed_memory_bytes
from iabsim.experiment.run import run
from iabsim.experiment.snapshot import keeping_off

ORPHAN_CHECK_EVERY_S = 0.2

Guard = Callable[[], AbstractContextManager[None]]


class Task(NamedTuple):
    """One run to carry out. Its paths are absolute, since a process that is reused may have another
    working folder."""

    job: Job
    load: Callable[[], Loaded]
    folder: Path
    trained: Path | None  # a finished run with the agents that this one would train


class Mishap(NamedTuple):
    """Why a run gave no results."""

    message: str
    is_unfit: bool = False  # its signaling does not fit, which is a finding and no failure


DIED = Mishap("Its process died, perhaps for want of memory.")


class Workers(Protocol):
    def carry_out(self, tasks: list[Task]) -> Iterator[tuple[Task, Mishap | None]]:
        """Yield each task as it ends."""


class LocalWorkers:
    """Processes on this machine. They write straight into the sweep's folder, and so continue from
    any checkpoints there."""

    def __init__(self, grid: Grid, jobs: int | None) -> None:
        fitting = min(cpu_count() // grid.threads, installed_memory_bytes() // grid.memory_bytes)
        self._count = min(jobs or max(fitting, 1), len(grid.jobs))
        self._guard = partial(keeping_off, grid.snapshot.originals, grid.snapshot.base.folder)

    def carry_out(self, tasks: list[Task]) -> Iterator[tuple[Task, Mishap | None]]:
        batches = [tasks]
        while batches:
            batch = batches.pop(0)
            waiting = {task.job: task for task in batch}
            try:
                with parallel_config("loky"):
                    parallel = Parallel(self._count, return_as="generator_unordered", batch_size=1)
                calls = (delayed(_run_here)(task, self._guard, os.getpid()) for task in batch)
                with closing(parallel(calls)) as outcomes:
                    for job, mishap in outcomes:
                        yield waiting.pop(job), mishap
            except BrokenProcessPool:
                # A death stops the whole batch and names no task, so the suspects run alone.
                left = list(waiting.values())
                if len(batch) == 1:
                    yield batch[0], DIED
                else:
                    batches += [*([task] for task in left[: self._count]), left[self._count :]]


def attempt(
    load: Callable[[], Loaded], folder: Path, trained: Path | None, guard: Guard = nullcontext
) -> Mishap | None:
    try:
        with guard():
            run(load(), folder, True, Monitor(), Run(trained) if trained else None)
    except (Exception, SystemExit) as error:
        return mishap_of(error)
    return None


def mishap_of(error: BaseException) -> Mishap:
    if isinstance(error, UsageError):
        return Mishap(str(error), isinstance(error, SignalingDoesNotFit))
    last_frames = traceback.extract_tb(error.__traceback__)[-1:]
    place = "".join(f" ({Path(frame.filename).name}:{frame.lineno})" for frame in last_frames)
    return Mishap(f"{type(error).__name__}: {error}{place}")


def _run_here(task: Task, guard: Guard, sweep_pid: int) -> tuple[Job, Mishap | None]:
    if os.getpid() != sweep_pid:
        _serve(sweep_pid)
    return task.job, attempt(task.load, task.folder, task.trained, guard)


@cache
def _serve(sweep_pid: int) -> None:
    """Set up a worker process: it leaves Ctrl-C to the sweep, and ends when the sweep does. A
    worker that lived on would keep its run folder locked."""

    def watch() -> None:
        # Not by os.getppid, which on Windows goes on naming a parent that has ended.
        with suppress(psutil.NoSuchProcess):
            sweep = psutil.Process(sweep_pid)
            while sweep.is_running() and sweep.status() != psutil.STATUS_ZOMBIE:
                time.sleep(ORPHAN_CHECK_EVERY_S)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
