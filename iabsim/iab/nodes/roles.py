"""The UE, the SBS and the MBS as their programs see them: what each measures and commits to.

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
    """A UE, as its program sees it: what it can measure, and the cell that it commits to.

    An array "for each SBS" has `network.sbs_count` entries, in the order of the SBSs' indices. If
    the scheme's `serving_role` is "mbs", the links and their states are those of the one link to
    the MBS.
    """

    def links(self) -> Links:
        """Return the SBSs whose links to this UE are not in outage now, highest SNR first.

        The result has three lists of equal length: `sbs`, `snr_db` and `sinr_db`. They are empty if
        every link is in outage.
        """
        return self._world.measured.links_of(self._world.now, self.index)

    def link_states(self) -> Ints:
        """Return the `LinkState` of this UE's link to each SBS: 0 for outage, 1 NLOS, 2 LOS."""
        return self._world.measured.states[self._world.now, self.index].copy()

    def sinr(self) -> Floats:
        """Return this UE's linear SINR for each SBS, with all the other SBSs interfering.

        It is 0 for a link in outage.
        """
        return self._world.measured.sinr[self._world.now, self.index].copy()

    def efficiencies(self) -> bytes:
        """Return one byte for each SBS: the bit/s/Hz that the link's SINR allows.

        It is rounded up to a whole number, which is at most 15, and 0 in outage.
        """
        return self._world.measured.efficiencies[self._world.now][self.index]

    def position_m(self) -> Floats:
        """Return where this UE is now, as `[x, y]` with the MBS at the origin."""
        return self._world.measured.draws.ue_xy_m[self._world.now, self.index].copy()

    def distances_m(self) -> Floats:
        """Return the distance over the ground from this UE to each SBS."""
        return distances_m(self.position_m()[None], self._world.deployment.cell_xy_m)[0]

    def throughput_gbps(self) -> float:
        """Return the rate at which this UE received data in the latest data phase.

        After `yield ue.until(DATA)` it is this superframe's rate, and until then the previous
        superframe's.
        """
        return self._world.throughput_gbps[self.index]

    def delays_ms(self) -> list[float]:
        """Return the delay of each file that this UE received in the latest data phase.

        For a constant flow the list has only the longest delay, and with full buffers it is empty.
        """
        return self._world.plane.delays_ms(self.index) if self._world.plane else []

    def meter(self, weight: float = 1.0) -> Meter:
        """Return a `Meter`, which smooths this UE's SNRs and can wake the UE when they change.

        `weight` is the weight of each new sample, above 0 and at most 1. With 1, nothing is
        smoothed.
        """
        return Meter(self._world, self.index, self.name, weight)

    def attach(self, cell: int, lasting: bool = False) -> None:
        """Commit to taking data from `cell`, which is an SBS's index, or NO_CELL for none.

        Call it before the data phase. It holds for this superframe only, or with `lasting`, until
        the UE attaches again. Data flows only if the cell also admits the UE.
        """
        world = self._world
        if cell not in (cells := world.deployment.column_of) and cell != NO_CELL:
            raise UsageError(
                f"{self.name} attached to {cell!r:.40}. Give a cell from {min(cells)} to "
                f"{max(cells)}, or NO_CELL."
            )
        world.committed.attachments[self.index] = cell
        if lasting or world.standing:
            world.stand().attachments[self.index] = cell if lasting else NO_CELL


class Station(Node[World]):
    def hears(self, ue: int) -> bool:
        """Return whether the UE with the index `ue` is switched on.

        This says nothing of the UE's mmWave link, which may be in outage.
        """
        addresses = self._world.deployment.ue_addresses
        if not 0 <= ue < len(addresses):
            raise UsageError(
                f"{self.name} asked whether it hears the UE {ue}. Give an index from 0 to "
                f"{len(addresses) - 1}."
            )
        return addresses[ue] not in self._world.off

    def hears_all(self) -> bool:
        """Return whether every UE is switched on."""
        world = self._world
        return not world.off or bool(world.measured.draws.ue_is_on[world.now].all())

    def admit(self, shares: dict[int, float], lasting: bool = False) -> None:
        """Commit to serving the UEs in `shares`, and no others.

        `shares` maps each UE's index to its share of the backhaul band, as in `{3: 0.1, 7: 0.05}`.
        Call it before the data phase. It holds for this superframe only, or with `lasting`, until
        the station admits again.

        An SBS carries nothing if it admits more than `network.max_ues_per_sbs` UEs, or if the
        shares add up to more than the MBS granted it. Lasting shares are instead scaled down to fit
        the grant. The MBS calls this only if the scheme's `serving_role` is "mbs", and its shares
        are then of the access band.
        """
        world = self._world
        station = world.deployment.station_at[self.address]
        if station not in world.deployment.column_of:
            raise UsageError(
                f"{self.name} admitted UEs, but serves none under this scheme. Only the role that "
                "the scheme's `serving_role` names can call `admit`."
            )
        world.committed.admissions[station] = shares = self._checked(
            shares, world.deployment.ue_count
        )
        if lasting or world.standing:
            _keep(world.stand().admissions, station, shares, lasting)

    def note_violation(self) -> None:
        """Record that the UEs asked for more than a cell or the backhaul can give.

        Those limits are the paper's constraints (23) and (22). The superframe then does not count
        towards `effective_fraction` in the results.
        """
        self._world.committed.refusing.add(self._world.deployment.station_at[self.address])

    def _checked(self, shares: dict[int, float], nodes: int) -> dict[int, float]:
        try:
            entries = shares.items()
        except AttributeError:
            raise UsageError(
                f"{self.name} committed to {shares!r:.40}. Give a dictionary from each index to "
                "its share, such as {3: 0.25}."
            ) from None
        for index, share in entries:
            if not (0 <= index < nodes and share >= 0.0):
                raise UsageError(
                    f"{self.name} committed the share {share} to node {index}. Give shares of at "
                    f"least 0, to indices from 0 to {nodes - 1}."
                )
        return {**shares}


