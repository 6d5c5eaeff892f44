"""The stations as one table. SBS j is station j, and the MBS is the last."""

import math
from typing import NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.scenario.sections import Keys
from iabsim.kernel.settings import Roster
from iabsim.radio.geometry import distances_m

NEAR_TIE_M = 0.01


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


def stations_of(
    keys: Keys, sbs_xy_m: Floats, wired: list[int], roster: Roster, serving_role: str
) -> Stations:
    def column(of_each_sbs: float, of_the_mbs: float) -> Floats:
        return np.array([of_each_sbs] * len(sbs_xy_m) + [of_the_mbs])

    addresses = [*roster.addresses["sbs"], *roster.addresses["mbs"]]
    is_alone, most_ues = serving_role == "mbs", keys.access.max_ues_per_sbs
    is_wired = column(False, True)
    is_wired[wired] = True
    return Stations(
        names=[roster.names[address] for address in addresses],
        addresses=np.array(addresses),
        xy_m=np.vstack([sbs_xy_m, np.zeros(2)]),
        power_dbm=column(keys.access.sbs_power_dbm, keys.backhaul.mbs_power_dbm),
        main_lobe_db=column(keys.antennas.sbs_main_lobe_db, keys.antennas.mbs_main_lobe_db),
        max_ues=column(most_ues, math.inf if is_alone else most_ues).tolist(),
        is_wired=is_wired.tolist(),
        is_serving=column(not is_alone, is_alone or keys.access.mbs_serves).astype(bool),
    )


def renumbered(sbs_xy_m: Floats, wired: list[int]) -> Floats:
    """The same SBSs, reordered so that those that `spread_out` picks get the numbers `wired`."""
    order = np.full(len(sbs_xy_m), -1)
    order[wired] = picked = spread_out(sbs_xy_m, len(wired))
    order[order < 0] = np.setdiff1d(np.arange(len(order)), picked)
    return sbs_xy_m[order]


def spread_out(sbs_xy_m: Floats, count: int) -> list[int]:
    """Pick the wired SBSs one by one: each time, the SBS whose fibre would most shorten the sum of
    all SBSs' distances to their nearest donors."""
    if not count:
        return []
    chosen: list[int] = []
    apart_m, nearest_m = distances_m(sbs_xy_m, sbs_xy_m), np.hypot(*sbs_xy_m.T)
    totals_m = np.minimum(apart_m, nearest_m).sum(1)  # by SBS: that sum, if it were picked next
    while len(chosen) < count:
        # The running totals gather rounding errors, so near-ties are summed afresh.
        close = np.flatnonzero(totals_m <= totals_m.min() + NEAR_TIE_M)
        chosen.append(best := int(close[np.minimum(apart_m[close], nearest_m).sum(1).argmin()]))
        # Only the SBSs that now have a nearer donor change the totals.
        nearer = np.flatnonzero(apart_m[best] < nearest_m)
        rows_m = apart_m[nearer]
        totals_m -= np.minimum(rows_m, nearest_m[nearer, None]).sum(0)
        nearest_m[nearer] = apart_m[best, nearer]
        totals_m += np.minimum(rows_m, nearest_m[nearer, None]).sum(0)
        totals_m[best] = np.inf
    return chosen
