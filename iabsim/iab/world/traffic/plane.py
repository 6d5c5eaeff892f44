"""From a superframe's links to what the queues deliver. Both engines use it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np

from iabsim.arrays import Floats
from iabsim.iab.scenario.traffic import MBIT_PER_MB
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.rates import Allocation, Rates
from iabsim.iab.world.traffic.files import FileQueues
from iabsim.iab.world.traffic.flows import FlowQueues
from iabsim.iab.world.traffic.queues import Link, Queues, Stage

LEAST_RATE_GBPS = 1e-9  # a bit a second; below it, a link counts as none


class DataPlane:
    """Serves the UEs' queues. They begin empty at `first_superframe`, and each call of `carry`
    plays the next superframe."""

    def __init__(self, deployment: Deployment, episode: int, first_superframe: int = 0) -> None:
        scenario, self._deployment = deployment.scenario, deployment
        self.queues: Queues = (
            FileQueues(deployment, episode)
            if scenario.traffic.model == "files"
            else FlowQueues(deployment)
        )
        self.superframe_ms = scenario.control.superframe_ms
        self.superframe = first_superframe  # the next to be played
        self.queued_mbit = self.queues.queued_mbit()
        self.latency_ms = [scenario.traffic.hop_latency_ms] * deployment.ue_count  # as it last was
        self.stages: list[Stage] = []

    @property
    def now_ms(self) -> float:
        """The end of the latest superframe."""
        return self.superframe * self.superframe_ms

    def carry(
        self,
        allocation: Allocation,
        rates: Rates,
        setup_ms: float | Floats,
        hops: Sequence[int],
        is_on: list[bool] | None,
    ) -> list[float]:
        """By UE, what it received over the superframe, in Gbit/s.

        `setup_ms` may have an entry for each attached UE. `hops` is by station, and `is_on` by UE,
        or None if every UE is on.
        """
        deployment, ues = self._deployment, allocation.ue.tolist()
        links, stations = self._links(allocation, rates), allocation.station.tolist()
        hop_ms, self.latency_ms = deployment.scenario.traffic.hop_latency_ms, self.latency_ms.copy()
        for ue, station in zip(ues, stations, strict=True):
            self.latency_ms[ue] = (1 + max(hops[station], 0)) * hop_ms
        starts_ms: float | Floats = setup_ms
        if interruption_ms := deployment.scenario.mobility.handover_interruption_ms:
            starts_ms = setup_ms + interruption_ms * allocation.handed_over
        self._openings = ues, setup_ms, starts_ms
        self.stages = self._stages(links, ues, starts_ms)
        self.queues.serve(self.superframe, self.stages, is_on)
        self.superframe, self.queued_mbit = self.superframe + 1, self.queues.queued_mbit()
        vars(self).pop("_delays_ms", None)
        return [mbit / self.superframe_ms for mbit in self.queues.delivered_mbit]

    def _links(self, allocation: Allocation, rates: Rates) -> dict[int, Link]:
        """The link of each UE that can be served. `rates.access_gbps` assumes that all the UEs of a
        cell get equal time, so it is first turned into the rate with the cell to itself."""
        deployment, cells = self._deployment, allocation.station
        if deployment.serving_role == "mbs":  # each UE has its own part of the band all the time
            cells = allocation.ue
        alone_gbps = rates.access_gbps * np.bincount(cells)[cells]
        is_wired, links = deployment.stations.is_wired, {}
        columns = allocation.ue, allocation.station, cells, alone_gbps, rates.backhaul_gbps
        for ue, station, cell, alone, fed in zip(*(c.tolist() for c in columns), strict=True):
            most_gbps = alone if is_wired[station] or fed > alone else fed
            if most_gbps > LEAST_RATE_GBPS:
                links[ue] = cell, alone, most_gbps / alone
        return links

    def _stages(
        self, links: dict[int, Link], ues: list[int], starts_ms: float | Floats
    ) -> list[Stage]:
        begin_ms, end_ms = self.now_ms, (self.superframe + 1) * self.superframe_ms
        opened = {starts_ms: links} if isinstance(starts_ms, float) else {}
        if not isinstance(starts_ms, float):
            start_of = dict(zip(ues, starts_ms.tolist(), strict=True))
            for at_ms in sorted(set(start_of.values())):
                opened[at_ms] = {ue: link for ue, link in links.items() if start_of[ue] <= at_ms}
        stages, now_ms, open_links = [], begin_ms, dict[int, Link]()
        for at_ms, more_links in (*opened.items(), (np.inf, links)):
            if (next_ms := min(begin_ms + at_ms, end_ms)) > now_ms:
                stages.append(Stage(now_ms, next_ms, open_links))
            now_ms, open_links = next_ms, more_links
        return stages

    def opening_ms(self, ue: int) -> tuple[float, float]:
        """From the start of the latest superframe, when an attached UE's set-up ended, and when
        any handover after it did."""
        ues, setup_ms, start_ms = self._openings
        if not isinstance(start_ms, float):
            start_ms = start_ms.item(place := ues.index(ue))
            setup_ms = setup_ms if isinstance(setup_ms, float) else setup_ms.item(place)
        return cast(float, setup_ms), start_ms

    def figures(self) -> dict[str, float]:
        """The traffic's figures for the latest superframe. `queued_mb` is at its end."""
        return {
            "offered_gbps": sum(self.queues.offered_mbit) / self.superframe_ms,
            "dropped_gbps": sum(self.queues.dropped_mbit) / self.superframe_ms,
            "queued_mb": sum(self.queued_mbit) / MBIT_PER_MB,
        }

    def queues_mb(self) -> Floats:
        return np.array(self.queued_mbit) / MBIT_PER_MB

    def waits_ms(self) -> Floats:
        """By UE, the age of the oldest data in its queue, or 0."""
        oldest = map(self.queues.oldest_ms, range(len(self.queued_mbit)))
        return np.array([0.0 if at_ms is None else self.now_ms - at_ms for at_ms in oldest])

    def delays_ms(self, ue: int) -> list[float]:
        """The delay of each file that the UE received in the latest superframe. For a constant
        flow, the list has only the longest delay."""
        delays_ms = self._delays_ms.get(ue, [])
        is_flow = isinstance(self.queues, FlowQueues)
        return [max(delays_ms)] if delays_ms and is_flow else delays_ms.copy()

    @cached_property
    def _delays_ms(self) -> dict[int, list[float]]:
        queues, by_ue = self.queues, defaultdict(list)
        ues, _, first_ms, last_ms = queues.delays(
            np.reshape(queues.done, (-1, queues.record_length))
        )
        for ue, delay_ms in zip(ues.tolist(), np.maximum(first_ms, last_ms).tolist(), strict=True):
            by_ue[ue].append(delay_ms + self.latency_ms[ue])
        return by_ue
