"""A stored superframe, decoded into the records that every view and the API work from."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypedDict

import msgpack

from iabsim.kernel.log import EVERYONE
from iabsim.trace.format import STORED_COLUMNS

BROADCAST_NAME = "all"


class Transmission(TypedDict):
    id: int
    superframe: int
    sent_ns: int  # from the start of the stage
    received_ns: int | None  # None if it was lost
    src: str
    dst: str
    kind: str
    bytes: int
    outcome: str
    reason: str | None
    attempt: int  # 0 for the first
    missed: list[str]  # the receivers that missed a broadcast
    fields: dict[str, Any]


class Superframe(NamedTuple):
    number: int
    transmissions: list[Transmission]
    payloads: list[bytes]  # each transmission's msgpack bytes, as sent
    notes: list[tuple[str, str]]  # nodes that carried no data, and why


class Selection(NamedTuple):
    """Which transmissions to keep. An empty set keeps all."""

    nodes: frozenset[str] = frozenset()
    kinds: frozenset[str] = frozenset()


class Decoder:
    def __init__(self, header: dict[str, Any], selection: Selection) -> None:
        self._header = header
        self._names = {**dict(enumerate(header["nodes"])), EVERYONE: BROADCAST_NAME}
        self._addresses = {a for a, name in enumerate(header["nodes"]) if name in selection.nodes}
        schemas = list(enumerate(header["messages"]))
        self._codes = {c for c, m in schemas if not selection.kinds or m["kind"] in selection.kinds}
        self._audible_codes = {
            code
            for code, message in schemas
            for role in message["receivers"]
            if message["broadcast"] and self._addresses.intersection(range(*header["roles"][role]))
        }
        self._fields = [
            [(field["name"], dict(field["labels"])) for field in message["fields"]]
            for message in header["messages"]
        ]

    def decode(self, record: dict[str, Any]) -> Superframe:
        rows = list(self._rows(record))
        notes = [
            (self._names[address], text)
            for address, text in record["notes"]
            if not self._addresses or address in self._addresses
        ]
        return Superframe(record["superframe"], [r[0] for r in rows], [r[1] for r in rows], notes)

    def _rows(self, record: dict[str, Any]) -> Iterator[tuple[Transmission, bytes]]:
        header, names, wanted = self._header, self._names, self._addresses
        origin_ns = record["superframe"] * header["superframe_ns"]
        missed = dict(record["missed"])
        rows = zip(*(record[column] for column in STORED_COLUMNS), strict=True)
        for row, (sent_ns, received_ns, src, dst, payload, attempt, fate) in enumerate(rows):
            is_others = wanted and src not in wanted and dst not in wanted
            if is_others and dst != EVERYONE:
                continue
            code, *values = msgpack.unpackb(payload, strict_map_key=False)
            if code not in self._codes or (is_others and code not in self._audible_codes):
                continue
            outcome, reason = header["fates"][fate]
            transmission: Transmission = {
                "id": record["first_id"] + row,
                "superframe": record["superframe"],
                "sent_ns": origin_ns + sent_ns,
                "received_ns": None if outcome == "lost" else origin_ns + received_ns,
                "src": names[src],
                "dst": names[dst],
                "kind": header["messages"][code]["kind"],
                "bytes": len(payload) + header["header_bytes"],
                "outcome": outcome,
                "reason": reason,
                "attempt": attempt,
                "missed": [names[address] for address in missed.get(row, ())],
                "fields": {
                    name: labels.get(value, value) if labels else value
                    for (name, labels), value in zip(self._fields[code], values, strict=True)
                },
            }
            yield transmission, payload
