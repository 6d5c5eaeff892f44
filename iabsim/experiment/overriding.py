"""Applies the user's overrides to a scenario's keys, so that no key in the file hides them."""

import re
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from iabsim.errors import UsageError
from iabsim.system.contract import System

STAGED_SECTIONS = ("control", "channel")  # those that [evaluation] can give other values
DOT_OUTSIDE_QUOTES = re.compile(r'\.(?=(?:[^"]*"[^"]*")*[^"]*$)')


def override(
    keys: dict[str, Any], overrides: Mapping[str, Any], system: type[System]
) -> dict[str, Any]:
    """Change `keys` in place. Returns the [evaluation] keys that it removed, with their values."""
    typed, dropped = flatten(overrides), {}
    for dotted in typed:
        system.scenario_type.forget_implied(keys, dotted)
        hiding = system.hidden_by.get(dotted)
        if hiding and hiding not in typed and value_at(keys, hiding) is not None:
            raise UsageError(
                f"{dotted} would have no effect, as the scenario's {hiding} takes its place. "
                f"Change {hiding} instead, or remove it from the scenario."
            )
        staged = f"evaluation.{dotted}"
        is_hidden = dotted.partition(".")[0] in STAGED_SECTIONS and staged not in typed
        if is_hidden and value_at(keys, staged) is not None:
            section, _, name = staged.rpartition(".")
            dropped[staged] = value_at(keys, section).pop(name)
    for dotted, value in overrides.items():
        _set(keys, _names(dotted), value)
    return dropped


def remark_on_dropping(staged: str, value: Any) -> str:
    return (
        f"The new {staged.removeprefix('evaluation.')} holds in the evaluation too, in place of "
        f"the scenario's {staged} = {value!s:.60}. Set that key as well to keep it."
    )


def for_evaluation(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Move overrides of `control` and `channel` under `evaluation`.

    The saved scenario then still describes the conditions of the training.
    """
    typed, moved = flatten(overrides), {}
    for key, value in typed.items():
        section = key.partition(".")[0]
        if section == "training" and key not in ("training.device", "training.threads"):
            raise UsageError(
                f"{key} would have no effect: evaluate does not train. Use `iabsim run`."
            )
        if section in STAGED_SECTIONS and f"evaluation.{key}" in typed:
            raise UsageError(
                f"For `iabsim evaluate`, {key} and evaluation.{key} mean the same. Keep one."
            )
        moved[f"evaluation.{key}" if section in STAGED_SECTIONS else key] = value
    return moved


def value_at(keys: Mapping[str, Any], dotted: str) -> Any:
    """The value of a dotted key in nested dictionaries, or None if there is no such key."""

    def step(table: Any, name: str) -> Any:
        return table.get(name) if isinstance(table, Mapping) else None

    return reduce(step, _names(dotted), keys)


def flatten(keys: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in keys.items():
        is_table = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{name}.") if is_table else {prefix + name: value}
    return flat


def plain(value: Any) -> Any:
    """Convert what Python users pass, such as arrays, tuples and paths, to TOML's types."""
    if isinstance(value, Mapping):
        return {name: plain(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, Path):
        return str(value.resolve())
    return value.tolist() if hasattr(value, "tolist") else value


def _names(dotted: str) -> list[str]:
    """Split a dotted key. As in TOML, a name in quotes may have dots in it."""
    return [name.strip('"') for name in DOT_OUTSIDE_QUOTES.split(dotted)]


def _set(keys: dict[str, Any], path: list[str], value: Any) -> None:
    for name in path[:-1]:
        keys = keys.setdefault(name, {})
        if not isinstance(keys, dict):
            raise UsageError(f"{'.'.join(path)}: '{name}' is a value, and has no keys to set.")
    if isinstance(value, Mapping):  # a table changes the keys it names and keeps the rest
        for name, inner in value.items():
            _set(keys, [path[-1], name], inner)
    else:
        keys[path[-1]] = plain(value)
