"""Finds systems and schemes by name. A built-in scheme loads the way a user's does."""

import inspect
import re
import sys
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from iabsim.errors import UsageError, suggest
from iabsim.system.contract import System

SYSTEMS = {"iab": "iabsim.iab.system:Iab", "symbiotic": "iabsim.symbiotic.system:Symbiotic"}
DEFAULT_SYSTEM = "iab"
REFERENCE = re.compile(r"([^\W\d]\w*(?:\.\w+)*):(\w+)")


def system_type(name: Any) -> type[System]:
    if not isinstance(name, str) or name not in SYSTEMS:
        raise UsageError(f"system: there is no system '{name}'. {suggest(str(name), SYSTEMS)}")
    module, _, attribute = SYSTEMS[name].partition(":")
    return getattr(import_module(module), attribute)


class SchemeLoader:
    """Loads schemes, looking first in `folder`, and keeps the source of what it finds there."""

    def __init__(self, system: type[System], folder: Path) -> None:
        self._system = system
        self._folder = folder.resolve()
        self._modules: dict[str, ModuleType] = {}
        self.sources: dict[str, bytes] = {}  # by path within the folder

    def load(self, name: str) -> type:
        system = self._system
        reference = REFERENCE.fullmatch(system.schemes.get(name, name))
        if not reference:
            raise UsageError(
                f"schemes: there is no scheme '{name}'. {suggest(name, system.schemes)} "
                "Name your own as 'module:Class'."
            )
        module_name, class_name = reference.groups()
        if module_name not in self._modules:
            self._modules[module_name] = self._import(module_name)
        members = vars(self._modules[module_name])
        if class_name not in members:
            classes = [key for key, value in members.items() if isinstance(value, type)]
            raise UsageError(
                f"schemes: '{module_name}' has no '{class_name}'. {suggest(class_name, classes)}"
            )
        scheme, base = members[class_name], system.scheme_type
        if not (isinstance(scheme, type) and issubclass(scheme, base)):
            raise UsageError(
                f"schemes: '{name}' must derive from {base.__module__}.{base.__name__}."
            )
        if inspect.isabstract(scheme):
            missing = ", ".join(sorted(vars(scheme)["__abstractmethods__"]))
            raise UsageError(f"schemes: '{name}' must also define: {missing}.")
        return scheme

    def _import(self, name: str) -> ModuleType:
        """Modules from the folder leave sys.modules again, so two scenarios never share one."""
        if any(reference.startswith(f"{name}:") for reference in self._system.schemes.values()):
            return import_module(name)
        before, file = set(sys.modules), self._folder / f"{name}.py"
        sys.path.insert(0, str(self._folder))
        invalidate_caches()
        try:
            if not (file.is_file() and name in before):
                return import_module(name)
            spec = spec_from_file_location(name, file)  # the name is taken by another module
            assert spec and spec.loader
            spec.loader.exec_module(module := module_from_spec(spec))
            self.sources[file.name] = file.read_bytes()
            return module
        except Exception as error:
            raise UsageError(
                f"schemes: importing '{name}' failed with {type(error).__name__}: {error}. "
                f"It is looked for in {self._folder}, then among the installed packages."
            ) from error
        finally:
            sys.path.remove(str(self._folder))
            for added in set(sys.modules) - before:
                self._take_if_local(added)

    def _take_if_local(self, name: str) -> None:
        stem = name.replace(".", "/")
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if getattr(sys.modules.get(name), "__file__", None) == str(self._folder / path):
                self.sources[path] = (self._folder / path).read_bytes()
                del sys.modules[name]
