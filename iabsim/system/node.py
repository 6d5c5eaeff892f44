"""What the nodes of every system have, besides the control channel."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from simpy import Event

from iabsim.errors import UsageError
from iabsim.kernel import node
from iabsim.kernel.emulator import Emulator
from iabsim.kernel.news import News
from iabsim.kernel.streams import sealed_stream
from iabsim.system.own_metrics import OwnMetrics

World = TypeVar("World")


class Surroundings(NamedTuple):
    """What an episode's nodes are wired to. No program is given any of it."""

    emulator: Emulator
    world: Any
    metrics: OwnMetrics
    seed: int
    stage: str
    episode: int
    agents: Mapping[str, Sequence[Any]]  # by role
    roles_using_agents: set[str]  # those in which a program has asked for its node's agent
    news: Mapping[str, News]  # by role


class Node(node.Node, Generic[World]):
    """One station, UE or device, as its program sees it.

    `index` is its number within its `role`, and `name` is both together, such as "ue3".
    Measurements and commitments are copies, so whatever a program does with them afterwards changes
    nothing else.
    """

    __slots__ = ("_world",)

    def __init__(self, surroundings: Surroundings, role: str, index: int) -> None:
        super().__init__(surroundings.emulator, role, index)
        self._surroundings = surroundings
        self._world: World = surroundings.world

    @cached_property
    def agent(self) -> Any:
        """The learner that this node hosts, or None if the scheme gives its role no agent."""
        self._surroundings.roles_using_agents.add(self.role)
        agents = self._surroundings.agents.get(self.role)
        return agents[self.index] if agents else None

    @cached_property
    def rng(self) -> "np.random.Generator":
        """Random numbers for this node alone, which the scenario's seed fixes."""
        return sealed_stream(self._surroundings.seed, *self._stream_key())

    def until_news(self, superframe: int | None = None) -> Event:
        """Sleep, over any number of superframes, until there is something new for this node.

        A message wakes it as the phase in which that arrived ends. These do as a superframe starts:
        an event that it watches for, being switched off or on, a message of its own that went
        unconfirmed, and the coming of `superframe`. Yielding it gives the phase's name, or START.
        """
        if not (news := self._surroundings.news.get(self.role)):
            raise UsageError(f"{self.name} waits for news, but its `phases` gives no phases.")
        if not (superframe is None or isinstance(superframe, int | np.integer)):
            raise UsageError(
                f"{self.name} waits for the superframe {superframe!r:.40}. Give a whole number."
            )
        return news.wait(self.address, superframe)

    def record(self, key: str, value: float = 1) -> None:
        """Add a value to one of the scheme's `metrics`."""
        if self.is_on:
            self._surroundings.metrics.record(key, value)

    def _stream_key(self) -> tuple[str | int, ...]:
        return "node", self._surroundings.stage, self._surroundings.episode, self.role, self.index
