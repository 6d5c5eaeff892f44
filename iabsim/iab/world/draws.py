"""The mmWave channel of some superframes, as arrays. `channel.py` draws them."""

from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.world.mesh import MeshDraws

OUTAGE, NLOS, LOS = range(3)
STATE_NAMES = np.array(["outage", "nlos", "los"], object)


class Link(NamedTuple):
    """Where some links are in the arrays of `Draws`."""

    place: tuple[Any, Any, Any]
    is_drawn: Bools | None  # None if all are

    def of(self, values: Any) -> Any:
        """A link that is not drawn has 0, which is outage."""
        return values[self.place] if self.is_drawn is None else values[self.place] * self.is_drawn


class Draws(NamedTuple):
    """Consecutive superframes. Powers are linear, relative to the noise over the whole band."""

    states: Ints  # by (superframe, UE, cell): OUTAGE, NLOS or LOS
    snr: Floats  # the same axes, with beams aligned
    sinr: Floats  # (14), with every other SBS interfering
    stray: Floats | None  # each cell's interference at each UE, if only busy cells interfere
    backhaul_snr: Floats  # by (superframe, cell), from the MBS
    ue_xy_m: Floats  # by (superframe, UE, axis)
    ue_is_on: Bools  # by (superframe, UE)
    station_is_on: Bools  # by (superframe, station)
    mesh: MeshDraws | None = None  # unless the backhaul is the paper's star
    mbs_snr: Floats | None = None  # by (superframe, UE), in-band, where the MBS is no cell
    # In a large network, the last axis of the links has only slots for each UE's nearest cells.
    # This is then by (superframe, UE, slot), the column of the cell.
    columns: Ints | None = None
    cell_count: int = 0  # the columns

    def link(self, superframe: Any, ue: Any, column: Any) -> Link:
        """The arguments broadcast against each other, and a slice of superframes as a column."""
        if self.columns is None:
            return Link((superframe, ue, column), None)
        if isinstance(superframe, slice):
            superframe = np.arange(len(self.columns))[superframe, None]
        matches = self.columns[superframe, ue] == np.expand_dims(column, -1)
        return Link((superframe, ue, matches.argmax(-1)), matches.any(-1))

    def columns_at(self, superframe: Any, ue: Any) -> Ints:
        """For each entry of the last axis."""
        return np.arange(self.cell_count) if self.columns is None else self.columns[superframe, ue]

    def by_cell(self, values: Any, rows: Any = (), absent: float = 0) -> Any:
        """These rows of an array of links, with a column for every cell."""
        if self.columns is None:
            return values[rows]
        columns = self.columns[rows]
        spread = np.full((*columns.shape[:-1], self.cell_count), absent, values.dtype)
        np.put_along_axis(spread, columns, values[rows], -1)
        return spread

    def best_by_cell(self, values: Floats) -> Floats:
        """By (superframe, cell), the highest over the UEs."""
        if self.columns is None:
            return values.max(1)
        best = np.zeros((len(values), self.cell_count), values.dtype)
        for row, columns, own in zip(best, self.columns, values, strict=True):
            np.maximum.at(row, columns.ravel(), own.ravel())
        return best

    def spread(self) -> Draws:
        """The same, with a column for every cell."""
        arrays = {name: getattr(self, name) for name in ("states", "snr", "sinr", "stray")}
        spread = {name: self.by_cell(one) for name, one in arrays.items() if one is not None}
        return self._replace(**spread, columns=None)
