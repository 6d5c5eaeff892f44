"""The sector antenna of equation (6)."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.radio.units import from_db


class Sector(NamedTuple):
    main_lobe_db: float
    side_lobe_db: float
    beamwidth_deg: float


def stray_gains(uniforms: Floats, sender: Sector, receiver: Sector) -> Floats:
    """The linear gain of an interfering pair of antennas (Table II), for each uniform draw."""
    gains, edges = _table(sender, receiver)
    row: Ints = np.zeros(uniforms.shape, np.uint8)
    for edge in edges:
        row += (uniforms >= edge).view(np.uint8)
    return gains.take(row)


@lru_cache(8)
def _table(sender: Sector, receiver: Sector) -> tuple[Floats, list[float]]:
    """The four gains, and the uniform draws at which each gives way to the next."""
    sender_hit, receiver_hit = sender.beamwidth_deg / 360, receiver.beamwidth_deg / 360
    gains = from_db(np.add.outer(sender[:2], receiver[:2])).ravel()
    chances = np.outer([sender_hit, 1 - sender_hit], [receiver_hit, 1 - receiver_hit]).ravel()
    return gains, np.cumsum(chances)[:-1].tolist()
