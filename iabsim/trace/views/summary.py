"""An excerpt in a few lines: who carried no data and for how long, and what was sent meanwhile."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from iabsim.kernel.settings import NS_PER_MS
from iabsim.trace.records import Superframe, Unserved
from iabsim.trace.text import printable
from iabsim.trace.views.excerpt import Excerpt


def summary(excerpt: Excerpt) -> Iterator[str]:
    spells, traffic, total = Spells(excerpt), defaultdict[str, Traffic](Traffic), Traffic()
    yield "No data:"
    for superframe in excerpt.superframes:
        yield from spells.enter(superframe)
        columns = superframe.columns
        alike = Counter(zip(columns.content, columns.bytes, columns.fate, strict=True))
        for (content, size_bytes, (outcome, _)), count in alike.items():
            for own in (traffic[content.kind], total):
                own.add(superframe.number, size_bytes, outcome, count)
    yield from spells.finish()
    yield from ("", "Sent:")
    if not traffic:
        yield "  nothing"
        return
    rows = [("kind", "messages", "bytes", "failed", "superframes")]
    rows += [(printable(kind), *own.texts()) for kind, own in (*traffic.items(), ("total", total))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for kind, *counts, when in rows:
        numbers = map(str.rjust, counts, widths[1:-1], strict=True)
        yield "  ".join(["", kind.ljust(widths[0]), *numbers, when])


class Spells:
    """A spell is a run of superframes in which one node carries no data, for one reason.

    Each spell is printed as it ends, so only the unfinished ones are kept in memory.
    """

    def __init__(self, excerpt: Excerpt) -> None:
        self._superframe_ms = excerpt.header["superframe_ns"] / NS_PER_MS
        self._open: dict[str, Unserved] = {}  # by node, the note that began its spell
        self._struck: dict[str | None, set[str]] = {}  # by reason, the nodes
        self._longest: Counter[str | None] = Counter()
        self._last = -1
        self._seen_from: int | None = None  # what came just before this superframe is unknown

    def enter(self, superframe: Superframe) -> Iterator[str]:
        notes = {note["node"]: note for note in superframe.notes}
        has_gap = superframe.number != self._last + 1  # between the traced episodes of a training
        ended = [
            node
            for node, first in self._open.items()
            if has_gap or node not in notes or notes[node]["reason"] != first["reason"]
        ]
        yield from self._close(ended, is_cut=has_gap)
        if has_gap:
            self._seen_from = superframe.number
        self._open, self._last = notes | self._open, superframe.number

    def finish(self) -> Iterator[str]:
        yield from self._close(list(self._open), is_cut=True)
        if not self._struck:
            yield "  nobody"
            return
        yield from ("", "In all:")
        for reason, nodes in self._struck.items():
            count = f"{len(nodes):,} node{'s' * (len(nodes) > 1)}"
            longest_ms = self._longest[reason] * self._superframe_ms
            yield printable(
                f"  {reason or 'no data'}: {count}, for up to {longest_ms:,.10g} ms at a time"
            )

    def _close(self, nodes: list[str], is_cut: bool) -> Iterator[str]:
        alike: dict[tuple[int, str], list[str]] = {}
        for node in nodes:
            first = self._open.pop(node)
            reason, length = first["reason"], self._last + 1 - first["superframe"]
            self._struck.setdefault(reason, set()).add(node)
            self._longest[reason] = max(self._longest[reason], length)
            alike.setdefault((first["superframe"], first["text"]), []).append(node)
        for (start, text), names in sorted(alike.items(), key=lambda item: item[0][0]):
            length_ms = (self._last + 1 - start) * self._superframe_ms
            hedge = "or more " * (is_cut or start == self._seen_from)
            when = f"superframe{'s' * (start < self._last)} {_span(start, self._last)}"
            yield printable(f"  {', '.join(names)} for {length_ms:,.10g} ms {hedge}({when})")
            yield printable(f"      {text}")


@dataclass
class Traffic:
    messages: int = 0
    size_bytes: int = 0
    failed: int = 0
    first: int = 0
    last: int = 0

    def add(self, superframe: int, size_bytes: int, outcome: str, count: int) -> None:
        if not (self.messages or self.failed):
            self.first = superframe
        self.last = superframe
        self.messages += count * (size_bytes > 0)  # a message that was never sent has 0 bytes
        self.size_bytes += count * size_bytes
        self.failed += count * (outcome != "delivered")

    def texts(self) -> tuple[str, str, str, str]:
        when = _span(self.first, self.last)
        return f"{self.messages:,}", f"{self.size_bytes:,}", f"{self.failed:,}", when


def _span(first: int, last: int) -> str:
    return f"{first} to {last}" if first < last else str(first)
