"""Paths among stations, worked out apart from the product. SBS j is j, and the MBS is the last."""

from collections.abc import Collection

import numpy as np

from faults.episodes import Episode
from iabsim.arrays import Bools
from iabsim.iab.world.draws import Draws

NONE = -1


def donors_of(episode: Episode) -> list[int]:
    return np.flatnonzero(episode.deployment.stations.is_wired).tolist()


def held_parents(episode: Episode, draws: Draws, superframe: int) -> list[int]:
    """NONE unless both ends are on, and hold to the link."""
    relays, is_on = episode.superframes[superframe].relays, draws.station_is_on[superframe].tolist()
    assert relays
    return [
        parent if is_on[child] and is_on[parent] and child in relays.children[parent] else NONE
        for child, parent in enumerate(relays.parents)
    ]


def ancestry(parents: Collection[int], station: int) -> list[int]:
    """From the station up, until there is no parent or a station would come twice."""
    above, path = list(parents), [station]
    while above[path[-1]] not in (NONE, *path):
        path.append(above[path[-1]])
    return path


def paths(episode: Episode, parents: Collection[int]) -> dict[int, list[int]]:
    """By station that has one, its path up to a donor."""
    donors, most = donors_of(episode), episode.deployment.scenario.backhaul.max_hops
    found = (ancestry(parents, station) for station in range(len(parents)))
    return {path[0]: path for path in found if path[-1] in donors and len(path) <= most + 1}


def usable_links(episode: Episode, draws: Draws, superframe: int) -> Bools:
    """By (child, parent)."""
    assert draws.mesh
    return draws.mesh.snr[superframe] >= 10 ** (episode.deployment.scenario.routing.min_snr_db / 10)


def within_reach(episode: Episode, is_usable: Bools) -> set[int]:
    """The donors, and the SBSs that some tree could give a path: a breadth-first search."""
    reached = set(donors_of(episode))
    for _ in range(episode.deployment.scenario.backhaul.max_hops):
        reached |= set(np.flatnonzero(is_usable[:, sorted(reached)].any(1)).tolist())
    return reached


def well_fed(episode: Episode, draws: Draws, superframe: int) -> dict[int, list[int]]:
    """The paths that are held, and have no link below routing.min_snr_db."""
    is_usable = usable_links(episode, draws, superframe)
    held = paths(episode, held_parents(episode, draws, superframe))
    return {station: path for station, path in held.items() if is_usable[path[:-1], path[1:]].all()}
