"""Counts the control overhead as it happens, exactly and in flat memory."""

import json
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from iabsim.kernel.log import COLLIDED, DUPLICATE, LATE, LOST, RECEIVER_DOWN, UNSENT, SuperframeLog
from iabsim.kernel.timetable import Timetable
from iabsim.trace.overhead import FIRST_MEASURES, FORMAT, MEASURES, Groups, OverheadReport

Counts = NDArray[np.int64]
VALUE_BITS = 40  # a histogram key is (group and measure, value)
AIRTIME = MEASURES.index("airtime_ms")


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
        self._lengths: list[int] = []
        self._senders: list[int] = []
        self._sizes: list[int] = []
        self._overlapped: list[int] = []
        self._codes, self._attempts, self._fates = bytearray(), bytearray(), bytearray()

    @property
    def pending_transmissions(self) -> int:
        return len(self._codes)

    def add(self, log: SuperframeLog) -> None:
        before = len(self._codes)
        for part in log.parts:
            self._senders += part.column("src")
            self._sizes += part.column("bytes")
            self._codes.extend(part.column("code"))
            self._attempts.extend(part.column("attempt"))
            self._fates.extend(part.column("fate"))
        if log.overlapped:
            self._overlapped += [before + row for row in log.overlapped]
        self._lengths.append(length := len(self._codes) - before)
        self.transmissions += length

    def flush(self) -> list[list[float]]:
        """Count the superframes added since the last flush; return each one's MEASURES."""
        lengths = np.array(self._lengths, np.intp)
        count = len(busy := np.flatnonzero(lengths))  # a silent superframe adds to no histogram
        superframe = np.repeat(np.arange(count), lengths[busy])
        codes, attempts, fates = (
            np.frombuffer(column, np.uint8) for column in (self._codes, self._attempts, self._fates)
        )
        sizes = np.fromiter(self._sizes, np.int64, len(codes))
        is_ack, is_repeat = self._is_ack[codes], attempts > 0
        is_sent = fates != UNSENT
        is_first = is_sent & ~(is_ack | is_repeat)
        airtime_ns = sizes * self._settings.ps_per_byte // 1000
        airtime_ns[self._overlapped] = 0
        header_bytes = is_first * self._settings.header_bytes
        measured = {
            "messages": is_sent,
            "bytes": sizes,
            "payload_bytes": is_first * sizes - header_bytes,
            "header_bytes": header_bytes,
            "ack_bytes": is_ack * sizes,
            "retransmission_bytes": is_repeat * sizes,
            "airtime_ms": airtime_ns,  # in ns until reported
            "lost": (fates == LOST) | (fates == RECEIVER_DOWN),
            "late": (fates == LATE) | ~is_sent,
            "duplicates": fates == DUPLICATE,
            "collided": fates == COLLIDED,
        }

        weights = {
            column: measured[name].astype(float)
            for column, name in enumerate(MEASURES)
            if measured[name].any()
        }

        def sums(group: NDArray[Any], groups: int) -> NDArray[np.float64]:
            slot, totals = superframe * groups + group, np.zeros((count * groups, len(MEASURES)))
            for column, values in weights.items():
                totals[:, column] = np.bincount(slot, values, count * groups)
            return totals.reshape(count, groups, len(MEASURES))

        by_kind = self._members @ sums(codes, len(self._is_ack))
        by_node = sums(np.fromiter(self._senders, np.intp, len(codes)), self._nodes)
        values = np.concatenate([by_kind, by_node], axis=1).astype(np.int64)
        self._add_to_histograms(values.reshape(count, len(self._groups) * len(MEASURES)))
        self.superframes += len(lengths)
        self._clear()
        by_superframe = np.zeros((len(lengths), len(MEASURES)), np.int64)
        by_superframe[busy] = values[:, 0]
        totals: list[Any] = by_superframe.tolist()
        for row in totals:
            row[AIRTIME] /= 1e6
        return totals

    def _add_to_histograms(self, values: Counts) -> None:
        """Zeros are left out, and implied by the number of superframes."""
        places = np.flatnonzero(values > 0)
        keys = (places % values.shape[1] << VALUE_BITS) + values.take(places)
        new_keys, new_counts = np.unique(keys, return_counts=True)
        keys, places = np.unique(np.concatenate([self._keys, new_keys]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([self._counts, new_counts]), len(keys))
        self._keys, self._counts = keys, counts.astype(np.int64)

    def report(self) -> OverheadReport:
        """By grouping, group and measure: the total, mean, 95th percentile and maximum."""
        columns = len(self._groups) * len(MEASURES)
        edges = np.searchsorted(self._keys, np.arange(columns + 1) << VALUE_BITS).tolist()
        report: dict[str, Groups] = {"total": {}, "kind": {}, "link": {}, "node": {}}
        for column in range(columns):
            group, measure = divmod(column, len(MEASURES))
            grouping, name = self._groups[group]
            span = slice(edges[column], edges[column + 1])
            figures = self._statistics(self._keys[span] % 2**VALUE_BITS, self._counts[span])
            if measure == AIRTIME:
                figures = {statistic: value / 1e6 for statistic, value in figures.items()}
            report[grouping].setdefault(name, {})[MEASURES[measure]] = figures
        return cast(OverheadReport, {"format": FORMAT, "superframes": self.superframes, **report})

    def _statistics(self, values: Counts, counts: Counts) -> dict[str, float]:
        if not len(values):
            return {"total": 0, "mean": 0.0, "p95": 0, "max": 0}
        total = int(values @ counts)
        rank = -(-95 * self.superframes // 100) - (self.superframes - int(counts.sum()))
        p95 = int(values[np.searchsorted(counts.cumsum(), rank)]) if rank > 0 else 0
        return {
            "total": total,
            "mean": total / self.superframes,
            "p95": p95,
            "max": int(values[-1]),
        }

    def state(self) -> dict[str, NDArray[Any]]:
        totals = np.array([self.superframes, self.transmissions])
        groups = np.frombuffer(json.dumps(self._groups).encode(), np.uint8)
        layout = {"groups": groups, "measures": np.array([len(MEASURES)])}
        return {"keys": self._keys, "counts": self._counts, "totals": totals} | layout

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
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
