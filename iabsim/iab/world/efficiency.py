"""From a link's SINR to its spectral efficiency. The world and the nodes all go by this."""

import math
from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Floats
from iabsim.iab.world.relaying import TINY_SHARE

BITS_PER_DB = math.log2(10) / 10
MOST_BITS = 120  # of Shannon's efficiency: no link has more, and its SINR fits a 32-bit float


class Efficiency(NamedTuple):
    """Turns an SINR into bit/s/Hz, as min(factor * log2(1 + SINR), most): `network.efficiency`.

    Its methods take a number or an array, and return the same shape. To get Gbit/s, multiply by the
    link's bandwidth in GHz.
    """

    factor: float  # the share of Shannon's capacity that links achieve: `channel.efficiency_factor`
    most: float  # the cap in bit/s/Hz: `channel.max_efficiency`, or infinity if that is not set
    shares_power: bool  # whether a backhaul link gets only its share of its station's power

    @property
    def is_capped(self) -> bool:
        return self.most < math.inf

    def from_shannon(self, bits: Any) -> Any:
        """Of a link whose Shannon efficiency is `bits`."""
        if self.factor != 1:
            bits = self.factor * bits
        return bits if self.most == math.inf else np.minimum(bits, self.most)

    def at(self, sinr: Any) -> Floats:
        """Return the bit/s/Hz of a link with the linear SINR `sinr`."""
        return self.from_shannon(np.log2(1 + sinr))

    def at_db(self, sinr_db: Any) -> Floats:
        """Return the bit/s/Hz of a link with the SINR `sinr_db`."""
        return self.from_shannon(np.logaddexp2(0, sinr_db * BITS_PER_DB))

    def in_share(self, snr_over_whole_band: Any, share: Any) -> Floats:
        """With full power against the noise of only a share of the band: (18)."""
        return self.from_shannon(np.log2(1 + snr_over_whole_band / np.maximum(share, TINY_SHARE)))

    def of_link(self, sinr_over_whole_band: Any, share: Any) -> Floats:
        """Return the bit/s/Hz of a backhaul link that holds `share` of the band.

        `sinr_over_whole_band` is linear, as `backhaul_snr()` gives it. Unless `shares_power`, a
        narrower share has less noise against the same power, and so a higher efficiency.
        """
        return self.in_share(sinr_over_whole_band, 1.0 if self.shares_power else share)

    def sinr_for(self, efficiency: Any) -> Floats:
        """Return the least linear SINR that gives `efficiency` bit/s/Hz, ignoring the cap."""
        return np.exp2(np.minimum(efficiency / self.factor, MOST_BITS)) - 1
