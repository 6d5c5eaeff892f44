"""What decides a run's results besides its scenario: iabsim's own code, and its libraries."""

import hashlib
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

LIBRARIES = ("iabsim", "numpy", "simpy", "msgpack", "torch", "scipy")
PACKAGE = Path(str(files("iabsim")))
SOURCE = "iabsim source"


@cache  # a process keeps the code that it has loaded, whatever is installed later
def installed_software() -> dict[str, str]:
    """The versions by name, without build tags such as `+cpu`, which differ between machines."""
    versions = {name: version(name).partition("+")[0] for name in LIBRARIES}
    python = ".".join(platform.python_version_tuple()[:2])
    return versions | {"python": python, SOURCE: source_digest(PACKAGE)}


def source_digest(package: Path) -> str:
    """A hash of the package's code, read as text so that line endings make no difference."""
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("[!.]*.py")):
        digest.update(f"{name}\0{(package / name).read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()[:16]


def unlike_installed(other: Mapping[str, str]) -> list[str]:
    return [
        f"{name} {other.get(name)} instead of {own}"
        for name, own in installed_software().items()
        if other.get(name) != own
    ]
