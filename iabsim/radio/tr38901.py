"""3GPP TR 38.901's outdoor urban models: Table 7.4.1-1 (path loss) and Table 7.4.2-1 (LOS).

The UE stands at 1.5 m and the base station at the model's own height. The tables hold from 10 m;
closer in, the same formulas are applied to the 3-D distance. Neither model has an outage state.
"""

from dataclasses import dataclass

import numpy as np

from iabsim.arrays import Floats

UE_HEIGHT_M = 1.5
ENVIRONMENT_HEIGHT_M = 1.0
FREQUENCY_RANGE_GHZ = (0.5, 100.0)
MAX_DISTANCE_M = 5000.0
STATE_DECORRELATION_M = 50.0  # of a link's LOS state, in both models: Table 7.6.3.1-2


@dataclass(frozen=True)
class Urban:
    """The constants of one row of the tables."""

    height_m: float
    los_intercept_db: float
    los_slope_db: float
    breakpoint_slope_db: float
    nlos_intercept_db: float
    nlos_slope_db: float
    nlos_frequency_slope_db: float
    los_decay_m: float
    shadowing_db: tuple[float, float]  # in LOS and NLOS
    decorrelation_m: tuple[float, float]  # of that shadowing: Table 7.5-6


URBAN = {
    "umi": Urban(10.0, 32.4, 21.0, 9.5, 22.4, 35.3, 21.3, 36.0, (4.0, 7.82), (10.0, 13.0)),
    "uma": Urban(25.0, 28.0, 22.0, 9.0, 13.54, 39.08, 20.0, 63.0, (4.0, 6.0), (37.0, 50.0)),
}


@dataclass(frozen=True)
class UrbanModel:
    row: Urban
    frequency_ghz: float

    @property
    def shadowing_db(self) -> tuple[float, float]:
        return self.row.shadowing_db

    def loss_db(self, distance_m: Floats) -> tuple[Floats, Floats]:
        row, log_frequency = self.row, np.log10(self.frequency_ghz)
        rise_m = row.height_m - UE_HEIGHT_M
        log_distance = np.log10(np.hypot(distance_m, rise_m))
        heights_m2 = (row.height_m - ENVIRONMENT_HEIGHT_M) * (UE_HEIGHT_M - ENVIRONMENT_HEIGHT_M)
        breakpoint_m = 4 * heights_m2 * self.frequency_ghz * 1e9 / 3.0e8
        near_db = row.los_slope_db * log_distance
        far_db = 40 * log_distance - row.breakpoint_slope_db * np.log10(breakpoint_m**2 + rise_m**2)
        los_db = np.where(distance_m <= breakpoint_m, near_db, far_db)
        los_db += row.los_intercept_db + 20 * log_frequency
        nlos_db = row.nlos_intercept_db + row.nlos_slope_db * log_distance
        return los_db, np.maximum(los_db, nlos_db + row.nlos_frequency_slope_db * log_frequency)

    def probabilities(self, distance_m: Floats) -> tuple[Floats, Floats]:
        clear = 18.0 / np.maximum(distance_m, 18.0)
        los = clear + (1 - clear) * np.exp(-distance_m / self.row.los_decay_m)
        return los, np.ones_like(los)
