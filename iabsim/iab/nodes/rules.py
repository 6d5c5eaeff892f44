"""The rules of the game. They take numbers in a node, and arrays in the batched engine."""

from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.world.deployment import Network
from iabsim.kernel.streams import stream

NO_CELL = -1


def cell_admits(requesters: Any, max_ues_per_sbs: int) -> Any:
    """Constraint (23). An SBS that is asked by more rejects them all."""
    return requesters <= max_ues_per_sbs


def backhaul_admits(demanded_blocks: Any, blocks: int) -> Any:
    """Constraint (22). Past it, the MBS refuses everyone."""
    return demanded_blocks <= blocks


def allocated_share(demanded_blocks: Any, blocks: int) -> Any:
    """Beta of (26)."""
    return backhaul_admits(demanded_blocks, blocks) * demanded_blocks / blocks


def reward_gbps(admitted: Any, own_gbps: Any, total_gbps: Any, ues: int, selfishness: float) -> Any:
    """Equation (27). After a refusal by the MBS both throughputs are zero, and so is the reward."""
    return admitted * (selfishness * own_gbps + (1 - selfishness) * total_gbps / ues)


class Exploration(NamedTuple):
    """The controller's draws for an episode."""

    explores: Bools  # by superframe
    sbs: Ints  # by (superframe, UE); NO_CELL if every SBS is full
    blocks: Ints


def draw_exploration(network: Network, episode: int) -> Exploration:
    """One coin a superframe; cells uniform within N_s; as many of L's blocks as l_max allows."""
    seed, training = network.scenario.seed, network.scenario.training
    ues, superframes = network.ue_count, training.superframes_per_episode
    explores = stream(seed, "mode", episode).random(superframes) < training.epsilon(episode)
    sbs, blocks = np.zeros((2, superframes, ues), np.int64)
    count = int(explores.sum())
    sbs[explores] = _cells_within_capacity(network, count, stream(seed, "cells", episode))
    slots = np.full(ues, network.max_blocks_per_ue)
    blocks[explores] = stream(seed, "blocks", episode).multivariate_hypergeometric(
        slots, min(network.blocks, slots.sum()), size=count
    )
    return Exploration(explores, sbs, blocks * (sbs != NO_CELL))


def draw_own_exploration(network: Network, episode: int, ue: int) -> Floats:
    """For a UE that explores on its own: a number for each superframe.

    It is below 1 with the chance epsilon, and is then uniform, to pick the action with.
    """
    training = network.scenario.training
    rng = stream(network.scenario.seed, "own exploration", episode, ue)
    return rng.random(training.superframes_per_episode) / max(training.epsilon(episode), 1e-300)


def _cells_within_capacity(network: Network, count: int, rng: "np.random.Generator") -> Ints:
    cells = rng.integers(network.sbs_count, size=(count, network.ue_count))
    ordered, limit = np.sort(cells), network.max_ues_per_sbs
    is_overfull = (ordered[:, limit:] == ordered[:, :-limit]).any(1)
    for row in np.flatnonzero(is_overfull):
        # In a random order, each UE that finds its cell full draws again among those with room.
        room, open_cells = [limit] * network.sbs_count, list(range(network.sbs_count))
        drawn, redraws = cells[row].tolist(), rng.random(network.ue_count).tolist()
        for ue in rng.permutation(network.ue_count).tolist():
            if not open_cells:
                drawn[ue] = NO_CELL
                continue
            if not room[drawn[ue]]:
                drawn[ue] = open_cells[int(redraws[ue] * len(open_cells))]
            room[drawn[ue]] -= 1
            if not room[drawn[ue]]:
                open_cells.remove(drawn[ue])
        cells[row] = drawn
    return cells
