"""The paper's constraints. They take numbers in a node, and arrays in the batched engine."""

from typing import Any

import numpy as np

from iabsim.arrays import Bools, Floats, Ints

NO_CELL = NO_PARENT = NO_DONOR = -1


def cell_admits(requesters: Any, max_ues_per_sbs: int) -> Any:
    """Constraint (23): an SBS serves at most N_s UEs."""
    return requesters <= max_ues_per_sbs


def best_askers(cell: Ints, merit: Floats, room: Any) -> Bools:
    """For each asker: whether it is among the `room` best of those that ask its cell."""
    order = np.lexsort((-merit, cell))
    rank = np.empty(len(order), int)
    rank[order] = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    return rank < room


def backhaul_admits(demanded_blocks: Any, blocks: int) -> Any:
    """Constraint (22): the demands add up to at most L blocks, or else the MBS refuses them all."""
    return demanded_blocks <= blocks


def allocated_share(demanded_blocks: Any, blocks: int) -> Any:
    """Beta of equation (26): the share of the blocks that is granted, which is 0 on a refusal."""
    return backhaul_admits(demanded_blocks, blocks) * demanded_blocks / blocks


def is_handover(last_cell: Any, cell: Any) -> Any:
    """Whether a UE that attaches to `cell` was last attached to another."""
    return (last_cell != cell) & (last_cell != NO_CELL)
