"""Queues of constant flows: a fluid, served from one queue's emptying to the next."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iabsim.arrays import Floats
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.traffic.queues import Delays, Queues, Stage, share_time

ROUNDING = 1e-12


@dataclass(slots=True)
class Stretch:
    """Queued data that came in at an even rate."""

    begin_ms: float
    end_ms: float
    rate_gbps: float


class FlowQueues(Queues):
    record_length = 4  # as Delays has them

    def __init__(self, deployment: Deployment) -> None:
        super().__init__(deployment)
        ues = deployment.ue_count
        self._loads_gbps: list[float] = deployment.scenario.traffic.loads_gbps(ues).tolist()
        self._superframe_ms = deployment.scenario.control.superframe_ms
        self._queued_mbit, self._active_ms = [0.0] * ues, [0.0] * ues
        self._stretches: list[deque[Stretch]] = [deque() for _ in range(ues)]

    def serve(self, superframe: int, stages: Sequence[Stage], is_on: list[bool] | None) -> None:
        ues, self._inflows_gbps = len(self._loads_gbps), self._loads_gbps
        if is_on:
            self._inflows_gbps = [a * b for a, b in zip(self._loads_gbps, is_on, strict=True)]
        self.offered_mbit = [gbps * self._superframe_ms for gbps in self._inflows_gbps]
        self.done, self.delivered_mbit, self.dropped_mbit = [], [0.0] * ues, [0.0] * ues
        for stage in stages:
            cells: defaultdict[int, list[int]] = defaultdict(list)
            for ue in range(ues):
                if link := stage.links.get(ue):
                    cells[link[0]].append(ue)
                else:
                    self._flow(ue, stage.begin_ms, stage.end_ms, 0.0)
            for members in cells.values():
                self._serve_cell(members, stage)
        for ue, gbps in enumerate(self._inflows_gbps):
            self._active_ms[ue] += self._superframe_ms * bool(gbps or self._queued_mbit[ue])

    def _serve_cell(self, ues: list[int], stage: Stage) -> None:
        """Play one stage in one cell. A UE with an empty queue uses only the time that it needs to
        pass on the data that flows in."""
        now_ms, end_ms, links = stage
        queued_mbit, inflows_gbps = self._queued_mbit, self._inflows_gbps
        while now_ms < end_ms:
            usable, rates_gbps, next_ms, emptied = {}, {}, end_ms, None
            for ue in ues:
                _, alone_gbps, most = links[ue]
                usable[ue] = most if queued_mbit[ue] else min(most, inflows_gbps[ue] / alone_gbps)
            for ue, share in share_time(ues, usable).items():
                rates_gbps[ue] = share * links[ue][1]
                if queued_mbit[ue] and (draining_gbps := rates_gbps[ue] - inflows_gbps[ue]) > 0:
                    empty_ms = now_ms + queued_mbit[ue] / draining_gbps
                    if empty_ms <= next_ms:
                        next_ms, emptied = empty_ms, ue
            for ue, rate_gbps in rates_gbps.items():
                self._flow(ue, now_ms, next_ms, rate_gbps)
                if ue == emptied or queued_mbit[ue] < 0:  # what is left is rounding
                    queued_mbit[ue] = 0.0
                    self._stretches[ue].clear()
            now_ms = next_ms

    def _flow(self, ue: int, begin_ms: float, end_ms: float, rate_gbps: float) -> None:
        """Take in the UE's inflow for this time, and send at this rate."""
        inflow_gbps, queued_mbit = self._inflows_gbps[ue], self._queued_mbit[ue]
        growth_gbps, length_ms = inflow_gbps - rate_gbps, end_ms - begin_ms
        if not queued_mbit:
            if growth_gbps <= ROUNDING * inflow_gbps:  # it passes straight through
                if mbit := inflow_gbps * length_ms:
                    self.delivered_mbit[ue] += mbit
                    self.done += (ue, mbit, 0.0, 0.0)
                return
            self.waiting_since_ms[ue] = begin_ms
        self._queued_mbit[ue] = queued_mbit = queued_mbit + growth_gbps * length_ms
        if (excess_mbit := queued_mbit - self._buffer_mbit) > 0 and growth_gbps > 0:
            full_ms = max(end_ms - excess_mbit / growth_gbps, begin_ms)
            self._take_in(ue, begin_ms, full_ms, inflow_gbps)
            self._take_in(ue, full_ms, end_ms, rate_gbps)
            self._queued_mbit[ue] = self._buffer_mbit
            self.dropped_mbit[ue] += excess_mbit
        else:
            self._take_in(ue, begin_ms, end_ms, inflow_gbps)
        if rate_gbps:
            self.delivered_mbit[ue] += rate_gbps * length_ms
            self.done += _send(ue, self._stretches[ue], begin_ms, rate_gbps * length_ms, rate_gbps)

    def _take_in(self, ue: int, begin_ms: float, end_ms: float, rate_gbps: float) -> None:
        stretches = self._stretches[ue]
        if stretches and (last := stretches[-1]).end_ms == begin_ms and last.rate_gbps == rate_gbps:
            last.end_ms = end_ms
        elif rate_gbps and end_ms > begin_ms:
            stretches.append(Stretch(begin_ms, end_ms, rate_gbps))

    def queued_mbit(self) -> list[float]:
        return self._queued_mbit.copy()

    def oldest_ms(self, ue: int) -> float | None:
        return self._stretches[ue][0].begin_ms if self._stretches[ue] else None

    def unfinished(self, now_ms: float, delivered_mbit: Sequence[float]) -> list[Any]:
        """Records for the data that is still queued. A UE that has received less than one
        superframe's load counts as having received that much, so that its delay stays finite."""
        records: list[Any] = []
        for ue, stretches in enumerate(self._stretches):
            if stretches:
                mbit = max(delivered_mbit[ue], self._loads_gbps[ue] * self._superframe_ms)
                copies = deque(Stretch(s.begin_ms, s.end_ms, s.rate_gbps) for s in stretches)
                records += _send(ue, copies, now_ms, np.inf, mbit / self._active_ms[ue])
        return records

    def delays(self, records: Floats) -> Delays:
        return Delays(records[:, 0].astype(np.intp), *records[:, 1:].T)


def _send(
    ue: int, stretches: deque[Stretch], now_ms: float, mbit: float, rate_gbps: float
) -> list[float]:
    """Take this much from the head of a queue, and return its records."""
    records: list[float] = []
    while stretches and mbit > 0:
        head = stretches[0]
        first_ms, held_mbit = now_ms - head.begin_ms, (head.end_ms - head.begin_ms) * head.rate_gbps
        if (taken_mbit := min(mbit, held_mbit)) == held_mbit:
            stretches.popleft()
        mbit, now_ms = mbit - taken_mbit, now_ms + taken_mbit / rate_gbps
        head.begin_ms += taken_mbit / head.rate_gbps
        records += (ue, taken_mbit, max(first_ms, 0.0), max(now_ms - head.begin_ms, 0.0))
    return records
