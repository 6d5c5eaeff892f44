"""The UEs' observations, actions and rewards in an episode, as both engines store them."""

from collections.abc import Callable
from functools import partial
from struct import Struct
from typing import Any, NamedTuple, Self

import numpy as np

from iabsim.arrays import Bools, Floats, Ints


class Experience(NamedTuple):
    """Axes (lane, step, UE). A lane ends with one more step, which holds only an observation."""

    links: Ints  # with a further axis: a byte of the observation for each option
    scalars: Floats  # a further axis for the rest of the observation
    actions: Ints
    rewards_gbps: Floats  # NaN where the UE does not know it
    explored: Bools

    @classmethod
    def blank(cls, lanes: int, steps: int, ues: int, options: int, scalars: int) -> Self:
        shape = (lanes, steps + 1, ues)
        fields = [("scalars", np.float32, (scalars,)), ("links", np.uint8, (options,))]
        observations = np.zeros(shape, np.dtype(fields, align=True))
        return cls(
            observations["links"],
            observations["scalars"],
            np.zeros(shape, np.int32),
            np.full(shape, np.nan, np.float32),
            np.zeros(shape, bool),
        )

    def for_writing(self) -> tuple[Callable[..., None], int, list[Any]]:
        """For agents that write one entry at a time: `write(offset, *scalars, links)`, the step
        between offsets, and flat views of the other three arrays."""
        observations: Any = self.links.base
        packer = Struct(f"{self.scalars.shape[-1]}f{self.links.shape[-1]}s")
        write = partial(packer.pack_into, observations.reshape(-1).view(np.uint8).data)
        return write, observations.itemsize, [array.reshape(-1).data for array in self[2:]]

    def by_ue(self) -> Self:
        """The same arrays with the axes (UE, row), where the rows are all the lanes end to end."""
        rows = self.actions[..., 0].size
        arrays: list[Any] = [a.reshape(rows, *a.shape[2:]).swapaxes(0, 1) for a in self]
        return type(self)(*arrays)
