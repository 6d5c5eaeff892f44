"""The batched engine: it plays a game without messages, on the same draws as the emulator."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.agents.experience import Experience
from iabsim.iab.rules import NO_CELL, NO_DONOR, is_handover
from iabsim.iab.world.backhaul import configured_routes
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.links import Links
from iabsim.iab.world.rates import Allocation, Rates, Relayed, rates_of
from iabsim.iab.world.traffic.plane import DataPlane
from iabsim.kernel.settings import NS_PER_MS
from iabsim.kernel.timetable import Timetable

Policy = Callable[[Ints, Floats], Ints]  # links and scalars by (UE, sample, ...) to actions


class Outcome(NamedTuple):
    rewards_gbps: Floats  # by (lane, UE); NaN for a UE that took no part
    own_gbps: Floats  # by (lane, UE)
    is_effective: Bools  # by lane


class Lanes(ABC):
    """Cuts an episode's superframes into equal parts, called lanes, and plays them side by side.

    Each lane is played as a short episode of its own. Arrays begin with the axes (lane, UE).
    """

    scalars: Floats  # the observation besides the links

    def __init__(self, deployment: Deployment, draws: Draws, lanes: int) -> None:
        self.deployment = deployment
        self.draws = draws.spread()
        self.superframes = np.arange(lanes) * (len(draws.states) // lanes)  # where each lane is
        self._last_cell = np.full((lanes, deployment.ue_count), NO_CELL)
        self.routes, self._links = configured_routes(deployment), None
        self.planes: list[DataPlane] = []  # by lane, if there is traffic
        if not deployment.is_star:  # the tree never changes, since no routing runs here
            parents = np.tile(self.routes.parents, (lanes, 1))
            law, bearings_rad = deployment.efficiency, deployment.mesh.bearings_rad
            self._links = Links(deployment.relaying, law, bearings_rad, parents)

    def add_queues(self, episode: int, timetable: Timetable) -> None:
        """Give each lane empty queues. Data waits for as long as the timetable's set-up takes."""
        self.planes = [DataPlane(self.deployment, episode, at) for at in self.superframes.tolist()]
        self._setups_ms = [timetable.layout(step).setup_ns / NS_PER_MS for step in (0, 1)]

    @abstractmethod
    def observe(self) -> Ints:
        """Each UE's observation of its links, by (lane, UE, option)."""

    @abstractmethod
    def explore(self, links: Ints) -> tuple[Bools, Ints, Ints]:
        """Which UEs explore now, and the option and the level that each then takes."""

    @abstractmethod
    def step(self, option: Ints, level: Ints) -> Outcome:
        """Play one superframe, and move on to the next."""

    def play(self, policy: Policy, levels: int, lived: Experience) -> tuple[Floats, Bools]:
        """Lines 4 to 16 of Algorithm 1. Returns each superframe's throughput and effectiveness."""
        outcomes = []
        for step in range(lived.actions.shape[1] - 1):
            links = self.observe()
            explores, random_option, random_level = self.explore(links)
            lived.links[:, step], lived.scalars[:, step] = links, self.scalars
            actions = np.zeros(links.shape[:2], np.int64)
            if len(asked := np.flatnonzero(~explores.all(1))):
                seen = links[asked].swapaxes(0, 1), self.scalars[asked].swapaxes(0, 1)
                actions[asked] = policy(*seen).T
            option = np.where(explores, random_option, actions // levels)
            level = np.where(explores, random_level, actions % levels)
            outcomes.append(self.step(option, level))
            rewards_gbps = lived.rewards_gbps[:, step] = outcomes[-1].rewards_gbps
            is_known = ~np.isnan(rewards_gbps)
            lived.actions[:, step] = is_known * (option * levels + level)
            lived.explored[:, step] = is_known & explores
        lived.links[:, -1], lived.scalars[:, -1] = links, self.scalars
        _, own_gbps, is_effective = map(np.concatenate, zip(*outcomes, strict=True))
        return own_gbps.sum(1), is_effective

    def _carry(self, lane: Ints, ue: Ints, sbs: Ints, blocks: Ints) -> Floats:
        """Throughput by (lane, UE) for these attachments. Every lane then moves on a superframe."""
        handed_over = is_handover(self._last_cell[lane, ue], sbs)
        self._last_cell[lane, ue] = sbs
        share = blocks / self.deployment.scenario.backhaul.blocks
        if self._links:
            share = share * (np.take(self.routes.pools, sbs) != NO_DONOR)
        allocation = Allocation(self.superframes[lane], ue, sbs, share, handed_over)
        own_gbps = np.zeros(self._last_cell.shape)
        mesh, relayed = self.draws.mesh, None
        if self._links and mesh:
            relayed = Relayed(self._links, mesh.snr_in(self.superframes), lane)
        rates = rates_of(self.deployment, self.draws, allocation, relayed)
        own_gbps[lane, ue] = rates.throughput_gbps
        for number, plane in enumerate(self.planes):
            own, is_on = lane == number, self.draws.ue_is_on[self.superframes[number]]
            own_gbps[number] = plane.carry(
                Allocation(*(column[own] for column in cast(Any, allocation))),
                Rates._make([*(column[own] for column in rates[:4]), None]),
                self._setups_ms[bool(plane.stages)],
                self.routes.hops,
                None if is_on.all() else is_on.tolist(),
            )
        self.superframes = self.superframes + 1
        return own_gbps
