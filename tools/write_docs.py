"""Regenerate the manual's reference, and its tables of keys and messages, from the source."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import reference
from harness import markdown
from pydantic import BaseModel

from iabsim.iab import messages
from iabsim.iab.routing import messages as routing_messages
from iabsim.iab.scenario.recipes import RECIPES
from iabsim.iab.scenario.scenario import Scenario
from iabsim.iab.scenario.sections import Blockage
from iabsim.iab.world.reasons import REASONS
from iabsim.kernel.messages import Message
from iabsim.symbiotic.scenario import Scenario as SymbioticScenario
from iabsim.system.sections import Outage
from iabsim.system.sections import Scenario as SharedScenario

DOCS = Path(__file__).parents[1] / "docs"


def code(value: Any) -> str:
    return "" if value is None else f"`{json.dumps(value)}`"


def key_rows(model: type[BaseModel]) -> Iterator[list[str]]:
    for name, field in model.model_fields.items():
        if field.default_factory:
            continue
        default = "" if field.is_required() else code(field.default)
        if issubclass(model, type(Scenario().training)) and name in RECIPES["tuned"]:
            default = f"{code(RECIPES['tuned'][name])}; paper: {code(RECIPES['paper'][name])}"
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        listed = f" One of {', '.join(map(code, choices))}." if len(choices) > 1 else ""
        yield [f"`{name}`", default, f"{field.description}{listed}"]


def keys() -> str:
    sections: dict[str, Any] = {"Top level": Scenario}
    for name, field in Scenario.model_fields.items():
        if field.default_factory:
            sections[f"`[{name}]`"] = field.annotation
        if name == "control":
            sections["`[[control.outages]]`"] = Outage
        if name == "backhaul":
            sections["`[[backhaul.blockages]]`"] = Blockage
    return "\n".join(
        f"### {title}\n\n" + markdown([["Key", "Default", "Meaning"], *key_rows(model)])
        for title, model in sections.items()
    )


def symbiotic_keys() -> str:
    """Those that the symbiotic system adds to the shared ones, or gives another default."""
    rows, shared = [], SharedScenario.model_fields
    for section, field in SymbioticScenario.model_fields.items():
        if field.default_factory:
            inherited = list(key_rows(shared[section].annotation)) if section in shared else []
            own = (row for row in key_rows(field.annotation) if row not in inherited)
            rows += [[f"`{section}.{name[1:]}", *rest] for name, *rest in own]
    return markdown([["Key", "Default", "Meaning"], *rows])


def vocabulary() -> str:
    rows = [
        [
            f"`{message.kind}`",
            f"`{name}`" if module is messages else "",
            f"{message.sender} to "
            + "every " * message.is_broadcast
            + " and ".join(message.receivers),
            ", ".join(f"`{field.name}{'[]' * field.is_list}`" for field in message.fields),
            message.meaning,
        ]
        for module in (messages, routing_messages)
        for name, message in vars(module).items()
        if isinstance(message, Message)
    ]
    return markdown([["Kind", "In Python", "From, to", "Fields", "Meaning"], *rows])


def reasons() -> str:
    rows = [[f"`{word}`", meaning] for word, (meaning, _) in REASONS.items()]
    return markdown([["`reason`", "Meaning"], *rows])


def regenerated() -> Iterator[tuple[Path, str]]:
    for page, marker, text in [
        ("scenarios.md", "keys", keys()),
        ("symbiotic.md", "symbiotic keys", symbiotic_keys()),
        ("messages.md", "messages", vocabulary()),
        ("output-files.md", "reasons", reasons()),
    ]:
        opening, closing = f"<!-- {marker} -->", f"<!-- /{marker} -->"
        old = (DOCS / page).read_text(encoding="utf-8")
        before, after = re.split(f"{opening}.*{closing}", old, flags=re.DOTALL)
        yield DOCS / page, f"{before}{opening}\n\n{text}\n{closing}{after}"
    yield DOCS / "reference.md", reference.page()


if __name__ == "__main__":
    for path, content in regenerated():
        path.write_text(content, encoding="utf-8")
