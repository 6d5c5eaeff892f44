"""The backhaul's configuration, which the world and the stations both have."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from iabsim.arrays import Bools, Floats
from iabsim.radio.antenna import Sector
from iabsim.radio.units import from_db

TINY_SHARE = 1e-30  # keeps zero bandwidth at zero rate, and away from 0 / 0
USUAL_SHARE = 0.5  # at which a link's efficiency is estimated, before its share is known
NO_SNR, FIBRE_SNR = 1e-12, 1e30  # stand for no link at all, and for one that is no limit


def mean_gain(main_db: Any, side_db: Any, width_deg: Any) -> Floats:
    """Of a sector antenna, relative to its main lobe, in a direction that is uniformly random."""
    hit = width_deg / 360
    return hit + (1 - hit) * from_db(side_db - main_db)


@dataclass(frozen=True)
class Relaying:
    """The backhaul's configuration, as `network.relaying`.

    Stations have numbers: SBS j is station j, and the MBS is the last.
    """

    stations: int  # the number of stations: the SBSs and the MBS
    donors: tuple[int, ...]  # the numbers of the stations that have fibre, with the MBS last
    max_hops: int  # the most backhaul links between an SBS and its donor
    bandwidth_ghz: float  # the bandwidth of the backhaul band
    mbs_serves: bool  # whether the MBS serves UEs too, as one more cell
    is_in_band: bool  # whether the backhaul shares the access links' band
    shares_power: bool  # whether a link gets only its share of its station's power
    # Whether the backhaul is the paper's: the MBS alone feeds every SBS, over clear links.
    is_star: bool
    sbs_antenna: Sector
    mbs_antenna: Sector
    mbs_extra_power_db: float  # by how much the MBS's transmit power exceeds an SBS's

    @property
    def mbs(self) -> int:
        """The MBS's number as a station, which is the last."""
        return self.stations - 1

    def by_station(self, of_each_sbs: float, of_the_mbs: float) -> Floats:
        return np.array([of_each_sbs] * self.mbs + [of_the_mbs])

    def is_donor(self) -> Bools:
        """Return an array with an entry for each station: whether it has fibre."""
        return self._columns[0].copy()

    def lobe_gains(self, station: Any, beam_rad: Floats, toward_rad: Floats) -> Floats:
        """Relative to the main lobe: a station's gain in one direction, with its beam elsewhere."""
        _, side_gains, half_widths_rad, _ = self._columns
        apart_rad = np.abs(np.abs(beam_rad - toward_rad) - np.pi)  # from the beam's back
        return np.where(apart_rad >= np.pi - half_widths_rad[station], 1.0, side_gains[station])

    def mean_gains(self) -> Floats:
        """Return each station's mean antenna gain in a random direction.

        It is linear, and relative to the gain within the station's beam.
        """
        return self._columns[3].copy()

    @cached_property
    def _columns(self) -> tuple[Any, ...]:
        main_db, side_db, width_deg = map(
            self.by_station, self.sbs_antenna, self.mbs_antenna, strict=True
        )
        side_gains, hit = from_db(side_db - main_db), width_deg / 360
        is_donor = np.isin(np.arange(self.stations), self.donors)
        return is_donor, side_gains, np.pi * hit, mean_gain(main_db, side_db, width_deg)
