"""A sweep's folder, read back."""

from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from iabsim.errors import UsageError
from iabsim.experiment.folder import SUMMARY_FILE, Legend, Run, read_versioned
from iabsim.tables import Row, count_rows, read_table, require_rows

SWEEP_FILE, RESULTS_FILE = "sweep.json", "results.csv"


class Failure(TypedDict):
    """A dictionary about one run of a sweep that failed."""

    point: dict[str, Any]  # the value of each varied key
    seed: int  # the run's seed
    error: str  # the error's message


class Unfit(TypedDict):
    """A dictionary about one point of a sweep whose signaling does not fit in a superframe."""

    point: dict[str, Any]  # the value of each varied key
    seeds: list[int]  # the seeds with which it does not fit
    reason: str  # how long the signaling takes, and what to change


class SweepSummary(Legend):
    """A sweep's sweep.json, as the dictionary `Sweep.summary`. A point is one combination of the
    varied keys' values.
    """

    format: int  # the version of the file's format
    # the versions of Python, iabsim and its libraries, by name
    software: NotRequired[dict[str, str]]
    name: str  # the scenario's name
    system: str  # the scenario's `system`
    varied: list[str]  # the dotted keys that were varied
    zipped: bool  # whether their values were paired, instead of combined in every way
    points: list[dict[str, Any]]  # for each point, the value of each varied key
    seeds: list[int]  # the seeds that each point is run with
    remarks: NotRequired[list[str]]  # sentences for the user, such as that a key has no effect
    results_file: NotRequired[str]  # the name of the newest table of results
    rows: NotRequired[int]  # the number of rows in that table
    finished: bool  # whether every run has ended, with results or not
    failures: list[Failure]  # the runs that failed
    unfit: NotRequired[list[Unfit]]  # the points whose signaling does not fit in a superframe


def seeds_text(seeds: list[int]) -> str:
    """Rising seeds, with three or more in a row as their first and last."""
    if len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1:
        return f"{seeds[0]} to {seeds[-1]}"
    return ", ".join(map(str, seeds))


class SweepHalted(UsageError):
    """A sweep cannot go on until the user has dealt with the `cause`."""

    def __init__(self, cause: str, folder: Path, way_to_resume: str) -> None:
        super().__init__(f"{cause} The finished runs are kept. Then resume with: {way_to_resume}")
        self.cause, self.folder = cause, folder


class Sweep:
    """The results in the sweep folder at `path`, as rows that pandas.DataFrame takes."""

    path: Path  # the sweep's folder

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not (self.path / SWEEP_FILE).is_file():
            raise UsageError(
                f"{self.path} is not a sweep folder: it has no {SWEEP_FILE}. "
                "Give a folder that `iabsim sweep` wrote."
            )

    def __repr__(self) -> str:
        return f"Sweep({str(self.path)!r})"

    @cached_property
    def summary(self) -> SweepSummary:
        """The folder's sweep.json, as nested dictionaries."""
        return read_versioned(self.path / SWEEP_FILE)

    @property
    def failures(self) -> list[Failure]:
        """The `point`, `seed` and `error` of each run that failed."""
        return self.summary["failures"]

    @property
    def unfit(self) -> list[Unfit]:
        """Each `point` whose signaling does not fit a superframe, with its `seeds` and `reason`."""
        return self.summary.get("unfit", [])

    @property
    def remarks(self) -> list[str]:
        """What was remarked before the runs began, such as that a key has no effect."""
        return self.summary.get("remarks", [])

    @property
    def table_remarks(self) -> list[str]:
        """A warning if another program kept results.csv from being updated; else empty."""
        if (table := self.results_path.name) == RESULTS_FILE:
            return []
        return [
            f"{RESULTS_FILE} is out of date: another program held it, so the results went to "
            f"{table}. Close it and repeat the sweep with --resume, which then only rewrites it.",
        ]

    @property
    def results_path(self) -> Path:
        """The newest table of results: results.csv, unless a spreadsheet held that open."""
        name = read_versioned(self.path / SWEEP_FILE).get("results_file", RESULTS_FILE)
        return self.path / Path(name).name

    def results(self) -> list[Row]:
        """Return a row for each point, seed and scheme. It has the `point`'s number, the values of
        the varied keys, the `seed`, the `scheme`, its figures, and the `run`'s folder.
        """
        path, expected = self.results_path, self._row_count()
        if not path.is_file() or count_rows(path) < expected:  # a running sweep may have more
            require_rows(path, expected)
        return list(read_table(path))

    def _row_count(self) -> int:
        """Version 0.1.0 did not record it, but a finished sweep has a row for each run's scheme."""
        if "rows" in self.summary or not self.summary["finished"]:
            return self.summary.get("rows", 0)
        summaries = self.path.glob(f"point-*/seed-*/{SUMMARY_FILE}")
        return sum(len(read_versioned(path)["schemes"]) for path in summaries)

    def runs(self, point: int) -> list[Run]:
        """Return the finished runs of the point with the number `point`, by rising seed. Points
        count from 0, as in `results`.
        """
        folders = dict.fromkeys(row["run"] for row in self.results() if row["point"] == point)
        return [Run(self.path / folder) for folder in folders]
