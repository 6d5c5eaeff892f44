"""A sweep's folder, read back."""

from functools import cached_property
from pathlib import Path
from typing import Any

from iabsim.errors import UsageError
from iabsim.experiment.folder import Run, read_versioned
from iabsim.trace.tables import Row, read_table

SWEEP_FILE, RESULTS_FILE = "sweep.json", "results.csv"


class Sweep:
    """A sweep's results, as records that pandas.DataFrame takes as they are."""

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
    def summary(self) -> dict[str, Any]:
        return read_versioned(self.path / SWEEP_FILE)

    @property
    def failures(self) -> list[dict[str, Any]]:
        """The `point`, `seed` and `error` of each run that failed."""
        return self.summary["failures"]

    def results(self) -> list[Row]:
        """A row for each point, seed and scheme."""
        return list(read_table(self.path / RESULTS_FILE))

    def runs(self, point: int) -> list[Run]:
        """The finished runs of a point, in the order of their seeds."""
        folders = dict.fromkeys(row["run"] for row in self.results() if row["point"] == point)
        return [Run(self.path / folder) for folder in folders]
