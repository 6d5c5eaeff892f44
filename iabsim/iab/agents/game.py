"""What a game provides, so that the UEs' DDQNs can learn it. Each game lives with its scheme."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from iabsim.arrays import Array, Arrays, Floats, Ints
from iabsim.iab.agents.experience import Experience
from iabsim.iab.agents.lanes import Lanes
from iabsim.iab.nodes.network import Network
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.rates import band_efficiency
from iabsim.learning.settings import Inputs
from iabsim.radio.units import from_db

if TYPE_CHECKING:
    from iabsim.learning.dqn import Learner
    from iabsim.learning.networks import QNetwork


def typical_gbps(network: Network) -> float:
    """The whole backhaul band's rate at the SBSs' median SNR, which sets the inputs' scale."""
    snr = from_db(network.planning.median_backhaul_snr_db)
    backhaul_gbps = network.backhaul_ghz * band_efficiency(snr, 1 / network.sbs_count)
    access_gbps = 10 * network.access_ghz * min(network.sbs_count, network.ue_count)
    return max(min(float(backhaul_gbps), access_gbps), 1e-9)


class Game(ABC):
    """An observation is a small integer for each option, 0 if that is closed, and some scalars.

    Where a method takes `own`, that has a row for each UE, and each UE reads only its own.
    """

    link_bits: ClassVar[int]
    scalars: ClassVar[int]
    reward_size: ClassVar[float]  # once scaled, what a typical throughput adds to its UE's reward
    can_sit_out: ClassVar[bool] = False  # by a further option, after the SBSs
    levels: int  # an action is `option * levels + level`
    own_weight = 1.0  # how much of a UE's own throughput is in its reward

    def __init__(self, network: Network, scheme_options: Any) -> None:
        self.network, self.scheme_options, self.training = network, scheme_options, network.training
        self.options = network.sbs_count + self.can_sit_out
        self.typical_gbps = typical_gbps(network)

    @abstractmethod
    def lanes(self, deployment: Deployment, draws: Draws, lanes: int, episode: int) -> Lanes:
        """One training episode in the batched engine."""

    @abstractmethod
    def link_features(self) -> Floats:
        """The inputs that stand for each value of a link: shape (values, features)."""

    @abstractmethod
    def basis(self) -> Floats:
        """What the factored network's table is built from: (link values, levels, functions)."""

    def scalar_scales(self) -> Floats:
        return np.ones(self.scalars)

    def own_exploration(self, seed: int, episode: int) -> Floats | None:
        """Where UEs explore on their own, a pick by (superframe, UE). It is below 1 with the chance
        epsilon, and is then uniform."""
        return None

    def random_actions(self, links: Ints, picks: Floats) -> Ints:
        """For picks below 1, an option that is uniform among the open ones."""
        counted = (links > 0).cumsum(-1)
        return (counted > picks[..., None] * counted[..., -1:]).argmax(-1)

    def shaped_gbps(self, own: Experience) -> Floats:
        """The rewards as they are learned from; NaN for a step that is left out."""
        return own.rewards_gbps

    def rewards_to_learn_from(self, own: Experience) -> Floats:
        return (self.shaped_gbps(own) * self.reward_scale).astype(np.float32)

    def review(self, own: Experience, episode: int, learner: "Learner") -> None:
        """What else each UE takes from an episode, before it updates its network."""
        return

    def state(self) -> Arrays:
        return {}

    def restore(self, state: Arrays) -> None:
        return

    def q_network(self) -> "QNetwork":
        from iabsim.learning.networks import DenseNetwork, FactoredNetwork  # imports torch

        if self.training.network == "dense":
            return DenseNetwork(self.features, self.training.hidden, self.options * self.levels)
        return FactoredNetwork(self.features, self.training.hidden, self.options, self.basis())

    @property
    def reward_scale(self) -> float:
        if self.training.inputs == "paper":
            return 1.0
        return self.reward_size * self.network.ue_count / (self.own_weight * self.typical_gbps)

    @property
    def features(self) -> int:
        return self.options * self.link_features().shape[1] + self.scalars

    @property
    def replay_rows(self) -> int:
        """Room for `training.replay` transitions and for the row that ends each lane."""
        training = self.training
        steps = training.superframes_per_episode // training.lane_count
        transitions = min(training.replay, training.episodes * training.superframes_per_episode)
        return transitions * (steps + 1) // steps + 1

    @property
    def packed_bytes(self) -> int:
        return -(-self.options * self.link_bits // 8)

    def pack(self, links: Ints) -> Array:
        """Several links to a byte, for replay."""
        per_byte = 8 // self.link_bits
        packed = np.zeros((*links.shape[:-1], self.packed_bytes), np.uint8)
        for place in range(per_byte):
            values = links[..., place::per_byte]
            packed[..., : values.shape[-1]] |= values << place * self.link_bits
        return packed

    def encode_packed(self, rows: Arrays) -> Inputs:
        values, features, _ = self._by_byte
        packed = rows["links"].astype(np.intp)
        return self._inputs(values.take(packed, 0), features.take(packed, 0), rows["scalars"])

    def encode(self, links: Ints, scalars: Floats) -> Inputs:
        """Both arrays begin with the axes (UE, sample)."""
        values = links.astype(np.intp)
        return self._inputs(values, self._by_byte[2].take(values, 0), scalars)

    def _inputs(self, values: Array, features: Array, scalars: Floats) -> Inputs:
        ues, samples, _ = scalars.shape
        options, each = self.options, self._by_byte[2].shape[1]
        link_inputs = features.reshape(ues, samples, -1)[..., : options * each]
        inputs = np.concatenate([link_inputs, scalars * self._scales], axis=2)
        return Inputs(inputs, values.reshape(ues, samples, -1)[..., :options])

    @cached_property
    def _scales(self) -> Array:
        return self.scalar_scales().astype(np.float32)

    @cached_property
    def _by_byte(self) -> tuple[Array, Array, Array]:
        """For each packed byte its links' values and features; and the features of one value."""
        features = self.link_features().astype(np.float32)
        shifts = np.arange(0, 8, self.link_bits)
        values = (np.arange(256)[:, None] >> shifts) % 2**self.link_bits
        return values, features.take(values, 0, mode="clip").reshape(256, -1), features
