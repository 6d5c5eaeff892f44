"""The reward of `maddqn-plus`, in both engines: what a UE adds to its cell at the MBS's price."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from iabsim.arrays import Floats, Ints
from iabsim.iab import messages as m
from iabsim.iab.agents.game import Game, typical_gbps
from iabsim.iab.agents.lanes import Lanes, Outcome
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Mbs, Sbs
from iabsim.iab.scenario.recipes import QNetworkKind
from iabsim.iab.schemes.grants import Granter
from iabsim.iab.schemes.matched import Matched
from iabsim.iab.schemes.paths import Paths
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.relaying import FIBRE_SNR, NO_SNR
from iabsim.kernel.streams import stream
from iabsim.system.scheme import shared


def sitting_out_gbps(network: Network, penalty: float) -> float:
    """The reward for asking no cell. A UE that would cost its cell more does better to wait."""
    return -penalty * typical_gbps(network) / network.ue_count


class Rewarding(Matched):
    """In training, the MBS announces its price, and each SBS tells its UEs what they added."""

    class Options(Matched.Options):
        network: QNetworkKind = shared("training.network")
        sit_out_penalty: Annotated[float, Field(ge=0, le=100)] = shared("training.sit_out_penalty")

    def answer_demands(self, mbs: Mbs) -> float:
        price_gbps = super().answer_demands(mbs)
        if self.network.is_training:
            mbs.broadcast(m.BLOCK_PRICE, price_gbps)
        return price_gbps

    def reward(
        self, sbs: Sbs, admitted: dict[int, float], price_gbps: float, heir_gbps: Any = 0.0
    ) -> None:
        alone_gbps = self.granter.access_alone_gbps(np.array(list(admitted.values())))
        cell = len(admitted), alone_gbps.sum(), alone_gbps, sbs.backhaul_snr()
        rewards_gbps = self.granter.contributions_gbps(*cell, price_gbps, heir_gbps)
        for ue, reward_gbps in zip(admitted, rewards_gbps.tolist(), strict=True):
            sbs.send(ue, m.CONTRIBUTION, reward_gbps)


class RewardedGame(Game):
    """A game without the paper's controller: each UE explores for itself."""

    scalars = 0

    def own_exploration(self, seed: int, episode: int) -> Floats:
        rngs = (stream(seed, "own exploration", episode, ue) for ue in range(self.network.ue_count))
        uniforms = np.column_stack([rng.random(self.network.superframes) for rng in rngs])
        return uniforms / max(self.training.epsilon(episode), 1e-300)


class RewardedLanes(Lanes):
    def __init__(self, deployment: Deployment, draws: Draws, game: RewardedGame, episode: int):
        super().__init__(deployment, draws, game.lane_count)
        options = game.scheme_options
        self.scalars = np.zeros((game.lane_count, deployment.ue_count, 0), np.float32)
        self._game, self._picks = game, game.own_exploration(deployment.scenario.seed, episode)
        self._granter = Granter(game.network, options.floor_blocks, options.limit_to_l_max)
        self._sitting_out_gbps = sitting_out_gbps(game.network, options.sit_out_penalty)

    def explore(self, links: Ints) -> tuple[Any, Ints, Ints]:
        picks = self._picks[self.superframes]
        options, levels = np.divmod(self._game.random_actions(links, picks), self._game.levels)
        return picks < 1, options, levels

    def _feed_snr(self, superframes: Ints) -> Floats:
        """By (lane, cell): the SNR that the cell measures on the link that feeds it."""
        if not self.draws.mesh:
            return self.draws.backhaul_snr[superframes]
        cells = np.arange(self.deployment.cell_count)
        snr = self.draws.mesh.snr[superframes[:, None], cells, np.take(self.routes.parents, cells)]
        return np.where(self.deployment.relaying.is_donor()[cells], FIBRE_SNR, snr.clip(NO_SNR))

    def _serve(
        self, rewards_gbps: Floats, admitted: tuple[Ints, ...], alone_gbps: Floats, heir_gbps: Any
    ) -> Outcome:
        """Grant the blocks, work out the rewards, and carry the data.

        `admitted` has three arrays: the lane, UE and SBS of each admitted UE, in the order of the
        lanes.
        """
        (lane, ue, sbs), granter, network = admitted, self._granter, self._game.network
        snr, cell = self.draws.backhaul_snr[self.superframes], sbs + network.sbs_count * lane
        granted, self.prices_gbps = np.zeros(len(ue), int), np.zeros(len(snr))
        edges = np.searchsorted(lane, np.arange(len(snr) + 1))
        for k in np.unique(lane):
            own = slice(edges[k], edges[k + 1])
            grants = Paths(network, granter, self.routes, snr[k]).grant(sbs[own], alone_gbps[own])
            granted[own], self.prices_gbps[k] = grants.blocks, grants.price_gbps
        snr = self._feed_snr(self.superframes)
        loads, totals_gbps = np.bincount(cell)[cell], np.bincount(cell, alone_gbps)[cell]
        rewards_gbps[lane, ue] = granter.contributions_gbps(
            loads, totals_gbps, alone_gbps, snr[lane, sbs], self.prices_gbps[lane], heir_gbps
        )
        return Outcome(rewards_gbps, self._carry(lane, ue, sbs, granted), np.ones(len(snr), bool))
