"""The backhaul's trees as the MBS believes them to be, which is what the schemes go by."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.rules import NO_DONOR, NO_PARENT
from iabsim.iab.world.relaying import Relaying
from iabsim.iab.world.tree import Trees


# Frozen, since the world judges the MBS's grants by the same object.
@dataclass(frozen=True, init=False, eq=False)
class Routes:
    """The backhaul's trees as the MBS knows them. `mbs.routes()` returns them.

    Each tuple has an entry for every station: SBS j is station j, and the MBS is the last. Each
    donor has a whole band of `network.blocks` blocks, for the UEs of the cells in its tree.
    """

    parents: tuple[int, ...]  # each station's parent; NO_PARENT for a donor, or with no path
    donors: tuple[int, ...]  # the donor at the root of each station's tree; NO_DONOR with no path
    hops: tuple[int, ...]  # the number of links to that donor; 0 for a donor, or with no path
    # The station on the path that the donor feeds directly. For a donor, or with no path, it is the
    # station itself.
    first_links: tuple[int, ...]
    # The linear SNR of the link from the parent. Where the MBS has not been told it, as in the
    # paper's star, it is 1e-12: use `mbs.backhaul_snr()` there.
    snr: tuple[float, ...]
    # The donor whose blocks the cell's UEs take, or the MBS if the cell has no path. It is NO_DONOR
    # for a cell that needs no blocks, as a donor's own does out of band.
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
    def star(cls, relaying: Relaying, snr: Floats) -> Routes:
        return cls(relaying, [relaying.mbs] * relaying.mbs + [NO_PARENT], snr)

    def by_donor(self, cells: Iterable[int]) -> list[list[int]]:
        """Sort the indices in `cells` into one list for each donor whose blocks they take.

        Cells that have no path, or need no blocks, are left out.
        """
        if self._has_one_pool:
            return [listed] if (listed := list(cells)) else []
        groups: dict[int, list[int]] = {}
        for cell in cells:
            if self.pools[cell] == self.donors[cell] != NO_DONOR:
                groups.setdefault(self.pools[cell], []).append(cell)
        return list(groups.values())

    def by_pool[Value](self, by_cell: dict[int, Value]) -> dict[int, dict[int, Value]]:
        """Split `by_cell`, a dictionary by cell, into one for each entry of `pools`.

        The result maps a donor's number, or NO_DONOR, to the part for its cells.
        """
        if self._has_one_pool:
            return {self.pools[0]: by_cell}
        pools: dict[int, dict[int, Value]] = {}
        for cell, value in by_cell.items():
            pools.setdefault(self.pools[cell], {})[cell] = value
        return pools
