"""Link models: the loss in each link state, and how likely each state is."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from iabsim.arrays import Floats
from iabsim.radio.units import SPEED_OF_LIGHT_M_S, quickly_to_db


def close_in_loss_db(distance_m: Floats, frequency_ghz: float, exponent: float | Floats) -> Floats:
    """Equations (3) and (17) without shadowing: 20 log10(4 pi d0 / lambda) + 10 n log10(d / d0).

    d0 is 1 m, and shorter distances count as 1 m. An exponent of 2 is free space.
    """
    loss_at_1_m_db = 20 * np.log10(4 * np.pi * frequency_ghz * 1e9 / SPEED_OF_LIGHT_M_S)
    return loss_at_1_m_db + exponent * quickly_to_db(np.maximum(distance_m, 1.0))


class LinkModel(Protocol):
    """Both methods take ground distances of any shape and return two arrays of that shape."""

    @property
    def shadowing_db(self) -> tuple[float, float]:
        """The standard deviation in LOS and in NLOS."""

    def loss_db(self, distance_m: Floats) -> tuple[Floats, Floats]:
        """The median path loss in LOS and in NLOS."""

    def probabilities(self, distance_m: Floats) -> tuple[Floats, Floats]:
        """The probability of LOS, and of LOS or NLOS. The rest is outage."""


@dataclass(frozen=True)
class ThreeStateModel:
    """Guo et al.'s access links: the loss of (3) and the state probabilities of (11) to (13)."""

    frequency_ghz: float
    exponents: tuple[float, float]
    shadowing_db: tuple[float, float]
    los_decay_m: float  # 1 / a_los
    outage_decay_m: float  # 1 / a_out
    outage_offset: float  # b_out

    def loss_db(self, distance_m: Floats) -> tuple[Floats, Floats]:
        exponents = np.reshape(self.exponents, (2, *[1] * np.ndim(distance_m)))
        los, nlos = close_in_loss_db(distance_m, self.frequency_ghz, exponents)
        return los, nlos

    def probabilities(self, distance_m: Floats) -> tuple[Floats, Floats]:
        reachable = np.exp(np.minimum(0.0, self.outage_offset - distance_m / self.outage_decay_m))
        return reachable * np.exp(distance_m / -self.los_decay_m), reachable
