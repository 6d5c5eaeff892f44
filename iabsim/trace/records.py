"""A stored superframe, decoded into the records that every view and the API work from."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple, TypedDict

import msgpack

from iabsim.kernel.encoding import real_values
from iabsim.kernel.log import EVERYONE, UNSENT
from iabsim.kernel.quantized import Quantized
from iabsim.trace.format import STORED_COLUMNS
from iabsim.trace.header import Header

BROADCAST_NAME = "all"
NOT_DECODED = ("lost", "collided")  # outcomes
MOST_REMEMBERED_CONTENTS = 1024
NESTED = frozenset({list, dict})


class Transmission(TypedDict):
    """One attempt to send a control message: a dictionary that `Run.trace` yields."""

    id: int  # its running number within the stage
    superframe: int  # the superframe in which it was sent, counted across training episodes
    sent_ns: int  # when it was sent, in ns from the start of the stage
    received_ns: int | None  # when it arrived; None if it was lost, collided or never sent
    src: str  # the sender's name: its role, and its index if the role has several nodes
    dst: str  # the receiver's name, or "all" for a broadcast
    kind: str  # the kind of message, as it was declared
    bytes: int  # its size with the header; 0 if it was never sent
    outcome: str  # "delivered", "lost", "late" or "collided"
    reason: str | None  # the cause of that outcome in words; None for a plain delivery
    attempt: int  # 0 for the first attempt, 1 for the first repeat, and so on
    missed: list[str]  # the names of the receivers that missed it, if it is a broadcast
    fields: dict[str, Any]  # the values of the message's fields, by name
    # The sender or the receiver, by name, if it carried no data in this superframe, with the word
    # for the reason.
    unserved: dict[str, str | None]


class Note(NamedTuple):
    """Why a node carried no data in a superframe, as the world tells it and a trace stores it."""

    address: int
    text: str
    reason: str | None  # a fixed word; None in a trace of format 1
    about: Sequence[int]  # the addresses of the other nodes that are involved


class Unserved(TypedDict):
    """Why a node carried no data in a superframe, or why a file was slow.

    It is a dictionary that `Run.unserved` and `Run.delays` yield.
    """

    superframe: int  # the superframe in which it happened
    node: str  # the node's name
    # A fixed word for the cause, such as "uplink-lost"; None in a trace of iabsim 0.1.0.
    reason: str | None
    text: str  # the cause as a sentence
    about: list[str]  # the names of the other nodes that are involved


@dataclass(eq=False, slots=True)
class Content:
    """A decoded payload. Most payloads recur, so transmissions share one such object."""

    payload: bytes  # msgpack, as sent
    code: int
    kind: str
    fields: dict[str, Any]
    is_flat: bool  # no field holds a list or a map


class Columns(NamedTuple):
    """A superframe's transmissions as columns, which are far cheaper than a dictionary for each."""

    id: Sequence[int] = ()
    sent_ns: Sequence[int] = ()
    received_ns: Sequence[int | None] = ()
    src: Sequence[str] = ()
    dst: Sequence[str] = ()
    content: Sequence[Content] = ()
    bytes: Sequence[int] = ()
    fate: Sequence[tuple[str, str | None]] = ()  # the outcome and the reason
    attempt: Sequence[int] = ()
    missed: Sequence[tuple[str, ...]] = ()
    unserved: Sequence[tuple[tuple[str, str | None], ...]] = ()

    def transmissions(self, superframe: int) -> list[Transmission]:
        """A dictionary for each row. They share no object, since a user may change them."""
        rows = zip(*self, strict=True)
        return [
            {
                "id": id_,
                "superframe": superframe,
                "sent_ns": sent_ns,
                "received_ns": end_ns,
                "src": src,
                "dst": dst,
                "kind": content.kind,
                "bytes": size,
                "outcome": fate[0],
                "reason": fate[1],
                "attempt": attempt,
                "missed": [*missed],
                "fields": {**content.fields} if content.is_flat else _copied(content.fields),
                "unserved": dict(ends) if ends else {},
            }
            for id_, sent_ns, end_ns, src, dst, content, size, fate, attempt, missed, ends in rows
        ]


