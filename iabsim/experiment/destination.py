"""Choosing and holding the folder that a run or a sweep writes, without ever overwriting one."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from iabsim.errors import UsageError

DEFAULT_PARENT = Path("runs")
LOCK_FILE = ".lock"


def choose_folder(name: str, resume: bool, is_same_work: Callable[[Path], bool]) -> Path:
    """The first free of runs/NAME, runs/NAME-2 and so on; to resume, the last with this work."""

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
    """Lock a folder; yield whether it already holds work to resume, as its `marker` file shows."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Give --out a new or empty folder.")
    leftovers = {LOCK_FILE, f"{marker}.partial"}
    is_begun = (folder / marker).is_file()
    if (
        folder.exists()
        and not (resume and is_begun)
        and {p.name for p in folder.iterdir()} - leftovers
    ):
        raise UsageError(
            f"{folder} is not empty, and iabsim never overwrites. Give --out a new folder"
            + (", or add --resume to continue there." if is_begun else ".")
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK_FILE, timeout=0):
            yield is_begun
    except Timeout:
        raise UsageError(f"Another iabsim is writing {folder}. Wait for it, or stop it.") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise UsageError(
            f"There is no room to write {folder}: {error.strerror}. The last checkpoint is "
            f"intact. Free some space, and resume with: {way_to_resume}"
        ) from None
