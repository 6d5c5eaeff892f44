"""Gathers the outcome of each of a sweep's runs into sweep.json and results.csv."""

from contextlib import suppress
from io import StringIO
from pathlib import Path

from iabsim.experiment.files import write_bytes, write_json
from iabsim.experiment.folder import FORMAT, Run
from iabsim.experiment.grid import Grid, Job, for_a_table
from iabsim.experiment.software import installed_software
from iabsim.experiment.sweep_folder import RESULTS_FILE, SWEEP_FILE, Failure, SweepSummary, Unfit
from iabsim.experiment.workers import Mishap
from iabsim.tables import Row, write_rows

SPARE_RESULTS_FILES = [f"results.spare-{number}.csv" for number in range(1, 10)]


class Gathering:
    def __init__(self, grid: Grid, folder: Path, remarks: list[str]) -> None:
        self._grid, self._folder, self._remarks = grid, folder, remarks
        self._rows: dict[Job, list[Row]] = {}
        self._mishaps = {job: Mishap(reason, True) for job, reason in grid.unfit.items()}
        self._results_file, self._written_rows = RESULTS_FILE, 0
        self.failed_count = 0

    @property
    def ended_count(self) -> int:
        return len(self._rows) + len(self._mishaps)

    def has_ended(self, job: Job) -> bool:
        return job in self._rows or job in self._mishaps

    def add_results(self, job: Job) -> None:
        run = Run(self._folder / job.folder_name)
        point = {key: for_a_table(value) for key, value in self._grid.points[job.point].items()}
        place = {"point": job.point, **point, "seed": job.seed}
        last = run.yardsticks() | {"run": job.folder_name}
        self._rows[job] = [place | row | last for row in run.results()]
        # The check skips a point whose first seed does not fit.
        self._grid.add_to_legend(run.summary)

    def add_mishap(self, job: Job, mishap: Mishap) -> None:
        message = self._grid.snapshot.in_users_terms(mishap.message)
        self._mishaps[job] = mishap._replace(message=message)
        self.failed_count += not mishap.is_unfit

    def write(self) -> None:
        """Write the table first, so that the summary never lists results that are not there."""
        self._write_table()
        self.write_summary()

    def write_summary(self) -> None:
        grid, failures, unfit = self._grid, list[Failure](), dict[int, Unfit]()
        for job, (message, is_unfit) in sorted(self._mishaps.items()):
            point = grid.points[job.point]
            if is_unfit:
                entry = unfit.setdefault(
                    job.point, {"point": point, "seeds": [], "reason": message}
                )
                entry["seeds"].append(job.seed)
            else:
                failures.append({"point": point, "seed": job.seed, "error": message})
        summary: SweepSummary = {
            "format": FORMAT,
            "software": installed_software(),
            "name": grid.name,
            "system": grid.system,
            "varied": grid.varied,
            "zipped": grid.zipped,
            "points": grid.points,
            "seeds": grid.seeds,
            **grid.legend,
            "remarks": self._remarks,
            "results_file": self._results_file,
            "rows": self._written_rows,
            "finished": self.ended_count == len(grid.jobs),
            "failures": failures,
            "unfit": list(unfit.values()),
        }
        write_json(self._folder / SWEEP_FILE, summary)

    def _write_table(self) -> None:
        """Windows cannot replace a file that a spreadsheet has open, so a spare name is taken."""
        rows = [row for job in sorted(self._rows) for row in self._rows[job]]
        named = (name for row in rows for name in row if name != "run")
        columns = dict.fromkeys(["point", *self._grid.varied, "seed", "scheme", *named, "run"])
        write_rows(table := StringIO(), rows, columns)
        names = [RESULTS_FILE, *SPARE_RESULTS_FILES]
        for name in names:
            try:
                write_bytes(self._folder / name, table.getvalue().encode())
                break
            except PermissionError:
                if name == names[-1]:
                    raise
        self._results_file, self._written_rows = name, len(rows)
        for outdated in set(SPARE_RESULTS_FILES) - {name}:
            with suppress(PermissionError):
                (self._folder / outdated).unlink(missing_ok=True)
