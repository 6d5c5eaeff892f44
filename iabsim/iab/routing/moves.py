"""Trees that the planner tries, each of which gives one SBS of the present tree another parent.

Such a move changes only the interference that this SBS's link suffers and causes. So the rest,
which grows with the square of the network, is worked out once and shared by all the trees.
"""

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.world.efficiency import Efficiency
from iabsim.iab.world.links import Links
from iabsim.iab.world.relaying import Relaying


class PresentTree:
    """The tree that the moves start from. Its arrays are powers relative to the noise.

    `from_links[i, j]` is what link i receives while link j sends at full power. If the backhaul is
    in-band, `from_cells[i, j]` is what it receives while cell j serves its UEs.
    """

    def __init__(
        self,
        relaying: Relaying,
        efficiency: Efficiency,
        bearings_rad: Floats,
        snr: Floats,
        parents: Ints,
    ) -> None:
        """`snr` is by (receiver, sender). `move` changes `parents` in place."""
        self.network, self.snr, self.parents = (relaying, efficiency, bearings_rad), snr, parents
        links, stations = Links(*self.network, parents[None]), np.arange(relaying.stations)
        places, gains = links.crossings(stations[:, None], stations)
        self.from_links: Floats = (snr.take(places) * gains)[0]
        self._is_in_band = relaying.is_in_band
        if self._is_in_band:
            self.from_cells: Floats = snr * links.access_gains(stations[:, None])[0]

    def move(self, moves: Moves, tree: int) -> None:
        """Make the tree with this number, one of those that were tried, the present tree."""
        sbs = moves.movers[tree]
        self.parents[sbs] = moves.parents[tree, sbs]
        self.from_links[sbs], self.from_links[:, sbs] = moves.suffered[tree], moves.caused[tree]
        if self._is_in_band:
            self.from_cells[sbs] = moves.from_cells[tree]


class Moves(Links):
    """In tree t, the SBS `movers[t]` has the parent `new_parents[t]`.

    The interference is right only for the trees in which no SBS has lost its path.
    """

    def __init__(self, present: PresentTree, movers: Ints, new_parents: Ints) -> None:
        self._present, self.movers, self._trees = present, movers, np.arange(len(movers))
        parents = np.tile(present.parents, (len(movers), 1))
        parents[self._trees, movers] = new_parents
        super().__init__(*present.network, parents)
        # By (tree, 2, station): the mover's link with every link, and every link with the mover's.
        pairs = np.stack(np.broadcast_arrays(movers[:, None], np.arange(parents.shape[1])), 1)
        places, gains = self.crossings(pairs, pairs[:, ::-1])
        self.suffered, self.caused = (present.snr.take(places) * gains).swapaxes(0, 1)
        if self._relaying.is_in_band:
            gains = self.access_gains(movers[:, None, None])[:, 0]
            self.from_cells: Floats = present.snr[movers] * gains

    def noise(self, snr: Floats, powers: Floats, access_times: Floats | None = None) -> Floats:
        of_mover, others_powers = (self._trees, self.movers), powers.copy()
        others_powers[of_mover] = 0
        noise = 1 + (self._present.from_links @ others_powers.T).T
        noise += self.caused * powers[of_mover][:, None]
        at_mover = 1 + (self.suffered * powers).sum(1)
        if access_times is not None:
            noise += access_times @ self._present.from_cells.T
            at_mover += (self.from_cells * access_times).sum(1)
        noise[of_mover] = at_mover
        return noise
