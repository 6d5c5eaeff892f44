"""What the UEs lived through in an episode, in the one form that both engines produce."""

from typing import Any, NamedTuple, Self

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.schemes.maddqn.agent import SCALARS
from iabsim.iab.world.deployment import Network


class Experience(NamedTuple):
    """Axes (lane, step, UE). A lane ends with one more step, which holds only an observation."""

    links: Ints  # a further axis for the SBS
    scalars: Floats  # a further axis: BETA and so on
    actions: Ints
    rewards_gbps: Floats  # NaN where the UE does not know it
    explored: Bools

    @classmethod
    def blank(cls, network: Network, lanes: int, options: int) -> Self:
        steps = network.scenario.training.superframes_per_episode // lanes
        shape = (lanes, steps + 1, network.ue_count)
        return cls(
            np.zeros((*shape, options), np.uint8),
            np.zeros((*shape, SCALARS), np.float32),
            np.zeros(shape, np.int32),
            np.full(shape, np.nan, np.float32),
            np.zeros(shape, bool),
        )

    def by_ue(self) -> Self:
        """With the axes (UE, row): the lanes end to end."""
        arrays: list[Any] = [a.reshape(-1, *a.shape[2:]).swapaxes(0, 1) for a in self]
        return type(self)(*arrays)
