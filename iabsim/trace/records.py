"""A stored superframe, decoded into the records that every view and the API work from."""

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
    unserved: dict[str, str | None]  # of its two ends, those that carried no data, with the reason


class Note(NamedTuple):
    """Why a node carried no data in a superframe, as the world tells it and a trace stores it."""

    address: int
    text: str
    reason: str | None  # a fixed word; None in a trace of format 1
    about: Sequence[int]  # the addresses of the other nodes that are involved


class Unserved(TypedDict):
    """A note as it is read back."""

    superframe: int
    node: str
    reason: str | None
    text: str
    about: list[str]


class Superframe(NamedTuple):
    number: int
    transmissions: list[Transmission]
    payloads: list[bytes]  # each transmission's msgpack bytes, as sent
    notes: list[Unserved]
    causes: Sequence[Transmission]  # under a selection of nodes: see Decoder._causes
    windows: Sequence[tuple[str, int, int]]  # each phase, with its start and end in ns
    origin_ns: int  # from the start of the stage
    delays: Sequence[Unserved] = ()  # why data that reached a node was slow

    def phase_of(self, line: Transmission) -> str:
        """The phase in which it was sent."""
        offset_ns = line["sent_ns"] - self.origin_ns
        return self.windows[bisect_right(self.windows, offset_ns, key=itemgetter(1)) - 1][0]


class Selection(NamedTuple):
    """Which transmissions to keep. An empty set keeps all."""

    nodes: frozenset[str] = frozenset()
    kinds: frozenset[str] = frozenset()  # a group's link stands for all that the group sends


class Decoder:
    def __init__(self, header: Header, selection: Selection) -> None:
        self._header, self._watched = header, selection.nodes
        self._names = {**dict(enumerate(header["nodes"])), EVERYONE: BROADCAST_NAME}
        self._addresses = {a for a, name in enumerate(header["nodes"]) if name in selection.nodes}
        schemas = list(enumerate(header["messages"]))
        links = header.get("groups", {})
        self._codes = {
            code
            for code, message in schemas
            if not selection.kinds
            or selection.kinds & {message["kind"], links.get(message["sender"])}
        }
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
        every_note = [self._unserved(record["superframe"], *stored) for stored in record["notes"]]
        rows = list(self._rows(record, {note["node"]: note["reason"] for note in every_note}))
        notes = [note for note in every_note if not self._watched or note["node"] in self._watched]
        lines, payloads = [row[0] for row in rows], [row[1] for row in rows]
        causes = self._causes(record, notes, lines) if self._addresses else []
        number, windows = record["superframe"], record.get("windows", self._header["windows"])
        origin_ns = number * self._header["superframe_ns"]
        delays = [
            self._unserved(number, *stored)
            for stored in record.get("delays", ())
            if not self._watched or stored[0] in self._addresses
        ]
        return Superframe(number, lines, payloads, notes, causes, windows, origin_ns, delays)

    def _unserved(
        self, superframe: int, address: int, text: str, reason: str | None = None, about: Any = None
    ) -> Unserved:
        names = self._names
        if about is None:  # format 1 names the nodes only in the text
            words = text.replace(",", " ").split()
            about = [other for other, name in enumerate(self._header["nodes"]) if name in words]
        others = [names[other] for other in about]
        return Unserved(
            superframe=superframe, node=names[address], reason=reason, text=text, about=others
        )

    def _causes(
        self, record: dict[str, Any], notes: list[Unserved], shown: list[Transmission]
    ) -> list[Transmission]:
        """What failed for good, or was refused, at the nodes that the notes name.

        A node often gets nothing because of a message that it never sees, further up. What
        those nodes exchanged with other nodes of the selected roles is left out.
        """
        nodes = self._header["nodes"]
        if not (named := frozenset(name for note in notes for name in note["about"])):
            return []
        spans = (range(*span) for span in self._header["roles"].values())
        peers = {nodes[a] for span in spans if self._addresses.intersection(span) for a in span}
        lines = [row[0] for row in Decoder(self._header, Selection(named))._rows(record, {})]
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

    def _rows(
        self, record: dict[str, Any], reasons: dict[str, str | None]
    ) -> Iterator[tuple[Transmission, bytes]]:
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
            ends = (names[src], names[dst])
            transmission: Transmission = {
                "id": record["first_id"] + row,
                "superframe": record["superframe"],
                "sent_ns": origin_ns + sent_ns,
                "received_ns": None if outcome == "lost" else origin_ns + received_ns,
                "src": ends[0],
                "dst": ends[1],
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
                "unserved": {end: reasons[end] for end in ends if end in reasons}
                if reasons
                else {},
            }
            yield transmission, payload


def _exchange(line: Transmission) -> tuple[str, str, str, str]:
    """What the attempts at one message have in common. A node may send several of a kind."""
    return line["src"], line["dst"], line["kind"], repr(line["fields"])
