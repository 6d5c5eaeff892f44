"""A node's contact with the radio world: its own measurements, and what it commits to.

A commitment holds for one superframe. Measurements and commitments are copies, so whatever a
program does with them afterwards changes nothing else.
"""

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.errors import UsageError
from iabsim.iab.world.world import Links, World
from iabsim.kernel.emulator import Emulator
from iabsim.kernel.node import Node

MBS = 0  # the MBS's index, for `send`


class RadioNode(Node):
    def __init__(self, emulator: Emulator, role: str, index: int, world: World) -> None:
        super().__init__(emulator, role, index)
        self._world = world


class Ue(RadioNode):
    def links(self) -> Links:
        """The SBSs that this UE hears now, strongest first."""
        return self._world.links_of(self.index)

    def link_states(self) -> Ints:
        """The LinkState of its link to each SBS."""
        return self._world.states[self.index].copy()

    def sinr(self) -> Floats:
        """Its linear SINR at each SBS, with all the others interfering; 0 in outage."""
        return self._world.block.draws.sinr[self._world.offset, self.index].copy()

    def efficiencies(self) -> bytes:
        """The same, as `maddqn-plus` observes it."""
        return self._world.block.efficiencies[self._world.offset][self.index]

    def position_m(self) -> Floats:
        return self._world.block.draws.ue_xy_m[self._world.offset, self.index].copy()

    def throughput_gbps(self) -> float:
        """What it received in the latest data phase."""
        return self._world.throughput_gbps[self.index]

    def attach(self, cell: int) -> None:
        self._world.ue_cells[self.index] = cell


class Cell(RadioNode):
    """A node that serves UEs."""

    def hears(self, ue: int) -> bool:
        """Whether a UE is switched on, as its sub-6 GHz pilots show."""
        world = self._world
        return not world.off or bool(world.is_on[ue - world.network.ue_count])

    def hears_all(self) -> bool:
        world = self._world
        return not world.off or bool(world.is_on[-world.network.ue_count :].all())

    def admit(self, shares: dict[int, float]) -> None:
        """Serve these UEs, each with its share of the backhaul band."""
        self._check_shares(shares, self._world.network.ue_count)
        self._world.cell_shares[self.index] = dict(shares)

    def note_violation(self) -> None:
        """Record that the UEs' choices broke (22) or (23), so the superframe is not effective."""
        self._world.is_effective = False

    def _check_shares(self, shares: dict[int, float], nodes: int) -> None:
        for index, share in shares.items():
            if not (0 <= index < nodes and share >= 0.0):
                raise UsageError(
                    f"{self.name} committed the share {share} to node {index}. "
                    f"Give shares of at least 0 to indices from 0 to {nodes - 1}."
                )


class Sbs(Cell):
    parent = MBS

    def link_states(self) -> bytes:
        """The LinkState of its link to each UE."""
        world = self._world
        return world.block.states_by_cell[world.offset][self.index]

    def backhaul_snr(self) -> float:
        """Linear, against the noise of the whole backhaul band."""
        return float(self._world.backhaul_snr[self.index])


class Mbs(Cell):
    def backhaul_snr(self) -> Floats:
        """For each SBS: linear, against the noise of the whole backhaul band."""
        return np.array(self._world.backhaul_snr)

    def grant(self, shares: dict[int, float]) -> None:
        """Give these SBSs their shares of the backhaul band."""
        self._check_shares(shares, self._world.network.sbs_count)
        self._world.granted_shares = dict(shares)