class Sbs(Station):
    """A small cell, as its program sees it: what it can measure, and the UEs that it admits."""

    # The index to `send` to, to reach the MBS. Control messages go there directly, whichever
    # station feeds this SBS with data.
    parent: int = MBS

    def link_states(self) -> bytes:
        """Return one byte for each UE: the `LinkState` of this SBS's link to that UE."""
        return self._world.measured.states_by_cell[self._world.now][self._column]

    def changed_links(self) -> list[int]:
        """Return the indices of the UEs whose `LinkState` has changed since the last superframe.

        They come in rising order. Before the first superframe, every link counts as in outage.
        """
        return self._world.measured.changes_by_cell[self._world.now][self._column].copy()

    @cached_property
    def _column(self) -> int:
        if (column := self._world.deployment.column_of.get(self.index)) is None:
            raise UsageError(
                f"{self.name} measured its UEs, but serves none under this scheme. An SBS can "
                'measure its links only if the scheme\'s `serving_role` is "sbs".'
            )
        return column

    def backhaul_snr(self) -> float:
        """Return the linear SNR of the link that feeds this SBS, over the whole backhaul band.

        It is 1e30 for an SBS with fibre, and 1e-12 for one that has no parent.
        """
        world, draws = self._world, self._world.measured.draws
        if world.backhaul and draws.mesh:
            return world.backhaul.feed_snr(draws.mesh.snr[world.now], self.index)
        return float(draws.backhaul_snr[world.now, self.index])


class Mbs(Station):
    """The macro station, as its program sees it: the backhaul that it grants, and the queues.

    An array "for each UE" has `network.ue_count` entries, in the order of the UEs' indices.
    """

    def backhaul_snr(self) -> Floats:
        """Return the linear SNR of the MBS's own link to each SBS, over the whole backhaul band."""
        return np.array(self._world.measured.draws.backhaul_snr[self._world.now])

    def queues_mb(self) -> Floats:
        """Return the data that is queued for each UE after the latest data phase.

        It is infinite with full buffers.
        """
        plane = self._world.plane
        return plane.queues_mb() if plane else self._without_end()

    def waits_ms(self) -> Floats:
        """Return the age of the oldest data in each UE's queue.

        It is 0 for an empty queue, and infinite with full buffers.
        """
        plane = self._world.plane
        return plane.waits_ms() if plane else self._without_end()

    def arrived_mb(self) -> Floats:
        """Return the data that arrived for each UE in the superframe of the latest data phase.

        It includes what a full queue dropped, and is infinite with full buffers.
        """
        plane = self._world.plane
        return np.divide(plane.queues.offered_mbit, MBIT_PER_MB) if plane else self._without_end()

    def _without_end(self) -> Floats:
        return np.full(self._world.deployment.ue_count, np.inf)

    def routes(self) -> Routes:
        """Return the backhaul's trees, as far as the routing has made them known to the MBS."""
        return self._world.read_routes()

    def grant(self, shares: dict[int, float], lasting: bool = False) -> None:
        """Commit to giving backhaul to the SBSs in `shares`, and to no others.

        `shares` maps each SBS's index to its share of its donor's band, as in `{0: 0.6, 2: 0.4}`.
        Call it before the data phase. It holds for this superframe only, or with `lasting`, until
        the MBS grants again.

        If the shares of one donor's band add up to more than 1, they are all void. This call sends
        no message, so an SBS knows of its grant only if you tell it.
        """
        world, mbs = self._world, self._world.deployment.mbs
        world.committed.grants[mbs] = shares = self._checked(shares, world.deployment.cell_count)
        if lasting or world.standing:
            _keep(world.stand().grants, mbs, shares, lasting)

    def exploration_streams(self) -> ExplorationStreams:
        """The random numbers of the paper's network controller, which the MBS hosts in training."""
        return exploration_streams(self._surroundings.seed, self._surroundings.episode)


def _keep(
    standing: dict[int, dict[int, float]], station: int, shares: dict[int, float], lasting: bool
) -> None:
    if lasting:
        standing[station] = shares
    else:
        standing.pop(station, None)
