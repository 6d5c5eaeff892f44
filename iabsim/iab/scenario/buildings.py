"""The keys about buildings: reading their file, and checking where the listed nodes stand."""

from typing import TYPE_CHECKING, Any

import numpy as np

from iabsim.arrays import Floats
from iabsim.errors import UsageError
from iabsim.iab.scenario.sections import Keys, Topology
from iabsim.places.heights import DEFAULT_HEIGHT_M
from iabsim.places.resolve import Resolver
from iabsim.places.source import MAX_POSITIONS

if TYPE_CHECKING:
    from iabsim.places.city import City

MAP_MARGIN = 1.1  # buildings are kept a little beyond the nodes, to fill a map to its edge
MAX_WALLS_TIMES_STATIONS = 30_000_000


def city_in(topology: Topology) -> City | None:
    """The buildings as solids, or None if there are none. `topology` has its files read in."""
    if not topology.buildings:
        return None
    from iabsim.places.city import city_of  # imports shapely

    assert not isinstance(topology.buildings, str)
    return city_of(topology.buildings)


def read_in_buildings(keys: dict[str, Any], resolver: Resolver) -> None:
    """Replace the buildings' file name in `keys` with the buildings that are near the nodes.

    The sites and tracks must have been read in already, since they decide which are near.
    """
    topology = keys["topology"]
    if isinstance(topology["buildings"], str):
        within_m = round(MAP_MARGIN * _farthest_m(topology, keys["mobility"].get("tracks")), 3)
        topology["buildings"], is_clipped = resolver.buildings(topology["buildings"], within_m)
        topology["buildings_within_m"] = within_m if is_clipped else None
    elif lacking := [one for one in topology["buildings"] if "height_m" not in one]:
        height_m = topology.pop("default_height_m", DEFAULT_HEIGHT_M)
        for building in lacking:
            building["height_m"] = height_m


def check_buildings(scenario: Keys) -> list[str]:
    """Refuses what cannot be run, and remarks on nodes that stand in or on a building."""
    topology, tracks = scenario.topology, scenario.mobility.tracks
    if not topology.buildings:
        return []
    _check_sizes(topology)
    city = city_in(topology)
    assert city
    city.refuse_impossible_outlines()
    farthest_m = _farthest_m(topology.model_dump(include={"radius_m", "sbs", "ues"}), tracks)
    if farthest_m > (topology.buildings_within_m or np.inf):
        raise UsageError(
            f"Nodes can be {farthest_m:,.0f} m from the MBS, but the buildings were clipped at "
            f"topology.buildings_within_m = {topology.buildings_within_m:g}. Set "
            "topology.buildings to their file again, and give the MBS's position, so that more "
            "are read."
        )
    return _remarks_on_stations(city, topology) + _remarks_on_ues(city, scenario)


def _listed_m(topology: dict[str, Any], tracks: Any) -> Floats:
    sites = [
        at for role in ("sbs", "ues") if isinstance(topology[role], list) for at in topology[role]
    ]
    return np.array([[0, 0], *sites, *(point[1:] for track in tracks or () for point in track)])


def _farthest_m(topology: dict[str, Any], tracks: Any) -> float:
    return max(topology["radius_m"], float(np.hypot(*_listed_m(topology, tracks).T).max()))


def _check_sizes(topology: Topology) -> None:
    assert not isinstance(topology.buildings, str)
    walls = sum(len(ring) for one in topology.buildings for ring in (one.outline, *one.courtyards))
    stations = 1 + (topology.sbs if isinstance(topology.sbs, int) else len(topology.sbs))
    if walls > (most := min(MAX_POSITIONS, MAX_WALLS_TIMES_STATIONS // stations)):
        raise UsageError(
            f"topology.buildings has {walls:,} corners, and with {stations:,} stations the limit "
            f"is {most:,}. Simplify the outlines, or take a smaller area."
        )


def _remarks_on_stations(city: City, topology: Topology) -> list[str]:
    remarks, listed = [], topology.sbs if isinstance(topology.sbs, list) else []
    heights_m = np.array([topology.sbs_height_m] * len(listed) + [topology.mbs_height_m])
    antennas, mounts = city.mount(np.array([*listed, [0.0, 0.0]]), heights_m)
    if mounts[-1] != "street":
        remarks.append(f"The MBS stands on a {mounts[-1]}, {antennas.height_m[-1]:g} m up.")
    for mount in ("wall", "roof"):
        if count := mounts[:-1].count(mount):
            remarks.append(
                f"SBSs that stand on a {mount}: {count:,}, such as sbs{mounts.index(mount)}."
            )
    return remarks


def _remarks_on_ues(city: City, scenario: Keys) -> list[str]:
    topology, tracks = scenario.topology, scenario.mobility.tracks
    if not isinstance(topology.ues, list):
        return []
    paths = [np.array(path)[:, -2:] for path in tracks or [[start] for start in topology.ues]]
    owners = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
    _, is_indoors = city.place_ues(np.concatenate(paths), topology.ue_height_m)
    if not len(indoors := np.unique(owners[is_indoors])):
        return []
    when = " at some of their waypoints" if tracks else ""
    stay = ", and they do not walk" if scenario.mobility.model == "waypoint" else ""
    return [
        f"UEs that are inside a building{when}: {len(indoors):,}, such as ue{indoors[0]}. All "
        f"their links are obstructed there{stay}."
    ]