@dataclass
class Superframe:
    number: int
    columns: Columns
    notes: list[Unserved]
    causes: Sequence[Transmission]  # under a selection of nodes: see Decoder._causes
    windows: Sequence[tuple[str, int, int]]  # each phase, with its start and end in ns
    origin_ns: int  # from the start of the stage
    delays: Sequence[Unserved] = ()  # why data that reached a node was slow

    @cached_property
    def transmissions(self) -> list[Transmission]:
        return self.columns.transmissions(self.number)

    def phase_of(self, line: Transmission) -> str:
        """The phase in which this transmission was sent."""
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
        self._fates = [(outcome, reason) for outcome, reason in header["fates"]]
        self._arrives = [
            outcome not in NOT_DECODED and fate != UNSENT
            for fate, (outcome, _) in enumerate(self._fates)
        ]
        self._is_selective = bool(selection.nodes or selection.kinds)
        self._content_of = lru_cache(MOST_REMEMBERED_CONTENTS)(self._content)
        self._field_names = [[f["name"] for f in message["fields"]] for _, message in schemas]
        self._labels = [
            [(at, dict(f["labels"])) for at, f in enumerate(message["fields"]) if f["labels"]]
            for message in header["messages"]
        ]
        self._scales = [
            [(at, Quantized(*f["scale"])) for at, f in enumerate(message["fields"]) if "scale" in f]
            for message in header["messages"]
        ]

    def decode(self, record: dict[str, Any]) -> Superframe:
        every_note = [self._unserved(record["superframe"], *stored) for stored in record["notes"]]
        columns = self._columns(record, {note["node"]: note["reason"] for note in every_note})
        notes = [note for note in every_note if not self._watched or note["node"] in self._watched]
        causes = self._causes(record, notes, set(columns.id)) if self._addresses else []
        number, windows = record["superframe"], record.get("windows", self._header["windows"])
        origin_ns = number * self._header["superframe_ns"]
        delays = [
            self._unserved(number, *stored)
            for stored in record.get("delays", ())
            if not self._watched or stored[0] in self._addresses
        ]
        return Superframe(number, columns, notes, causes, windows, origin_ns, delays)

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
        self, record: dict[str, Any], notes: list[Unserved], shown_ids: set[int]
    ) -> list[Transmission]:
        """The messages that finally failed, or were refusals, at the nodes that the notes name.

        A node often gets no data because of a message that it never sees, between two stations
        further up. What those stations exchanged with other nodes of the selected roles is left
        out.
        """
        nodes = self._header["nodes"]
        if not (named := frozenset(name for note in notes for name in note["about"])):
            return []
        spans = (range(*span) for span in self._header["roles"].values())
        peers = {nodes[a] for span in spans if self._addresses.intersection(span) for a in span}
        columns = Decoder(self._header, Selection(named))._columns(record, {})
        lines = columns.transmissions(record["superframe"])
        arrived = {_exchange(line) for line in lines if line["outcome"] == "delivered"}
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

    def _columns(self, record: dict[str, Any], reasons: dict[str, str | None]) -> Columns:
        stored = [record[column] for column in STORED_COLUMNS]
        if len(set(map(len, stored))) > 1:
            raise ValueError("the columns of a record differ in length")
        rows: Sequence[int] = range(len(stored[0]))
        if self._is_selective:
            rows = self._selected_rows(record)
            stored = [[column[row] for row in rows] for column in stored]
        sent_ns, received_ns, src, dst, payloads, attempts, fates = stored
        names, arrives, first_id = self._names, self._arrives, record["first_id"]
        origin_ns = record["superframe"] * self._header["superframe_ns"]
        header_bytes = self._header["header_bytes"]
        src, dst = [names[at] for at in src], [names[at] for at in dst]
        missed = {row: tuple(names[at] for at in lacking) for row, lacking in record["missed"]}
        return Columns(
            id=[first_id + row for row in rows],
            sent_ns=[origin_ns + time_ns for time_ns in sent_ns],
            received_ns=[
                origin_ns + time_ns if arrives[fate] else None
                for time_ns, fate in zip(received_ns, fates, strict=True)
            ],
            src=src,
            dst=dst,
            content=list(map(self._content_of, payloads)),
            bytes=[
                0 if fate == UNSENT else len(payload) + header_bytes
                for payload, fate in zip(payloads, fates, strict=True)
            ],
            fate=[self._fates[fate] for fate in fates],
            attempt=attempts,
            missed=[missed.get(row, ()) for row in rows] if missed else [()] * len(rows),
            unserved=[
                tuple((end, reasons[end]) for end in (one, other) if end in reasons)
                if one in reasons or other in reasons
                else ()
                for one, other in zip(src, dst, strict=True)
            ],
        )

    def _selected_rows(self, record: dict[str, Any]) -> list[int]:
        wanted, rows = self._addresses, []
        messages = zip(record["src"], record["dst"], record["payload"], strict=True)
        for row, (src, dst, payload) in enumerate(messages):
            is_others = wanted and src not in wanted and dst not in wanted
            if is_others and dst != EVERYONE:
                continue
            code = self._content_of(payload).code
            if code in self._codes and (not is_others or code in self._audible_codes):
                rows.append(row)
        return rows

    def _content(self, payload: bytes) -> Content:
        code, *values = msgpack.unpackb(payload, strict_map_key=False)
        for place, scale in self._scales[code]:
            values[place] = real_values(scale, values[place])
        for place, labels in self._labels[code]:
            if isinstance(value := values[place], int):
                values[place] = labels.get(value, value)
        fields = dict(zip(self._field_names[code], values, strict=True))
        is_flat = NESTED.isdisjoint(map(type, values))
        return Content(payload, code, self._header["messages"][code]["kind"], fields, is_flat)


def _copied(value: Any) -> Any:
    """A deep copy of a list or a map. `copy.deepcopy` is too slow to call for every row."""
    if type(value) is list:
        return [_copied(one) if type(one) in NESTED else one for one in value]
    return {key: _copied(one) if type(one) in NESTED else one for key, one in value.items()}


def _exchange(line: Transmission) -> tuple[str, str, str, str]:
    """What the attempts at one message have in common. A node may send several of a kind."""
    return line["src"], line["dst"], line["kind"], repr(line["fields"])
