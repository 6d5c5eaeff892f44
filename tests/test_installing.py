"""What `pyproject.toml` declares."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = [lines for name, lines in PROJECT["optional-dependencies"].items() if name != "dev"]
ALLOWED = {
    canonicalize_name(requirement.name): requirement.specifier
    for lines in (PROJECT["dependencies"], *EXTRAS)
    for requirement in map(Requirement, lines)
}
PART_OF_ANOTHER = ["pydantic_core"]  # each pydantic needs exactly one release of it


def test_every_imported_library_is_declared_with_a_lower_bound():
    modules = set()
    for path in (ROOT / "iabsim").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    packages = {module.partition(".")[0] for module in modules}
    providers = packages_distributions()
    imported = {
        canonicalize_name(providers.get(package, [package])[0])
        for package in packages - {"iabsim", *PART_OF_ANOTHER, *sys.stdlib_module_names}
    }
    assert imported <= {name for name, allowed in ALLOWED.items() if "0" not in allowed}
