"""Reads a trace file, whole or in part, including one that a crash cut short."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, cast

import msgpack

from iabsim.errors import UsageError, suggest
from iabsim.trace.format import (
    END,
    FORMAT,
    INDEX_ENTRY,
    READABLE_FORMATS,
    index_path,
    vocabulary_path,
)
from iabsim.trace.header import Header
from iabsim.trace.records import Decoder, Selection, Superframe
from iabsim.trace.text import printable

MAX_RECORD_BYTES = 2**31 - 1
EVERY_SUPERFRAME = range(2**62)


class Trace:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            unpacker = self._unpacker(file)
            try:
                header = unpacker.unpack()
            except msgpack.OutOfData, ValueError:
                header = None
            self._first_offset: int = unpacker.tell()
        if isinstance(header, dict) and header.get("format", FORMAT) not in READABLE_FORMATS:
            raise UsageError(f"{path} has format {header['format']!r}. Upgrade iabsim to read it.")
        if not isinstance(header, dict) or not Header.__required_keys__.issubset(header):
            raise UsageError(
                f"{path} is cut short or damaged within its header, so it holds no superframe "
                "that can be read. Run again."
            )
        if vocabulary_path(path).is_file():
            header["messages"] = msgpack.unpackb(vocabulary_path(path).read_bytes())
        self.header = cast(Header, header)

    @cached_property
    def is_complete(self) -> bool:
        """False while the run is going on, or if it was stopped."""
        end = msgpack.packb(END)
        with self.path.open("rb") as file:
            file.seek(-len(end), 2)
            return file.read() == end

    @cached_property
    def last_superframe(self) -> int | None:
        """The last superframe that is stored whole."""
        start = self._offset_of(EVERY_SUPERFRAME.stop, back=1)
        last = deque(self._records(start, decode_from=EVERY_SUPERFRAME.stop), maxlen=1)
        return last[0]["superframe"] if last else None

    def superframes(
        self, span: range | None = None, nodes: Iterable[str] = (), kinds: Iterable[str] = ()
    ) -> Iterator[Superframe]:
        """The stored superframes in `span`, with what these nodes sent or could hear."""
        selection = Selection(frozenset(nodes), frozenset(kinds))
        known_kinds = list(dict.fromkeys(message["kind"] for message in self.header["messages"]))
        known_kinds += self.header.get("groups", {}).values()
        for what, asked, known in (
            ("node", selection.nodes, self.header["nodes"]),
            ("message kind", selection.kinds, known_kinds),
        ):
            for name in sorted(asked.difference(known)):
                complaint = f"This trace has no {what} '{name}'. {suggest(name, known)}"
                raise UsageError(printable(complaint))
        decoder = Decoder(self.header, selection)
        return self._decoded(decoder, EVERY_SUPERFRAME if span is None else span)

    def _decoded(self, decoder: Decoder, span: range) -> Iterator[Superframe]:
        if not span:
            return
        first, last = sorted((span[0], span[-1]))
        for record in self._records(self._offset_of(first), decode_from=first):
            if record["superframe"] in span:
                try:
                    superframe = decoder.decode(record)
                except (ValueError, TypeError, LookupError, AttributeError) as error:
                    self._refuse_unless_cut(error)
                    return
                yield superframe
            if record["superframe"] >= last:
                return

    def _offset_of(self, superframe: int, back: int = 0) -> int:
        """Where to start reading so as to pass `superframe`, and `back` records before it."""
        path = index_path(self.path)
        if not path.is_file():
            return self._first_offset
        size_bytes = self.path.stat().st_size
        with path.open("rb") as index:

            def entry(position: int) -> tuple[int, ...]:
                index.seek(position * INDEX_ENTRY.size)
                return INDEX_ENTRY.unpack(index.read(INDEX_ENTRY.size))

            def is_beyond(position: int) -> bool:
                number, offset = entry(position)
                return number > superframe or not self._first_offset <= offset < size_bytes

            entries = range(path.stat().st_size // INDEX_ENTRY.size)
            position = bisect_right(entries, False, key=is_beyond) - 1 - back
            if position < 0 or is_beyond(position):
                return self._first_offset
            number, offset = entry(position)
        # An index that belongs to another trace must cost only time.
        opening = msgpack.packb("superframe") + msgpack.packb(number)
        with self.path.open("rb") as file:
            file.seek(offset + 1)
            return offset if file.read(len(opening)) == opening else self._first_offset

    def _records(self, offset: int, decode_from: int) -> Iterator[dict[str, Any]]:
        """Whole records. Those before superframe `decode_from` come with their number alone."""
        with self.path.open("rb") as file:
            file.seek(offset)
            unpacker = self._unpacker(file)
            try:
                while record := _next_record(unpacker, decode_from):
                    yield record
            except (msgpack.OutOfData, ValueError, TypeError) as error:
                self._refuse_unless_cut(error)

    def _refuse_unless_cut(self, error: Exception) -> None:
        """Raise if the trace is complete. An unfinished one may well end in half a record."""
        if self.is_complete:
            raise UsageError(f"{self.path} is damaged ({error!r:.200}). Run again.") from error

    def _unpacker(self, file: BinaryIO) -> Any:
        most = self.path.stat().st_size  # so that a damaged length cannot claim the memory
        return msgpack.Unpacker(
            file, max_buffer_size=MAX_RECORD_BYTES, max_array_len=most, max_map_len=most
        )


def _next_record(unpacker: Any, decode_from: int) -> dict[str, Any] | None:
    """None at the end mark. A record's first key is its superframe, so the rest can be skipped."""
    others = range(unpacker.read_map_header() - 1)
    record = {unpacker.unpack(): unpacker.unpack()}
    if record == END:
        return None
    if not isinstance(record.get("superframe"), int):
        raise ValueError("a record has no superframe")
    if record["superframe"] >= decode_from:
        return record | {unpacker.unpack(): unpacker.unpack() for _ in others}
    for _ in others:
        unpacker.skip()
        unpacker.skip()
    return record
