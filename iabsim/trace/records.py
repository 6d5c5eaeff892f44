"""A stored superframe, decoded into the records that every view and the API work from."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypedDict

import msgpack

from iabsim.kernel.log import EVERYONE
from iabsim.trace.format import STORED_COLUMNS
from iabsim.trace.header import Header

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
    causes: Sequence[Transmission]  # under a selection of nodes: see Decoder._causes
    windows: Sequence[tuple[str, int, int]]  # each phase, with its start and end in ns
    origin_ns: int  # from the start of the stage

    def phase_of(self, line: Transmission) -> str:
        """The phase in which it was sent."""
        offset_ns = line["sent_ns"] - self.origin_ns
        return self.windows[bisect_right(self.windows, offset_ns, key=itemgetter(1)) - 1][0]


class Selection(NamedTuple):
    """Which transmissions to keep. An empty set keeps all."""

    nodes: frozenset[str] = frozenset()
    kinds: frozenset[str] = frozenset()


class Decoder:
    def __init__(self, header: Header, selection: Selection) -> None:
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
        lines, payloads = [row[0] for row in rows], [row[1] for row in rows]
        causes = self._causes(record, notes, lines) if self._addresses else []
        number, windows = record["superframe"], record.get("windows", self._header["windows"])
        origin_ns = number * self._header["superframe_ns"]
        return Superframe(number, lines, payloads, notes, causes, windows, origin_ns)

    def _causes(
        self, record: dict[str, Any], notes: list[tuple[str, str]], shown: list[Transmission]
    ) -> list[Transmission]:
        """What failed for good, or was refused, at the nodes that the notes name.

        A UE is often dark because of a message that it never sees, such as its cell's demand. What
        those nodes exchanged with other nodes of the selected roles is left out.
        """
        nodes = self._header["nodes"]
        named = frozenset(word for _, text in notes for word in re.findall(r"\w+", text))
        if not (named := named.intersection(nodes)):
            return []
        spans = (range(*span) for span in self._header["roles"].values())
        peers = {nodes[a] for span in spans if self._addresses.intersection(span) for a in span}
        lines = [row[0] for row in Decoder(self._header, Selection(named))._rows(record)]
        arrived = {_exchange(line) for line in lines if line["outcome"] == "delivered"}
        shown_ids = {line["id"] for line in shown}
        still_missed = {_exchange(line): line["missed"] for line in lines}
        last_attempts = {
            _exchange(line): line
            for line in lines
            if line["kind"] != "ack" and line["id"] not in shown_ids
            if peers.isdisjoint((line["src"], line["dst"]))
            if _exchange(line) not in arrived
            or named.intersection(still_missed[_exchange(line)])
            or ("reason" in line["fields"] and not line["reason"])
        }
        return list(last_attempts.values())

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
                    name: labels.get(value, value) if labels and isinstance(value, int) else value
                    for (name, labels), value in zip(self._fields[code], values, strict=True)
                },
            }
            yield transmission, payload


def _exchange(line: Transmission) -> tuple[str, str, str]:
    return line["src"], line["dst"], line["kind"]
