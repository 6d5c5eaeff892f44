"""What a routing provides, and what its program in a station can measure and commit to.

These commitments last until the station changes them.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from iabsim.errors import UsageError
from iabsim.iab.nodes.network import Network
from iabsim.iab.rules import NO_PARENT
from iabsim.iab.world.deployment import STATION
from iabsim.iab.world.world import World
from iabsim.kernel.emulator import Program
from iabsim.radio.units import to_db
from iabsim.system import scheme
from iabsim.system.node import Node, Surroundings


class Feed(NamedTuple):
    """The link from a station's parent, in the latest data phase."""

    share: float  # of the band; 0 if nothing was sent over it
    sinr_db: float
    capacity_gbps: float


class Router(Node[World]):
    """An SBS or the MBS, as a routing's program sees it.

    SBS j is station j, and the MBS is the last. `is_donor` says whether it has fibre, and `is_mbs`
    whether it is the MBS. What it commits to lasts until it commits again.

    `until_news` wakes it only as the routing's phases end. The first of them stands for the start
    of the superframe, and is also when it learns of a usable link that has changed, or of a station
    that has failed or returned.
    """

    def __init__(self, surroundings: Surroundings, role: str, index: int) -> None:
        super().__init__(surroundings, role, index)
        assert self._world.backhaul
        self._backhaul, self._relaying = self._world.backhaul, self._world.deployment.relaying
        self.is_donor = index in self._relaying.donors
        self.is_mbs = index == self._relaying.mbs

    def snr_db(self) -> list[float]:
        """The SNR of the link from each station, over the whole band and with both beams aligned.

        It is minus infinity for this station itself, and for a station that is off.
        """
        return self._world.measured.station_snr_db[self._world.now, self.index].tolist()

    def bearings_deg(self) -> list[float]:
        """Where its beam points to reach each station, anticlockwise from east."""
        return np.degrees(self._world.deployment.mesh.bearings_rad[self.index]).tolist()

    def feed(self) -> Feed | None:
        """What the link from its parent last carried; None for a donor, or if it had no path."""
        carried = self._backhaul.carried
        if not carried or self._backhaul.hops[self.index] <= 0:
            return None
        share, _, sinr, capacity_gbps, _ = (column.item(0, self.index) for column in carried)
        return Feed(share, float(to_db(sinr)), capacity_gbps)

    def cell_load(self) -> tuple[float, float]:
        """Two means since the last call: its cell's number of UEs, and their access rate.

        That rate is in Gbit/s, and is what a UE would have had with the cell to itself.
        """
        return self._backhaul.take_load(self.index)

    def attach(self, parent: int) -> None:
        """Take this station as its parent, or with NO_PARENT, none."""
        if parent != NO_PARENT:
            if self.is_donor:
                raise UsageError(f"{self.name} took a parent, but it has fibre and needs none.")
            self._require_others([parent])
        self._backhaul.parents[self.index], self._backhaul.has_news = int(parent), True

    def adopt(self, children: Iterable[int]) -> None:
        """Feed these stations, and no others."""
        if not isinstance(children, Iterable):
            raise UsageError(
                f"{self.name} adopted {children!r:.40}. Give a list of all its children."
            )
        if (children := frozenset(children)) != self._backhaul.children[self.index]:
            self._require_others(children)
            self._backhaul.children[self.index], self._backhaul.has_news = children, True

    def publish(self, parents: Sequence[int], snr_db: Sequence[float]) -> None:
        """In the MBS, tell the scheme each station's parent, and the SNR of that link."""
        stations = self._relaying.stations
        is_whole = len(parents) == len(snr_db) == stations
        is_whole = is_whole and all(parent in range(NO_PARENT, stations) for parent in parents)
        if not (self.is_mbs and is_whole and all(level_db < np.inf for level_db in snr_db)):
            raise UsageError(
                f"{self.name} published routes. Only the MBS can, with a parent or NO_PARENT, and "
                f"an SNR in dB, for each of the {stations} stations."
            )
        self._backhaul.publish(list(map(int, parents)), list(snr_db))

    def _require_others(self, stations: Iterable[int]) -> None:
        for station in stations:
            if station not in range(self._relaying.stations) or station == self.index:
                raise UsageError(
                    f"{self.name} committed to a link with {station!r:.40}. Give another "
                    f"station's number, from 0 to {self._relaying.mbs}."
                )


class Routing(scheme.Scheme):
    """The base of every routing: a protocol that builds the backhaul's trees.

    It runs beside the scheme. Its phases follow the scheme's, so they take place while data flows,
    and its messages go from "station" to "station".
    """

    group = STATION
    network: Network

    @abstractmethod
    def station(self, station: Router) -> Program:
        """The program of each SBS and of the MBS: a generator that runs for the episode."""

    def superframes_in(self, duration_ms: float) -> int:
        """How many superframes this time takes, rounded up, and at least one."""
        return self.network.superframes_in(duration_ms)
