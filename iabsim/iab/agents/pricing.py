"""Each UE's price on the blocks it asks for: a Lagrange multiplier for constraint (22).

Exploration never breaks (22), so it cannot teach what a demand risks, and under (27) a UE bears
little of the loss when everyone is refused. The risk grows with the mean of the total demand and
with its spread. So each UE charges itself for its blocks and for straying from its usual demand, at
a price that it steers from the beta it hears.
"""

import numpy as np

from iabsim.iab.agents.agent import BETA
from iabsim.iab.agents.experience import Experience
from iabsim.iab.network import Network
from iabsim.learning.settings import Arrays
from iabsim.radio.units import Floats

FIRST_PRICE = 0.25  # prices are shares of what a fully used block adds to the UE's reward
HEADROOM_SIGMAS = 2.6
PRICE_GAIN = 0.7
REFUSAL_WEIGHT = 0.15  # a superframe that is refused counts as beta over 1 by this much
STRAYING = 8.0  # straying by a whole fair share costs as much as this many fair shares
SETTLING_SHARE = 0.1  # in this last share of the episodes, prices only rise
PRIOR_SUPERFRAMES = 20  # a few greedy superframes move little


class Pricing:
    def __init__(self, network: Network, block_reward: float) -> None:
        self._levels = np.arange(network.max_blocks_per_ue + 1)
        self._fair_blocks = network.blocks / network.ue_count
        self._block_reward = block_reward
        can_overdraw = network.ue_count * network.max_blocks_per_ue > network.blocks
        self._can_overdraw = can_overdraw
        self.prices = np.full(network.ue_count, FIRST_PRICE * can_overdraw)
        self.usual_blocks = np.full(network.ue_count, self._fair_blocks)

    def costs(self) -> Floats:
        """In units of reward, by (UE, blocks)."""
        straying = STRAYING * (self._levels - self.usual_blocks[:, None]) ** 2 / self._fair_blocks
        return self._block_reward * self.prices[:, None] * (self._levels + straying)

    def update(self, own: Experience, progress: float) -> None:
        """`own` has a row for each UE, and each UE reads only its own."""
        is_greedy = ~np.isnan(own.rewards_gbps) & ~own.explored
        beta, blocks = np.roll(own.scalars[..., BETA], -1, 1), own.actions % len(self._levels)
        is_refused = is_greedy & (beta == 0) & (blocks > 0)
        is_granted = is_greedy & ~is_refused

        def mean(values: Floats, where: Floats) -> Floats:
            return values.sum(1, where=where) / np.maximum(where.sum(1), 1)

        mean_beta = mean(beta, is_granted)
        spread = np.sqrt(mean((beta - mean_beta[:, None]) ** 2, is_granted))
        refused = mean(is_refused, is_greedy)
        headroom = 1 - mean_beta - HEADROOM_SIGMAS * spread
        excess = REFUSAL_WEIGHT * refused - (1 - refused) * np.minimum(headroom, REFUSAL_WEIGHT)
        if progress > 1 - SETTLING_SHARE:
            excess = np.maximum(excess, 0)
        trust = is_greedy.sum(1) / (is_greedy.sum(1) + PRIOR_SUPERFRAMES)
        self.prices = np.maximum(self.prices + PRICE_GAIN * trust * excess, 0) * self._can_overdraw
        self.usual_blocks += trust * (mean(blocks, is_greedy) - self.usual_blocks)

    def state(self) -> Arrays:
        return {"prices": self.prices, "usual_blocks": self.usual_blocks}

    def restore(self, state: Arrays) -> None:
        self.prices, self.usual_blocks = state["prices"], state["usual_blocks"]
