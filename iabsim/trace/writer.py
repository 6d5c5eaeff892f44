"""Appends superframes to a trace file."""

from pathlib import Path
from typing import Any

import msgpack

from iabsim.kernel.log import FATES, SuperframeLog
from iabsim.kernel.timetable import Timetable
from iabsim.trace.format import END, FORMAT, INDEX_ENTRY, STORED_COLUMNS, index_path


def header_of(timetable: Timetable, scheme: str, stage: str) -> dict[str, Any]:
    """All that a reader needs to make sense of the superframes, without the scheme's code."""
    return {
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
        "messages": [message.schema() for message in timetable.messages],
        "windows": [[phase.name, start, end] for phase, start, end in timetable.windows],
        "fates": FATES,
    }


def record_of(
    superframe: int, first_id: int, log: SuperframeLog, notes: list[tuple[int, str]]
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
    def __init__(self, path: Path, header: dict[str, Any]) -> None:
        self._pack = msgpack.Packer().pack
        self._file = path.open("ab")
        self._index = index_path(path).open("ab")
        self.files = [self._file, self._index]
        if not self._file.tell():
            self._file.write(self._pack(header))

    def write(self, record: dict[str, Any]) -> None:
        self._index.write(INDEX_ENTRY.pack(record["superframe"], self._file.tell()))
        self._file.write(self._pack(record))

    def finish(self) -> None:
        self._file.write(self._pack(END))
