"""Decibels, and the speed of light."""

import math

import numpy as np
from numpy.typing import ArrayLike

from iabsim.arrays import Floats

SPEED_OF_LIGHT_M_S = 299_792_458.0
_NEPERS_PER_DB = np.log(10) / 10


def from_db(value_db: ArrayLike) -> Floats:
    return np.exp(np.multiply(value_db, _NEPERS_PER_DB))


def to_db(ratio: ArrayLike) -> Floats:
    """Zero gives minus infinity."""
    with np.errstate(divide="ignore"):
        return 10 * np.log10(ratio)


def quickly_to_db(ratio: Floats) -> Floats:
    """For many links. It may differ in the last bit, and takes at most half as long on processors
    for which NumPy vectorises only the natural logarithm."""
    with np.errstate(divide="ignore"):
        return np.log(ratio) * (10 / math.log(10))


def noise_dbm(density_dbm_per_mhz: float, bandwidth_ghz: float) -> float:
    return density_dbm_per_mhz + float(to_db(bandwidth_ghz * 1000))
