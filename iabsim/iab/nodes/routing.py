"""The base class of routings, and a station as a routing's program sees it.

A routing's commitments last until the station changes them.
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
    """The backhaul link from a station's parent, in the latest data phase. `feed` returns it."""

    share: float  # the link's share of the band; 0 if nothing was sent over it
    sinr_db: float  # its SINR over the whole band, with interference from other links
    capacity_gbps: float  # the most that it could carry with that share


class Router(Node[World]):
    """An SBS or the MBS, as a routing's program sees it.

    Stations have numbers: SBS j is station j, and the MBS is the last. `index` is this station's
    number, and `send` takes the receiver's. A backhaul link carries data only while the child has
    called `attach` with the parent, and the parent has called `adopt` with the child. Both calls
    last until the station makes them again. An episode begins with no links.

    Here `until_news` wakes a program only as one of the routing's own phases ends. The end of the
    first phase takes the place of the superframe's start. A station is then also woken if the SNR
    of a usable link has changed, or if a station has failed or returned.
    """

    is_donor: bool  # whether this station has fibre, and so needs no parent
    is_mbs: bool  # whether this station is the MBS

    def __init__(self, surroundings: Surroundings, role: str, index: int) -> None:
        super().__init__(surroundings, role, index)
        assert self._world.backhaul
        self._backhaul, self._relaying = self._world.backhaul, self._world.deployment.relaying
        self.is_donor = index in self._relaying.donors
        self.is_mbs = index == self._relaying.mbs

    def snr_db(self) -> list[float]:
        """Return the SNR of the link from each station to this one, by the station's number.

        It is over the whole band, with both beams aligned. It is minus infinity for this station
        itself, and for a station that is off.
        """
        return self._world.measured.station_snr_db[self._world.now, self.index].tolist()

    def bearings_deg(self) -> list[float]:
        """Return the direction from this station to each station, anticlockwise from east."""
        return np.degrees(self._world.deployment.mesh.bearings_rad[self.index]).tolist()

    def feed(self) -> Feed | None:
        """Return how the link from this station's parent did in the latest data phase.

        It is None for a donor, and for a station that had no path to a donor.
        """
        carried = self._backhaul.carried
        if not carried or self._backhaul.hops[self.index] <= 0:
            return None
        share, _, sinr, capacity_gbps, _ = (column.item(0, self.index) for column in carried)
        return Feed(share, float(to_db(sinr)), capacity_gbps)

    def cell_load(self) -> tuple[float, float]:
        """Return the mean number of UEs in this station's cell, and their mean rate in Gbit/s.

        Both means cover the time since the last call. The rate is the access rate that a UE would
        have had with the cell to itself.
        """
        return self._backhaul.take_load(self.index)

    def attach(self, parent: int) -> None:
        """Take data from the station with the number `parent`, or from none with NO_PARENT."""
        if parent != NO_PARENT:
            if self.is_donor:
                raise UsageError(
                    f"{self.name} took a parent, but it has fibre and needs none. Call `attach` "
                    "only where `is_donor` is false."
                )
            self._require_others([parent])
        self._backhaul.parents[self.index], self._backhaul.has_news = int(parent), True

    def adopt(self, children: Iterable[int]) -> None:
        """Feed the stations whose numbers are in `children`, and no others."""
        if not isinstance(children, Iterable):
            raise UsageError(
                f"{self.name} adopted {children!r:.40}. Give a list of all its children."
            )
        if (children := frozenset(children)) != self._backhaul.children[self.index]:
            self._require_others(children)
            self._backhaul.children[self.index], self._backhaul.has_news = children, True

    def publish(self, parents: Sequence[int], snr_db: Sequence[float]) -> None:
        """Tell the scheme the trees, which it reads with `mbs.routes()`. Only the MBS can.

        Both lists have an entry for every station. `parents` has the number of its parent, or
        NO_PARENT, and `snr_db` the SNR of the link from that parent. Until this is called, the
        scheme takes the MBS to feed every SBS directly.
        """
        stations = self._relaying.stations
        is_whole = len(parents) == len(snr_db) == stations
        is_whole = is_whole and all(parent in range(NO_PARENT, stations) for parent in parents)
        if not (self.is_mbs and is_whole and all(level_db < np.inf for level_db in snr_db)):
            raise UsageError(
                f"{self.name} published routes. Only the MBS can publish, and it must give two "
                f"lists with an entry for each of the {stations} stations: a parent or NO_PARENT, "
                "and an SNR in dB."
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

    You define `phases` and `station`. A routing runs beside the scheme. Its phases follow the
    scheme's, so they take place while data flows, and it lists no `Phase(DATA)`. Declare its
    messages with "station" as both the sender and the receiver. Its options are the scenario's
    `[routing.options]`.
    """

    group = STATION
    network: Network  # the configuration

    @abstractmethod
    def station(self, station: Router) -> Program:
        """The program of each SBS and of the MBS: a generator that runs for the whole episode.

        `station` is the node that it runs in.
        """

    def superframes_in(self, duration_ms: float) -> int:
        """Return how many superframes `duration_ms` takes, rounded up, and at least 1."""
        return self.network.superframes_in(duration_ms)
