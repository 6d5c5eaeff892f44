"""The text of docs/reference.md, from the signatures, docstrings and comments of the public names.

An attribute is described by the comment after it or right above it. The page is refused if a
member or an argument has no description, or if a signature has a type that the page lacks.
"""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from enum import Enum
from functools import cache
from importlib import import_module
from itertools import takewhile
from typing import Any, NamedTuple, get_type_hints

import reference_contents as contents
from harness import markdown
from pydantic import BaseModel

from iabsim.kernel.port import Port

STANDARD_TYPES = {"Any", "Callable", "Collection", "Iterable", "Iterator", "Literal", "Mapping"}
STANDARD_TYPES |= {"False", "None", "NotRequired", "Path", "Sequence", "True"}
TYPE_NAME = re.compile(r"(?<![.\w'])[A-Z][a-z]\w*")

Titles = dict[Any, str]  # by class or function


class Undocumented(Exception):
    """The page would leave its reader to guess."""


class Member(NamedTuple):
    name: str
    form: str  # a call's whole signature, or an attribute's type and default
    words: str
    module: str = ""  # in which its types are looked up

    @property
    def is_call(self) -> bool:
        return self.form.startswith(f"{self.name}(")


def page() -> str:
    tasks = {task: paths.split() for task, (_, paths) in contents.TASKS.items()}
    titles = {_find(path): _title(path) for paths in tasks.values() for path in paths}
    overview = [
        [_link(task), ", ".join(_link(_title(path)) for path in paths)]
        for task, paths in tasks.items()
    ]
    overview.append([_link("Other names"), ", ".join(map(_link, ("Constants", "Types")))])
    overview.append([_link("Imports"), ", ".join(map(_link, contents.PACKAGES))])
    blocks = [contents.OPENING, markdown([["Task", "Entries"], *overview]), contents.CONVENTIONS]
    for task, paths in tasks.items():
        blocks += [f"## {task}", contents.TASKS[task][0]]
        blocks += [block for path in paths for block in _entry(_find(path), titles)]
    blocks += [*_other_names(), *_imports(titles)]
    return "\n\n".join(block.rstrip() for block in blocks) + "\n"


def _find(path: str) -> Any:
    module, name = path.split(":")
    return getattr(import_module(f"iabsim.{module}".rstrip(".")), name)


def _title(path: str) -> str:
    """A function of `iabsim` has its package, so that `run` and `Run` get different anchors."""
    module, name = path.split(":")
    if inspect.isfunction(_find(path)):
        return f"{name}()" if module else f"iabsim.{name}()"
    return contents.TITLES.get(path, "Symbiotic " * module.startswith("symbiotic") + name)


def anchor(title: str) -> str:
    return re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-")


def _link(title: str, text: str = "") -> str:
    return f"[{text or title}](#{anchor(title)})"


def _exports(package: str) -> dict[str, Any]:
    module = import_module(package)
    return {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}


def _other_names() -> Iterator[str]:
    values = {name: x for package in contents.PACKAGES for name, x in _exports(package).items()}
    constants = [[f"`{n}`", f"`{values[n]!r}`", words] for n, words in contents.CONSTANTS.items()]
    types = [[f"`{name}`", words] for name, words in contents.TYPES.items()]
    yield from ("## Other names", "### Constants")
    yield markdown([["Name", "Value", "Meaning"], *constants])
    yield from ("### Types", markdown([["Name", "Meaning"], *types]))


def _imports(titles: Titles) -> Iterator[str]:
    tabled = dict.fromkeys(contents.CONSTANTS, "Constants") | dict.fromkeys(contents.TYPES, "Types")
    yield from ("## Imports", "What each package offers, as in `from iabsim.iab import Scheme`.")
    for package in contents.PACKAGES:
        places = {name: tabled.get(name) or titles.get(x) for name, x in _exports(package).items()}
        if missing := [name for name, title in places.items() if not title]:
            raise Undocumented(f"{package} offers {missing[0]}, which has no entry.")
        yield f"### {package}"
        yield ", ".join(_link(title, f"`{name}`") for name, title in places.items())


