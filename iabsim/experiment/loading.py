"""From a file or a dictionary, and overrides, to a checked and resolved scenario."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from pydantic import ValidationError

from iabsim.catalog import DEFAULT_SYSTEM, system_type
from iabsim.errors import UsageError
from iabsim.experiment.bundled import find_scenario
from iabsim.experiment.complaints import explain
from iabsim.experiment.files import read_toml
from iabsim.experiment.overriding import flatten as flatten
from iabsim.experiment.overriding import override, remark_on_dropping, value_at
from iabsim.experiment.overriding import plain as plain
from iabsim.system.sections import Scenario
from iabsim.system.stages import EVALUATION

QUOTED_OR_PUNCTUATION = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[][{},]""")


class Loaded(NamedTuple):
    """A scenario that has been read and checked, and is ready to run. `load` returns it."""

    scenario: Scenario  # every key as an attribute, such as `scenario.control.loss`
    name: str  # usually its file's name without ".toml"; it names the folder under `runs/`
    folder: Path  # the folder in which its files and the user's modules are looked for
    remarks: list[str]  # sentences for the user, such as that a key has no effect
    given: dict[str, Any]  # the keys as the user wrote them
    dropped: dict[str, Any]  # the keys of [evaluation] that an override has replaced

    def resolved_keys(self) -> dict[str, Any]:
        """Return every key with its value, defaults included, as nested dictionaries."""
        return self.scenario.model_dump(exclude_none=True)

    def toml(self) -> str:
        """Return every key with its value, as the text of a scenario file."""
        return tomli_w.dumps(self.resolved_keys())

    def changed(self, overrides: Mapping[str, Any]) -> Loaded:
        """Return a copy of this scenario with `overrides` applied, such as `{"seed": 2}`."""
        return build(self.given, overrides, self.name, self.folder, self.dropped)


def load(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any]) -> Loaded:
    """`source` is a file, a bundled name or the keys themselves; `overrides` has dotted keys."""
    if isinstance(source, Mapping):
        return build(source, overrides, "scenario", Path.cwd())
    path = find_scenario(source)
    name = path.resolve().parent.name if path.name == "scenario.toml" else path.stem
    # A bundled scenario names no files, so any that `overrides` name are the user's.
    folder = path.parent if path == Path(source) else Path.cwd()
    return build(read_toml(path), overrides, name, folder)


def build(
    given: Mapping[str, Any],
    overrides: Mapping[str, Any],
    name: str,
    folder: Path,
    dropped_before: Mapping[str, Any] | None = None,
) -> Loaded:
    keys = plain(given)
    system = system_type(overrides.get("system", keys.get("system", DEFAULT_SYSTEM)))
    model = system.scenario_type
    dropped = {**(dropped_before or {}), **override(keys, overrides, system)}
    dropped = {key: value for key, value in dropped.items() if value_at(keys, key) is None}
    prefix = ""
    try:
        scenario = model.model_validate(keys)
        prefix = "evaluation."
        scenario.in_stage(EVALUATION)
        prefix = ""
        scenario, remarks = scenario.resolved(folder)
    except ValidationError as error:
        raise UsageError(explain(error, model, prefix)) from None
    remarks = [*remarks, *(remark_on_dropping(key, value) for key, value in dropped.items())]
    return Loaded(scenario, name, folder, remarks, keys, dropped)


def parse_value(text: str) -> Any:
    """A TOML value. A bare word is a string, in a list too, since shells remove quotes."""
    text = text.strip()
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except RecursionError:
        raise UsageError(f"'{text:.20}...' is nested too deeply. Give a plain value.") from None
    except ValueError:
        return parse_values(text[1:-1]) if text[:1] + text[-1:] == "[]" else text


def parse_values(text: str) -> list[Any]:
    """Split a text into values at its commas, except those within brackets or quotes."""
    values, start, depth = [], 0, 0
    for mark in QUOTED_OR_PUNCTUATION.finditer(text):
        depth += (mark[0] in ("[", "{")) - (mark[0] in ("]", "}"))
        if mark[0] == "," and not depth:
            values.append(parse_value(text[start : mark.start()]))
            start = mark.end()
    return [*values, parse_value(text[start:])]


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


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    return {key: parse_value(text) for key, text in split_assignments(assignments, "--set")}
