"""What nodes can measure, worked out for many superframes at once when the first of them asks."""

from functools import cached_property
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import OUTAGE, Draws
from iabsim.iab.world.efficiency import Efficiency
from iabsim.kernel.encoding import new_tuple
from iabsim.radio.units import to_db

TOP_EFFICIENCY = 15  # bit/s/Hz


class Links(NamedTuple):
    """What `ue.links()` returns: three lists of equal length, with the highest SNR first."""

    sbs: list[int]  # the indices of the SBSs whose links are not in outage
    snr_db: list[float]  # the SNR of the link to each of those SBSs, with both beams aligned
    sinr_db: list[float]  # the SINR of each of those links, with every other SBS interfering


def whole_efficiencies(law: Efficiency, sinr: Floats) -> Ints:
    """Each link's spectral efficiency, rounded up to a whole number. 0 is outage."""
    thresholds = law.sinr_for(np.arange(min(TOP_EFFICIENCY, law.most))).astype(np.float32)
    return thresholds.searchsorted(sinr).astype(np.uint8)


class Measurements:
    """Of a stretch of consecutive superframes."""

    def __init__(self, deployment: Deployment, draws: Draws, earlier: Draws | None = None) -> None:
        """`earlier` is the stretch before this one."""
        self.draws = draws
        self._earlier = earlier and earlier._replace(mesh=None)  # which is large
        self.length, self._ues, self._slots = draws.states.shape
        self._deployment = deployment

    @cached_property
    def off(self) -> dict[int, frozenset[int]]:
        """The addresses that are off, in each superframe that has any."""
        addresses = np.append(self._deployment.stations.addresses, self._deployment.ue_addresses)
        is_off = ~np.hstack([self.draws.station_is_on, self.draws.ue_is_on])
        superframes = np.flatnonzero(is_off.any(1)).tolist()
        return {now: frozenset(addresses[is_off[now]].tolist()) for now in superframes}

    @cached_property
    def states(self) -> Ints:
        """By (superframe, UE, cell), as is the next."""
        return self.draws.by_cell(self.draws.states)

    @cached_property
    def sinr(self) -> Floats:
        return self.draws.by_cell(self.draws.sinr)

    @cached_property
    def states_by_cell(self) -> list[list[bytes]]:
        """By (superframe, cell), a byte for each UE."""
        return _rows_as_bytes(self._states_by_cell)

    @cached_property
    def changes_by_cell(self) -> list[list[list[int]]]:
        """By (superframe, cell), the UEs whose link was in another state a superframe earlier."""
        states, earlier = self._states_by_cell, self._earlier
        first = earlier.by_cell(earlier.states, -1).T if earlier else np.zeros_like(states[0])
        changed = np.flatnonzero(states != np.concatenate([first[None], states[:-1]]))
        ues = (changed % self._ues).tolist()
        edges = changed.searchsorted(np.arange(0, states.size + 1, self._ues)).tolist()
        rows, cells = [ues[start:stop] for start, stop in pairwise(edges)], states.shape[1]
        return [rows[start : start + cells] for start in range(0, len(rows), cells)]

    @cached_property
    def _states_by_cell(self) -> Ints:
        return np.ascontiguousarray(self.states.swapaxes(1, 2))

    @cached_property
    def efficiencies(self) -> list[list[bytes]]:
        """By (superframe, UE), a byte for each cell."""
        whole = whole_efficiencies(self._deployment.efficiency, self.draws.sinr)
        return _rows_as_bytes(self.draws.by_cell(whole))

    @cached_property
    def station_snr_db(self) -> Floats:
        """By (superframe, receiver, sender)."""
        assert self.draws.mesh
        return to_db(self.draws.mesh.snr)

    @cached_property
    def stations_with_news(self) -> list[list[int]]:
        """By superframe, the addresses of the stations whose links differ from the last one's.

        A link that is too weak to use in either direction, before and after, does not count.
        """
        assert self.draws.mesh
        snr, addresses = self.draws.mesh.snr, self._deployment.stations.addresses.tolist()
        is_usable = self.station_snr_db >= self._deployment.scenario.routing.min_snr_db
        is_usable |= is_usable.swapaxes(1, 2)
        counts = is_usable[1:] | is_usable[:-1] | ((snr[1:] == 0) != (snr[:-1] == 0))
        differs = ((snr[1:] != snr[:-1]) & counts).any(2).tolist()
        return [addresses, *(list(compress(addresses, row)) for row in differs)]

    def links_of(self, superframe: int, ue: int) -> Links:
        edges, (sbs, snr_db, sinr_db) = self._links
        row = superframe * self._ues + ue
        start, stop = edges[row], edges[row + 1]
        return new_tuple(Links, (sbs[start:stop], snr_db[start:stop], sinr_db[start:stop]))

    @cached_property
    def _links(self) -> tuple[list[int], Links]:
        """Every heard link in one run of lists, and where each (superframe, UE) begins in it."""
        heard = np.flatnonzero(self.draws.states != OUTAGE)
        rows, snr_db = heard // self._slots, to_db(self.draws.snr.take(heard))
        order = np.argsort(rows * 4096.0 - np.clip(snr_db, -2000, 2000))
        heard = heard[order]
        edges = np.searchsorted(rows, np.arange(self.length * self._ues + 1))
        sinr_db = to_db(self.draws.sinr.take(heard))
        columns = self.draws.columns
        stations = self._deployment.cells[
            heard % self._slots if columns is None else columns.take(heard)
        ]
        return edges.tolist(), Links(stations.tolist(), snr_db[order].tolist(), sinr_db.tolist())


def _rows_as_bytes(values: Ints) -> list[list[bytes]]:
    return np.ascontiguousarray(values).view(f"V{values.shape[-1]}")[..., 0].tolist()
