"""Counts the control overhead as it happens, exactly and in flat memory."""

import json
import struct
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
        self._rows: list[int] = []  # by superframe, how many
        self._senders: list[int] = []
        self._payload_bytes: list[int] = []
        self._overlapped: list[int] = []
        self._codes, self._attempts, self._fates = bytearray(), bytearray(), bytearray()

    @property
    def pending_transmissions(self) -> int:
        return len(self._codes)

    def add(self, log: SuperframeLog) -> None:
        before = len(self._codes)
        for part in log.parts:
            senders, codes, payload_bytes, attempts, fates = part.counted()
            self._senders += senders
            self._payload_bytes += payload_bytes
            self._codes.extend(codes)
            self._attempts.extend(attempts)
            self._fates.extend(fates)
        if log.overlapped:
            self._overlapped += [before + row for row in log.overlapped]
        self._rows.append(rows := len(self._codes) - before)
        self.transmissions += rows

    def flush(self) -> list[list[float]]:
        """Count the superframes added since the last flush; return each one's MEASURES."""
        rows = np.array(self._rows, np.intp)
        count = len(busy := np.flatnonzero(rows))  # a silent superframe adds to no histogram
        superframe = np.repeat(np.arange(count), rows[busy])
        measured = self._measured()
        measures = [place for place, name in enumerate(MEASURES) if measured[name].any()]
        weights = [measured[MEASURES[place]].astype(float) for place in measures]

        def sums(group: NDArray[Any], groups: int) -> NDArray[np.float64]:
            """By (measure, superframe, group)."""
            slot = superframe * groups + group
            totals = [np.bincount(slot, values, count * groups) for values in weights]
            return np.reshape(totals, (len(measures), count, groups))

        by_kind = sums(np.frombuffer(self._codes, np.uint8), len(self._is_ack)) @ self._members.T
        by_node = sums(_as_array(self._senders), self._nodes)
        values = np.concatenate([by_kind, by_node], axis=2).astype(np.int64)
        columns = np.arange(len(self._groups)) * len(MEASURES) + np.reshape(measures, (-1, 1, 1))
        # Zeros are left out, and implied by the number of superframes.
        self._add_to_histograms(((columns.astype(np.int64) << VALUE_BITS) + values)[values > 0])
        self.superframes += len(rows)
        self._clear()
        by_superframe = np.zeros((len(rows), len(MEASURES)), np.int64)
        by_superframe[busy[:, None], np.array(measures, int)] = values[..., 0].T
        totals: list[Any] = by_superframe.tolist()
        for row in totals:
            row[AIRTIME] /= 1e6
        return totals

    def _measured(self) -> dict[str, NDArray[Any]]:
        """By measure, what each pending transmission adds to it."""
        codes, attempts, fates = (
            np.frombuffer(column, np.uint8) for column in (self._codes, self._attempts, self._fates)
        )
        is_ack, is_repeat, is_sent = self._is_ack.take(codes), attempts > 0, fates != UNSENT
        is_first = is_sent & ~(is_ack | is_repeat)
        payload_bytes, header_bytes = _as_array(self._payload_bytes), self._settings.header_bytes
        sizes = (payload_bytes + header_bytes) * is_sent
        airtime_ns = sizes * self._settings.ps_per_byte // 1000
        airtime_ns[self._overlapped] = 0
        return {
            "messages": is_sent,
            "bytes": sizes,
            "payload_bytes": is_first * payload_bytes,
            "header_bytes": is_first * header_bytes,
            "ack_bytes": is_ack * sizes,
            "retransmission_bytes": is_repeat * sizes,
            "airtime_ms": airtime_ns,  # in ns until reported
            "lost": (fates == LOST) | (fates == RECEIVER_DOWN),
            "late": (fates == LATE) | ~is_sent,
            "duplicates": fates == DUPLICATE,
            "collided": fates == COLLIDED,
        }

    def _add_to_histograms(self, keys: Counts) -> None:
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


def _as_array(numbers: list[int]) -> Counts:
    """In a third of the time that NumPy takes to read a list."""
    return np.frombuffer(struct.pack(f"{len(numbers)}q", *numbers), np.int64)
