"""A copy of the user's files as they were when a sweep began, which all of its runs read."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from iabsim.experiment.files import write_bytes
from iabsim.experiment.loading import Loaded, flatten, plain
from iabsim.experiment.registry import SchemeLoader, system_type


class Snapshot:
    """Of the schemes' code and data, and of the site and track files, that any point names."""

    def __init__(self, base: Loaded, points: Iterable[Mapping[str, Any]], scratch: Path) -> None:
        system, code = system_type(base.scenario.system), scratch / "code"
        self.base = base._replace(folder=code)
        self._given = flatten(base.given)
        self._file_keys = system.file_keys
        self._copies: dict[str, str] = {}  # by the name that the user gave
        self._originals = {str(code): str(base.folder.resolve())}

        schemes: dict[str, None] = {}
        for point in points:
            listed = point.get("schemes", base.scenario.schemes)
            if isinstance(listed, list):  # anything else is refused when its point is checked
                schemes |= dict.fromkeys(name for name in listed if isinstance(name, str))
            for name in self._named_files(point).values():
                if name not in self._copies:
                    self._copy(name, base.folder / name, scratch / f"file-{len(self._copies)}")

        originals = SchemeLoader(system, base.folder)
        for name in schemes:
            originals.load(name)
        self.sources = originals.sources
        code.mkdir()
        for path, content in self.sources.items():
            write_bytes(code / path, content)
        copies = SchemeLoader(system, code)
        self.scheme_types = {name: copies.load(name) for name in schemes}

    def redirected(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The changes to `base`, with further ones that point each file's key at its copy."""
        copies = {key: self._copies[name] for key, name in self._named_files(changes).items()}
        return {**changes, **copies}

    def in_users_terms(self, message: str) -> str:
        """A message that names copies, with the originals in their place."""
        for copy, original in self._originals.items():
            message = message.replace(copy, original)
        return message

    def _named_files(self, changes: Mapping[str, Any]) -> dict[str, str]:
        keys = self._given | flatten(plain(changes))
        return {key: keys[key] for key in self._file_keys if isinstance(keys.get(key), str)}

    def _copy(self, name: str, original: Path, folder: Path) -> None:
        """The copy keeps the file's name, which decides its format and appears in remarks."""
        copy = folder / original.name
        self._copies[name], self._originals[str(copy)] = str(copy), str(original)
        if original.is_file():  # a missing one is refused when its point is checked
            folder.mkdir()
            shutil.copyfile(original, copy)
