"""A node's contact with the radio world: its own measurements, and what it commits to.

A commitment holds for one superframe, or with `lasting`, until the node makes another.
"""

from functools import cached_property

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.errors import UsageError
from iabsim.iab.nodes.meter import Meter
from iabsim.iab.rules import NO_CELL
from iabsim.iab.scenario.traffic import MBIT_PER_MB
from iabsim.iab.world.channel import ExplorationStreams, exploration_streams
from iabsim.iab.world.measurements import Links
from iabsim.iab.world.routes import Routes
from iabsim.iab.world.world import World
from iabsim.radio.geometry import distances_m
from iabsim.system.node import Node

MBS = 0  # the MBS's index, for `send`


class Ue(Node[World]):
    """A UE, as its program sees it: what it can measure, and the cell that it commits to."""

    def links(self) -> Links:
        """The SBSs whose links to this UE are not in outage now, highest SNR first.

        The result has three lists of equal length: `sbs`, `snr_db` and `sinr_db`.
        """
        return self._world.measured.links_of(self._world.now, self.index)

    def link_states(self) -> Ints:
        """The LinkState of its link to each SBS."""
        return self._world.measured.states[self._world.now, self.index].copy()

    def sinr(self) -> Floats:
        """Its linear SINR at each SBS, with all the others interfering; 0 in outage."""
        return self._world.measured.sinr[self._world.now, self.index].copy()

    def efficiencies(self) -> bytes:
        """For each SBS, the bit/s/Hz that its SINR allows, rounded up to a whole 0 to 15."""
        return self._world.measured.efficiencies[self._world.now][self.index]

    def position_m(self) -> Floats:
        """Where this UE is now, as x and y with the MBS at the origin."""
        return self._world.measured.draws.ue_xy_m[self._world.now, self.index].copy()

    def distances_m(self) -> Floats:
        """The distance from this UE to each SBS, as ranging would give it."""
        return distances_m(self.position_m()[None], self._world.deployment.cell_xy_m)[0]

    def throughput_gbps(self) -> float:
        """The rate at which this UE received data in the latest data phase."""
        return self._world.throughput_gbps[self.index]

    def delays_ms(self) -> list[float]:
        """The delay of each file that this UE received in the latest data phase.

        For a constant flow the list has only the longest delay, and with full buffers it is empty.
        """
        return self._world.plane.delays_ms(self.index) if self._world.plane else []

    def meter(self, weight: float = 1.0) -> Meter:
        """A `Meter` that smooths this UE's SNRs. A weight of 1 means no smoothing."""
        return Meter(self._world, self.index, self.name, weight)

    def attach(self, cell: int, lasting: bool = False) -> None:
        """Take data from this cell, which is an SBS's index, or from none with NO_CELL.

        It holds for this superframe, or with `lasting`, until the UE attaches again. Data flows
        only if the cell also admits the UE.
        """
        cells = self._world.deployment.column_of
        if cell not in cells and cell != NO_CELL:
            raise UsageError(
                f"{self.name} attached to {cell!r:.40}. Give a cell from {min(cells)} to "
                f"{max(cells)}, or NO_CELL."
            )
        self._world.committed.attachments[self.index] = cell
        if lasting or self._world.standing:
            self._world.stand().attachments[self.index] = cell if lasting else NO_CELL


class Station(Node[World]):
    def hears(self, ue: int) -> bool:
        """Whether that UE is switched on. Its mmWave link may still be in outage."""
        world = self._world
        return not world.off or world.deployment.ue_addresses[ue] not in world.off

    def hears_all(self) -> bool:
        """Whether every UE is switched on."""
        world = self._world
        return not world.off or bool(world.measured.draws.ue_is_on[world.now].all())

    def admit(self, shares: dict[int, float], lasting: bool = False) -> None:
        """Serve these UEs. `shares` gives each UE's index its share of the backhaul band.

        It holds for this superframe, or with `lasting`, until the station admits again. An SBS that
        gives out more than the MBS granted it carries nothing.
        """
        world = self._world
        station = world.deployment.station_at[self.address]
        if station not in world.deployment.column_of:
            raise UsageError(f"{self.name} admitted UEs, but serves none under this scheme.")
        world.committed.admissions[station] = shares = self._checked(
            shares, world.deployment.ue_count
        )
        if lasting or world.standing:
            _keep(world.stand().admissions, station, shares, lasting)

    def note_violation(self) -> None:
        """Record that the UEs' choices broke (22) or (23), so the superframe is not effective."""
        self._world.committed.refusing.add(self._world.deployment.station_at[self.address])

    def _checked(self, shares: dict[int, float], nodes: int) -> dict[int, float]:
        for index, share in shares.items():
            if not (0 <= index < nodes and share >= 0.0):
                raise UsageError(
                    f"{self.name} committed the share {share} to node {index}. "
                    f"Give shares of at least 0 to indices from 0 to {nodes - 1}."
                )
        return dict(shares)


