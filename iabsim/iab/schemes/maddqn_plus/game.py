"""The game of `maddqn-plus`: a UE scores its strongest cells by what the other UEs do there."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from iabsim.arrays import Arrays, Floats, Ints
from iabsim.iab import messages as m
from iabsim.iab.agents.ddqn import Ddqn, DdqnTeam
from iabsim.iab.agents.game import Game
from iabsim.iab.agents.lanes import Lanes, Outcome
from iabsim.iab.nodes.network import Network
from iabsim.iab.rules import cell_admits
from iabsim.iab.schemes.maddqn_plus.contributions import (
    RewardedGame,
    RewardedLanes,
    sitting_out_gbps,
)
from iabsim.iab.schemes.maddqn_plus.memory import (
    CANDIDATES,
    FEATURES,
    LINK_BYTES,
    PERIOD,
    CellMemory,
    in_steps,
)
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.learning.settings import Inputs, LearnerSettings
from iabsim.radio.units import to_db
from iabsim.system.agent import Brief, Team

if TYPE_CHECKING:
    from iabsim.learning.networks import QNetwork


class ScoringGame(RewardedGame):
    """An option is one of the UE's strongest cells, called a candidate.

    At level 0 the UE asks that cell in any case, and at level 1 it yields to a stronger UE. Its
    reward is what it adds to the cell: see `Granter.contributions_gbps`.
    """

    width = packed_bytes = CANDIDATES * FEATURES
    levels = 2
    shortest_lane_superframes = 5 * PERIOD  # a UE's memory of the cells must have time to fill

    def __init__(self, network: Network, options: Any) -> None:
        super().__init__(network, options)
        self.layer_sizes = [FEATURES, *self.training.hidden, self.levels]
        # To bit/s/Hz, as the features are, so that a score means the same in every network.
        self.reward_scale = 1 / network.access_ghz

    def q_network(self) -> QNetwork:
        from iabsim.learning.networks import ScoringNetwork  # imports torch

        waiting_gbps = sitting_out_gbps(self.network, self.scheme_options.sit_out_penalty)
        waiting = waiting_gbps * self.reward_scale
        return ScoringNetwork(FEATURES, self.training.hidden, CANDIDATES, self.levels, waiting)

    def settings(self) -> LearnerSettings:
        """No discount or centring, since a score is compared with the reward for sitting out."""
        return replace(super().settings(), discount=0.0, centred=False)

    def encode(self, links: Ints, scalars: Floats) -> Inputs:
        values = links.reshape(*links.shape[:2], CANDIDATES, FEATURES)
        return Inputs(values * np.float32(4 / 255) - 1.2, values[..., 0])  # roughly centred

    def random_actions(self, links: Ints, picks: Floats) -> Ints:
        """Sitting out is never explored, since a UE knows what it is worth."""
        heard = np.count_nonzero(links[..., ::FEATURES], -1)
        options = np.where(heard, np.minimum(picks, 1) * heard, CANDIDATES)
        return (options * self.levels).astype(int)

    def lanes(self, deployment: Deployment, draws: Draws, episode: int) -> Lanes:
        return ScoringLanes(deployment, draws, self, episode)

    def shape(self) -> dict[str, Any]:
        return {f"training.{name}": getattr(self.training, name) for name in ("network", "hidden")}

    def table_bytes(self) -> int:
        return LINK_BYTES * self.lane_count * self.network.ue_count * self.network.sbs_count


class ScoringDdqn(Ddqn):
    """One UE's agent. It reads and writes only its own row of the team's memory."""

    def __init__(self, team: ScoringTeam, ue: int) -> None:
        super().__init__(team, ue)
        self._memory, self._own = team.memory, (0, ue)

    @staticmethod
    def game(network: Network, options: Any) -> Game:
        return ScoringGame(network, options)

    @classmethod
    def team(cls, brief: Brief) -> Team:
        return ScoringTeam(cls, brief)

    def measure(self, sinr: Floats) -> int:
        """Returns the observation, which is filled in when the first UE chooses."""
        self._memory.sinr[self._own] = sinr
        return self._next_row()

    def sbs_of(self, candidate: int) -> int:
        return self._memory.cells.item(*self._own, candidate)

    def note_answer(self, superframe: int, sbs: int) -> None:
        self._memory.asked[*self._own, superframe % PERIOD] = sbs

    def hear(self, histories: Sequence[Any], prices: Sequence[Any]) -> None:
        if histories:
            senders, snr_db, askers = zip(*histories, strict=True)
            links, entries = (*self._own, np.array(senders)), b"".join(askers)
            self._memory.new_snr_db[links] = snr_db
            self._memory.histories[links] = np.frombuffer(entries, np.uint8).reshape(-1, PERIOD, 3)
        for price in prices:
            self._memory.new_price_gbps[self._own] = price.price_gbps


class ScoringTeam(DdqnTeam):
    def __init__(self, agent_type: type[Ddqn], brief: Brief) -> None:
        super().__init__(agent_type, brief)
        self._network_in = brief.network

    def agents(self, stage: str, episode: int) -> list[Ddqn]:
        self.memory, self._superframe = CellMemory(self._network_in(stage, episode), 1), 0
        return super().agents(stage, episode)

    def choose(self, row: int) -> list[int]:
        self.lived.links[0, row] = self.lived.links[0, -1] = self.memory.observe(self._superframe)
        self._superframe += 1
        return super().choose(row)

    def restore(self, state: Arrays) -> None:
        """If the number of UEs differs from the N in training, UE i gets the weights of i mod N."""
        ues = np.arange(self.game.network.ue_count)
        if (trained := len(state["weights.0"])) != len(ues):
            state = {k: v[ues % trained] for k, v in state.items() if k.startswith("weights.")}
        super().restore(state)


class ScoringLanes(RewardedLanes):
    def __init__(self, deployment: Deployment, draws: Draws, game: ScoringGame, episode: int):
        super().__init__(deployment, draws, game, episode)
        self.memory = CellMemory(game.network, game.lane_count)
        self._history = np.zeros((game.lane_count * deployment.cell_count, PERIOD, 3), np.uint8)
        self._period_prices_gbps = np.zeros((game.lane_count, PERIOD))
        self._step = 0

    def observe(self) -> Ints:
        self.memory.sinr[:] = self.draws.sinr[self.superframes]
        return self.memory.observe(self._step)

    def step(self, option: Ints, level: Ints) -> Outcome:
        network, memory, slot = self._game.network, self.memory, self._step % PERIOD
        lane, ue = (option < CANDIDATES).nonzero()
        sbs = memory.cells[lane, ue, option[lane, ue]]
        sinr_db = network.as_reported(to_db(memory.sinr[lane, ue, sbs]), m.SINR_DB)
        cell = sbs + network.sbs_count * lane
        order = np.lexsort((-sinr_db, cell))  # each cell's askers, strongest first
        lane, ue, sbs, cell = lane[order], ue[order], sbs[order], cell[order]
        alone_gbps = self._granter.access_alone_gbps(sinr_db[order].astype(float))
        first = np.searchsorted(cell, cell)
        place = np.arange(len(cell)) - first
        memory.asked[lane, ue, slot] = sbs
        entries, is_listed = self._history[:, slot], place < 2
        entries[:] = 0
        entries[:, 0] = np.bincount(cell, minlength=len(entries)).clip(max=255)
        entries[cell[is_listed], 1 + place[is_listed]] = in_steps(network, alone_gbps[is_listed])

        stays = (place == 0) | (level[lane, ue] == 0)
        heir_gbps, is_heir = np.zeros(len(cell)), (place == 1) & ~stays
        heir_gbps[first[is_heir]] = alone_gbps[is_heir]
        staying = stays.cumsum()
        taken = stays & cell_admits(staying - staying[first] + 1, network.max_ues_per_sbs)
        rewards_gbps = np.full(option.shape, np.nan)
        rewards_gbps[lane, ue] = self._sitting_out_gbps
        now, admitted = self.superframes, (lane[taken], ue[taken], sbs[taken])
        outcome = self._serve(rewards_gbps, admitted, alone_gbps[taken], heir_gbps[taken])
        self._period_prices_gbps[:, slot] = self.prices_gbps
        if slot == PERIOD - 1:
            self._broadcast(now)
        self._step += 1
        return outcome

    def _broadcast(self, now: Ints) -> None:
        """Do what the SBSs' and the MBS's broadcasts would do. A UE that is off misses them."""
        memory, is_on = self.memory, self.draws.ue_is_on[now]
        snr_db = self._game.network.as_reported(to_db(self._feed_snr(now)), m.SNR_DB)
        price_gbps = self._period_prices_gbps.mean(1)
        memory.histories[:] = self._history.reshape(len(now), 1, -1, PERIOD, 3)
        memory.new_snr_db[:] = np.where(is_on[..., None], snr_db[:, None], np.nan)
        memory.new_price_gbps[:] = np.where(is_on, price_gbps[:, None], np.nan)
