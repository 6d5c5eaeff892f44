"""Counts the control overhead as it happens, exactly and in flat memory."""

import json
import struct
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from iabsim.arrays import Arrays
from iabsim.kernel.log import (
    COLLIDED,
    DUPLICATE,
    LATE,
    LOST,
    RECEIVER_DOWN,
    UNSENT,
    SuperframeLog,
    Unusual,
)
from iabsim.kernel.timetable import Timetable
from iabsim.trace.overhead import FIRST_MEASURES, FORMAT, MEASURES, Groups, OverheadReport

Counts = NDArray[np.int64]
VALUE_BITS = 40  # a histogram key is (group and measure, value)
AIRTIME = MEASURES.index("airtime_ms")
# Transmissions of one sort add to the same measures: by (is an ack, is a repeat, fate).
SORTS = (2, 2, UNSENT + 1)


class Tally:
    """Keeps a histogram of the per-superframe values of every measure of every group.

    The groups are the whole channel, each message kind, each link and each sending node.
    """

    def __init__(self, timetable: Timetable) -> None:
        self._settings = timetable.settings
        messages, roster = timetable.messages, timetable.roster
        self._is_ack = np.array([message.kind == "ack" for message in messages], bool)
        self._nodes = len(roster.names)
        memberships = [
            {("total", "all"), ("kind", message.kind), ("link", roster.link_of(message))}
            for message in messages
        ]
        self._groups = [
            ("total", "all"),
            *dict.fromkeys(("kind", message.kind) for message in messages),
            *dict.fromkeys(("link", roster.link_of(message)) for message in messages),
        ]
        self._members = np.array(
            [[group in member for member in memberships] for group in self._groups], float
        )
        self._groups += [("node", name) for name in roster.names]
        newer = {("kind", message.kind) for message in messages if not message.is_in_format_1}
        self._unnamed_groups = [group for group in self._groups if group not in newer]
        self._keys: Counts = np.zeros(0, np.int64)
        self._counts: Counts = np.zeros(0, np.int64)
        self.superframes = 0
        self.transmissions = 0
        self._clear()

    def _clear(self) -> None:
        # An entry stands for one transmission, or for several that are counted alike.
        self._entries: list[int] = []  # by superframe, how many
        self._senders: list[int] = []
        self._payload_bytes: list[int] = []
        self._codes: list[int] = []
        self._unusual: list[tuple[int, Unusual]] = []  # with the entry at which each begins
        self._overlapped: list[int] = []
        self.pending_transmissions = 0

    def add(self, log: SuperframeLog) -> None:
        all_codes = self._codes
        before, more = len(all_codes), 0
        for part in log.parts:
            senders, codes, payload_bytes, unusual = part.counted()
            if unusual:
                self._unusual.append((len(all_codes), unusual))
                more += sum(sizes) - len(sizes) if (sizes := unusual[2]) else 0
            self._senders += senders
            self._payload_bytes += payload_bytes
            all_codes += codes
        if log.overlapped:  # under random access, where each entry is one transmission
            self._overlapped += [before + row for row in log.overlapped]
        self._entries.append(entries := len(all_codes) - before)
        self.pending_transmissions += entries + more
        self.transmissions += entries + more

    def flush(self) -> list[list[float]]:
        """Count the superframes added since the last flush; return each one's MEASURES."""
        rows = np.array(self._entries, np.intp)
        busy = np.flatnonzero(rows)  # a silent superframe adds to no histogram
        measures, values = self._measured(rows[busy])
        columns = np.arange(len(self._groups))[:, None] * len(MEASURES) + measures
        # Zeros are left out, and implied by the number of superframes.
        self._add_to_histograms(((columns.astype(np.int64) << VALUE_BITS) + values)[values > 0])
        self.superframes += len(rows)
        self._clear()
        by_superframe = np.zeros((len(rows), len(MEASURES)), np.int64)
        by_superframe[busy[:, None], measures] = values[:, 0]
        totals: list[Any] = by_superframe.tolist()
        for row in totals:
            row[AIRTIME] /= 1e6
        return totals

    def _measured(self, rows: Counts) -> tuple[Counts, Counts]:
        """The measures that the pending transmissions add to, and their sums by (superframe, group,
        measure). `rows` has the number of entries in each superframe."""
        settings, codes = self._settings, np.asarray(bytearray(self._codes))
        lengths, (attempts, fates, sizes) = _as_array(self._payload_bytes), self._details()
        sort = (self._is_ack.take(codes) * np.uint8(2) + (attempts > 0)) * SORTS[2] + fates
        sorts = np.flatnonzero(np.bincount(sort)) if sort.any() else np.zeros(1, np.intp)
        airtime_ns = settings.airtime_ns(lengths)
        airtime_ns[self._overlapped] = 0
        amounts = sizes, sizes * lengths, sizes * airtime_ns
        shares = _shares(sorts, settings.header_bytes)
        measures = np.flatnonzero(shares.any(0))
        place = np.bincount(sorts, np.arange(len(sorts))).astype(np.intp).take(sort)

        def sums(group: NDArray[Any], groups: int) -> NDArray[np.float64]:
            slots = len(rows) * groups
            slot = np.repeat(np.arange(len(rows)) * groups, rows) + group + place * slots
            totals = [np.bincount(slot, values, len(sorts) * slots) for values in amounts]
            by_slot = np.reshape(totals, (len(shares), slots)).T @ shares[:, measures]
            return by_slot.reshape(len(rows), groups, len(measures))

        by_kind = self._members @ sums(codes, len(self._is_ack))
        by_node = sums(_as_array(self._senders), self._nodes)
        return measures, np.concatenate([by_kind, by_node], axis=1).astype(np.int64)

    def _details(self) -> list[NDArray[Any]]:
        """Each entry's attempt, its fate, and how many transmissions it stands for."""
        attempts, fates = bytearray(entries := len(self._codes)), bytearray(entries)
        sized: list[int] = []
        sizes: list[int] = []
        for first, (own_attempts, own_fates, own_sizes) in self._unusual:
            if own_attempts:
                attempts[first : first + len(own_attempts)] = own_attempts
            if own_fates:
                fates[first : first + len(own_fates)] = own_fates
            if own_sizes:
                sized += range(first, first + len(own_sizes))
                sizes += own_sizes
        (all_sizes := np.ones(entries))[_as_array(sized)] = _as_array(sizes)
        return [np.asarray(attempts), np.asarray(fates), all_sizes]

    def _add_to_histograms(self, keys: Counts) -> None:
        keys, counts = np.unique(keys, return_counts=True)
        places = self._keys.searchsorted(keys)
        is_new = np.append(self._keys, -1)[places] != keys
        self._counts[places[~is_new]] += counts[~is_new]
        self._keys = np.insert(self._keys, places[is_new], keys[is_new])
        self._counts = np.insert(self._counts, places[is_new], counts[is_new])

    def report(self) -> OverheadReport:
        """By grouping, group and measure: the total, mean, 95th percentile and maximum."""
        report: dict[str, Groups] = {"total": {}, "kind": {}, "link": {}, "node": {}}
        statistics = self._statistics()
        for grouping, name in self._groups:
            figures = report[grouping][name] = dict(zip(MEASURES, statistics, strict=False))
            figures["airtime_ms"] = {key: ns / 1e6 for key, ns in figures["airtime_ms"].items()}
        return cast(OverheadReport, {"format": FORMAT, "superframes": self.superframes, **report})

    def _statistics(self) -> Iterator[dict[str, float]]:
        """Of each measure of each group, in turn."""
        columns, superframes = len(self._groups) * len(MEASURES), self.superframes
        edges = np.searchsorted(self._keys, np.arange(columns + 1) << VALUE_BITS)
        values, ends = self._keys % 2**VALUE_BITS, edges[1:]
        counted, sums = (np.append(0, c.cumsum()) for c in (self._counts, values * self._counts))
        # The 95th percentile has this many superframes above it, and is 0 unless more are listed.
        rank = counted[ends] - (superframes - -(-95 * superframes // 100))
        values = np.append(0, values)  # so that a column's last is at its end
        p95 = values[counted.searchsorted(rank)] * (rank > counted[edges[:-1]])
        most = values[ends] * (ends > edges[:-1])
        for total, high, top in np.column_stack([np.diff(sums[edges]), p95, most]).tolist():
            yield {"total": total, "mean": total / max(superframes, 1), "p95": high, "max": top}

    def state(self) -> Arrays:
        totals = np.array([self.superframes, self.transmissions])
        groups = np.frombuffer(json.dumps(self._groups).encode(), np.uint8)
        layout: Arrays = {"groups": groups, "measures": np.array([len(MEASURES)])}
        return {"keys": self._keys, "counts": self._counts, "totals": totals, **layout}

    def restore(self, state: Arrays) -> None:
        """Groups are matched by name, since a later version may have more kinds of message.
        Measures are only ever added at the end."""
        then = json.loads(state["groups"].tobytes()) if "groups" in state else self._unnamed_groups
        places = {group: place for place, group in enumerate(self._groups)}
        moved = np.array([places[grouping, name] for grouping, name in then])
        measures = int(state["measures"][0]) if "measures" in state else len(FIRST_MEASURES)
        group, within = np.divmod(state["keys"], measures << VALUE_BITS)
        keys = moved[group] * (len(MEASURES) << VALUE_BITS) + within
        order = np.argsort(keys)
        self._keys, self._counts = keys[order], state["counts"][order]
        self.superframes, self.transmissions = state["totals"].tolist()


def _shares(sorts: Counts, header_bytes: int) -> NDArray[np.float64]:
    """What the number, the payloads' length and the airtime of these sorts of transmission add to
    each measure: by (which of the three, and within it the sort; measure)."""
    is_ack, is_repeat, fate = np.unravel_index(sorts, SORTS)
    number, payload_bytes, airtime_ns = np.eye(3)[..., None]
    is_sent = fate != UNSENT
    is_first, size = is_sent & (is_ack + is_repeat == 0), payload_bytes + number * header_bytes
    shares = {
        "messages": number * is_sent,
        "bytes": size * is_sent,
        "payload_bytes": payload_bytes * is_first,
        "header_bytes": number * header_bytes * is_first,
        "ack_bytes": size * is_sent * is_ack,
        "retransmission_bytes": size * is_sent * is_repeat,
        "airtime_ms": airtime_ns * is_sent,  # in ns until reported
        "lost": number * ((fate == LOST) | (fate == RECEIVER_DOWN)),
        "late": number * ((fate == LATE) | ~is_sent),
        "duplicates": number * (fate == DUPLICATE),
        "collided": number * (fate == COLLIDED),
    }
    return np.column_stack([shares[name].ravel() for name in MEASURES])


def _as_array(numbers: list[int]) -> Counts:
    """In a third of the time that NumPy takes to read a list."""
    return np.frombuffer(struct.pack(f"{len(numbers)}q", *numbers), np.int64)
