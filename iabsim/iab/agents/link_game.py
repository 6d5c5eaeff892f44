"""A game in which a UE observes a small whole number for each SBS, and so learns one topology."""

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from iabsim.arrays import Array, Arrays, Floats, Ints
from iabsim.iab.agents.game import Game, typical_gbps
from iabsim.iab.nodes.network import Network
from iabsim.learning.footprint import agents_at_once
from iabsim.learning.settings import Inputs

if TYPE_CHECKING:
    from iabsim.learning.networks import QNetwork


class LinkGame(Game):
    """The observation has a byte for each option, which is 0 if the option is not available."""

    link_bits: ClassVar[int]
    reward_size: ClassVar[float]  # once scaled, what a typical throughput adds to its UE's reward
    can_sit_out: ClassVar[bool] = False  # by a further option, after the SBSs
    own_weight = 1.0  # how much of a UE's own throughput is in its reward

    def __init__(self, network: Network, scheme_options: Any) -> None:
        super().__init__(network, scheme_options)
        self.options = self.width = network.sbs_count + self.can_sit_out
        self.typical_gbps = typical_gbps(network)
        self.is_dense = scheme_options.network == "dense"
        self.packed_bytes = -(-self.options * self.link_bits // 8)
        values, self.features_per_option = (features := self.link_features()).shape
        self.is_one_hot = np.array_equal(features, np.eye(values)[:, 1:])
        self.features = self.options * self.features_per_option + self.scalars
        outputs = self.options * self.levels if self.is_dense else self.options + 1
        self.layer_sizes = [self.features, *self.training.hidden, outputs]
        self.reward_scale = 1.0
        if self.training.inputs == "scaled":
            typical_part_gbps = self.own_weight * self.typical_gbps
            self.reward_scale = self.reward_size * network.ue_count / typical_part_gbps

    @abstractmethod
    def link_features(self) -> Floats:
        """The inputs that stand for each value of a link: shape (values, features)."""

    @abstractmethod
    def basis(self) -> Floats:
        """What the factored network's table is built from: (link values, levels, functions)."""

    def scalar_scales(self) -> Floats:
        return np.ones(self.scalars)

    def q_network(self) -> QNetwork:
        from iabsim.learning.networks import DenseNetwork, FactoredNetwork  # imports torch

        if self.is_dense:
            return DenseNetwork(self.features, self.training.hidden, self.options * self.levels)
        return FactoredNetwork(self.features, self.training.hidden, self.options, self.basis())

    def shape(self) -> dict[str, Any]:
        network, names = self.network, ("inputs", "network", "hidden")
        shape = {"topology.ues": network.ue_count, "topology.sbs": network.sbs_count}
        if self.levels > 1:
            shape["backhaul.max_blocks_per_ue"] = network.max_blocks_per_ue
        return shape | {f"training.{name}": getattr(self.training, name) for name in names}

    @property
    def weight_count(self) -> int:
        table = (self.options + 1) * self.basis().shape[-1] + self.levels
        return super().weight_count + (0 if self.is_dense else table)

    def table_bytes(self) -> int:
        """The memory for the factored networks' values of every option, link value and level."""
        if self.is_dense:
            return 0
        ues, sizes = self.network.ue_count, self.layer_sizes
        choosing, learning = (agents_at_once(ues, sizes, n) for n in (1, self.training.minibatch))
        rows = max(choosing, 2 * learning) * self.options * len(self.link_features())
        return rows * (8 * self.levels + 40) + 32 * ues * self.levels

    def pack(self, links: Ints) -> Array:
        """Pack several links into each byte."""
        per_byte = 8 // self.link_bits
        packed = np.zeros((*links.shape[:-1], self.packed_bytes), np.uint8)
        for place in range(per_byte):
            values = links[..., place::per_byte]
            packed[..., : values.shape[-1]] |= values << place * self.link_bits
        return packed

    def unpack(self, packed: Array, options: Ints) -> Array:
        """From bytes by (UE, sample, byte) and options by (UE, place), to (UE, place, sample)."""
        byte, place = np.divmod(options, 8 // self.link_bits)
        links = np.ascontiguousarray(packed.mT)[np.arange(len(packed))[:, None], byte]
        links >>= (place * self.link_bits).astype(np.uint8)[..., None]
        return links & (2**self.link_bits - 1)

    def encode_packed(self, rows: Arrays) -> Inputs:
        values, features, _ = self._by_byte
        packed = rows["links"].astype(np.intp)
        values, features = values.take(packed, 0), features.take(packed, 0)
        return self._inputs(values, features, rows["scalars"], self.options)

    def encode(self, links: Ints, scalars: Floats) -> Inputs:
        values = links.astype(np.intp)
        return self._inputs(values, self._by_byte[2].take(values, 0), scalars, links.shape[2])

    def scalar_inputs(self, scalars: Floats) -> Array:
        return scalars * self._scales

    def _inputs(self, values: Array, features: Array, scalars: Floats, options: int) -> Inputs:
        ues, samples, _ = scalars.shape
        link_inputs = features.reshape(ues, samples, -1)[..., : options * self.features_per_option]
        inputs = np.concatenate([link_inputs, self.scalar_inputs(scalars)], axis=2)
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
