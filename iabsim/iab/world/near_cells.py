"""Which links of a large network are drawn: each UE's nearest cells. The others are in outage.

Arrays of links then have a few slots for each UE, in place of a column for each cell.
"""

from functools import lru_cache

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.world.deployment import Deployment
from iabsim.radio.geometry import distances_m

LEAST_REACH = 0.005  # at the cut-off, the chance that a link is not in outage
LEAST_SPARED_LINKS = 10_000  # below this, it is quicker to draw them all
FARTHEST_M = 100_000
LOOK_AGAIN_M = 10.0  # a UE that has moved so far finds its nearest cells anew
ROWS_AT_ONCE = 256


def slot_count(deployment: Deployment) -> int:
    """The most cells within the cut-off of any UE or cell, or all the cells if that spares little.

    Among buildings a clear link is never in outage, however long it is, so all are drawn.
    """
    cell_xy_m, cells = deployment.stations.xy_m[deployment.cells], len(deployment.cells)
    if deployment.city or deployment.ue_count * cells < LEAST_SPARED_LINKS:
        return cells
    lengths_m = np.geomspace(1, FARTHEST_M, 5000)
    _, reach = deployment.state_probabilities(lengths_m)
    cut_off_m = lengths_m[reach < LEAST_REACH].min(initial=np.inf)
    slots = _most_within(cut_off_m, deployment.ue_xy_m.tobytes(), cell_xy_m.tobytes())
    slots += deployment.relaying.mbs_serves
    return slots if deployment.ue_count * (cells - slots) >= LEAST_SPARED_LINKS else cells


@lru_cache(maxsize=2)
def _most_within(cut_off_m: float, packed_ue_xy: bytes, packed_cell_xy: bytes) -> int:
    """The episodes, stages and pilots on one topology share this count."""
    places_m = np.frombuffer(packed_ue_xy + packed_cell_xy).reshape(-1, 2)
    cell_xy_m = np.frombuffer(packed_cell_xy).reshape(-1, 2)
    within = ((distances_m(rows, cell_xy_m) <= cut_off_m).sum(1) for rows in _in_rows(places_m))
    return int(max(map(np.max, within)))


class NearCells:
    """`columns` is by (UE, slot). A cell keeps its slot for as long as it is among the nearest.

    An MBS that serves beside the SBSs has every UE's last slot.
    """

    def __init__(self, deployment: Deployment, slots: int) -> None:
        self._cell_xy_m = deployment.stations.xy_m[deployment.cells]
        self._slots, self._keeps_last = slots, deployment.relaying.mbs_serves
        self._looked_from_m = deployment.ue_xy_m.copy()
        self.columns = self._nearest(self._looked_from_m)

    def _nearest(self, ue_xy_m: Floats) -> Ints:
        found = []
        for rows in _in_rows(ue_xy_m):
            distance_m = distances_m(rows, self._cell_xy_m)
            distance_m[:, -1] *= not self._keeps_last
            found.append(np.sort(distance_m.argpartition(self._slots - 1)[:, : self._slots]))
        return np.concatenate(found)

    def follow(self, ue_xy_m: Floats) -> Bools:
        """Move the UEs. Returns, by (UE, slot), whether another cell has taken the slot."""
        moved = np.flatnonzero(np.hypot(*(ue_xy_m - self._looked_from_m).T) > LOOK_AGAIN_M)
        is_taken = np.zeros(self.columns.shape, bool)
        if len(moved):
            self._looked_from_m[moved] = ue_xy_m[moved]
            old, new = self.columns[moved], self._nearest(ue_xy_m[moved])
            is_same = old[:, :, None] == new[:, None]
            is_taken[moved] = ~is_same.any(2)
            self.columns[is_taken] = new[~is_same.any(1)]
        return is_taken


def _in_rows(xy_m: Floats) -> list[Floats]:
    return np.split(xy_m, range(ROWS_AT_ONCE, len(xy_m), ROWS_AT_ONCE))
