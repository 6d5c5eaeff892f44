"""The agent that a UE of Section IV-C hosts: what it is shown, and what it is asked."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from iabsim.errors import UsageError
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Ue
from iabsim.system.agent import Agent

BETA, TOTAL_GBPS, OWN_GBPS, EPISODE, EPSILON = range(5)  # the observation's scalars, in order


class Observation(NamedTuple):
    """The state of Section IV-A, as far as this UE has been told it."""

    link_states: list[int]  # for each SBS: 0 for outage, 1 for NLOS, 2 for LOS
    beta: float  # this and the throughputs are the last superframe's
    total_gbps: float
    own_gbps: float
    episode: float
    epsilon: float


class UeAgent(Agent):
    """Its action is (SBS, blocks)."""

    thinks_with_others = False
    fingerprint: Sequence[float] = (0.0, 0.0)  # the episode and epsilon that its UE heard last

    def take_in(self, ue: Ue, links: bytearray, scalars: Sequence[float]) -> Any:
        """From what the UE believes now to the observation that the agent works with."""
        return Observation(list(links), *scalars)


class PolicyAgent(UeAgent):
    """Chooses by a plain function."""

    def __init__(self, network: Network, policy: Callable[[Observation], tuple[int, int]]) -> None:
        self._network = network
        self._policy = policy

    def choose(self, observation: Observation) -> tuple[int, int]:
        chosen = self._policy(observation)
        sbs_count, most_blocks = self._network.sbs_count, self._network.max_blocks_per_ue
        match chosen:
            case (sbs, blocks) if sbs in range(sbs_count) and blocks in range(most_blocks + 1):
                return int(sbs), int(blocks)
        raise UsageError(
            f"The policy returned {chosen!r}. Return (sbs, blocks): an SBS from 0 to "
            f"{sbs_count - 1}, and from 0 to l_max = {most_blocks} blocks."
        )
