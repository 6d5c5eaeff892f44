"""Every UE's DDQN in an emulated episode. UE i reads and writes only row i."""

from collections.abc import Callable

import numpy as np
from simpy import Event

from iabsim.iab.agents.agent import EPISODE, SCALARS, Agent
from iabsim.iab.agents.experience import Experience
from iabsim.iab.network import Network
from iabsim.kernel.emulator import Batch, Emulator
from iabsim.radio.units import Floats, Ints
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
        self.outcomes: list[tuple[int, int, int, float, bool]] = []
        self.emulator = emulator
        self._policy = policy
        self._experience = (
            Experience.blank(network, 1, options) if network.stage == TRAINING else None
        )

    def of(self, ue: int) -> "DdqnAgent":
        return DdqnAgent(self, ue)

    def decide(self) -> list[int]:
        self.actions = self._policy(self.links, self.scalars).ravel().tolist()
        return self.actions

    def _observe(self) -> None:
        self.actions = None
        self._record(self.emulator.superframe)

    def _record(self, step: int) -> None:
        if self._experience:
            self._experience.links[0, step] = self.links[:, 0]
            self._experience.scalars[0, step] = self.scalars[:, 0]

    def experience(self) -> Experience:
        """The finished episode. Its last observation keeps the links as they were last reported."""
        assert self._experience
        self._record(-1)
        if self.outcomes:
            steps, ues, actions, rewards_gbps, explored = zip(*self.outcomes, strict=True)
            places = (0, np.array(steps), np.array(ues))
            self._experience.actions[places] = actions
            self._experience.rewards_gbps[places] = rewards_gbps
            self._experience.explored[places] = explored
        return self._experience


class DdqnAgent(Agent):
    def __init__(self, agents: Agents, ue: int) -> None:
        self._agents = agents
        self._ue = ue
        self.links = agents.links[ue, 0].data
        self.scalars = agents.scalars[ue, 0].data

    def observe(self) -> Event:
        return self._agents.batch.join()

    def choose(self) -> tuple[int, int]:
        agents = self._agents
        return divmod((agents.actions or agents.decide())[self._ue], agents.levels)

    def remember(self, sbs: int, blocks: int, reward_gbps: float, explored: bool) -> None:
        agents = self._agents
        action = sbs * agents.levels + blocks
        agents.outcomes.append(
            (agents.emulator.superframe, self._ue, action, reward_gbps, explored)
        )