def _entry(thing: Any, titles: Titles) -> Iterator[str]:
    title, (tree, _) = titles[thing], _parse(thing)
    signature = _signature(tree) if inspect.isfunction(thing) else ""
    if title in contents.CONSTRUCTED:
        signature = _signature(_parse(thing.__init__)[0], title).removesuffix(" -> None")
    words = contents.NOTES.get(title, {}).get("") or ast.get_docstring(tree) or ""
    head = Member(thing.__name__, signature, words, thing.__module__)
    bases = [base for base in getattr(thing, "__mro__", ())[1:] if base in titles]
    members = _members(thing, title, bases) if inspect.isclass(thing) else []
    options = list(_keys(thing.Options)) if hasattr(thing, "Options") else []
    for member in (head, *members, *options):
        _require_words(member, title)

    homes = [p for p in contents.PACKAGES if thing in _exports(p).values()]
    yield f"### {title}"
    if signature:
        yield f"`{signature}`"
    yield words
    facts = [f"Import it from `{'` or `'.join(homes)}`."] if homes else []
    facts += [f"It also has all the members of {_link(titles[base])}." for base in bases[:1]]
    if facts:
        yield " ".join(facts)
    kind = "Value" if inspect.isclass(thing) and issubclass(thing, Enum) else "Type"
    heading = "Key" if inspect.isclass(thing) and issubclass(thing, dict) else "Attribute"
    yield from _table(["Option", "Type"], options)
    yield from _table([heading, kind], [member for member in members if not member.is_call])
    if calls := [member for member in members if member.is_call]:
        yield "\n".join(f"- `{call.form}`<br>{' '.join(call.words.split())}" for call in calls)
    used = (link for member in (head, *members) for link in _types_in(member, title, titles))
    if links := [link for link in dict.fromkeys(used) if link != _link(title)]:
        yield f"Types used here: {', '.join(links)}."


def _table(headings: list[str], members: list[Member]) -> Iterator[str]:
    if members:
        rows = ([f"`{m.name}`", f"`{m.form}`", _sentence(m.words)] for m in members)
        yield markdown([[*headings, "Meaning"], *rows])


def _sentence(words: str) -> str:
    words = " ".join(words.split())
    return words[0].upper() + words[1:].removesuffix(".") + "."


def _require_words(member: Member, title: str) -> None:
    if not member.words:
        raise Undocumented(f"{title}: {member.name} is public, so it needs a description.")
    if member.is_call:
        for node in ast.walk(ast.parse(f"def {member.form}: ...")):
            if isinstance(node, ast.arg) and not re.search(rf"`{node.arg}\b", member.words):
                raise Undocumented(f"{title}: {member.name} does not explain `{node.arg}`.")


def _types_in(member: Member, title: str, titles: Titles) -> Iterator[str]:
    """A link for each type in its form that is not Python's own."""
    by_name = {entry: entry for entry in titles.values()}  # for imports that only mypy follows
    for name in TYPE_NAME.findall(member.form.removeprefix(f"{member.name}(")):
        meant = getattr(sys.modules.get(member.module), name, None)
        if name in contents.TYPES:
            yield _link("Types", name)
        elif entry := (by_name.get(name) if meant is None else titles.get(meant)):
            yield _link(entry)
        elif name not in STANDARD_TYPES:
            raise Undocumented(f"{title}: {member.name} has the type {name}, which has no entry.")


def _members(cls: type, title: str, bases: list[type]) -> list[Member]:
    """The public ones that no listed base class describes, with the notes in place."""
    inherited = {ancestor for base in bases for ancestor in base.__mro__}
    found = {key.name: key for key in _keys(cls)} if issubclass(cls, BaseModel) else {}
    for owner in _owners(cls):
        for member in () if owner in inherited else _declared(owner):
            if member.name not in found or (member.form and member.words):
                found[member.name] = member
    for key, words in contents.NOTES.get(title, {}).items():
        if name := re.split("[:(]", key)[0]:
            form = found[name].form if key == name else key.removeprefix(f"{name}: ")
            found[name] = found[name]._replace(form=form, words=words)
    hidden = {name for ancestor in inherited for name in vars(ancestor)}
    hidden |= {"model_config", *contents.INTERNAL.get(title, "").split()}
    return [m for name, m in found.items() if not (name in hidden or name.startswith("_"))]


