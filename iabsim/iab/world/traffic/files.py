"""Queues of equal files, served from one arrival or completion to the next."""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from iabsim.arrays import Floats
from iabsim.iab.scenario.traffic import MBIT_PER_MB
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.traffic.arrivals import Arrivals
from iabsim.iab.world.traffic.queues import Delays, Queues, Stage, share_time

ROUNDING = 1e-12  # of a buffer, so that 0.3 MB holds three files of 0.1
# Of one cell: for each UE that has data, when its first file will be done at its present rate.
Dues = dict[int, float]


class FileQueues(Queues):
    record_length = 3  # the UE, when the file arrived, and when its last bit left

    def __init__(self, deployment: Deployment, episode: int) -> None:
        super().__init__(deployment)
        ues = deployment.ue_count
        self.file_mbit = MBIT_PER_MB * deployment.scenario.traffic.file_mb
        self.waiting: list[deque[float]] = [deque() for _ in range(ues)]  # each file's arrival
        self.refused: list[tuple[int, float]] = []  # the latest superframe's dropped files
        self._arrivals = Arrivals(deployment, episode)
        self._room_files = self._buffer_mbit / self.file_mbit * (1 + ROUNDING)
        self._sent_mbit = [0.0] * ues  # of the first file
        self._busy_ms = [0.0] * ues  # with data, until the queue was last empty
        self._rates_gbps, self._alone_gbps, self._usable = ([0.0] * ues for _ in range(3))

    def serve(self, superframe: int, stages: Sequence[Stage], is_on: list[bool] | None) -> None:
        times_ms, ues = self._arrivals.in_superframe(superframe)
        if is_on:
            times_ms = [at_ms for at_ms, ue in zip(times_ms, ues, strict=True) if is_on[ue]]
            ues = [ue for ue in ues if is_on[ue]]
        self.done, self.refused, sent_mbit, first = [], [], self._sent_mbit.copy(), 0
        for stage in stages:
            last = len(ues) if stage is stages[-1] else bisect_left(times_ms, stage.end_ms)
            self._serve_stage(stage, times_ms[first:last], ues[first:last])
            first = last
        self.offered_mbit = self._mbit_by_ue(ues)
        self.dropped_mbit = self._mbit_by_ue([ue for ue, _ in self.refused])
        finished = zip(self._mbit_by_ue(self.done[::3]), self._sent_mbit, sent_mbit, strict=True)
        self.delivered_mbit = [whole + (now - before) for whole, now, before in finished]

    def _mbit_by_ue(self, ues: list[int]) -> list[float]:
        mbit, file_mbit = [0.0] * len(self.waiting), self.file_mbit
        for ue in ues:
            mbit[ue] += file_mbit
        return mbit

    def _serve_stage(self, stage: Stage, times_ms: list[float], ues: list[int]) -> None:
        """Play one stage, in which files arrive at these times for these UEs. Cells do not affect
        each other, so a cell is only brought up to date when a file arrives in it."""
        waiting, rates_gbps, file_mbit = self.waiting, self._rates_gbps, self.file_mbit
        alone_gbps, usable, since_ms = self._alone_gbps, self._usable, self.waiting_since_ms
        cells, dues_of = self._open(stage)
        surely_fits = self._room_files - 1
        for now_ms, ue in zip(times_ms, ues):  # noqa: B905
            dues, queue = dues_of[ue], waiting[ue]
            if dues:
                self._catch_up(dues, now_ms)
            if not queue:
                since_ms[ue] = now_ms
                if dues is not None:
                    rates_gbps[ue] = rate_gbps = usable[ue] * alone_gbps[ue]
                    dues[ue] = now_ms + file_mbit / rate_gbps
                    if len(dues) > 1:
                        self._share_anew(dues, now_ms)
            elif len(queue) > surely_fits:
                sent_mbit = self._sent_by(now_ms, ue, dues) if dues else self._sent_mbit[ue]
                if len(queue) - sent_mbit / file_mbit > surely_fits:
                    self.refused.append((ue, now_ms))
                    continue
            queue.append(now_ms)
        for dues in filter(None, cells):
            self._catch_up(dues, stage.end_ms)
            for ue in dues:
                self._sent_mbit[ue] = self._sent_by(stage.end_ms, ue, dues)

    def _open(self, stage: Stage) -> tuple[list[Dues], list[Dues | None]]:
        """Returns each cell's `Dues` as the stage begins, and for each UE, those of its cell."""
        cells: dict[int, Dues] = {}
        dues_of: list[Dues | None] = [None] * len(self.waiting)
        waiting, alone_gbps, usable = self.waiting, self._alone_gbps, self._usable
        for ue, link in stage.links.items():
            cell, alone_gbps[ue], usable[ue] = link
            dues_of[ue] = dues = cells.setdefault(cell, {})
            if waiting[ue]:
                self._rates_gbps[ue] = rate_gbps = usable[ue] * alone_gbps[ue]
                dues[ue] = stage.begin_ms + (self.file_mbit - self._sent_mbit[ue]) / rate_gbps
                self._sent_mbit[ue] = 0.0
        for dues in cells.values():
            if len(dues) > 1:
                self._share_anew(dues, stage.begin_ms)
        return list(cells.values()), dues_of

    def _catch_up(self, dues: Dues, until_ms: float) -> None:
        while dues:
            if len(dues) == 1:
                (ue,) = dues
            else:
                ue = min(dues, key=dues.__getitem__)
            if (now_ms := dues[ue]) > until_ms:
                return
            queue = self.waiting[ue]
            self.done += (ue, queue.popleft(), now_ms)
            if queue:
                dues[ue] = now_ms + self.file_mbit / self._rates_gbps[ue]
            else:
                self._busy_ms[ue] += now_ms - self.waiting_since_ms[ue]
                del dues[ue]
                if dues:
                    self._share_anew(dues, now_ms)

    def _share_anew(self, dues: Dues, now_ms: float) -> None:
        rates_gbps, alone_gbps = self._rates_gbps, self._alone_gbps
        for ue, share in share_time(dues, self._usable).items():
            if (rate_gbps := share * alone_gbps[ue]) != rates_gbps[ue]:
                dues[ue] = now_ms + (dues[ue] - now_ms) * rates_gbps[ue] / rate_gbps
                rates_gbps[ue] = rate_gbps

    def _sent_by(self, now_ms: float, ue: int, dues: Dues) -> float:
        return max(self.file_mbit - (dues[ue] - now_ms) * self._rates_gbps[ue], 0.0)

    def queued_mbit(self) -> list[float]:
        file_mbit, queues = self.file_mbit, zip(self.waiting, self._sent_mbit, strict=True)
        return [len(queue) * file_mbit - sent_mbit for queue, sent_mbit in queues]

    def oldest_ms(self, ue: int) -> float | None:
        return self.waiting[ue][0] if self.waiting[ue] else None

    def unfinished(self, now_ms: float, delivered_mbit: Sequence[float]) -> list[Any]:
        """Records for the files that are still queued. If a UE has received less than one file,
        each of its files is taken to need as long as the UE has waited so far."""
        records: list[Any] = []
        for ue, queue in enumerate(self.waiting):
            busy_ms = self._busy_ms[ue] + now_ms - self.waiting_since_ms[ue]
            ms_per_mbit = busy_ms / max(delivered_mbit[ue], self.file_mbit)
            for place, arrived_ms in enumerate(queue, 1):
                left_mbit = place * self.file_mbit - self._sent_mbit[ue]
                records += (ue, arrived_ms, now_ms + left_mbit * ms_per_mbit)
        return records

    def delays(self, records: Floats) -> Delays:
        ue, arrived_ms, done_ms = records.T
        delay_ms = done_ms - arrived_ms
        return Delays(ue.astype(np.intp), np.full(len(ue), self.file_mbit), delay_ms, delay_ms)
