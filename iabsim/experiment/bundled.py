"""The scenarios that come with iabsim."""

from pathlib import Path

from iabsim.errors import UsageError, suggest

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, and beside it in a checkout.
FOLDER = next(p for p in (_PACKAGE / "scenarios", _PACKAGE.parent / "scenarios") if p.is_dir())


def bundled_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}


def find_scenario(name: str | Path) -> Path:
    """The path of the scenario that `name` stands for: a file, or else a bundled scenario."""
    path, bundled = Path(name), bundled_scenarios()
    if path.exists() and not path.is_dir():
        return path
    if str(name) in bundled:
        return bundled[str(name)]
    if (path / "scenario.toml").is_file():
        raise UsageError(f"{path} is a run folder. Give its scenario, {path / 'scenario.toml'}.")
    raise UsageError(
        f"There is no scenario file '{name}', and no bundled scenario of that name. "
        + suggest(path.stem, bundled)
    )