def _owners(cls: type) -> list[type]:
    """iabsim's classes whose members it has, bases first. A TypedDict's MRO leaves those out."""
    lineage = list(reversed(cls.__mro__))
    if issubclass(cls, dict):
        lineage[:0] = [vars(sys.modules[cls.__module__])[base.id] for base in _parse(cls)[0].bases]
    return [c for c in lineage if c is cls or c.__module__.startswith("iabsim.")]


def _declared(owner: type) -> Iterator[Member]:
    tree, lines = _parse(owner)
    module = owner.__module__
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            for name in _set_on_self(node):
                # A node borrows its port's calls, and their docstrings with them.
                borrowed = inspect.isfunction(call := getattr(Port, name, None))
                yield _call(_parse(call)[0], Port.__module__) if borrowed else Member(name, "", "")
        elif isinstance(node, ast.FunctionDef):
            yield _call(node, module)
        elif isinstance(node, ast.AnnAssign):
            declared = re.sub(r"^ClassVar\[(.*)\]$", r"\1", _code(node.annotation))
            form = declared + (f" = {ast.unparse(node.value)}" if node.value else "")
            words = "" if issubclass(owner, BaseModel) else _comment(node, lines)
            yield Member(ast.unparse(node.target), form, words, module)
        elif isinstance(node, ast.Assign):
            name = ast.unparse(node.targets[0])
            form = str(owner[name].value) if issubclass(owner, Enum) else ast.unparse(node.value)
            yield Member(name, form, _comment(node, lines), module)


def _set_on_self(function: ast.FunctionDef) -> list[str]:
    stores = (n for n in ast.walk(function) if isinstance(getattr(n, "ctx", None), ast.Store))
    return [n.attr for n in stores if isinstance(n, ast.Attribute) and _code(n.value) == "self"]


def _keys(section: Any) -> Iterator[Member]:
    """Of a scenario's section, or of a scheme's options."""
    hints = get_type_hints(section)
    for name, field in section.model_fields.items():
        form = inspect.formatannotation(hints[name]).replace("typing.", "")
        form = re.sub(r"^Union\[(\w+), (.*)\]$", r"\1 | \2", form)
        is_option = section.__name__ == "Options" and not field.is_required()
        yield Member(name, form + f" = {field.default!r}" * is_option, field.description or "")


def _call(tree: ast.FunctionDef, module: str) -> Member:
    decorators, words = " ".join(map(ast.unparse, tree.decorator_list)), ast.get_docstring(tree)
    form = _code(tree.returns) if "property" in decorators else _signature(tree)
    duty = "**You define this.** " * ("abstractmethod" in decorators)
    return Member(tree.name, form, duty + words if words else "", module)


def _comment(node: ast.stmt, lines: list[str]) -> str:
    earlier = (line.strip() for line in reversed(lines[: node.lineno - 1]))
    above = [line[2:] for line in takewhile(lambda line: line.startswith("# "), earlier)]
    return lines[node.end_lineno - 1].partition("  # ")[2] or " ".join(reversed(above))


@cache
def _parse(thing: Any) -> tuple[Any, list[str]]:
    source = textwrap.dedent(inspect.getsource(thing))
    return ast.parse(source).body[0], source.splitlines()


def _signature(tree: ast.FunctionDef, name: str = "") -> str:
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(tree.args)).replace("=", " = ")
    return f"{name or tree.name}({arguments}) -> {_code(tree.returns)}"


def _code(annotation: ast.expr | None) -> str:
    """A type, without the quotes of forward references."""
    return ast.unparse(annotation).replace("'", "") if annotation else "None"
