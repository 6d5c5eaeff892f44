"""Imports the modules beside a scenario: always afresh, and from the text that the run keeps."""

import ast
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, resolve_name
from pathlib import Path
from types import CodeType, ModuleType

from iabsim.experiment.own_files import IMPORT_MACHINERY, OwnFiles, is_installed


class OwnModules:
    """The modules are in sys.modules only within `importable`, so no two scenarios share one."""

    def __init__(self, files: OwnFiles) -> None:
        self._files = files
        self._modules: dict[str, ModuleType] = {}
        self.paths: dict[str, Path] = {}  # of the source files that were loaded, by module
        self._found: dict[str, ModuleSpec] = {}
        self._loading: str | None = None  # the top-level name that `load` is importing
        self._usual_paths: list[str] = []
        self._added_paths: list[str] = []  # what the modules have put on sys.path

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Make the modules importable, and set aside the caller's own, older imports of them."""
        invalidate_caches()
        self._usual_paths = list(sys.path)
        beside = {path.name.partition(".")[0] for path in self._files.folder.glob("*")}
        shadowed = {
            name
            for name in (beside | self._found.keys()) & sys.modules.keys()
            if "." not in name and not _is_library(name) and self._find(name, None)
        }
        names = [name for name in list(sys.modules) if name.partition(".")[0] in shadowed]
        set_aside = {name: sys.modules.pop(name) for name in names if _is_source(sys.modules[name])}
        sys.modules.update({n: m for n, m in self._modules.items() if not _is_library(n)})
        sys.path[:0] = self._added_paths
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._added_paths = self._paths_within()
            sys.path[:] = [path for path in sys.path if path not in self._added_paths]
            for name, spec in self._found.items():
                module = sys.modules.get(name)
                if module and getattr(module, "__spec__", None) is spec and _is_source(module):
                    self._modules[name] = sys.modules.pop(name)
            sys.modules.update(set_aside)

    def load(self, name: str) -> ModuleType:
        """Import a module from the folder if it is there, and else from the installed packages."""
        is_taken = name in sys.modules and name not in self._found and "." not in name
        spec = self._find(name, None) if is_taken and name != "__main__" else None
        if spec and self._with_kept_source(spec).loader:  # a library has the name, and keeps it
            assert spec.loader
            spec.loader.exec_module(module := module_from_spec(spec))
            return module
        self._loading = name.partition(".")[0]
        try:
            return import_module(name)
        finally:
            self._loading = None

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Python's import system calls this. A library's own imports never lead to the folder."""
        if path is None:
            frame = inspect.currentframe()
            frame = frame and frame.f_back
            while frame and str(frame.f_globals.get("__name__")).startswith(IMPORT_MACHINERY):
                frame = frame.f_back
            is_wanted = name == self._loading or self._files.is_scheme_calling(frame)
        else:
            is_wanted = name.rpartition(".")[0] in self._found
        if not (is_wanted and (spec := self._find(name, path))):
            return None
        self._found[name] = spec
        return self._with_kept_source(spec)

    def _paths_within(self) -> list[str]:
        added = (path for path in sys.path if path not in self._usual_paths)
        return [path for path in added if self._files.name_of(path)]

    def _find(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """The spec that Python would find with the folder first on its path, if it is in there."""
        roots = [str(self._files.folder), *self._paths_within()] if path is None else list(path)
        # A leaf name keeps a namespace package from asking for a parent that is not imported yet.
        leaf = name.rpartition(".")[2]
        spec = PathFinder.find_spec(leaf, roots)
        if spec and spec.origin:
            is_here = self._files.name_of(spec.origin)
            return PathFinder.find_spec(name, roots) if is_here else None
        installed = PathFinder.find_spec(leaf) if spec and path is None else None
        if not spec or (installed and installed.origin):  # a plain folder must not hide a package
            return None
        namespace = ModuleSpec(name, None, is_package=True)
        namespace.submodule_search_locations = [
            *(spec.submodule_search_locations or ()),
            *((installed and installed.submodule_search_locations) or ()),
        ]
        return namespace

    def _with_kept_source(self, spec: ModuleSpec) -> ModuleSpec:
        source = self._keep(spec)
        if source is not None and spec.origin:
            spec.loader = _KeptSourceLoader(spec.name, spec.origin, source)
            self._files.code_paths.add(spec.origin)
            self.paths[spec.name] = Path(spec.origin)
        return spec

    def _keep(self, spec: ModuleSpec) -> bytes | None:
        """Keep the module's file, and all that it may import later. Returns its Python source."""
        name = spec.origin and self._files.name_of(spec.origin)
        if not name:
            return None
        is_new, content = name not in self._files.contents, self._files.add(name)
        if not name.endswith(".py"):
            return None
        for imported in _imports_in(content, spec.parent) if is_new else ():
            path, parts = None, imported.split(".")
            for length in range(1, len(parts) + 1):
                if not (inner := self._find(".".join(parts[:length]), path)):
                    break
                self._keep(inner)
                path = inner.submodule_search_locations or []
        return content


class _KeptSourceLoader(SourceFileLoader):
    """Uses no .pyc file, which would miss an edit that keeps the size and the second of writing."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)


def _imports_in(source: bytes, package: str | None) -> Iterator[str]:
    """Every module that an import statement may mean, also one inside a function."""
    with suppress(SyntaxError, ValueError):  # importing the module will say what is wrong
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    module = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{module}.{alias.name}" for alias in node.names)


def _is_library(name: str) -> bool:
    top = name.partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None)
    return top in ("__main__", *sys.stdlib_module_names) or bool(file and is_installed(Path(file)))


def _is_source(module: ModuleType) -> bool:
    """A compiled extension cannot be loaded twice, so it stays where it is."""
    return (getattr(module, "__file__", None) or ".py").endswith(".py")
