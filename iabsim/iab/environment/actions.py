"""A UE's action, in the two forms that trainers give it."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from iabsim.errors import UsageError


class Actions(NamedTuple):
    """The form of an action: either `[sbs, blocks]`, or flat, as the one number `sbs * (l_max + 1)
    + blocks`."""

    sbs_count: int
    max_blocks_per_ue: int
    are_flat: bool

    def space(self) -> Any:
        levels = self.max_blocks_per_ue + 1
        if self.are_flat:
            return Discrete(self.sbs_count * levels)
        return MultiDiscrete([self.sbs_count, levels])

    def sbs_and_blocks(self, ue_name: str, action: Any) -> tuple[int, int]:
        cells, levels = self.sbs_count, self.max_blocks_per_ue + 1
        match np.asarray(action, object).tolist():
            case [sbs, blocks] if not self.are_flat:
                if sbs in range(cells) and blocks in range(levels):
                    return int(sbs), int(blocks)
            case [number] | number if self.are_flat and number in range(cells * levels):
                return divmod(int(number), levels)
        form = f"the number sbs * {levels} + blocks" if self.are_flat else "[sbs, blocks]"
        raise UsageError(
            f"The action of {ue_name} is {action!r}. Give every UE {form}, with an SBS from "
            f"0 to {cells - 1} and from 0 to l_max = {levels - 1} blocks."
        )
