"""What the nodes of every system have, besides the control channel."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from simpy import Event

from iabsim.errors import UsageError
from iabsim.kernel import node
from iabsim.kernel.emulator import Emulator
from iabsim.kernel.news import News
from iabsim.kernel.streams import sealed_stream
from iabsim.system.own_metrics import OwnMetrics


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


class Node[World](node.Node):
    """What every node has, as its program sees it: a UE, a station, a user or a device.

    Measurements and commitments are passed as copies, so changing a list or an array afterwards
    affects nothing else.
    """

    __slots__ = ("_world",)

    role: str  # such as "ue", "sbs" or "mbs"; it is "station" in a routing
    index: int  # the node's number within its role, from 0
    name: str  # the node's name in traces and tables, such as "ue3" or "mbs"

    def __init__(self, surroundings: Surroundings, role: str, index: int) -> None:
        super().__init__(surroundings.emulator, role, index)
        self._surroundings = surroundings
        self._world: World = surroundings.world

    @cached_property
    def agent(self) -> Any:
        """The `Agent` that this node hosts, or None if the scheme gives its role none."""
        self._surroundings.roles_using_agents.add(self.role)
        agents = self._surroundings.agents.get(self.role)
        return agents[self.index] if agents else None

    @cached_property
    def rng(self) -> np.random.Generator:
        """A NumPy generator for this node alone. The scenario's seed fixes its numbers, and drawing
        from it never changes the radio channel."""
        return sealed_stream(self._surroundings.seed, *self._stream_key())

    def until_news(self, superframe: int | None = None) -> Event:
        """Yield this to sleep, for any number of superframes, until the node has news.

        The node wakes at the end of a phase in which a message for it arrived. It wakes at the
        start of a superframe if an event that it watches for has fired, if it has been switched off
        or on, or if one of its messages went unconfirmed. To set a timer as well, give `superframe`
        the number of the superframe to wake in.

        Write `phase = yield node.until_news()` to get the name of the phase that has just ended, or
        START.
        """
        if not (news := self._surroundings.news.get(self.role)):
            raise UsageError(
                f"{self.name} waits for news, but its `phases` gives no phases. `until_news` "
                "wakes a node as a phase ends, so return at least one."
            )
        if not (superframe is None or isinstance(superframe, int | np.integer)):
            raise UsageError(
                f"{self.name} waits for the superframe {superframe!r:.40}. Give a whole number."
            )
        return news.wait(self.address, superframe)

    def record(self, key: str, value: float = 1) -> None:
        """Record `value` for the metric with this `key`, which the scheme lists in `metrics`.

        It sends no message, and is ignored while the node is off.
        """
        if self.is_on:
            self._surroundings.metrics.record(key, value)

    def _stream_key(self) -> tuple[str | int, ...]:
        return "node", self._surroundings.stage, self._surroundings.episode, self.role, self.index
