"""The agent that a UE of Section IV-C hosts: what it is shown, and what it is asked."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from iabsim.errors import UsageError
from iabsim.iab.messages import Reason
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Ue
from iabsim.system.agent import Agent, Transition
from iabsim.system.individuals.calls import vouch_for

BETA, TOTAL_GBPS, OWN_GBPS, EPISODE, EPSILON = range(5)  # the observation's scalars, in order


class Observation(NamedTuple):
    """What a UE knows when it chooses: the paper's state, as far as the UE has been told it.

    If the message that brings `beta` or `total_gbps` is lost, that value stays as it was.
    """

    link_states: list[int]  # for each SBS, its `LinkState`: 0 for outage, 1 for NLOS, 2 for LOS
    # The share of the backhaul's blocks that was granted in the last superframe; 0 if the MBS
    # refused the demands.
    beta: float
    total_gbps: float  # the whole network's throughput in the last superframe
    own_gbps: float  # this UE's throughput in the last superframe
    episode: float  # the number of the training episode; in the evaluation, the last one's
    epsilon: float  # the chance of exploring in that episode

    def __getattr__(self, name: str) -> NoReturn:
        advice = ". Set the scheme's option buffer_reports" * (name in QueueObservation._fields)
        raise AttributeError(f"The observation has no '{name}'{advice}.")


class QueueObservation(NamedTuple):
    """What a UE knows when it chooses, if the scheme's option `buffer_reports` is on.

    The last two fields come from the last buffer report that the UE heard, and are 0 before the
    first.
    """

    link_states: list[int]  # as in `Observation`
    beta: float  # as in `Observation`
    total_gbps: float  # as in `Observation`
    own_gbps: float  # as in `Observation`
    episode: float  # as in `Observation`
    epsilon: float  # as in `Observation`
    queue_mb: float  # the data that waits in the UE's queue
    wait_ms: float  # the age of the oldest data in the queue


class Outcome(NamedTuple):
    """What came of a UE's action in one superframe, as an agent's `reward` is given it.

    A value that the UE has not heard, because a message was lost or not sent, is None.
    """

    sbs: int  # the index of the SBS that the UE chose
    blocks: int  # the number of backhaul blocks that it chose
    accepted: bool  # whether that SBS's acceptance arrived
    rejection: Reason | None  # the reason in the SBS's rejection, if one arrived
    own_gbps: float  # the UE's throughput, which it measures and so always knows
    total_gbps: float | None  # the whole network's throughput, if every UE's report is in it
    beta: float | None  # the share of the backhaul's blocks that was granted
    paper_reward_gbps: float | None  # the paper's reward, equation (27)
    delays_ms: Sequence[float] = ()  # with traffic, the delay of each file that the UE received
    queue_mb: float | None = None  # with `buffer_reports`, the data left in the UE's queue
    wait_ms: float | None = None  # with `buffer_reports`, the age of the oldest data there

    @property
    def worst_delay_ms(self) -> float | None:
        """The longest delay of this UE's data, whether received just now or still waiting. It is
        None without a buffer report."""
        return None if self.wait_ms is None else worst_delay_ms(self.delays_ms, self.wait_ms)


def worst_delay_ms(delays_ms: Sequence[float], wait_ms: float) -> float:
    return max([*delays_ms, wait_ms])


class UeAgent(Agent):
    """What the UE's program needs of an agent. Its action is (SBS, blocks)."""

    thinks_with_others = False
    explores_alone = False  # then the MBS hosts no controller
    own_reward: Callable[[Ue, Outcome], Any] | None = None  # in place of the paper's
    fingerprint: Sequence[float] = (0.0, 0.0)  # the episode and epsilon that its UE heard last
    queue: Sequence[float] = ()  # with buffer reports, the fields of the last that its UE heard

    def take_in(self, ue: Ue, links: bytearray, scalars: Sequence[float]) -> Any:
        """From what the UE believes now to the observation that the agent works with."""
        return (QueueObservation if self.queue else Observation)(list(links), *scalars, *self.queue)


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


class OwnAgent(PolicyAgent):
    """Stands between the UE's program and a user's agent, which may leave out any of the hooks.

    It leaves `learn` to the team, which calls it once the last step has been remembered.
    """

    def __init__(self, network: Network, agent: Any, episode: int) -> None:
        super().__init__(network, agent.choose)
        vouch_for(agent)
        self._agent, self._observes = agent, hasattr(type(agent), "observe")
        self.explores_alone = explores_alone(type(agent))
        if hasattr(type(agent), "reward"):
            self.own_reward = self._checked_reward
        # In evaluation the observation keeps the last values of training, as a DDQN's does.
        latest = episode if network.is_training else max(network.training.episodes - 1, 0)
        self.fingerprint = (latest, network.training.epsilon(latest))

    def take_in(self, ue: Ue, links: bytearray, scalars: Sequence[float]) -> Any:
        seen = super().take_in(ue, links, scalars)
        return self._agent.observe(ue, seen) if self._observes else seen

    def remember(self, transition: Transition) -> None:
        self._agent.remember(transition)

    def _checked_reward(self, ue: Ue, outcome: Outcome) -> float | None:
        reward = self._agent.reward(ue, outcome)
        with suppress(TypeError):
            if reward is None or math.isfinite(reward):
                return reward
        raise UsageError(
            f"{type(self._agent).__name__}.reward returned {reward!r:.40}. Return a finite number, "
            "or None to leave the step out."
        )


def explores_alone(agent_type: type[Agent] | None) -> bool:
    return bool(getattr(agent_type, "explores_alone", False))
