"""Reads a trace file, whole or in part, including one that a crash cut short."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgpack

from iabsim.errors import UsageError, suggest
from iabsim.trace.format import END, FORMAT, INDEX_ENTRY, index_path
from iabsim.trace.records import Decoder, Selection, Superframe

MAX_RECORD_BYTES = 2**31 - 1


class Trace:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.header: dict[str, Any] = next(self._records(0), {})
        if self.header.get("format") != FORMAT:
            raise UsageError(
                f"{path} does not begin with a trace header of format {FORMAT}. It was cut short "
                "before its first record, or written by a newer iabsim; run again or upgrade."
            )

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
        start = self._offset_of(2**62, back=1)
        numbers = [r["superframe"] for r in self._records(start) if "superframe" in r]
        return numbers[-1] if numbers else None

    def superframes(
        self, span: range | None = None, nodes: Iterable[str] = (), kinds: Iterable[str] = ()
    ) -> Iterator[Superframe]:
        """The stored superframes in `span`, with what these nodes sent or could hear."""
        selection = Selection(frozenset(nodes), frozenset(kinds))
        known_kinds = list(dict.fromkeys(message["kind"] for message in self.header["messages"]))
        for what, asked, known in (
            ("node", selection.nodes, self.header["nodes"]),
            ("message kind", selection.kinds, known_kinds),
        ):
            for name in sorted(asked.difference(known)):
                raise UsageError(f"This trace has no {what} '{name}'. {suggest(name, known)}")
        decoder = Decoder(self.header, selection)
        return map(decoder.decode, self._records_in(range(2**62) if span is None else span))

    def _records_in(self, span: range) -> Iterator[dict[str, Any]]:
        for record in self._records(self._offset_of(span.start)):
            number = record.get("superframe", -1)
            if number >= span.stop:
                return
            if number >= span.start:
                yield record

    def _offset_of(self, superframe: int, back: int = 0) -> int:
        """Where to start reading so as to pass `superframe`, and `back` records before it."""
        index = index_path(self.path)
        table = index.read_bytes() if index.exists() else b""
        size_bytes = self.path.stat().st_size

        def entry(position: int) -> tuple[int, ...]:
            return INDEX_ENTRY.unpack_from(table, position * INDEX_ENTRY.size)

        entries = range(len(table) // INDEX_ENTRY.size)
        stored = entries[: bisect_right(entries, size_bytes - 1, key=lambda at: entry(at)[1])]
        position = bisect_right(stored, superframe, key=lambda at: entry(at)[0]) - 1 - back
        return entry(position)[1] if position >= 0 else 0

    def _records(self, offset: int) -> Iterator[dict[str, Any]]:
        with self.path.open("rb") as file:
            file.seek(offset)
            try:
                for record in msgpack.Unpacker(file, max_buffer_size=MAX_RECORD_BYTES):
                    if not isinstance(record, dict):
                        return  # the zeros that a power cut can leave
                    yield record
            except ValueError as error:
                raise UsageError(f"{self.path} is damaged ({error}). Run again.") from error
