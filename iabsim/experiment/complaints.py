"""Turns a failed validation into a message with the key and the fix."""

import re
import reprlib
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from iabsim.errors import suggest

MOST_SHOWN = 5
WRONG_ALTERNATIVE = ("_type", "literal_error")
TOML_WORDING = {
    "a valid integer": "a whole number",
    "a valid number": "a number",
    "a valid boolean": "true or false",
    "a valid string": "text in quotes",
    "a valid list": "a list in square brackets",
    "a valid dictionary": "a table of keys",
    "less than or equal to": "at most",
    "greater than or equal to": "at least",
    " after validation": "",
    ", or be ": ", or ",
}
QUOTED_LITERAL = re.compile(r"[-+]?\d[\d_.e+-]*|true|false")


def explain(error: ValidationError, model: type[BaseModel], prefix: str = "") -> str:
    problems: dict[str, list[Any]] = {}
    for detail in error.errors(include_url=False):
        problems.setdefault(_key_of(detail, model), []).append(detail)
    lines = [_describe(key, details, model, prefix) for key, details in problems.items()]
    if len(lines) > MOST_SHOWN:
        lines[MOST_SHOWN:] = [f"... and {len(lines) - MOST_SHOWN} more."]
    return "\n".join(lines)


def all_keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        if inner := _section_of(field.annotation):
            yield from all_keys(inner, f"{prefix}{name}.")


def _section_of(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_of, get_args(annotation))), None)


def _key_of(detail: Any, model: type[BaseModel]) -> str:
    """The dotted key, without the list positions and union branches that pydantic adds."""
    parts, section = [], _section_of(model)
    for part in detail["loc"]:
        if section and isinstance(part, str):
            parts.append(part)
            field = section.model_fields.get(part)
            section = _section_of(field.annotation) if field else None
    return ".".join(parts)


def _describe(key: str, details: list[Any], model: type[BaseModel], prefix: str) -> str:
    first = details[0]
    if first["type"] == "extra_forbidden":
        return f"{prefix}{key}: unknown key. {_nearest_key(key, model, prefix)}"
    if first["type"] == "value_error":
        return str(first["ctx"]["error"])
    if first["type"] == "missing":
        return f"{prefix}{key} is missing. Add it."
    if first["type"] == "model_type":
        return f"{prefix}{key} is {reprlib.repr(first['input'])}, but should be a table of keys."
    # Among a union's branches, those that accepted the value's type give the best advice.
    telling = [
        detail
        for detail in details
        if not detail["type"].endswith(WRONG_ALTERNATIVE) or isinstance(detail["loc"][-1], int)
    ]
    shown = telling[:1] or details
    wishes = dict.fromkeys(
        detail["msg"].partition(" should ")[2] or detail["msg"] for detail in shown
    )
    wish, value = ", or ".join(wishes), shown[0]["input"]
    for theirs, ours in TOML_WORDING.items():
        wish = wish.replace(theirs, ours)
    if isinstance(value, str) and QUOTED_LITERAL.fullmatch(value):
        wish += ", without quotes"
    return f"{prefix}{key}: {reprlib.repr(value)} is not allowed. It should {wish}."


def _nearest_key(key: str, model: type[BaseModel], prefix: str) -> str:
    section, _, name = key.rpartition(".")
    known = list(all_keys(model))
    siblings = [other for other in known if other.rpartition(".")[0] == section]
    if section == "evaluation" and name in model.model_fields:
        return (
            "Only [control] and [channel] can differ in evaluation. To change other keys after "
            "training, use `iabsim evaluate`."
        )
    if prefix:
        known = siblings
    for candidates, cutoff in ((siblings, 0.8), (known, 1.0), (siblings, 0.55), (known, 0.7)):
        by_name = {other.rpartition(".")[2]: other for other in reversed(candidates)}
        if nearest := get_close_matches(name.lower(), by_name, n=1, cutoff=cutoff):
            return f"Did you mean '{prefix}{by_name[nearest[0]]}'?"
    as_option = f" For an option of a scheme, write scheme.NAME.{name}."
    return suggest("", siblings) + as_option * (not (prefix or section) and "scheme" in siblings)
