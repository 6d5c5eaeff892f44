"""Finds schemes by name. A built-in scheme loads the way a user's does."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from iabsim.errors import UsageError, suggest
from iabsim.experiment.own_files import OwnFiles
from iabsim.experiment.own_modules import OwnModules
from iabsim.system.contract import System
from iabsim.system.scheme import Scheme

REFERENCE = re.compile(r"([^\W\d]\w*(?:\.\w+)*):(\w+)")


class SchemeLoader:
    """Loads schemes, looking first in `folder`, and keeps the code and data that it finds there."""

    def __init__(self, system: type[System], folder: Path) -> None:
        self._system = system
        self._files = OwnFiles(folder, system.presentation.tables)
        self._modules = OwnModules(self._files)
        self._loaded: dict[str, ModuleType] = {}

    @property
    def sources(self) -> dict[str, bytes]:
        """The content of the user's code and data files, by their path within the folder."""
        return dict(self._files.contents)

    @contextmanager
    def running(self, on_new_file: Callable[[str, bytes], None] | None = None) -> Iterator[None]:
        """The context in which to call the loaded schemes, which may import and open files."""
        with ExitStack() as stack:
            if self._files.code_paths:
                stack.enter_context(self._files.watching(on_new_file))
                stack.enter_context(self._modules.importable())
            yield

    def load(self, name: str) -> type[Scheme]:
        """`name` is a built-in one, or "module:Class"."""
        system, advice = self._system, ", or give [scheme.NAME] a `use`"
        return self._load(name, "schemes", system.scheme_type, system.schemes, advice)

    def load_companion(self, name: str) -> type[Scheme] | None:
        """Load a routing, or return None for one that needs no program, such as `direct`."""
        assert self._system.companions
        key, _, base, built_in = self._system.companions
        return self._load(name, key, base, built_in, "") if built_in.get(name, name) else None

    def _load(
        self, name: str, key: str, base: type[Scheme], built_in: Mapping[str, Any], advice: str
    ) -> type[Scheme]:
        reference = REFERENCE.fullmatch(built_in.get(name, name))
        if not reference:
            raise UsageError(
                f"{key}: there is no {base.__name__.lower()} '{name}'. {suggest(name, built_in)} "
                f"Name your own as 'module:Class'{advice}."
            )
        module_name, class_name = reference.groups()
        if module_name not in self._loaded:
            self._loaded[module_name] = self._import(module_name, key, name in built_in)
        members = vars(self._loaded[module_name])
        if class_name not in members:
            classes = [key for key, value in members.items() if isinstance(value, type)]
            raise UsageError(
                f"{key}: '{module_name}' has no '{class_name}'. {suggest(class_name, classes)}"
            )
        scheme = members[class_name]
        if not (isinstance(scheme, type) and issubclass(scheme, base)):
            raise UsageError(f"{key}: '{name}' must derive from {base.__module__}.{base.__name__}.")
        if inspect.isabstract(scheme):
            missing = ", ".join(sorted(vars(scheme)["__abstractmethods__"]))
            raise UsageError(f"{key}: '{name}' must also define: {missing}.")
        for owner in scheme.__mro__:
            # An installed module's data is installed with it.
            if "data_files" in vars(owner) and (path := self._modules.paths.get(owner.__module__)):
                self._files.add_declared(owner, path)
        return scheme

    def _import(self, name: str, key: str, is_built_in: bool) -> ModuleType:
        if is_built_in:
            return import_module(name)
        with self._files.watching(None), self._modules.importable():
            try:
                return self._modules.load(name)
            except Exception as error:
                raise UsageError(
                    f"{key}: importing '{name}' failed with {type(error).__name__}: {error}. "
                    f"It is looked for in {self._files.folder}, then among the installed packages."
                ) from error
