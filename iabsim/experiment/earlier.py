"""Sets aside a sweep's runs from other versions of the software, so that no table mixes versions.

Each numbered folder under `earlier/` is the whole sweep as it was, and opens as a sweep.
"""

import shutil
from pathlib import Path

from iabsim.experiment.folder import SCENARIO_FILE, SUMMARY_FILE
from iabsim.experiment.grid import Job
from iabsim.experiment.run import RESULT_FILE
from iabsim.experiment.sweep_folder import SWEEP_FILE, Sweep

EARLIER_FOLDER = "earlier"


class Earlier:
    def __init__(self, sweep: Path) -> None:
        self._sweep, self._parent = sweep, sweep / EARLIER_FOLDER
        self._staging = self._parent / "partial"
        self._versions = self._find_versions()

    @property
    def is_half_done(self) -> bool:
        """Whether setting aside was begun and then stopped."""
        return self._staging.is_dir()

    def set_aside(self) -> None:
        """Move every run into a new numbered folder. If interrupted, it can be called again."""
        points = [path for path in self._sweep.glob("point-*") if path.is_dir()]
        if not (points or self.is_half_done):
            return
        self._staging.mkdir(parents=True, exist_ok=True)
        # Copied and not moved: sweep.json marks the folder as a sweep, and a spreadsheet may have
        # the table open.
        for path in (self._sweep / SWEEP_FILE, Sweep(self._sweep).results_path):
            if path.is_file():
                shutil.copy2(path, self._staging)
        for point in points:
            point.rename(self._staging / point.name)
        last = max((int(version.name) for version in self._versions), default=0)
        self._staging.rename(self._parent / str(last + 1))
        self._versions = self._find_versions()

    def begun(self, job: Job) -> Path | None:
        return self._newest_with(job, SCENARIO_FILE)

    def finished(self, job: Job) -> Path | None:
        return self._newest_with(job, SUMMARY_FILE)

    def take_up(self, job: Job) -> None:
        """Copy an unfinished run back. Its checkpoints are used again, but not its results."""
        folder, begun = self._sweep / job.folder_name, self.begun(job)
        if begun and not (folder.exists() or self.finished(job)):
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            shutil.copytree(begun, partial)
            for figures in partial.glob(f"schemes/*/{RESULT_FILE}"):
                figures.unlink()
            partial.rename(folder)

    @property
    def remarks(self) -> list[str]:
        if not self._versions:
            return []
        folders = ", ".join(f"{EARLIER_FOLDER}/{path.name}" for path in reversed(self._versions))
        return [
            "Another version of iabsim, or of its libraries, began this sweep. The agents that "
            "were trained then are kept, but every run is evaluated again, so that all figures "
            f"follow the same rules. That version's own runs and results are in {folders}."
        ]

    def _find_versions(self) -> list[Path]:
        numbered = [path for path in self._parent.glob("*") if path.name.isdecimal()]
        return sorted(numbered, key=lambda path: -int(path.name))

    def _newest_with(self, job: Job, name: str) -> Path | None:
        runs = (version / job.folder_name for version in (self._staging, *self._versions))
        return next((run for run in runs if (run / name).is_file()), None)
