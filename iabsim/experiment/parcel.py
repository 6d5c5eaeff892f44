"""Packs a run's inputs for a machine that shares no disk with the sweep, and unpacks its
results."""

import shutil
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from iabsim.experiment.files import write_bytes
from iabsim.experiment.folder import LOCK_FILE, SCENARIO_FILE, checkpoint_path
from iabsim.experiment.loading import Loaded
from iabsim.experiment.workers import Mishap, Task, attempt

Files = dict[str, bytes]  # by path within a folder
_one_run_at_a_time = threading.Lock()  # torch's threads and sys.path belong to the whole process


class Parcel:
    """A run's inputs. It is a class and not a tuple, since Dask searches tuples for tasks."""

    def __init__(self, task: Task) -> None:
        self.loaded: Loaded = task.load()
        self.sources = _read_folder(self.loaded.folder)
        self.agents: Files = {}
        if trained := task.trained:
            checkpoints = (checkpoint_path(trained, name) for name in self.loaded.scenario.schemes)
            self.agents = _read_files(trained, [trained / SCENARIO_FILE, *checkpoints])


def run_parcel(parcel: Parcel) -> Mishap | Files:
    with _one_run_at_a_time, TemporaryDirectory(prefix="iabsim-") as scratch:
        schemes, trained, folder = (Path(scratch, name) for name in ("schemes", "trained", "run"))
        _write_files(schemes, parcel.sources)
        _write_files(trained, parcel.agents)
        loaded = parcel.loaded._replace(folder=schemes)
        mishap = attempt(lambda: loaded, folder, trained if parcel.agents else None)
        return mishap or _read_folder(folder)


def unpack_run(returned: Mishap | Files, folder: Path) -> Mishap | None:
    """Write a finished run into `folder`, in place of whatever an earlier attempt left."""
    if isinstance(returned, Mishap):
        return returned
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    _write_files(partial, returned)
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)
    return None


def _read_folder(folder: Path) -> Files:
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return _read_files(folder, [path for path in paths if path.name != LOCK_FILE])


def _read_files(folder: Path, paths: list[Path]) -> Files:
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()
    }


def _write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        write_bytes(folder / name, content)
