"""The game of `maddqn-plus`: its observation, exploration and reward, and its step in lanes."""

from typing import Any

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.agents.ddqn import Ddqn
from iabsim.iab.agents.game import Game, typical_gbps
from iabsim.iab.agents.lanes import Lanes, Outcome
from iabsim.iab.nodes.network import Network
from iabsim.iab.rules import best_askers
from iabsim.iab.schemes.grants import Granter
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.measurements import TOP_EFFICIENCY, whole_efficiencies
from iabsim.kernel.streams import stream
from iabsim.radio.units import to_db

SITTING_OUT = b"\x01"  # what a UE observes of its last option, which is always open


def sitting_out_gbps(network: Network, penalty: float) -> float:
    """The reward for it. A UE that would cost its cell more than this does better to wait."""
    return -penalty * typical_gbps(network) / network.ue_count


class CellGame(Game):
    """A UE observes each link's spectral efficiency, in whole bit/s/Hz. It picks an SBS or none,
    and is rewarded by what it adds to that cell: `Granter.contributions_gbps`."""

    link_bits = 4
    scalars = 0
    reward_size = 5.0
    levels = 1
    can_sit_out = True

    def link_features(self) -> Floats:
        return np.linspace(0, 1.5, TOP_EFFICIENCY + 1)[:, None]

    def basis(self) -> Floats:
        share = np.linspace(0, 1, TOP_EFFICIENCY + 1)[:, None]
        return np.hstack([share > 0, 3 * np.maximum(share - [0, 0.25, 0.5], 0)])[:, None]

    def own_exploration(self, seed: int, episode: int) -> Floats:
        rngs = (stream(seed, "own exploration", episode, ue) for ue in range(self.network.ue_count))
        uniforms = np.column_stack([rng.random(self.network.superframes) for rng in rngs])
        return uniforms / max(self.training.epsilon(episode), 1e-300)

    def lanes(self, deployment: Deployment, draws: Draws, lanes: int, episode: int) -> Lanes:
        return CellLanes(deployment, draws, lanes, self, episode)


class CellDdqn(Ddqn):
    game_type = CellGame


class CellLanes(Lanes):
    def __init__(
        self, deployment: Deployment, draws: Draws, lanes: int, game: CellGame, episode: int
    ):
        super().__init__(deployment, draws, lanes)
        options: Any = game.scheme_options
        self.scalars = np.zeros((lanes, deployment.ue_count, 0), np.float32)
        self._game, self._picks = game, game.own_exploration(deployment.scenario.seed, episode)
        self._granter = Granter(game.network, options.floor_blocks, options.limit_to_l_max)
        self._sitting_out_gbps = sitting_out_gbps(game.network, options.sit_out_penalty)

    def observe(self) -> Ints:
        links = whole_efficiencies(self.draws, self.superframes)
        return np.pad(links, [(0, 0), (0, 0), (0, 1)], constant_values=SITTING_OUT[0])

    def explore(self, links: Ints) -> tuple[Bools, Ints, Ints]:
        picks = self._picks[self.superframes]
        return picks < 1, self._game.random_actions(links, picks), np.zeros(picks.shape, int)

    def step(self, option: Ints, level: Ints) -> Outcome:
        """`level` is not read: the MBS decides the blocks."""
        network, granter, lanes = self._game.network, self._granter, len(option)
        sinrs, sits_out = self.draws.sinr[self.superframes], option == network.sbs_count
        sinr = (
            np.take_along_axis(sinrs, option[..., None] % network.sbs_count, 2)[..., 0] * ~sits_out
        )
        lane, ue = sinr.nonzero()
        cell = option[lane, ue] + network.sbs_count * lane
        order = np.lexsort((-sinr[lane, ue], cell))  # as the SBSs list their UEs to the MBS
        taken = order[best_askers(cell, sinr[lane, ue], network.max_ues_per_sbs)[order]]
        lane, ue, cell = lane[taken], ue[taken], cell[taken]

        sbs, snr = option[lane, ue], self.draws.backhaul_snr[self.superframes]
        alone_gbps = granter.access_alone_gbps(to_db(sinr[lane, ue]).astype(float))
        granted, prices_gbps = np.zeros(len(ue), int), np.zeros(lanes)
        edges = np.searchsorted(lane, np.arange(lanes + 1))
        for k in np.unique(lane):
            own = slice(edges[k], edges[k + 1])
            granted[own], prices_gbps[k], _ = granter.grant(sbs[own], alone_gbps[own], snr[k])
        loads, totals_gbps = np.bincount(cell)[cell], np.bincount(cell, alone_gbps)[cell]
        rewards_gbps = np.where(sits_out & sinrs.any(2), self._sitting_out_gbps, np.nan)
        rewards_gbps[lane, ue] = granter.contributions_gbps(
            loads, totals_gbps, alone_gbps, snr[lane, sbs], prices_gbps[lane]
        )
        return Outcome(rewards_gbps, self._carry(lane, ue, sbs, granted), np.ones(lanes, bool))
