"""A whole sweep: carry out a grid's runs, training each set of agents once, and gather them."""

from io import StringIO
from pathlib import Path

from iabsim.errors import UsageError
from iabsim.experiment.destination import choose_folder, holding
from iabsim.experiment.files import write_bytes, write_json
from iabsim.experiment.folder import FORMAT, SCENARIO_FILE, SUMMARY_FILE, Run
from iabsim.experiment.grid import Grid, Job, as_cell, describe
from iabsim.experiment.monitor import Monitor
from iabsim.experiment.run import Interrupted, differences
from iabsim.experiment.sweep_folder import RESULTS_FILE, SWEEP_FILE, Sweep
from iabsim.experiment.workers import LocalWorkers, Task, hire
from iabsim.trace.tables import Row, write_rows


def sweep(
    grid: Grid,
    out: Path | None,
    resume: bool,
    monitor: Monitor,
    jobs: int | None,
    scheduler: str | None,
) -> Sweep:
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs is {jobs}. Give 1 or more, or leave it out to use every core.")
    if jobs and scheduler:
        raise UsageError("--jobs counts local processes. Leave it out with --scheduler.")
    with hire(grid, jobs, scheduler) as workers:
        name = f"{grid.name}-sweep"
        folder = out or choose_folder(name, resume, lambda old: not _differences(grid, old))
        way_to_resume = f"the same sweep, and --out {folder} --resume"
        with holding(folder, SWEEP_FILE, resume, way_to_resume) as is_begun:
            if is_begun and (unlike := _differences(grid, folder)):
                raise UsageError(
                    f"{folder} was begun as another sweep: {'; '.join(unlike[:5])}. "
                    "Repeat the first command with --resume, or give --out a new folder."
                )
            try:
                _Sweeping(grid, folder, monitor).finish(workers)
            except KeyboardInterrupt:
                raise Interrupted(folder, way_to_resume) from None
    return Sweep(folder)


def _differences(grid: Grid, folder: Path) -> list[str]:
    """Seeds may be added; nothing else may change."""
    if not (folder / SWEEP_FILE).is_file():
        return ["it is no sweep"]
    before = Sweep(folder).summary
    if before["points"] != grid.points:
        return [f"its points were {before['points']!s:.200}"]
    if not set(before["seeds"]) <= set(grid.seeds):
        return [f"its seeds were {before['seeds'][0]} to {before['seeds'][-1]}"]
    for job in grid.jobs:
        run = folder / job.folder_name
        if (run / SCENARIO_FILE).is_file() and (
            unlike := differences(job.loaded, job.sources, run)
        ):
            return unlike
    return []


class _Sweeping:
    def __init__(self, grid: Grid, folder: Path, monitor: Monitor) -> None:
        self._grid, self._folder, self._monitor = grid, folder, monitor
        self._jobs = sorted(grid.jobs, key=lambda job: (job.point, job.seed))
        self._rows: dict[str, list[Row]] = {}  # these two by the run's folder
        self._errors: dict[str, str] = {}
        self._trained: dict[str, Path] = {}  # by training key
        for job in self._jobs:
            if (folder / job.folder_name / SUMMARY_FILE).is_file():
                self._gather(job)

    def finish(self, workers: LocalWorkers) -> None:
        self._publish("")
        while tasks := self._ready():
            for task, error in workers.carry_out(tasks):
                job = task.job
                if error:
                    self._errors[job.folder_name] = error
                else:
                    self._gather(job)
                self._publish(describe(self._grid.points[job.point], job.seed))

    def _ready(self) -> list[Task]:
        """Of the jobs that would train the same agents, one goes first and the others wait."""
        tasks, in_training = [], set()
        for job in self._grid.jobs:
            if job.folder_name in self._rows or job.folder_name in self._errors:
                continue
            key = job.training_key
            if job.learners and key not in self._trained:
                if key in in_training:
                    continue
                in_training.add(key)
            tasks.append(Task(job, self._folder / job.folder_name, self._trained.get(key)))
        return tasks

    def _gather(self, job: Job) -> None:
        run = Run(self._folder / job.folder_name)
        point = {key: as_cell(value) for key, value in self._grid.points[job.point].items()}
        place = {"point": job.point, **point, "seed": job.seed}
        yardstick = run.summary.get("yardstick")
        bound = {yardstick["key"]: run.summary[yardstick["key"]]} if yardstick else {}
        self._rows[job.folder_name] = [place | row | bound for row in run.results()]
        if job.learners:
            self._trained.setdefault(job.training_key, run.path)

    def _publish(self, remark: str) -> None:
        grid, ended = self._grid, len(self._rows) + len(self._errors)
        failures = [
            {"point": grid.points[job.point], "seed": job.seed, "error": error}
            for job in self._jobs
            if (error := self._errors.get(job.folder_name))
        ]
        summary = {
            "format": FORMAT,
            "name": grid.name,
            "system": grid.system,
            "varied": grid.varied,
            "zipped": grid.zipped,
            "points": grid.points,
            "seeds": grid.seeds,
            **grid.legend,
            "finished": ended == len(self._jobs),
            "failures": failures,
        }
        write_json(self._folder / SWEEP_FILE, summary)
        rows = [
            row | {"run": job.folder_name}
            for job in self._jobs
            for row in self._rows.get(job.folder_name, ())
        ]
        named = (name for row in rows for name in row if name != "run")
        columns = dict.fromkeys(["point", *grid.varied, "seed", "scheme", *named, "run"])
        write_rows(table := StringIO(), rows, columns)
        write_bytes(self._folder / RESULTS_FILE, table.getvalue().encode())
        if self._errors:
            remark = f"{len(self._errors)} failed, {remark}"
        self._monitor.progress("Runs", ended, len(self._jobs), remark)
