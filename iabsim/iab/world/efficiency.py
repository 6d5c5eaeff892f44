"""From a link's SINR to its spectral efficiency. The world and the nodes all go by this."""

import math
from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Floats
from iabsim.iab.world.relaying import TINY_SHARE

BITS_PER_DB = math.log2(10) / 10
MOST_BITS = 120  # of Shannon's efficiency: no link has more, and its SINR fits a 32-bit float


class Efficiency(NamedTuple):
    """min(factor * log2(1 + SINR), most), in bit/s/Hz. Methods take numbers or arrays."""

    factor: float  # channel.efficiency_factor
    most: float  # channel.max_efficiency, or infinity
    shares_power: bool  # a backhaul link radiates only its share of its station's power

    @property
    def is_capped(self) -> bool:
        return self.most < math.inf

    def from_shannon(self, bits: Any) -> Any:
        """Of a link whose Shannon efficiency is `bits`."""
        if self.factor != 1:
            bits = self.factor * bits
        return bits if self.most == math.inf else np.minimum(bits, self.most)

    def at(self, sinr: Any) -> Floats:
        return self.from_shannon(np.log2(1 + sinr))

    def at_db(self, sinr_db: Any) -> Floats:
        return self.from_shannon(np.logaddexp2(0, sinr_db * BITS_PER_DB))

    def in_share(self, snr_over_whole_band: Any, share: Any) -> Floats:
        """With full power against the noise of only a share of the band: (18)."""
        return self.from_shannon(np.log2(1 + snr_over_whole_band / np.maximum(share, TINY_SHARE)))

    def of_link(self, sinr_over_whole_band: Any, share: Any) -> Floats:
        """Of a backhaul link that holds this share of the band."""
        return self.in_share(sinr_over_whole_band, 1.0 if self.shares_power else share)

    def sinr_for(self, efficiency: Any) -> Floats:
        """The least SINR that gives it, were there no cap."""
        return np.exp2(np.minimum(efficiency / self.factor, MOST_BITS)) - 1
