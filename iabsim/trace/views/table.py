"""A line for each transmission. Column widths come from the header, so the output can stream."""

from collections.abc import Iterator
from functools import cache
from operator import itemgetter
from typing import Any

from iabsim.trace.text import printable
from iabsim.trace.views.excerpt import Excerpt

SHOWN = ("src", "dst", "kind", "bytes", "outcome")


def table(excerpt: Excerpt) -> Iterator[str]:
    node_width = max(len(printable(name)) for name in ("src", *excerpt.nodes))
    kinds = ["kind", *(message["kind"] for message in excerpt.header["messages"])]
    kind_width = max(len(printable(kind)) for kind in kinds)

    @cache
    def padded(name: str, width: int) -> str:
        return printable(name).ljust(width)

    def row(when: str, shown: tuple[Any, ...], details: str) -> str:
        src, dst, kind, size, outcome = shown
        return (
            f"{when}  {padded(src, node_width)}  {padded(dst, node_width)}  "
            f"{padded(kind, kind_width)} {size:>5}  {outcome:9}  {details}"
        ).rstrip()

    yield row("superframe   sent_ms", SHOWN, "details")
    shown_of = itemgetter(*SHOWN)
    for superframe in excerpt.superframes:
        number = f"{superframe.number:>10}"
        lines = [
            row(f"{number} {excerpt.offset_ms(line):9.3f}", shown_of(line), details)
            for line, details in excerpt.described(superframe)
        ]
        lines += [f"{number} {'note':>9}  {note}" for note in excerpt.notes(superframe)]
        if lines:
            yield "\n".join(lines)
