"""Choosing and holding the folder that a run or a sweep writes, without ever overwriting one."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from iabsim.errors import UsageError
from iabsim.experiment.files import object_in
from iabsim.experiment.folder import (
    LABEL_FILE,
    ORIGIN_FILE,
    SCENARIO_FILE,
    SUMMARY_FILE,
    was_begun_by_iabsim,
)
from iabsim.experiment.folder import LOCK_FILE as LOCK_FILE
from iabsim.experiment.label import read_label

DEFAULT_PARENT = Path("runs")


def choose_folder(name: str, resume: bool, is_same_work: Callable[[Path], bool]) -> Path:
    """The first of runs/NAME, runs/NAME-2 and so on that does not exist yet.

    With `resume`, it is instead the last of them that holds the same work, if any does.
    """

    def numbered() -> Iterator[Path]:
        return (DEFAULT_PARENT / (f"{name}-{n}" if n > 1 else name) for n in count(1))

    if resume and (same := list(filter(is_same_work, takewhile(Path.exists, numbered())))):
        return same[-1]
    DEFAULT_PARENT.mkdir(exist_ok=True)
    for folder in numbered():
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError


@contextmanager
def holding(folder: Path, marker: str, resume: bool, way_to_resume: str) -> Iterator[bool]:
    """Lock a folder, and yield whether it holds work to resume.

    `marker` names the file by which iabsim knows such work: a run's scenario, or a sweep's summary.
    """
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Give --out a new or empty folder.")
    _admit(folder, marker, resume, way_to_resume)  # first, to leave no lock in a user's folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK_FILE, timeout=0):
            is_begun = _admit(folder, marker, resume, way_to_resume)
            for name in () if is_begun else _false_start(folder, marker):
                if (folder / name).is_file():
                    (folder / name).unlink()
            yield is_begun
    except Timeout:
        raise UsageError(f"Another iabsim is writing {folder}. Wait for it, or stop it.") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        advice = (
            f"The last checkpoint is intact. Free some space, and resume with: {way_to_resume}"
            if (folder / marker).is_file()
            else "Nothing has run yet. Free some space, and repeat the command."
        )
        raise UsageError(
            f"There is no room to write {folder}: {error.strerror}. {advice}"
        ) from None


def _admit(folder: Path, marker: str, resume: bool, way_to_resume: str) -> bool:
    """Whether the folder holds work to resume. Refuses one that holds anything else."""
    if marker == SCENARIO_FILE:
        is_begun = was_begun_by_iabsim(folder)
    else:
        is_begun = bool(object_in(folder / marker, "format", "points", "seeds", "finished"))
    if is_begun and resume:
        return True
    leftovers = {LOCK_FILE, *_false_start(folder, marker)}
    if all(path.relative_to(folder).as_posix() in leftovers for path in folder.rglob("*")):
        return False
    if resume:
        work = "run" if marker == SCENARIO_FILE else "sweep"
        raise UsageError(
            f"{folder} is not empty, and holds no {work} that iabsim began. Resuming there could "
            "replace your files. Give --out a new folder."
        )
    is_open = is_begun and not (folder / SUMMARY_FILE).exists()
    raise UsageError(
        f"{folder} is not empty, and iabsim never overwrites. Give --out a new folder"
        + (f", or continue the work there with: {way_to_resume}" if is_open else ".")
    )


def _false_start(folder: Path, marker: str) -> list[str]:
    """The files that iabsim may have left, if it was stopped before it had written `marker`.

    The label is listed last, so that it still names the others if their removal is interrupted.
    """
    names = [f"{marker}.partial", f"{LABEL_FILE}.partial"]
    label = read_label(folder)
    if not label or label.own_files is None:
        return names
    for copy in map(PurePosixPath, [*label.own_files, ORIGIN_FILE]):
        if not copy.is_absolute() and ".." not in copy.parts:
            names += [str(copy), f"{copy}.partial", *map(str, copy.parents)]
    return [*names, LABEL_FILE]
