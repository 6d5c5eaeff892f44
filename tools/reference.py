"""The text of docs/reference.md, from the signatures and docstrings of the public names."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from typing import Any

from harness import markdown

from iabsim.kernel.port import Port
from iabsim.system.node import Node

PACKAGES = {
    "iabsim": "For scripts and notebooks. [Python](python.md) has examples.",
    "iabsim.iab": "For [schemes](own-schemes.md), [routings](multihop.md) and "
    "[learners](own-learners.md).",
    "iabsim.iab.environment": "For [outside trainers](environment.md). It needs PettingZoo.",
    "iabsim.symbiotic": "For schemes of the [symbiotic system](symbiotic.md).",
}
# Classes that a user's code is handed or derives from, but does not import.
COMMON = ("system.node:Node", "system.scheme:Scheme")
HANDED_OVER = {
    "iabsim": ("report.coverage:Coverage",),
    "iabsim.iab": (
        "iab.world.measurements:Links",
        "iab.nodes.routing:Feed",
        "iab.world.efficiency:Efficiency",
        "iab.world.relaying:Relaying",
    ),
    "iabsim.symbiotic": ("symbiotic.rates:Link",),
}
# Members that only the emulator and the built-in schemes use.
INTERNAL = {
    "Agent": "team",
    "Better": "holds",
    "Broadcast": "is_broadcast",
    "Efficiency": "is_capped from_shannon in_share",
    "Found": "holds",
    "Load": "in_nr opening_messages nr_saving_bytes list_entries",
    "Loaded": "given dropped",
    "Mbs": "exploration_streams",
    "MbsChooses": "reported_gbps without_the_unfed",
    "Message": "fields_as_sent schema",
    "Network": "of",
    "Quantized": "level value",
    "Relaying": "by_station is_donor lobe_gains sbs_antenna mbs_antenna",
    "Routes": "star",
    "Run": "open_trace",
    "Scheme": "new group plays_in_lanes",
    "Weak": "holds",
    "IabEnv": "metadata",
}
# What has no docstring to take: constants, aliases, and the calls that a node borrows.
DESCRIBED = {
    "BS": "The base station's index, for `send`.",
    "DATA": "The name of the phase in which data flows. Every scheme has one `Phase(DATA)`.",
    "MBS": "The MBS's index, for `send`.",
    "NO_CELL": "Stands in place of a cell's index, for a UE that has no cell.",
    "NO_DONOR": "Stands in place of a donor's index, for a station that has no path to one.",
    "NO_PARENT": "Stands in place of a parent's index, for a station that has no parent.",
    "NO_USER": "Stands in place of a user's index, for a device that has no user.",
    "Program": "The type of a node's program: a generator that yields what it waits for.",
    "START": "Give it to `until` to sleep until the next superframe starts.",
    "Steps": "The type of a part of a program, which you run with `yield from`.",
    "Node.broadcast": "Queue a `Broadcast` with these fields, for every node of its roles.",
    "Node.until(phase: str) -> Event": "Yield it to sleep until that phase next ends.",
    "Node.pause() -> Event": "Yield it to let the other nodes act at this instant first.",
}
PORT_CALLS = ("send", "send_each", "collect", "unconfirmed")
CONSTRUCTED = {"Run", "Sweep", "Message", "Phase", "IabEnv"}  # by users, with these arguments
OPENING = """\
# Reference

Every class and call that a scheme, a routing, a learner or a script can use. `tools/write_docs.py`
makes this page from the source. To learn how the parts fit, start with [the tutorial](tutorial.md).

