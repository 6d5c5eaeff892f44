"""The files beside a scenario that the user's schemes need: their code and their data.

Each is read once, and that content is what the run folder keeps and what a sweep sends along.
"""

import inspect
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath
from types import FrameType
from typing import Any, NoReturn

from iabsim.errors import UsageError
from iabsim.experiment.folder import may_be_written_by_a_run

MAX_TOTAL_BYTES = 100_000_000
IMPORT_MACHINERY = ("importlib._bootstrap", "_frozen_importlib")  # how its modules' names begin
# A file that these modules open is not counted as the scheme's, even if the scheme called them.
_BYSTANDERS = (*IMPORT_MACHINERY, "linecache", __name__)

_watching: list[OwnFiles] = []


class OwnFiles:
    def __init__(self, folder: Path, system_tables: tuple[str, ...] = ()) -> None:
        self.folder, self._system_tables = folder.resolve(), system_tables
        self.contents: dict[str, bytes] = {}  # by path within the folder
        self.code_paths: set[str] = set()  # of the modules that were loaded from here
        self._stamps: dict[str, tuple[int, int]] = {}
        self._written: set[str] = set()  # files that the schemes wrote: results, not inputs
        self._missed: dict[str, str] = {}  # by the path given, files that did not exist
        self._refusal: UsageError | None = None
        self._on_new: Callable[[str, bytes], None] | None = None

    def name_of(self, path: str | Path) -> str | None:
        """The path within the folder, or None for one elsewhere or among installed libraries."""
        whole = Path(os.path.normpath(Path(path).absolute()))
        if not whole.is_relative_to(self.folder) or (
            is_installed(whole) and not is_installed(self.folder)
        ):
            return None
        return whole.relative_to(self.folder).as_posix()

    def add(self, name: str) -> bytes:
        if name not in self.contents:
            path = self.folder / name
            self._refuse_collision(name)
            total_bytes = path.stat().st_size + sum(map(len, self.contents.values()))
            if total_bytes > MAX_TOTAL_BYTES:
                self._refuse(
                    f"With {path}, your schemes' files come to {total_bytes / 1e6:,.0f} MB. Every "
                    f"run folder keeps a copy, so the limit is {MAX_TOTAL_BYTES / 1e6:,.0f} MB. "
                    f"Keep larger data outside {self.folder}, and open it by its full path."
                )
            self._stamps[name], self.contents[name] = _stamp(path), path.read_bytes()
            if self._on_new:
                self._on_new(name, self.contents[name])
        return self.contents[name]

    def add_declared(self, owner: type, module_path: Path) -> None:
        """The `data_files` of one class, which are relative to its module."""
        declared, key = vars(owner)["data_files"], f"{owner.__name__}.data_files"
        entries = [declared] if isinstance(declared, str | Path) else declared
        if not (
            isinstance(entries, list | tuple) and all(isinstance(e, str | Path) for e in entries)
        ):
            raise UsageError(f'{key} should list paths, as in data_files = ("weights.npy",).')
        for entry in entries:
            pattern = self.name_of(module_path.parent / entry)
            if pattern in (None, "."):
                raise UsageError(
                    f"{key}: '{entry}' is not within {self.folder}, so a run folder has no place "
                    "for it. Move it there, or link to it from there."
                )
            assert pattern
            literal = self.folder / pattern
            if not literal.exists():
                self._refuse_collision(pattern)  # in a run folder, it would match the results
            matches = [literal] if literal.exists() else list(self.folder.glob(pattern))
            inner = [path for match in matches if match.is_dir() for path in match.rglob("*")]
            files = [p for p in matches + inner if p.is_file() and p.parent.name != "__pycache__"]
            if not files:
                raise UsageError(
                    f"{key}: there is no file '{entry}' in {module_path.parent}. "
                    "Put it there, or correct the name."
                )
            for path in sorted(files):
                self.add(path.relative_to(self.folder).as_posix())

    def is_scheme_calling(self, frame: FrameType | None) -> bool:
        """Whether `frame` runs a scheme's code, or a library function that a scheme called."""
        while frame and not str(frame.f_globals.get("__name__")).startswith(_BYSTANDERS):
            if frame.f_code.co_filename in self.code_paths:
                return True
            frame = frame.f_back
        return False

    @contextmanager
    def watching(self, on_new: Callable[[str, bytes], None] | None) -> Iterator[None]:
        """Meanwhile, add each file in the folder that the schemes read, declared or not."""
        _listen_to_python()
        self._on_new = on_new
        _watching.append(self)
        try:
            yield
        except FileNotFoundError as error:
            if not (name := self._missed.get(str(error.filename))):
                raise
            raise UsageError(
                f"Your scheme opens '{name}', which is not in {self.folder}. Sweeps and run "
                "folders work from copies, so keep the file beside the scheme's module, and add "
                f'to its class: data_files = ("{name}",)'
            ) from error
        finally:
            _watching.remove(self)
            self._on_new = None
            if self._refusal:  # the scheme may have caught the error, and run without its data
                raise self._refusal from None

    def notice_open(self, given: str, flags: int) -> None:
        name = self.name_of(given)
        if name is None or any(part[0] == "." for part in PurePosixPath(name).parent.parts):
            return  # hidden folders hold libraries' caches and settings
        path = self.folder / name
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND):
            self._written.add(name)
        elif not path.exists():
            self._missed[given] = name
        elif name not in self._written and path.is_file():
            if not Path(given).is_absolute() or self._is_spelled_out(given):
                self._refuse(
                    f"Your scheme opens '{given}' by a path that would not lead to the run "
                    f'folder\'s copy. Open Path(__file__).parent / "{name}" instead, and add to '
                    f'its class: data_files = ("{name}",)'
                )
            kept = self.add(name)
            if _stamp(path) != self._stamps[name] and path.read_bytes() != kept:
                self._refuse(
                    f"{path} has changed since the run began. Put it back, or resume from the "
                    "scenario.toml in the run folder, which uses the copy there."
                )

    def _is_spelled_out(self, path: str) -> bool:
        code = (content for name, content in self.contents.items() if name.endswith(".py"))
        return any(os.fsencode(path) in content for content in code)

    def _refuse_collision(self, name: str) -> None:
        if may_be_written_by_a_run(name, self._system_tables):
            self._refuse(
                f"Your scheme needs '{name}', but a run folder has files of its own by such a "
                f"name. Move yours into a folder, as in 'data/{PurePosixPath(name).name}'."
            )

    def _refuse(self, message: str) -> NoReturn:
        self._refusal = self._refusal or UsageError(message)
        raise self._refusal


def is_installed(path: Path) -> bool:
    """Whether this lies among Python's own modules or the installed packages."""
    return any(map(path.is_relative_to, _library_folders()))


@cache
def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return [Path(__file__).parents[1], *(Path(folder).resolve() for folder in folders)]


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


@cache
def _listen_to_python() -> None:
    """Install the audit hook once for the process, since a hook cannot be removed."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.rename") or not _watching:
            return
        path, flags = (
            (arguments[0], arguments[2]) if event == "open" else (arguments[1], os.O_WRONLY)
        )
        if not isinstance(path, int):
            own_frame = inspect.currentframe()
            for files in tuple(_watching):
                if files.is_scheme_calling(own_frame and own_frame.f_back):
                    files.notice_open(os.fsdecode(path), flags)

    sys.addaudithook(hear)
