"""An episode's traffic: what was offered, delivered and dropped, and how long it took."""

from itertools import chain
from typing import Any

import numpy as np

from iabsim.arrays import Bools, Floats
from iabsim.iab.scenario.traffic import MBIT_PER_MB
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.traffic.files import FileQueues
from iabsim.iab.world.traffic.histogram import Histogram
from iabsim.iab.world.traffic.plane import DataPlane
from iabsim.system.stages import EVALUATION
from iabsim.system.trial import Evaluated
from iabsim.tables import Row

DELAY_FIGURES: tuple[str, ...] = ("delay_mean_ms", "delay_p50_ms", "delay_p95_ms", "delay_p99_ms")
DELAY_FIGURES += ("user_throughput_mbps", "p5_user_throughput_mbps")
PENDING_NUMBERS = 60_000
PERCENTILES = np.arange(1, 201) / 2  # the rows of delays.csv
OVERLOAD_SHARE = 0.01  # of a UE's offered data: if more is dropped or stuck, it is overloaded
# A queue is stuck if it has not been empty in the last tenth of the run. In a short run, where that
# could be chance, it takes so many superframes, or half the run.
STUCK_SHARE, STUCK_SUPERFRAMES = 0.1, 10


class TrafficLedger:
    def __init__(self, deployment: Deployment, plane: DataPlane) -> None:
        self._plane, self._queues, ues = plane, plane.queues, deployment.ue_count
        self._files = plane.queues if isinstance(plane.queues, FileQueues) else None
        self._names = [deployment.roster.names[address] for address in deployment.ue_addresses]
        self._loads_gbps = deployment.scenario.traffic.loads_gbps(ues)
        detailed = deployment.scenario.evaluation.detailed_superframes
        self._detailed_until_ms = detailed * plane.superframe_ms * (deployment.stage == EVALUATION)
        self._histogram = Histogram()
        self._mbit = np.zeros((3, ues))  # offered, delivered and dropped
        self._sums = np.zeros((3, ues))  # over pieces: Mbit, Mbit times delay, and Mbit over delay
        self._listed: list[Floats] = []  # rows of UE, arrival, delivery or NaN, and is dropped
        self._pending: list[tuple[list[Any], list[float]]] = []  # records, and latencies by UE
        self._pending_mbit: list[float] = []
        self._pending_numbers = 0

    def enter(self) -> None:
        """Add the superframe that the data plane has just played."""
        queues = self._queues
        self._pending.append((queues.done, self._plane.latency_ms))
        self._pending_mbit += queues.offered_mbit + queues.delivered_mbit + queues.dropped_mbit
        self._pending_numbers += len(queues.done) + 4 * len(self._names)
        refused = self._files.refused if self._files else []
        if refused and refused[0][1] < self._detailed_until_ms:
            self._listed.append(np.array([(*file, np.nan, 1) for file in refused]))
        if self._pending_numbers > PENDING_NUMBERS:
            self._add_pending(are_delivered=True)

    def _add_pending(self, are_delivered: bool) -> None:
        if not self._pending:
            return
        queues, (done, latencies_ms) = self._queues, zip(*self._pending, strict=True)
        counts = [len(records) // queues.record_length for records in done]
        records = np.fromiter(chain.from_iterable(done), float).reshape(-1, queues.record_length)
        ue, mbit, first_ms, last_ms = queues.delays(records)
        latency_ms = np.array(latencies_ms)[np.repeat(np.arange(len(done)), counts), ue]
        first_ms = first_ms + latency_ms
        last_ms = first_ms if self._files else last_ms + latency_ms
        self._histogram.add(mbit, first_ms, last_ms)
        mean_ms = (first_ms + last_ms) / 2
        for row, weights in enumerate((mbit, mbit * mean_ms, mbit / mean_ms.clip(1e-12))):
            self._sums[row] += np.bincount(ue, weights, len(self._names))
        if self._files and (early := records[:, 1] < self._detailed_until_ms).any():
            delivered_ms = records[:, 2] + (latency_ms if are_delivered else np.nan)
            self._listed.append(np.column_stack([ue, records[:, 1], delivered_ms, 0 * ue])[early])
        self._mbit += np.reshape(self._pending_mbit, (-1, *self._mbit.shape)).sum(0)
        self._pending, self._pending_mbit, self._pending_numbers = [], [], 0

    def evaluated(self, is_on: Bools) -> Evaluated:
        """The figures and tables of the episode. `is_on` says which UEs are on at its end. Data
        that is still queued then counts with the delay that it would probably have had."""
        plane, files = self._plane, self._files
        self._add_pending(are_delivered=True)
        offered, delivered, dropped = self._mbit
        self._pending = [
            (self._queues.unfinished(plane.now_ms, delivered.tolist()), plane.latency_ms)
        ]
        self._add_pending(are_delivered=False)
        (counted, weighted_ms, file_gbps), queued = self._sums, np.array(plane.queued_mbit)
        has_load, has_delay = offered > 0, counted > 0
        if files:  # a dropped file counts with a throughput of 0
            user_gbps: Floats = file_gbps * files.file_mbit / np.where(has_load, offered, 1)
        else:
            user_gbps = self._loads_gbps * delivered / np.where(has_load, offered, 1)
        is_overloaded = dropped + queued * (is_on & self._is_stuck()) > OVERLOAD_SHARE * offered

        figures: dict[str, Any] = dict.fromkeys(DELAY_FIGURES)
        tables: dict[str, list[Row]] = {}
        if has_delay.any():
            delays_ms = self._histogram.percentiles_ms(PERCENTILES).tolist()
            by_percentile = dict(zip(PERCENTILES.tolist(), delays_ms, strict=True))
            tables["delays"] = [{"percentile": p, "delay_ms": d} for p, d in by_percentile.items()]
            values = (
                weighted_ms.sum() / counted.sum(),
                *(by_percentile[percentile] for percentile in (50, 95, 99)),
                1000 * user_gbps[has_load].mean(),
                1000 * np.percentile(user_gbps[has_load], 5),
            )
            figures = dict(zip(DELAY_FIGURES, map(float, values), strict=True))
        figures |= {
            "dropped_fraction": float(dropped.sum() / offered.sum()) if has_load.any() else 0.0,
            "unfinished_files": sum(map(len, files.waiting)) if files else 0,
            "unfinished_mb": float(queued.sum()) / MBIT_PER_MB,
            "overloaded_ues": int(is_overloaded.sum()),
        }
        columns = {
            "offered_gbps": offered / plane.now_ms,
            "dropped_gbps": dropped / plane.now_ms,
            "unfinished_mb": queued / MBIT_PER_MB,
            "delay_mean_ms": _or_none(weighted_ms / np.where(has_delay, counted, 1), has_delay),
            "user_throughput_mbps": _or_none(1000 * user_gbps, has_load),
            "overloaded": is_overloaded.astype(int),
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        tables["ues"] = [dict(zip(columns, row, strict=True)) for row in rows]
        return Evaluated(figures, tables | ({"files": self._file_rows()} if self._listed else {}))

    def _is_stuck(self) -> Bools:
        run_ms, superframe_ms = self._plane.now_ms, self._plane.superframe_ms
        least_ms = min(max(STUCK_SHARE * run_ms, STUCK_SUPERFRAMES * superframe_ms), run_ms / 2)
        return np.array(self._queues.waiting_since_ms) <= run_ms - least_ms

    def _file_rows(self) -> list[Row]:
        assert self._files
        listed, size_bytes = np.concatenate(self._listed), round(self._files.file_mbit * 1e6 / 8)
        ues, arrived_ms, delivered_ms, dropped = listed[listed[:, 1].argsort()].round(6).T
        delivered_ms = _or_none(delivered_ms, ~np.isnan(delivered_ms))
        columns = ues.astype(int), arrived_ms, delivered_ms, dropped.astype(int)
        return [
            {
                "ue": self._names[ue],
                "arrived_ms": arrived,
                "delivered_ms": delivered,
                "bytes": size_bytes,
                "dropped": is_dropped,
            }
            for ue, arrived, delivered, is_dropped in zip(
                *(c.tolist() for c in columns), strict=True
            )
        ]


def _or_none(values: Floats, is_known: Bools) -> Any:
    return np.where(is_known, values, np.array(None))