A name ends in its unit: `_ms`, `_m`, `_ghz`, `_db`, `_deg`, `_gbps` (Gbit/s), `_mb` (10^6 bytes) or
`_bps_hz` (bit/s/Hz). An `snr` or `sinr` without `_db` is a linear ratio, and a share runs from 0
to 1. `Floats` and `Ints` are NumPy arrays, and a `Row` is a dictionary from column names to values.
Nodes count from 0 within their role. A number such as (27) is an equation of the paper.
"""


class Undocumented(Exception):
    """A public name has no docstring."""


def page() -> str:
    common = [_find(path) for path in COMMON]
    packages = {name: _public(name) for name in PACKAGES}
    listed = {
        *common,
        *(x for names in packages.values() for x in names.values() if inspect.isclass(x)),
    }
    blocks, seen = [OPENING.rstrip()], set()
    for package, names in packages.items():
        blocks += [f"## {package}", PACKAGES[package]]
        constants, repeated = [["Name", "Value", "Meaning"]], []
        entries = []
        for name, thing in names.items():
            if not (inspect.isclass(thing) or inspect.isfunction(thing)):
                value = f"`{thing!r}`" if isinstance(thing, int | str) else ""
                constants.append([f"`{name}`", value, _words(name, None)])
            elif thing in seen:
                repeated.append(f"[`{name}`](#{name.lower()})")
            else:
                seen.add(thing)
                entries += _entry(_title(thing), thing, listed)
        blocks += [markdown(constants).rstrip()] if constants[1:] else []
        blocks += [f"It also offers {', '.join(repeated)}."] if repeated else []
        blocks += entries
    blocks += ["## In both systems", "Every node and every scheme has these members."]
    for base in common:
        blocks += _entry(_title(base), base, listed)
    return "\n\n".join(blocks) + "\n"


def _find(path: str) -> Any:
    module, name = path.split(":")
    return getattr(import_module(f"iabsim.{module}"), name)


def _public(package: str) -> dict[str, Any]:
    module = import_module(package)
    names = {name: getattr(module, name) for name in module.__all__}
    names |= {thing.__name__: thing for thing in map(_find, HANDED_OVER.get(package, ()))}
    return dict(sorted(names.items(), key=lambda item: item[0].lower()))


def _title(thing: Any) -> str:
    if f"{thing.__module__.removeprefix('iabsim.')}:{thing.__name__}" in COMMON:
        return f"Any {thing.__name__.lower()}"
    if inspect.isfunction(thing):
        return f"{thing.__name__}()"
    return f"Symbiotic {thing.__name__}" if ".symbiotic." in thing.__module__ else thing.__name__


def _entry(title: str, thing: Any, listed: set[type]) -> Iterator[str]:
    yield f"### {title}"
    tree, _ = _parse(thing)
    if isinstance(tree, ast.FunctionDef):
        yield f"`{_signature(tree)}`"
    elif thing.__name__ in CONSTRUCTED:
        yield f"`{_signature(_parse(thing.__init__)[0], thing.__name__).removesuffix(' -> None')}`"
    yield _words(thing.__name__, tree)
    if isinstance(tree, ast.FunctionDef):
        return
    bases = [base for base in thing.__mro__[1:] if base in listed]
    if bases:
        name = _title(bases[0])
        yield f"It also has all the members of [{name}](#{name.lower().replace(' ', '-')})."
    attributes, calls = _members(thing, bases)
    if attributes:
        kind = "Value" if issubclass(thing, Enum) else "Type"
        columns = 3 if any(note for *_, note in attributes) else 2
        rows = [["Attribute", kind, "Note"], *attributes]
        yield markdown([row[:columns] for row in rows]).rstrip()
    if calls:
        yield "\n".join(f"- `{call}`<br>{' '.join(words.split())}" for call, words in calls)


def _members(cls: type, bases: list[type]) -> tuple[list[list[str]], list[tuple[str, str]]]:
    """Those that no listed base class describes."""
    inherited = {ancestor for base in bases for ancestor in base.__mro__}
    taken = {name for ancestor in inherited for name in vars(ancestor)}
    taken |= set(INTERNAL.get(cls.__name__, "").split())
    attributes, calls = [], []
    for owner in reversed(cls.__mro__):
        if owner in inherited or not (owner is cls or owner.__module__.startswith("iabsim.")):
            continue
        tree, lines = _parse(owner)
        for member in tree.body:
            name = _name_of(member, issubclass(cls, Enum))
            if name.startswith("_") or name in taken:
                continue
            if isinstance(member, ast.FunctionDef):
                words = _words(f"{cls.__name__}.{name}", member)
                is_abstract = "abstractmethod" in map(ast.unparse, member.decorator_list)
                calls.append((_signature(member), "**You define this.** " * is_abstract + words))
            else:
                note = lines[member.end_lineno - 1].partition("  # ")[2]
                attributes.append([f"`{name}`", f"`{_type_of(member, cls)}`", note])
    if cls is Node:
        trees = (_parse(getattr(Port, name))[0] for name in PORT_CALLS)
        calls += [(_signature(tree), _words(f"Node.{tree.name}", tree)) for tree in trees]
        calls += [(n.removeprefix("Node."), words) for n, words in DESCRIBED.items() if "(" in n]
    return attributes, calls


def _name_of(member: ast.stmt, is_enum: bool) -> str:
    if isinstance(member, ast.FunctionDef):
        return member.name
    if isinstance(member, ast.AnnAssign):
        return ast.unparse(member.target)
    return ast.unparse(member.targets[0]) if is_enum and isinstance(member, ast.Assign) else "_"


def _type_of(member: Any, cls: Any) -> str:
    if isinstance(member, ast.Assign):
        return str(cls[ast.unparse(member.targets[0])].value)
    declared = re.sub(r"^ClassVar\[(.*)\]$", r"\1", ast.unparse(member.annotation))
    return (declared + (f" = {ast.unparse(member.value)}" if member.value else "")).strip("'")


def _parse(thing: Any) -> tuple[Any, list[str]]:
    source = textwrap.dedent(inspect.getsource(thing))
    return ast.parse(source).body[0], source.splitlines()


def _signature(tree: ast.FunctionDef, name: str = "") -> str:
    returns = ast.unparse(tree.returns).replace("'", "") if tree.returns else "None"
    if any(ast.unparse(decorator).endswith("property") for decorator in tree.decorator_list):
        return f"{tree.name}: {returns}"
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(tree.args)).replace("=", " = ")
    return f"{name or tree.name}({arguments}) -> {returns}"


def _words(name: str, tree: Any) -> str:
    if words := (tree and ast.get_docstring(tree)) or DESCRIBED.get(name):
        return words
    raise Undocumented(f"{name} is public, so it needs a docstring.")
