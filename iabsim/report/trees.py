"""Each station's parent, in the frames of the animation."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from iabsim.arrays import Bools
from iabsim.report.source import Source
from iabsim.system.presentation import Tree

NO_PARENT = -1


class Trees(NamedTuple):
    """Arrays by scheme are indexed [frame, node]. A scheme that does not use the tree has none."""

    declared: Tree
    is_root: Bools  # [node], as is the next
    needs_parent: Bools
    parents: dict[str, NDArray[np.int32]]
    states: dict[str, NDArray[np.int32]]  # places in declared.states

    def are_cut_off(self, scheme: str) -> Bools:
        return self.needs_parent & (self.parents[scheme] == NO_PARENT)

    def have_moved(self, scheme: str) -> Bools:
        """By [frame, node], whether the node has another parent than in the frame before."""
        parents = self.parents[scheme]
        return np.diff(parents, axis=0, prepend=parents[:1]) != 0


def read_trees(
    source: Source, declared: Tree, superframes: range, attached: Mapping[str, NDArray[np.int32]]
) -> Trees:
    """`attached` has, by scheme, the nodes that terminals are attached to."""
    nodes = {row["node"]: place for place, row in enumerate(source.nodes)}
    is_root = np.array([row[declared.root_column] == 1 for row in source.nodes])
    has_role = np.array([row["role"] == declared.role for row in source.nodes])
    shape, codes = (len(superframes), len(nodes)), {w: n for n, w in enumerate(declared.states)}
    parents = {scheme: np.full(shape, NO_PARENT, np.int32) for scheme in source.looks}
    states = {scheme: np.zeros(shape, np.int32) for scheme in source.looks}
    rows = source.columns(declared.table, "superframe", "parent", "child", declared.state_column)
    for scheme, superframe, parent, child, state in rows:
        if (number := int(superframe)) in superframes:
            place = superframes.index(number), nodes[child]
            parents[scheme][place], states[scheme][place] = nodes[parent], codes[state]
    for scheme, stations in attached.items():
        if (parents[scheme] == NO_PARENT).all() and not has_role[stations[stations >= 0]].any():
            del parents[scheme], states[scheme]
    return Trees(declared, is_root, has_role & ~is_root, parents, states)
