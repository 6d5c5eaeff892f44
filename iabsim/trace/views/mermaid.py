"""A Mermaid sequence diagram, kept within the size that Mermaid will draw."""

import re
from collections.abc import Iterator
from textwrap import wrap

from iabsim.trace.records import BROADCAST_NAME, Superframe
from iabsim.trace.text import printable
from iabsim.trace.views.excerpt import Excerpt

MAX_CHARACTERS = 50_000  # Mermaid's default maxTextSize
FRAME_CHARACTERS = 200  # the first line and the closing note
LABEL_WIDTH = 48
SYNTAX = re.compile(r"[^A-Za-z0-9 .,=()\[\]+_-]")
PLAIN_NAME = re.compile(r"[a-z]+\d+|[b-df-hj-np-tv-z]+|all")  # a keyword has vowels, and no digit
ARROWS = {"delivered": "->>", "late": "-->>", "lost": "-x"}

Statement = tuple[str, tuple[str, ...]]  # its text, and the nodes that it mentions


def mermaid(excerpt: Excerpt) -> Iterator[str]:
    ids = {
        name: name if PLAIN_NAME.fullmatch(name) else f"node_{address}"
        for address, name in enumerate((*excerpt.nodes, BROADCAST_NAME))
    }
    declarations = {
        name: f"participant {id_}" + ("" if id_ == name else f" as {_escaped(name)}")
        for name, id_ in ids.items()
    }
    kept, cut = _fit(excerpt, ids, declarations)
    mentioned = {name for _, names in kept for name in names}
    cast = [name for name in ids if name in mentioned] or excerpt.nodes[:1]
    body = [text for text, _ in kept]
    if cut:
        body.append(f"Note over {ids[cast[0]]}: cut {cut}")
        excerpt.warn(
            f"Mermaid draws at most {MAX_CHARACTERS:,} characters, so the diagram is cut {cut}. "
            "Narrow it with --superframe, --node or --kind."
        )
    yield "sequenceDiagram"
    yield from (declarations[name] for name in cast)
    yield from body


def _fit(
    excerpt: Excerpt, ids: dict[str, str], declarations: dict[str, str]
) -> tuple[list[Statement], str | None]:
    """As many whole superframes as fit, or else the start of the first; and where it was cut."""
    kept: list[Statement] = []
    undeclared, room = dict(declarations), MAX_CHARACTERS - FRAME_CHARACTERS
    for superframe in excerpt.superframes:
        whole = len(kept)
        for text, names in _statements(excerpt, superframe, ids):
            new = (undeclared.pop(name) for name in names if name in undeclared)
            room -= sum(len(statement) + 1 for statement in (text, *new))
            if room < 0:
                where = "before" if whole else "within"
                return kept[: whole or None], f"{where} superframe {superframe.number}"
            kept.append((text, names))
    return kept, None


def _statements(
    excerpt: Excerpt, superframe: Superframe, ids: dict[str, str]
) -> Iterator[Statement]:
    def note(node: str, text: str) -> Statement:
        return f"Note over {ids[node]}: {_escaped(text)}", (node,)

    if superframe.transmissions or superframe.notes or superframe.delays:
        yield note(excerpt.nodes[0], f"superframe {superframe.number}")
    for line, details in excerpt.described(superframe):
        src, dst, label = line["src"], line["dst"], _escaped(f"{line['kind']} {details}")
        yield f"{ids[src]}{ARROWS[line['outcome']]}{ids[dst]}: {label}", (src, dst)
    for unserved in superframe.notes:
        yield note(unserved["node"], f"no data ({unserved['text']})")
    for slow in superframe.delays:
        yield note(slow["node"], f"slow ({slow['text']})")
    for line in superframe.causes:
        yield note(line["src"], excerpt.cause(line))


def _escaped(text: str) -> str:
    lines = wrap(printable(text), LABEL_WIDTH, break_on_hyphens=False)
    return "<br/>".join(SYNTAX.sub(lambda found: f"#{ord(found[0])};", line) for line in lines)
