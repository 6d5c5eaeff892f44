"""The backhaul's trees as the MBS believes them to be, which is what the schemes go by."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.rules import NO_DONOR, NO_PARENT
from iabsim.iab.world.relaying import Relaying
from iabsim.iab.world.tree import Trees

Value = TypeVar("Value")


# Frozen, since the world judges the MBS's grants by the same object.
@dataclass(frozen=True, init=False, eq=False)
class Routes:
    """The backhaul's trees, as `mbs.routes()` gives them. Each tuple has an entry per station.

    Each donor has L blocks of its own. `pools` says whose blocks a cell's UEs take: its donor's, or
    the MBS's if it has no path. It is NO_DONOR for a cell that needs none.
    """

    parents: tuple[int, ...]  # NO_PARENT with no link
    donors: tuple[int, ...]  # NO_DONOR with no path
    hops: tuple[int, ...]
    first_links: tuple[int, ...]  # by their child
    snr: tuple[float, ...]  # of its feed, linear
    pools: tuple[int, ...]
    _has_one_pool: bool  # as the paper's star has: the MBS feeds every cell

    def __init__(self, relaying: Relaying, parents: Ints | Sequence[int], snr: Floats) -> None:
        trees = Trees(relaying, np.array([parents]))
        pools = np.where(trees.has_link | relaying.is_in_band, trees.donors, NO_DONOR)
        columns = {
            "parents": trees.parents[0],
            "donors": trees.donors[0],
            "hops": trees.hops[0],
            "first_links": trees.first_links[0],
            "snr": snr,
            "pools": np.where(trees.has_path, pools, relaying.mbs)[0],
        }
        vars(self).update({name: tuple(column.tolist()) for name, column in columns.items()})
        vars(self)["_has_one_pool"] = set(self.donors) == {relaying.mbs} and not relaying.mbs_serves

    @classmethod
    def star(cls, relaying: Relaying, snr: Floats) -> "Routes":
        return cls(relaying, [relaying.mbs] * relaying.mbs + [NO_PARENT], snr)

    def by_donor(self, cells: Iterable[int]) -> list[list[int]]:
        """These cells, in a list for each donor whose blocks they take. Those that have no path,
        or need no blocks, are left out."""
        if self._has_one_pool:
            return [listed] if (listed := list(cells)) else []
        groups: dict[int, list[int]] = {}
        for cell in cells:
            if self.pools[cell] == self.donors[cell] != NO_DONOR:
                groups.setdefault(self.pools[cell], []).append(cell)
        return list(groups.values())

    def by_pool(self, by_cell: dict[int, Value]) -> dict[int, dict[int, Value]]:
        """Split a dictionary of cells into one for each donor whose blocks they take."""
        if self._has_one_pool:
            return {self.pools[0]: by_cell}
        pools: dict[int, dict[int, Value]] = {}
        for cell, value in by_cell.items():
            pools.setdefault(self.pools[cell], {})[cell] = value
        return pools
