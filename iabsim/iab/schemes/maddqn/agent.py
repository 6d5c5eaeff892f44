"""The part of a UE that chooses, and the observation that the UE keeps for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from simpy import Event

from iabsim.errors import UsageError
from iabsim.iab.world.deployment import Network

BETA, TOTAL_GBPS, OWN_GBPS, EPISODE, EPSILON = range(5)
SCALARS = 5


class Observation(NamedTuple):
    """The state of Section IV-A, as far as this UE has been told it."""

    link_states: list[int]  # for each SBS: 0 for outage, 1 for NLOS, 2 for LOS
    beta: float  # this and the throughputs are the last superframe's
    total_gbps: float
    own_gbps: float
    episode: float
    epsilon: float


class Agent(ABC):
    links: Any  # a writable byte for each SBS
    scalars: Any  # writable floats, indexed by BETA and so on

    def observe(self) -> Event | None:
        """The observation is complete. If this returns an event, wait for it before choosing."""
        return None

    @abstractmethod
    def choose(self) -> tuple[int, int]:
        """The SBS and the number of blocks."""

    def remember(self, sbs: int, blocks: int, reward_gbps: float, explored: bool) -> None:
        """The outcome of this superframe. Not called if the reward never arrived."""
        return


class PolicyAgent(Agent):
    """Chooses by a plain function."""

    def __init__(self, network: Network, policy: Callable[[Observation], tuple[int, int]]) -> None:
        self.links = bytearray(network.sbs_count)
        self.scalars = [0.0] * SCALARS
        self._network = network
        self._policy = policy

    def choose(self) -> tuple[int, int]:
        chosen = self._policy(Observation(list(self.links), *self.scalars))
        sbs_count, most_blocks = self._network.sbs_count, self._network.max_blocks_per_ue
        match chosen:
            case (sbs, blocks) if sbs in range(sbs_count) and blocks in range(most_blocks + 1):
                return int(sbs), int(blocks)
        raise UsageError(
            f"The policy returned {chosen!r}. Return (sbs, blocks): an SBS from 0 to "
            f"{sbs_count - 1}, and from 0 to l_max = {most_blocks} blocks."
        )
