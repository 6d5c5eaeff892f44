"""Trace Event JSON for Perfetto: a role is a process, a node a thread, and a message a flow."""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any

from iabsim.trace.records import Superframe, Transmission
from iabsim.trace.views.excerpt import Excerpt
from iabsim.trace.views.jsonl import json_safe

Event = dict[str, Any]
SUPERFRAMES, PHASES = {"pid": 1, "tid": 1}, {"pid": 1, "tid": 2}
FIRST_NODE_ID = 1000  # clear of the process ids, which Perfetto takes for main threads


def perfetto(excerpt: Excerpt) -> Iterator[str]:
    yield '{"displayTimeUnit": "ns", "traceEvents": ['
    for position, events in enumerate(Timeline(excerpt).batches()):
        # One call for many events is far quicker. Within a string, the quotes would be escaped.
        lines = json.dumps(events, check_circular=False)[1:-1].replace('}, {"ph"', '}\n,{"ph"')
        yield ("," if position else " ") + lines
    yield "]}"


class Timeline:
    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        self._flow_ids = count(1)
        self._pids = {role: pid for pid, role in enumerate(excerpt.roles, 2)}
        self._tracks = {
            excerpt.nodes[address]: {"pid": self._pids[role], "tid": FIRST_NODE_ID + address}
            for role, span in excerpt.header["roles"].items()
            for address in range(*span)
        }

    def batches(self) -> Iterator[list[Event]]:
        yield list(self._names())
        for superframe in self._excerpt.superframes:
            events = list(self._timetable(superframe))
            for line in superframe.transmissions:
                events += self._transmission(line)
            yield events

    def _names(self) -> Iterator[Event]:
        for name, pid in (("timetable", 1), *self._pids.items()):
            yield from _naming("process", {"pid": pid}, name, pid)
        for name, track in (("superframe", SUPERFRAMES), ("phase", PHASES), *self._tracks.items()):
            yield from _naming("thread", track, name, track["tid"])

    def _timetable(self, superframe: Superframe) -> Iterator[Event]:
        header = self._excerpt.header
        length_ns = header["superframe_ns"]
        origin_ns = superframe.number * length_ns
        name = f"superframe {superframe.number}"
        yield _slice(SUPERFRAMES, "superframe", name, origin_ns, length_ns)
        for phase, start_ns, end_ns in superframe.windows:
            yield _slice(PHASES, "phase", phase, origin_ns + start_ns, end_ns - start_ns)
        for heading, notes in (("no data", superframe.notes), ("slow", superframe.delays)):
            for note in notes:
                track, text = self._tracks[note["node"]], f"{heading}: {note['text']}"
                yield _slice(track, "note", text, origin_ns + length_ns // 2)

    def _transmission(self, line: Transmission) -> Iterator[Event]:
        kind, outcome, received_ns = line["kind"], line["outcome"], line["received_ns"]
        name = kind if outcome == "delivered" else f"{kind} ({outcome})"
        airtime_ns = line["bytes"] * self._excerpt.header["ps_per_byte"] // 1000
        sender, missed = self._tracks[line["src"]], set(line["missed"])
        details = {key: value for key, value in line.items() if value is not None}
        details["fields"] = json_safe(line["fields"])
        yield _slice(sender, "send", name, line["sent_ns"], airtime_ns) | {"args": details}
        if received_ns is None:
            return
        origin = {"args": {"id": line["id"], "src": line["src"], "received_ns": received_ns}}
        # A nanosecond early, or the arrow of an answer sent at that instant would start here.
        drawn_ns = received_ns - 1
        for receiver in self._excerpt.receivers(line):
            track = self._tracks[receiver]
            if receiver in missed:
                yield _slice(track, "miss", f"{kind} (missed)", drawn_ns) | origin
                continue
            flow = {"cat": "message", "name": kind, "id": next(self._flow_ids)}
            yield {"ph": "s", **flow, **sender, "ts": line["sent_ns"] / 1000}
            yield _slice(track, "receive", name, drawn_ns) | origin
            yield {"ph": "f", "bp": "e", **flow, **track, "ts": drawn_ns / 1000}


def _naming(what: str, track: Event, name: str, place: int) -> Iterator[Event]:
    yield {"ph": "M", "name": f"{what}_name", **track, "args": {"name": name}}
    yield {"ph": "M", "name": f"{what}_sort_index", **track, "args": {"sort_index": place}}


def _slice(track: Event, category: str, name: str, start_ns: int, length_ns: int = 0) -> Event:
    """A slice, 1 ns short: times are microseconds in floats, and rounding must cause no overlap."""
    times = {"ts": start_ns / 1000, "dur": max(length_ns - 1, 0) / 1000}
    return {"ph": "X", "cat": category, "name": name, **track, **times}
