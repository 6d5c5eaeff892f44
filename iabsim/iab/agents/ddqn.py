"""Every UE's DDQN in an emulated episode. UE i reads and writes only row i."""

from collections.abc import Callable
from typing import Any

import numpy as np
from simpy import Event

from iabsim.arrays import Floats, Ints
from iabsim.iab.agents.experience import Experience
from iabsim.iab.schemes.maddqn.agent import EPISODE, SCALARS, Agent
from iabsim.iab.world.deployment import Network
from iabsim.kernel.emulator import Batch, Emulator
from iabsim.system.contract import TRAINING

Policy = Callable[[Ints, Floats], Ints]  # links and scalars by (UE, sample, ...) to actions


class Agents:
    """Holds the observations side by side, so that one pass decides for all the UEs."""

    def __init__(
        self,
        network: Network,
        emulator: Emulator,
        options: int,
        policy: Policy,
        levels: int,
        fingerprints: Floats,
    ) -> None:
        self.levels = levels
        self.links = np.zeros((network.ue_count, 1, options), np.uint8)
        self.scalars = np.zeros((network.ue_count, 1, SCALARS), np.float32)
        self.scalars[:, 0, EPISODE:] = fingerprints
        self.batch = Batch(emulator, self._observe)
        self.actions: list[int] | None = None
        self.emulator = emulator
        self._policy = policy
        self.lived = Experience.blank(network, 1, options) if network.stage == TRAINING else None

    def of(self, ue: int) -> "DdqnAgent":
        return DdqnAgent(self, ue)

    def decide(self) -> list[int]:
        self.actions = self._policy(self.links, self.scalars).ravel().tolist()
        return self.actions

    def _observe(self) -> None:
        self.actions = None
        self._record(self.emulator.superframe)

    def _record(self, step: int) -> None:
        if self.lived:
            self.lived.links[0, step] = self.links[:, 0]
            self.lived.scalars[0, step] = self.scalars[:, 0]

    def experience(self) -> Experience:
        """The finished episode. Its last observation keeps the links as they were last reported."""
        assert self.lived
        self._record(-1)
        return self.lived


class DdqnAgent(Agent):
    def __init__(self, agents: Agents, ue: int) -> None:
        self._agents = agents
        self._ue = ue
        self.links = agents.links[ue, 0].data
        self.scalars = agents.scalars[ue, 0].data
        if lived := agents.lived:
            self._actions: Any = lived.actions[0, :, ue].data
            self._rewards_gbps: Any = lived.rewards_gbps[0, :, ue].data
            self._explored: Any = lived.explored[0, :, ue].data

    def observe(self) -> Event:
        return self._agents.batch.join()

    def choose(self) -> tuple[int, int]:
        agents = self._agents
        return divmod((agents.actions or agents.decide())[self._ue], agents.levels)

    def remember(self, sbs: int, blocks: int, reward_gbps: float, explored: bool) -> None:
        step = self._agents.emulator.superframe
        self._actions[step] = sbs * self._agents.levels + blocks
        self._rewards_gbps[step] = reward_gbps
        self._explored[step] = explored
