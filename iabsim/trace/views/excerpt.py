"""What every view is given."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from iabsim.kernel.settings import NS_PER_MS
from iabsim.trace.header import Header
from iabsim.trace.records import (
    BROADCAST_NAME,
    MOST_REMEMBERED_CONTENTS,
    Content,
    Superframe,
    Transmission,
)
from iabsim.trace.text import fields_text, printable, troubles_text


class Excerpt:
    """Some superframes of a trace, to be read once, with look-ups into its header."""

    def __init__(
        self,
        header: Header,
        superframes: Iterable[Superframe],
        watched: Iterable[str],
        warn: Callable[[str], None],
    ) -> None:
        self.header = header
        self.superframes = superframes
        self.watched = frozenset(watched)  # the nodes that were asked for, if any
        self.warn = warn
        self.nodes = header["nodes"]
        self.roles = {role: self.nodes[slice(*span)] for role, span in header["roles"].items()}
        self._text_of = lru_cache(MOST_REMEMBERED_CONTENTS)(self._content_text)
        self._audiences = {
            message["kind"]: [name for role in message["receivers"] for name in self.roles[role]]
            for message in header["messages"]
            if message["broadcast"]
        }

    def offset_ms(self, line: Transmission) -> float:
        """When it was sent, from the start of its superframe."""
        return (line["sent_ns"] - line["superframe"] * self.header["superframe_ns"]) / NS_PER_MS

    def receivers(self, line: Transmission) -> list[str]:
        """The nodes that it was meant for. If only receivers of a broadcast are watched, those."""
        if line["dst"] != BROADCAST_NAME:
            return [line["dst"]]
        audience = [name for name in self._audiences[line["kind"]] if name != line["src"]]
        if self.watched and line["src"] not in self.watched:
            return [name for name in audience if name in self.watched]
        return audience

    def described(self, superframe: Superframe) -> Iterator[tuple[Transmission, str]]:
        """Each transmission, with what went wrong and what it says, as one printable line."""
        for line, content in zip(superframe.transmissions, superframe.columns.content, strict=True):
            yield line, self._with_troubles(self._text_of(content), line)

    def _content_text(self, content: Content) -> str:
        if content.kind == "ack":  # only its code tells what it confirms
            meaning = self.header["messages"][content.code]["meaning"]
            return printable(meaning.removesuffix(".").replace("Confirms", "of", 1))
        return fields_text(content.fields)

    def notes(self, superframe: Superframe) -> Iterator[str]:
        for note in superframe.notes:
            yield printable(f"{note['node']} carried no data: {note['text']}")
        for note in superframe.delays:
            yield printable(f"{note['node']} was slow: {note['text']}")
        yield from map(self.cause, superframe.causes)

    def cause(self, line: Transmission) -> str:
        heading = printable(f"elsewhere, {line['src']} to {line['dst']}: {line['kind']}")
        return f"{heading} {self._with_troubles(fields_text(line['fields']), line)}"

    def _with_troubles(self, content: str, line: Transmission) -> str:
        troubles = troubles_text(line, self.watched)
        return f"{content} ({troubles})".lstrip() if troubles else content
