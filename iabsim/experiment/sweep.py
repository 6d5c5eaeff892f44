"""A whole sweep: carry out a grid's runs, training each set of agents once, and gather them."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from glob import escape
from pathlib import Path

from iabsim.errors import UsageError
from iabsim.experiment.advice import command_line
from iabsim.experiment.cluster import ClusterLost, connect
from iabsim.experiment.destination import DEFAULT_PARENT, choose_folder, holding
from iabsim.experiment.earlier import Earlier
from iabsim.experiment.files import object_in
from iabsim.experiment.folder import SCENARIO_FILE, SUMMARY_FILE, Run
from iabsim.experiment.gathering import Gathering
from iabsim.experiment.grid import Grid, Job
from iabsim.experiment.monitor import Progress
from iabsim.experiment.run import Interrupted, differences
from iabsim.experiment.software import installed_software
from iabsim.experiment.sweep_folder import SWEEP_FILE, Sweep, SweepHalted
from iabsim.experiment.workers import LocalWorkers, Task, Workers

WRITING_SHARE = 0.05  # the most of a sweep's time that goes to rewriting its table


def sweep(
    grid: Grid,
    out: Path | None,
    resume: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
    tell: Callable[[str], None],
) -> Sweep:
    """Carry out the grid's runs. `tell` is called with each remark for the user, and gets those on
    the scenario before any run begins."""
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs is {jobs}. Give 1 or more, or leave it out to use every core.")
    if jobs and scheduler:
        raise UsageError("--jobs counts local processes. Leave it out with --scheduler.")
    grid.check(scheduler is None, progress)
    name = f"{grid.name}-sweep"
    try:
        grid.effects.refuse_idle_keys()
    except UsageError:  # but one that an older iabsim began can be finished
        folders = [out] if out else DEFAULT_PARENT.glob(f"{escape(name)}*")
        if not resume or all(_differences(grid, folder) for folder in folders):
            raise
    for remark in grid.remarks:
        tell(remark)
    with ExitStack() as stack:
        workers: Workers = LocalWorkers(grid, jobs)
        if scheduler is not None:
            workers = stack.enter_context(connect(scheduler, tell))
        folder = out or choose_folder(name, resume, lambda old: not _differences(grid, old))
        way_to_resume = f"the same sweep, and {command_line('--out', folder, '--resume')}"
        is_begun = stack.enter_context(holding(folder, SWEEP_FILE, resume, way_to_resume))
        if is_begun and (unlike := _differences(grid, folder)):
            raise UsageError(
                f"{folder} was begun as another sweep: {'; '.join(unlike[:5])}. To resume it, "
                "restore what has changed; --set gives a key its old value. Or give --out a new "
                "folder."
            )
        try:
            if not is_begun or _make_way(grid, folder):
                _Sweeping(grid, folder, progress, tell).finish(workers)
        except KeyboardInterrupt:
            raise Interrupted(folder, way_to_resume) from None
        except ClusterLost as error:
            raise SweepHalted(str(error), folder, way_to_resume) from None
    return Sweep(folder)


def _differences(grid: Grid, folder: Path) -> list[str]:
    """What keeps this grid from resuming the sweep in `folder`. Only seeds may be added."""
    if not object_in(folder / SWEEP_FILE, "format", "points", "seeds"):
        return ["it is no sweep"]
    before, earlier = Sweep(folder).summary, Earlier(folder)
    if before["points"] != grid.points:
        return [f"its points were {before['points']!s:.200}"]
    if not set(before["seeds"]) <= set(grid.seeds):
        return [f"its seeds were {before['seeds'][0]} to {before['seeds'][-1]}"]
    for job in grid.jobs:
        run = folder / job.folder_name
        begun = run if (run / SCENARIO_FILE).is_file() else earlier.begun(job)
        if begun and (unlike := differences(grid.loader(job)(), grid.sources(job), begun)):
            return unlike
    return []


def _make_way(grid: Grid, folder: Path) -> bool:
    """Set aside the runs that another version of iabsim or its libraries wrote. Returns False if
    they make a whole finished sweep, which is then left as it is."""
    before, earlier = Sweep(folder), Earlier(folder)
    finished = {job for job in grid.jobs if (folder / job.folder_name / SUMMARY_FILE).is_file()}
    # A single run may have been finished with `iabsim run`, which leaves sweep.json as it was.
    versions = {Run(folder / job.folder_name).summary["versions"]["iabsim"] for job in finished}
    software = installed_software()
    is_own = before.summary.get("software") == software and versions <= {software["iabsim"]}
    if is_own and not earlier.is_half_done:
        return True
    unfit = {
        Job(grid.points.index(entry["point"]), seed)
        for entry in before.unfit
        for seed in entry["seeds"]
    }
    is_whole = before.summary["finished"] and not before.failures and len(versions) == 1
    if is_whole and finished | unfit == set(grid.jobs) and not earlier.is_half_done:
        return False
    earlier.set_aside()
    return True


class _Sweeping:
    def __init__(
        self, grid: Grid, folder: Path, progress: Progress, tell: Callable[[str], None]
    ) -> None:
        self._grid, self._folder, self._progress = grid, folder.resolve(), progress
        self._earlier = earlier = Earlier(self._folder)
        self._gathering = Gathering(grid, self._folder, grid.remarks + earlier.remarks)
        self._trained: dict[object, Path] = {}  # by training key
        self._next_writing_s = 0.0
        # A run that failed before goes last, so that it cannot stop the others a second time.
        failed = Sweep(folder).failures if (folder / SWEEP_FILE).is_file() else []
        last = {Job(grid.points.index(failure["point"]), failure["seed"]) for failure in failed}
        self._jobs = sorted(grid.jobs, key=last.__contains__)
        for remark in earlier.remarks:
            tell(remark)
        for job in self._jobs:
            if (self._folder / job.folder_name / SUMMARY_FILE).is_file():
                self._gather(job)
            elif (key := grid.training_key(job)) and (finished := earlier.finished(job)):
                self._trained.setdefault(key, finished)

    def finish(self, workers: Workers) -> None:
        gathering = self._gathering
        gathering.write_summary()  # which marks the folder as a sweep's
        try:
            self._publish("")
            while tasks := self._ready():
                for task, mishap in workers.carry_out(tasks):
                    if mishap:
                        gathering.add_mishap(task.job, mishap)
                    else:
                        self._gather(task.job)
                    self._publish(self._grid.describe(task.job))
        finally:
            gathering.write()

    def _ready(self) -> list[Task]:
        """The tasks that can start now. Of the jobs that would train the same agents, one goes
        first, and the others wait to reuse its agents."""
        tasks, in_training = [], set()
        for job in self._jobs:
            if self._gathering.has_ended(job):
                continue
            trained = None
            if key := self._grid.training_key(job):
                trained = self._earlier.finished(job) or self._trained.get(key)
                if not trained and key in in_training:
                    continue
                in_training.add(key)
            if not trained:
                self._earlier.take_up(job)
            load, folder = self._grid.loader(job), self._folder / job.folder_name
            tasks.append(Task(job, load, folder, trained))
        return tasks

    def _gather(self, job: Job) -> None:
        self._gathering.add_results(job)
        if key := self._grid.training_key(job):
            self._trained.setdefault(key, self._folder / job.folder_name)

    def _publish(self, remark: str) -> None:
        gathering, started_s = self._gathering, time.monotonic()
        if started_s >= self._next_writing_s:
            with suppress(PermissionError):  # on Windows, while another program reads sweep.json
                gathering.write()
            self._next_writing_s = started_s + (time.monotonic() - started_s) / WRITING_SHARE
        if gathering.failed_count:
            remark = f"{gathering.failed_count} failed, {remark}"
        self._progress("Runs", gathering.ended_count, len(self._jobs), remark)
