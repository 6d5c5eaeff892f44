"""The stations as one table. SBS j is station j, and the MBS is the last."""

import math
from typing import NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.scenario.sections import Keys
from iabsim.kernel.settings import Roster


class Stations(NamedTuple):
    """Each column has an entry for each station."""

    names: list[str]
    addresses: Ints  # on the control channel
    xy_m: Floats
    power_dbm: Floats
    main_lobe_db: Floats
    max_ues: list[float]
    is_wired: list[bool]  # it has fibre, so its UEs need no backhaul
    is_serving: Bools  # it is a cell, which UEs can attach to


def stations_of(keys: Keys, sbs_xy_m: Floats, roster: Roster, serving_role: str) -> Stations:
    def column(of_each_sbs: float, of_the_mbs: float) -> Floats:
        return np.array([of_each_sbs] * len(sbs_xy_m) + [of_the_mbs])

    addresses = [*roster.addresses["sbs"], *roster.addresses["mbs"]]
    return Stations(
        names=[roster.names[address] for address in addresses],
        addresses=np.array(addresses),
        xy_m=np.vstack([sbs_xy_m, np.zeros(2)]),
        power_dbm=column(keys.access.sbs_power_dbm, keys.backhaul.mbs_power_dbm),
        main_lobe_db=column(keys.antennas.sbs_main_lobe_db, keys.antennas.mbs_main_lobe_db),
        max_ues=column(keys.access.max_ues_per_sbs, math.inf).tolist(),
        is_wired=column(False, True).tolist(),
        is_serving=np.isin(addresses, roster.addresses[serving_role]),
    )
