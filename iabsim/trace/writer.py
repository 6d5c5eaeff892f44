"""Appends superframes to a trace file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import msgpack

from iabsim.kernel.log import FATES, SuperframeLog
from iabsim.kernel.messages import Message
from iabsim.kernel.timetable import Layout, Timetable
from iabsim.trace.format import (
    END,
    FORMAT,
    INDEX_ENTRY,
    STORED_COLUMNS,
    index_path,
    vocabulary_path,
)
from iabsim.trace.header import Header, MessageSchema
from iabsim.trace.reader import Trace
from iabsim.trace.records import Note


def header_of(timetable: Timetable, scheme: str, stage: str) -> Header:
    """All that a reader needs to make sense of the superframes, without the scheme's code."""
    header: Header = {
        "format": FORMAT,
        "scheme": scheme,
        "stage": stage,
        "superframe_ns": timetable.settings.superframe_ns,
        "header_bytes": timetable.settings.header_bytes,
        "latency_ns": timetable.settings.latency_ns,
        "ps_per_byte": timetable.settings.ps_per_byte,
        "nodes": timetable.roster.names,
        "roles": {
            role: [span.start, span.stop] for role, span in timetable.roster.addresses.items()
        },
        "messages": [_schema(message, timetable) for message in timetable.messages],
        "windows": _windows(timetable.usual),
        "fates": FATES,
    }
    if groups := timetable.roster.groups:
        header["groups"] = {name: group.link for name, group in groups.items()}
    return header


def _schema(message: Message, timetable: Timetable) -> MessageSchema:
    """A message's declaration for the header. Its receivers include the roles that host a guest."""
    roster, schema = timetable.roster, message.schema(timetable.settings.nr_measurements)
    hosts = {roster.hosts.get(at, at) for role in message.receivers for at in roster.members[role]}
    roles = [role for role in message.receivers if role in roster.roles]
    roles += [r for r, addresses in roster.addresses.items() if not hosts.isdisjoint(addresses)]
    return cast(MessageSchema, schema | {"receivers": list(dict.fromkeys(roles))})


def _windows(layout: Layout) -> list[list[Any]]:
    return [[phase.name, start_ns, end_ns] for phase, start_ns, end_ns in layout.windows]


def record_of(
    superframe: int, first_id: int, log: SuperframeLog, notes: Sequence[Note]
) -> dict[str, Any]:
    columns = {name: log.column(name) for name in STORED_COLUMNS}
    return {
        "superframe": superframe,
        "first_id": first_id,
        **columns,
        "missed": log.missed,
        "notes": notes,
    }


class TraceWriter:
    """A trace that another version began keeps its header, so that the file only ever grows."""

    def __init__(self, path: Path, header: Header) -> None:
        self._pack = msgpack.Packer().pack
        self._file = path.open("ab")
        self._index = index_path(path).open("ab")
        self.files = [self._file, self._index]
        self._stored_codes: list[int] | None = None
        if self._file.tell():
            header = self._continue_under_stored_header(path, header)
        else:
            self._file.write(self._pack(header))
        self._usual_windows = header["windows"]

    def _continue_under_stored_header(self, path: Path, header: Header) -> Header:
        stored = Trace(path).header
        now, known = header["messages"], [_form(message) for message in stored["messages"]]
        if added := [message for message in now if _form(message) not in known]:
            stored["messages"], known = stored["messages"] + added, [*known, *map(_form, added)]
            vocabulary_path(path).write_bytes(self._pack(stored["messages"]))
        if known != [*map(_form, now)]:
            self._stored_codes = [known.index(_form(message)) for message in now]
        return stored

    def write(self, record: dict[str, Any], layout: Layout | None = None) -> None:
        if layout and (windows := _windows(layout)) != self._usual_windows:
            record = record | {"windows": windows}
        if codes := self._stored_codes:
            record = record | {"payload": [_recoded(one, codes) for one in record["payload"]]}
        self._index.write(INDEX_ENTRY.pack(record["superframe"], self._file.tell()))
        self._file.write(self._pack(record))

    def finish(self) -> None:
        self._file.write(self._pack(END))


def _form(message: MessageSchema) -> dict[str, Any]:
    """Its description may be reworded. Only an acknowledgement has nothing else to tell it by."""
    return {**message, "meaning": message["kind"] == "ack" and message["meaning"]}


def _recoded(payload: bytes, codes: list[int]) -> bytes:
    code, *values = msgpack.unpackb(payload)
    return msgpack.packb([codes[code], *values], use_single_float=True)
