"""What a game provides, so that the UEs' DDQNs can learn it. Each game lives with its scheme."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from iabsim.arrays import Array, Arrays, Floats, Ints
from iabsim.iab.agents.experience import Experience
from iabsim.iab.agents.lanes import Lanes
from iabsim.iab.nodes.network import Network
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.learning.replay import Replay
from iabsim.learning.settings import Inputs, LearnerSettings, dense_weight_count
from iabsim.radio.units import from_db

if TYPE_CHECKING:
    from iabsim.learning.dqn import Learner
    from iabsim.learning.networks import QNetwork


def typical_gbps(network: Network) -> float:
    """The whole backhaul band's rate at the SBSs' median SNR, which sets the inputs' scale."""
    snr, law = from_db(network.planning.median_backhaul_snr_db), network.efficiency
    backhaul_gbps = network.backhaul_ghz * law.in_share(snr, 1 / network.sbs_count)
    access_gbps = (
        law.from_shannon(10) * network.access_ghz * min(network.sbs_count, network.ue_count)
    )
    return max(float(min(backhaul_gbps, access_gbps)), 1e-9)


class Game(ABC):
    """The observations, actions and rewards of a learning scheme.

    An observation is `width` bytes about the UE's links, and some scalars. An action is an option,
    which is usually an SBS, and a level, such as a number of blocks.

    Where a method takes `own`, that has a row for each UE, and each UE reads only its own.
    """

    scalars: ClassVar[int]
    shortest_lane_superframes: ClassVar[int] = 10
    width: int
    levels: int  # an action is `option * levels + level`
    reward_scale: float
    packed_bytes: int  # the size of an observation's links in the replay memory
    layer_sizes: list[int]  # of one UE's network: inputs, hidden layers and outputs

    def __init__(self, network: Network, scheme_options: Any) -> None:
        self.network, self.scheme_options, self.training = network, scheme_options, network.training
        self.lane_count = self.training.lane_count(self.shortest_lane_superframes)

    @abstractmethod
    def lanes(self, deployment: Deployment, draws: Draws, episode: int) -> Lanes:
        """One training episode in the batched engine."""

    @abstractmethod
    def q_network(self) -> QNetwork: ...

    @abstractmethod
    def encode(self, links: Ints, scalars: Floats) -> Inputs:
        """Turn observations into the Q-network's inputs. Both arrays begin with (UE, sample)."""

    @abstractmethod
    def shape(self) -> dict[str, Any]:
        """By scenario key, what a checkpoint must have been trained with to fit."""

    def pack(self, links: Ints) -> Array:
        """The links in the form in which the replay memory stores them."""
        return links

    def encode_packed(self, rows: Arrays) -> Inputs:
        return self.encode(rows["links"], rows["scalars"])

    def learner(self, rngs: Sequence[np.random.Generator]) -> Learner:
        from iabsim.learning.dqn import Learner  # imports torch

        return Learner(self.q_network(), self.encode_packed, self.replay(), self.settings(), rngs)

    def best_actions(self, learner: Any, links: Ints, scalars: Floats) -> Ints:
        """By (UE, sample). `learner` is the one that this game made."""
        return learner.best_actions(self.encode(links, scalars))

    def replay(self) -> Replay:
        return Replay(self.replay_rows)

    def settings(self) -> LearnerSettings:
        training = self.training
        return LearnerSettings(
            training.optimizer,
            training.discount,
            training.minibatch,
            double=True,
            centred=training.reward_baseline,
            device=training.device,
            dtype=training.dtype,
        )

    def own_exploration(self, seed: int, episode: int) -> Floats | None:
        """Random picks by (superframe, UE) if the UEs explore on their own, and else None.

        A pick is below 1 with the chance epsilon. The UE then explores, and the pick is uniform.
        """
        return None

    def random_actions(self, links: Ints, picks: Floats) -> Ints:
        """For each pick below 1, an option chosen uniformly among those that are available."""
        counted = (links > 0).cumsum(-1)
        return (counted > picks[..., None] * counted[..., -1:]).argmax(-1)

    def shaped_gbps(self, own: Experience) -> Floats:
        """The rewards that the UEs learn from; NaN for a step that is left out."""
        return own.rewards_gbps

    def replay_columns(self, own: Experience) -> Arrays:
        rewards = (self.shaped_gbps(own) * self.reward_scale).astype(np.float32)
        columns = {"links": self.pack(own.links), "scalars": own.scalars, "action": own.actions}
        return columns | {"reward": rewards}

    def review(self, own: Experience, episode: int, learner: Learner) -> None:
        """A hook for what else each UE takes from an episode, before it updates its network."""
        return

    def conclude(self, learner: Learner) -> None:
        """A hook for what each UE does after the last episode's updates."""
        return

    def state(self, to_resume: bool) -> Arrays:
        return {}

    def restore(self, state: Arrays) -> None:
        return

    def table_bytes(self) -> int:
        """An estimate of the memory that the networks' tables take, besides their layers."""
        return 0

    @property
    def weight_count(self) -> int:
        return dense_weight_count(self.layer_sizes)

    @property
    def replay_rows(self) -> int:
        """Room for `training.replay` transitions and for the row that ends each lane."""
        training = self.training
        steps = training.superframes_per_episode // self.lane_count
        transitions = min(training.replay, training.episodes * training.superframes_per_episode)
        return transitions * (steps + 1) // steps + 1
