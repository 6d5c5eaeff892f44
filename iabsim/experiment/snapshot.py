"""A copy of the user's files as they were when a sweep began, which all of its runs read."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from iabsim.catalog import system_type
from iabsim.errors import UsageError
from iabsim.experiment.files import write_bytes
from iabsim.experiment.loading import Loaded, flatten
from iabsim.experiment.own_files import OwnFiles
from iabsim.experiment.plan import Plan
from iabsim.experiment.registry import SchemeLoader


class Snapshot:
    """Copies of the schemes' code and data, and of the other files that any point names."""

    def __init__(self, base: Loaded, points: Sequence[Mapping[str, Any]], scratch: Path) -> None:
        self._system, code = system_type(base.scenario.system), scratch / "code"
        self.originals = base.folder.resolve()
        self._copies: dict[str, str] = {}  # by the name that the user gave
        self._users_terms = {str(code): f"the sweep's copy of {self.originals}"}
        given = flatten(base.given)
        for point in points:
            for name in map((given | flatten(point)).get, self._system.file_keys):
                if isinstance(name, str) and name not in self._copies:
                    self._copy(name, base.folder / name, scratch / f"file-{len(self._copies)}")
        base = base._replace(given=self.redirected(base.given))

        self.sources: dict[str, bytes] = {}
        self._read_schemes(base, points)
        code.mkdir()
        for path, content in self.sources.items():
            write_bytes(code / path, content)
        self.base = base._replace(folder=code)

    def redirected(self, keys: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
        """Nested or dotted keys, with each file's copy in place of the file."""
        redirected = dict(keys)
        for name, value in keys.items():
            if isinstance(value, Mapping):
                redirected[name] = self.redirected(value, f"{prefix}{name}.")
            elif isinstance(value, str) and prefix + name in self._system.file_keys:
                redirected[name] = self._copies.get(value, value)
        return redirected

    def in_users_terms(self, message: str) -> str:
        """The message, with the paths of the originals in place of those of the copies."""
        for copy, original in self._users_terms.items():
            message = message.replace(copy, original)
        return message

    def _copy(self, name: str, original: Path, folder: Path) -> None:
        """The copy keeps the file's name, which decides its format and appears in remarks."""
        copy = folder / original.name
        self._copies[name], self._users_terms[str(copy)] = str(copy), str(original)
        if original.is_file():  # a missing one is refused when its point is checked
            folder.mkdir()
            shutil.copyfile(original, copy)

    def _read_schemes(self, base: Loaded, points: Sequence[Mapping[str, Any]]) -> None:
        loader, given = SchemeLoader(self._system, base.folder), flatten(base.given)
        self.loader, known = loader, set[str]()
        for point in points:
            keys = given | flatten(point)
            listed = keys.get("schemes", base.scenario.schemes)
            # Anything but a list of names is refused when its point is checked.
            used = (
                [keys.get(f"scheme.{n}.use", n) for n in listed] if isinstance(listed, list) else []
            )
            new = [name for name in used if isinstance(name, str) and name not in known]
            for name in new:
                loader.load(name)
            if self._system.companions:
                beside = keys.get(self._system.companions.key)
                if isinstance(beside, str) and beside not in known:
                    loader.load_companion(beside)
                    new.append(beside)
            known.update(new)
            if new and loader.sources:
                with suppress(UsageError):  # a plan also finds what a scheme opens as it is made
                    self.sources |= Plan(base.changed(self.redirected(point))).sources
        self.sources |= loader.sources


@contextmanager
def keeping_off(originals: Path, copies: Path) -> Iterator[None]:
    """Refuse a copied scheme that opens one of the user's original files instead of its copy."""

    def refuse(name: str, _: bytes) -> None:
        if not (originals / name).is_relative_to(copies):
            raise UsageError(
                f"Your scheme opens {originals / name}, which could change during the sweep. Open "
                f'Path(__file__).parent / "{name}" instead, and list it in data_files.'
            )

    files = OwnFiles(originals)
    files.code_paths = {str(path) for path in copies.rglob("*.py")}
    with files.watching(refuse) if files.code_paths else nullcontext():
        yield