class Sbs(Station):
    """A small cell, as its program sees it: what it can measure, and the UEs that it admits."""

    parent = MBS  # where its demands go, on the control channel; not the station that feeds it

    def link_states(self) -> bytes:
        """The LinkState of its link to each UE."""
        return self._world.measured.states_by_cell[self._world.now][self._column]

    def changed_links(self) -> list[int]:
        """The UEs whose LinkState differs from the last superframe's, in the order of their
        numbers. Before the first superframe, every link counts as in outage."""
        return self._world.measured.changes_by_cell[self._world.now][self._column].copy()

    @cached_property
    def _column(self) -> int:
        if (column := self._world.deployment.column_of.get(self.index)) is None:
            raise UsageError(f"{self.name} measured its UEs, but serves none under this scheme.")
        return column

    def backhaul_snr(self) -> float:
        """The linear SNR of the link that feeds it, against the noise of the whole band."""
        world, draws = self._world, self._world.measured.draws
        if world.backhaul and draws.mesh:
            return world.backhaul.feed_snr(draws.mesh.snr[world.now], self.index)
        return float(draws.backhaul_snr[world.now, self.index])


class Mbs(Station):
    """The macro station, as its program sees it: the backhaul that it grants, and the queues."""

    def backhaul_snr(self) -> Floats:
        """The linear SNR of its link to each SBS, against the noise of the whole band."""
        return np.array(self._world.measured.draws.backhaul_snr[self._world.now])

    def queues_mb(self) -> Floats:
        """The data queued for each UE after the latest data phase; infinite with full buffers."""
        plane = self._world.plane
        return plane.queues_mb() if plane else self._without_end()

    def waits_ms(self) -> Floats:
        """For each UE, the age of the oldest data in that queue, or 0 if it is empty."""
        plane = self._world.plane
        return plane.waits_ms() if plane else self._without_end()

    def arrived_mb(self) -> Floats:
        """The data that came for each UE in the superframe of the latest data phase.

        It includes what a full queue dropped, and is infinite with full buffers.
        """
        plane = self._world.plane
        return np.divide(plane.queues.offered_mbit, MBIT_PER_MB) if plane else self._without_end()

    def _without_end(self) -> Floats:
        return np.full(self._world.deployment.ue_count, np.inf)

    def routes(self) -> Routes:
        """The backhaul's trees, as the routing in this MBS last heard of them."""
        return self._world.read_routes()

    def grant(self, shares: dict[int, float], lasting: bool = False) -> None:
        """Give out the backhaul. `shares` gives each SBS's index its share of its donor's band.

        It holds for this superframe, or with `lasting`, until the MBS grants again. Shares of one
        band that add up to more than 1 are all void.
        """
        world, mbs = self._world, self._world.deployment.mbs
        world.committed.grants[mbs] = shares = self._checked(shares, world.deployment.cell_count)
        if lasting or world.standing:
            _keep(world.stand().grants, mbs, shares, lasting)

    def exploration_streams(self) -> ExplorationStreams:
        """The random numbers of the network controller that it hosts in training."""
        return exploration_streams(self._surroundings.seed, self._surroundings.episode)


def _keep(
    standing: dict[int, dict[int, float]], station: int, shares: dict[int, float], lasting: bool
) -> None:
    if lasting:
        standing[station] = shares
    else:
        standing.pop(station, None)
