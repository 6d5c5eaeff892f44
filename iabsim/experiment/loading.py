"""From a file or a dictionary, and overrides, to a checked and resolved scenario."""

import tomllib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from pydantic import ValidationError

from iabsim.errors import UsageError
from iabsim.experiment.bundled import find_scenario
from iabsim.experiment.complaints import explain
from iabsim.experiment.registry import DEFAULT_SYSTEM, system_type
from iabsim.system.contract import EVALUATION
from iabsim.system.sections import Scenario

MAX_SCENARIO_BYTES = 64_000_000


class Loaded(NamedTuple):
    """A scenario that is ready to run."""

    scenario: Scenario
    name: str
    folder: Path  # where its own schemes are looked for
    remarks: list[str]  # on its files, for the user
    given: dict[str, Any]  # the keys as the user wrote them

    def resolved_keys(self) -> dict[str, Any]:
        return self.scenario.model_dump(exclude_none=True)

    def toml(self) -> str:
        return tomli_w.dumps(self.resolved_keys())


def load(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any]) -> Loaded:
    """`source` is a file, a bundled name or the keys themselves; `overrides` has dotted keys."""
    if isinstance(source, Mapping):
        return build(source, overrides, "scenario", Path.cwd())
    path = find_scenario(source)
    name = path.resolve().parent.name if path.name == "scenario.toml" else path.stem
    return build(read_toml(path), overrides, name, path.parent)


def build(
    given: Mapping[str, Any], overrides: Mapping[str, Any], name: str, folder: Path
) -> Loaded:
    keys = deepcopy(dict(given))
    model = system_type(overrides.get("system", keys.get("system", DEFAULT_SYSTEM))).scenario_type
    for dotted in overrides:
        model.forget_implied(keys, dotted)
    for dotted, value in overrides.items():
        _override(keys, dotted.split("."), value)
    prefix = ""
    try:
        scenario = model.model_validate(keys)
        prefix = "evaluation."
        scenario.in_stage(EVALUATION)
        prefix = ""
        scenario, remarks = scenario.resolved(folder)
    except ValidationError as error:
        raise UsageError(explain(error, model, prefix)) from None
    return Loaded(scenario, name, folder, remarks, keys)


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_SCENARIO_BYTES:
        raise UsageError(f"{path} is larger than a scenario may be ({MAX_SCENARIO_BYTES:,} bytes).")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Write `key = value`, with a point in numbers "
            "and straight quotes around words."
        ) from None


def parse_value(text: str) -> Any:
    """A TOML value; a bare word is a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        return text.strip()


def split_assignments(assignments: Iterable[str], option: str) -> list[tuple[str, str]]:
    pairs = []
    for assignment in assignments:
        dotted, equals, text = assignment.partition("=")
        if not (equals and dotted.strip()):
            raise UsageError(
                f"{option} '{assignment}': write KEY=VALUE, such as control.loss=0.05."
            )
        pairs.append((dotted.strip(), text))
    return pairs


def flatten(keys: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys."""
    flat = {}
    for name, value in keys.items():
        is_table = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{name}.") if is_table else {prefix + name: value}
    return flat


def _override(keys: dict[str, Any], path: list[str], value: Any) -> None:
    for name in path[:-1]:
        keys = keys.setdefault(name, {})
        if not isinstance(keys, dict):
            raise UsageError(f"{'.'.join(path)}: '{name}' is a value, and has no keys to set.")
    if isinstance(value, Mapping):  # a table changes the keys it names and keeps the rest
        for name, inner in value.items():
            _override(keys, [path[-1], name], inner)
    else:
        keys[path[-1]] = value.tolist() if hasattr(value, "tolist") else value
