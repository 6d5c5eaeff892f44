"""What `pyproject.toml` declares, and what `make` asks pip for."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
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
# The last release of each that iabsim fails with, and what it lacks.
TOO_OLD = [
    ("matplotlib", "3.9.4", "legends with labels that start with an underscore"),
    ("msgpack", "1.2.1", "error for a number that overflows a 32-bit float"),
    ("pydantic", "2.11.10", "way to name a slip in channel.reflection before its limit"),
    ("structlog", "25.4.0", "pad_event_to"),
    ("tabulate", "0.9.0", "break_long_words"),
    ("torch", "2.10.0", "torch.cpu.get_capabilities"),
    ("typer", "0.18.0", "Literal options"),
]
PART_OF_ANOTHER = ["pydantic_core"]  # each pydantic needs exactly one release of it
FAKE_PIP = """#!/bin/sh
echo "$@" >> asked.txt
"""


@pytest.mark.parametrize(("library", "release", "lack"), TOO_OLD)
def test_no_release_is_allowed_that_is_known_to_fail(library, release, lack):
    assert release not in ALLOWED[library], f"it has no {lack}"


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


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("make"), reason="it needs make")
def test_make_installs_the_package_from_wheels(tmp_path):
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    pip = tmp_path / ".venv/bin/pip"
    pip.parent.mkdir(parents=True)
    pip.write_text(FAKE_PIP)
    pip.chmod(0o755)
    subprocess.run(["make", "install", "PYTHON=true"], cwd=tmp_path, check=True)
    (package,) = (tmp_path / "asked.txt").read_text().splitlines()
    assert re.fullmatch(r"install [-a-z ]*--editable \.", package)
    assert "--prefer-binary" in package
