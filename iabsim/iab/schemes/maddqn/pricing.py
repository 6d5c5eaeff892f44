"""Each UE's price on the blocks it asks for, which stands in for constraint (22).

Exploration never breaks (22), so it cannot teach what a demand risks, and under (27) a UE bears
little of the loss when everyone is refused. The risk grows with the total demand and with its
spread. So each UE charges itself for straying from a usual demand. That is higher for a UE whose
blocks have carried more, and it moves with the beta that the UE hears, to keep the total just
under L.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from iabsim.arrays import Arrays, Bools, Floats
from iabsim.iab.agents.experience import Experience
from iabsim.iab.nodes.network import Network
from iabsim.iab.schemes.maddqn.agent import BETA, OWN_GBPS

STRAYING = 6.0  # straying by a fair share, L / N, costs this many times what that share can earn
USE_GAIN = 1.2  # fair shares more, for blocks that carry a typical block's rate more
FIRST_USE = 0.75  # of a typical block's rate
USE_SMOOTHING = 0.15
FIRST_SHIFT = -0.05  # in fair shares
SETTLED_FROM = 0.92  # of the episodes; from then on demands only fall
HEADROOM_SIGMAS = 2.2
STEERING_GAIN = 0.35
MOST_HEADROOM = 0.05  # of the band: the most that one episode's steering tries to fill
# Of the band: the step back for the share of superframes refused, at its start and at its most.
BACK_OFF_SLOPE, MOST_BACK_OFF = 0.15, 0.02
PRIOR_SUPERFRAMES = 20  # a few greedy superframes move little


def has_wired_cells(network: Network) -> bool:
    """If so, a refusal silences only the relayed cells of one donor, and R stays above 0."""
    return len(network.relaying.donors) > 1 or network.relaying.mbs_serves


def refusals(own: Experience, network: Network) -> Bools:
    """By (UE, row): it asked for blocks, and then heard that none of its donor's were in use."""
    heard = np.roll(own.scalars, -1, 1)
    is_refused = (heard[..., BETA] == 0) & (own.actions % (network.max_blocks_per_ue + 1) > 0)
    if has_wired_cells(network) and not network.relaying.is_in_band:
        is_refused &= heard[..., OWN_GBPS] == 0  # a wired cell's UEs take no blocks
    return is_refused


class Pricing:
    """`block_gbps` is a typical block's rate, and `block_reward` what that adds to a reward."""

    def __init__(self, network: Network, block_gbps: float, block_reward: float) -> None:
        self._network, self._levels = network, np.arange(network.max_blocks_per_ue + 1)
        self._fair_blocks = network.blocks / network.ue_count
        self._block_gbps, self._block_reward = block_gbps, block_reward
        self._episodes = network.training.episodes
        self.use = np.full(network.ue_count, FIRST_USE)
        self.shift = np.full(network.ue_count, FIRST_SHIFT)

    def costs(self, own: Experience, episode: int) -> Floats:
        """Steer by this episode; return the costs for the next, in reward, by (UE, blocks).

        `own` has a row for each UE, and each UE reads only its own.
        """
        is_greedy = ~np.isnan(own.rewards_gbps) & ~own.explored
        step = STEERING_GAIN * _trust(is_greedy) * self._room(own, is_greedy)
        if episode + 1 > SETTLED_FROM * self._episodes:
            step = np.minimum(step, 0)
        else:
            blocks = own.actions % len(self._levels)
            is_granted = is_greedy & (blocks > 0) & ~refusals(own, self._network)
            own_gbps = np.roll(own.scalars[..., OWN_GBPS], -1, 1)
            use = _mean(own_gbps / np.maximum(blocks, 1), is_granted) / self._block_gbps
            self.use = self.use + USE_SMOOTHING * _trust(is_granted) * (use - self.use)
        self.shift = self.shift + step
        usual_blocks = self._fair_blocks * (1 + USE_GAIN * (self.use - FIRST_USE) + self.shift)
        strayed = self._levels - usual_blocks[:, None]
        return self._block_reward * STRAYING * strayed**2 / self._fair_blocks

    def _room(self, own: Experience, is_greedy: Bools) -> Floats:
        """The share of the band that each UE believes can still be asked for; below 0 if over."""
        beta, is_refused = np.roll(own.scalars[..., BETA], -1, 1), refusals(own, self._network)
        is_granted = is_greedy & (beta > 0)
        mean_beta = _mean(beta, is_granted)
        spread = np.sqrt(_mean((beta - mean_beta[:, None]) ** 2, is_granted))
        headroom = np.minimum(1 - mean_beta - HEADROOM_SIGMAS * spread, MOST_HEADROOM)
        refused = _mean(is_refused, is_greedy)
        return (1 - refused) * headroom - np.minimum(BACK_OFF_SLOPE * refused, MOST_BACK_OFF)

    def state(self) -> Arrays:
        return {"use": self.use, "shift": self.shift}

    def restore(self, state: Arrays) -> None:
        self.use, self.shift = state["use"], state["shift"]


def _trust(counted: Bools) -> Floats:
    return counted.sum(1) / (counted.sum(1) + PRIOR_SUPERFRAMES)


def _mean(values: NDArray[Any], where: Bools) -> Floats:
    return values.sum(1, where=where) / np.maximum(where.sum(1), 1)
