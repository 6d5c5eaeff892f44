"""The two games that UEs learn: what a UE observes, how its network reads that, what it picks."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from iabsim.arrays import Array, Arrays, Floats, Ints
from iabsim.iab.schemes.maddqn.agent import EPISODE, OWN_GBPS, SCALARS, TOTAL_GBPS
from iabsim.iab.world.deployment import Network
from iabsim.iab.world.draws import LOS, NLOS
from iabsim.iab.world.rates import band_efficiency
from iabsim.learning.settings import Inputs
from iabsim.radio.units import from_db


class Game(ABC):
    """An observation is a small integer for each SBS, 0 for outage, and some scalars."""

    link_bits: ClassVar[int]
    scalars: ClassVar[int]
    reward_size: ClassVar[float]  # once scaled, what a typical throughput adds to its UE's reward
    levels: int  # an action is `option * levels + level`
    can_sit_out: ClassVar[bool] = False  # by a further option, after the SBSs

    def __init__(self, network: Network) -> None:
        self.network = network
        self.training = network.scenario.training
        self.options = network.sbs_count + self.can_sit_out

    @abstractmethod
    def link_features(self) -> Floats:
        """The inputs that stand for each value of a link: shape (values, features)."""

    @abstractmethod
    def basis(self) -> Floats:
        """What the factored network's table is built from: (link values, levels, functions)."""

    def scalar_scales(self) -> Floats:
        return np.ones(self.scalars)

    @cached_property
    def typical_gbps(self) -> float:
        """The whole backhaul band's rate at the SBSs' median SNR, which sets the inputs' scale."""
        network = self.network
        snr = from_db(np.median(network.median_backhaul_snr_db))
        backhaul_gbps = network.backhaul_ghz * band_efficiency(snr, 1 / network.sbs_count)
        access_gbps = 10 * network.access_ghz * min(network.sbs_count, network.ue_count)
        return max(min(float(backhaul_gbps), access_gbps), 1e-9)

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
        inputs = np.concatenate([link_inputs, scalars[..., : self.scalars] * self._scales], axis=2)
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


class PaperGame(Game):
    """Section IV-A: link states, beta, R, R_i, episode and epsilon; pick an SBS and blocks."""

    link_bits = 2
    scalars = SCALARS
    reward_size = 2.3

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.levels = network.max_blocks_per_ue + 1

    def link_features(self) -> Floats:
        if self.training.inputs == "paper":
            return np.array([[1.0], [0.5], [0.0]])
        return np.eye(3)[:, [NLOS, LOS]]

    def scalar_scales(self) -> Floats:
        """Every recipe brings these near 1: fed in Gbit/s, they make the Q-values diverge."""
        scales = np.ones(SCALARS)
        scales[EPISODE] = 1 / self.training.episodes
        scales[TOTAL_GBPS] = 1 / self.typical_gbps
        scales[OWN_GBPS] = self.network.ue_count / self.typical_gbps
        return scales

    def basis(self) -> Floats:
        """For NLOS and for LOS: ramps that level off, as throughput does when blocks are added."""
        share = np.linspace(0, 1, self.levels)[:, None]
        ramps = np.minimum(share, np.linspace(0, 1, 5)[1:])
        basis = np.zeros((3, self.levels, 2, ramps.shape[1]))
        basis[NLOS, :, 0] = basis[LOS, :, 1] = ramps
        return basis.reshape(3, self.levels, -1)


class CellGame(Game):
    """`maddqn-plus`: each link's spectral efficiency, in whole bit/s/Hz; pick an SBS or none."""

    link_bits = 4
    scalars = 0
    reward_size = 5.0
    levels = 1
    can_sit_out = True
    TOP = 15
    THRESHOLDS = (2.0 ** np.arange(TOP) - 1).astype(np.float32)

    @classmethod
    def link_values(cls, sinr: Floats) -> Ints:
        """log2(1 + SINR), rounded up; then a 1, since sitting out is always open."""
        values = np.ones((*sinr.shape[:-1], sinr.shape[-1] + 1), np.uint8)
        values[..., :-1] = cls.THRESHOLDS.searchsorted(sinr)
        return values

    @property
    def sitting_out_gbps(self) -> float:
        """The reward for it. A UE that would cost its cell more than this does better to wait."""
        return -self.training.sit_out_penalty * self.typical_gbps / self.network.ue_count

    def link_features(self) -> Floats:
        return np.linspace(0, 1.5, self.TOP + 1)[:, None]

    def basis(self) -> Floats:
        share = np.linspace(0, 1, self.TOP + 1)[:, None]
        return np.hstack([share > 0, 3 * np.maximum(share - [0, 0.25, 0.5], 0)])[:, None]
