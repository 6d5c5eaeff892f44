"""Which links the buildings obstruct, for one placement of the stations."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.scenario.sections import Topology
from iabsim.kernel.streams import stream
from iabsim.radio.sight import Sightlines, as_places

if TYPE_CHECKING:
    from iabsim.places.city import City


class Streets:
    """Stations are numbered as everywhere, with the MBS last."""

    def __init__(self, city: City, xy_m: Floats, heights_m: Floats, ue_height_m: float) -> None:
        self._city, self._ue_height_m = city, ue_height_m
        self.antennas, self.mounts = city.mount(xy_m, heights_m)
        self.sightlines = Sightlines(city.walls, self.antennas, ue_height_m)

    @cached_property
    def backhaul_is_clear(self) -> Bools:
        return self.sightlines.between_antennas()

    def access_is_clear(self, ue_xy_m: Floats, stations: Ints) -> Bools:
        """Shape (..., 2) gives (..., stations). A UE that is indoors has no clear link."""
        xy_m, is_indoors = self._city.place_ues(ue_xy_m.reshape(-1, 2), self._ue_height_m)
        is_clear = self.sightlines.to_points(stations, as_places(xy_m))
        is_clear[is_indoors] = False
        return is_clear.reshape(*ue_xy_m.shape[:-1], len(stations))


def streets_of(city: City, topology: Topology, station_xy_m: Floats) -> Streets:
    """The streets of this topology. All its stages, schemes and pilots share one object."""
    heights_m = (topology.sbs_height_m, topology.mbs_height_m, topology.ue_height_m)
    return _streets(city, station_xy_m.tobytes(), *heights_m)


@lru_cache(maxsize=2)
def _streets(city: City, packed_xy: bytes, sbs_m: float, mbs_m: float, ue_m: float) -> Streets:
    xy_m = np.frombuffer(packed_xy).reshape(-1, 2)
    return Streets(city, xy_m, np.array([sbs_m] * (len(xy_m) - 1) + [mbs_m]), ue_m)


@lru_cache(maxsize=2)
def walks(
    city: City, seed: int, stage: str, episode: int, packed_starts: bytes, *manner: float
) -> list[Floats]:
    """Each UE's random waypoints. Finding them is slow, and every scheme meets the same ones."""
    return [
        city.walk(stream(seed, "waypoints", ue, stage, episode), start_xy_m, *manner)
        for ue, start_xy_m in enumerate(np.frombuffer(packed_starts).reshape(-1, 2))
    ]
