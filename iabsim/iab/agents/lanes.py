"""The games without messages, in parallel lanes, on the same rules and draws as the emulator."""

from typing import NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.agents.ddqn import Policy
from iabsim.iab.agents.experience import Experience
from iabsim.iab.agents.game import CellGame, Game
from iabsim.iab.nodes.rules import (
    NO_CELL,
    allocated_share,
    backhaul_admits,
    cell_admits,
    draw_exploration,
    draw_own_exploration,
    reward_gbps,
)
from iabsim.iab.schemes.grants import access_alone_gbps, contributions_gbps, grant_blocks
from iabsim.iab.schemes.maddqn.agent import BETA, EPISODE, OWN_GBPS, SCALARS, TOTAL_GBPS
from iabsim.iab.world.deployment import Network
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.rates import Allocation, note_handovers, small_cell_rates
from iabsim.radio.units import to_db


class Outcome(NamedTuple):
    rewards_gbps: Floats  # by (lane, UE); NaN for a UE that took no part
    throughput_gbps: Floats  # by lane
    is_effective: Bools


class Lanes:
    """Lane k plays the k-th of `lanes` equal parts of the draws, as an episode of its own."""

    def __init__(self, network: Network, draws: Draws, lanes: int) -> None:
        self.network = network
        self.draws = draws
        self.superframes = np.arange(lanes) * (len(draws.states) // lanes)  # where each lane is
        self.scalars = np.zeros((lanes, network.ue_count, SCALARS), np.float32)
        self._last_cell = np.full((lanes, network.ue_count), NO_CELL)

    def _carry(self, lane: Ints, ue: Ints, sbs: Ints, blocks: Ints) -> Floats:
        """Throughput by (lane, UE) for these attachments. Every lane then moves on a superframe."""
        handed_over = note_handovers(self._last_cell, (lane, ue), sbs)
        share = blocks / self.network.blocks
        allocation = Allocation(self.superframes[lane], ue, sbs, share, handed_over)
        own_gbps = np.zeros(self._last_cell.shape)
        own_gbps[lane, ue] = small_cell_rates(self.network, self.draws, allocation).throughput_gbps
        self.superframes = self.superframes + 1
        return own_gbps


class PaperLanes(Lanes):
    """The game of Section IV-A."""

    def __init__(self, network: Network, draws: Draws, lanes: int) -> None:
        super().__init__(network, draws, lanes)
        self.links: Ints = np.zeros((lanes, network.ue_count, network.sbs_count), np.uint8)

    def observe(self) -> Ints:
        """The link states by (lane, UE, SBS); the rest of the observation is in `scalars`."""
        self.is_on = self.draws.is_on[self.superframes, -self.network.ue_count :]
        states = self.draws.states[self.superframes]
        if self.network.scenario.control.link_states == "on-change":
            np.copyto(states, self.links, where=~self.is_on[..., None])  # off, it hears no change
        self.links = states
        return self.links

    def step(self, sbs: Ints, blocks: Ints) -> Outcome:
        """Play one superframe. Both arguments are by (lane, UE); NO_CELL sits it out."""
        network = self.network
        asks = self.is_on & (sbs != NO_CELL)
        cell = sbs + network.sbs_count * np.arange(len(sbs))[:, None]
        requesters = np.bincount(cell[asks], minlength=len(sbs) * network.sbs_count)[cell]
        admitted = asks & cell_admits(requesters, network.max_ues_per_sbs)
        demanded = (blocks * admitted).sum(1)
        is_granted = backhaul_admits(demanded, network.blocks)

        lane, ue = admitted.nonzero()
        own_gbps = self._carry(lane, ue, sbs[admitted], blocks[admitted] * is_granted[lane])
        total_gbps = own_gbps.sum(1, keepdims=True)
        self.scalars[..., OWN_GBPS] = own_gbps
        np.copyto(self.scalars[..., TOTAL_GBPS], total_gbps, "same_kind", self.is_on)
        beta = allocated_share(demanded, network.blocks)[:, None]
        np.copyto(self.scalars[..., BETA], beta, "same_kind", self.is_on)
        selfishness = network.scenario.training.selfishness
        rewards = reward_gbps(admitted, own_gbps, total_gbps, network.ue_count, selfishness)
        is_effective = is_granted & (admitted == asks).all(1)
        return Outcome(np.where(asks, rewards, np.nan), total_gbps[:, 0], is_effective)


class CellLanes(Lanes):
    """The game of `maddqn-plus`."""

    def __init__(self, network: Network, draws: Draws, lanes: int) -> None:
        super().__init__(network, draws, lanes)
        self._sitting_out_gbps = CellGame(network).sitting_out_gbps

    def observe(self) -> Ints:
        return CellGame.link_values(self.draws.sinr[self.superframes])

    def step(self, sbs: Ints, blocks: Ints) -> Outcome:
        """`blocks` is not read: the MBS decides them."""
        network, lanes = self.network, len(sbs)
        sinrs, sits_out = self.draws.sinr[self.superframes], sbs == network.sbs_count
        sinr = np.take_along_axis(sinrs, sbs[..., None] % network.sbs_count, 2)[..., 0] * ~sits_out
        lane, ue = sinr.nonzero()
        # Each cell takes its strongest askers.
        cell = sbs[lane, ue] + network.sbs_count * lane
        order = np.lexsort((-sinr[lane, ue], cell))
        place = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
        taken = order[cell_admits(place + 1, network.max_ues_per_sbs)]
        lane, ue, cell = lane[taken], ue[taken], cell[taken]

        chosen, snr = sbs[lane, ue], self.draws.backhaul_snr[self.superframes]
        alone_gbps = access_alone_gbps(network, to_db(sinr[lane, ue]).astype(float))
        granted, prices_gbps = np.zeros(len(ue), int), np.zeros(lanes)
        edges = np.searchsorted(lane, np.arange(lanes + 1))
        for k in np.unique(lane):
            own = slice(edges[k], edges[k + 1])
            granted[own], prices_gbps[k], _ = grant_blocks(
                network, chosen[own], alone_gbps[own], snr[k], network.floor_blocks
            )
        loads, totals_gbps = np.bincount(cell)[cell], np.bincount(cell, alone_gbps)[cell]
        rewards_gbps = np.where(sits_out & sinrs.any(2), self._sitting_out_gbps, np.nan)
        rewards_gbps[lane, ue] = contributions_gbps(
            network, loads, totals_gbps, alone_gbps, snr[lane, chosen], prices_gbps[lane]
        )
        own_gbps = self._carry(lane, ue, chosen, granted)
        return Outcome(rewards_gbps, own_gbps.sum(1), np.ones(lanes, bool))


def play_episode(
    game: Game, draws: Draws, policy: Policy, episode: int, fingerprints: Floats
) -> tuple[Experience, Floats, Bools]:
    """Lines 4 to 16 of Algorithm 1. Also returns each superframe's throughput and effectiveness."""
    network, lanes = game.network, game.training.lane_count
    explores_alone = isinstance(game, CellGame)
    playing = (CellLanes if explores_alone else PaperLanes)(network, draws, lanes)
    if explores_alone:
        ues = range(network.ue_count)
        picks = np.column_stack([draw_own_exploration(network, episode, ue) for ue in ues])
    else:
        exploration = draw_exploration(network, episode)
    playing.scalars[..., EPISODE:] = fingerprints
    experience, outcomes = Experience.blank(network, lanes, game.options), []

    for step in range(experience.actions.shape[1] - 1):
        now, links = playing.superframes, playing.observe()
        if explores_alone:
            explores = picks[now] < 1
            heard = (links > 0).cumsum(2)
            random_sbs = (heard > picks[now, :, None] * heard[..., -1:]).argmax(2)
            random_blocks = np.zeros_like(random_sbs)
        else:
            explores = np.broadcast_to(exploration.explores[now, None], links.shape[:2])
            random_sbs, random_blocks = exploration.sbs[now], exploration.blocks[now]
            is_on = draws.is_on[now, -network.ue_count :]
            playing.scalars[is_on, EPISODE:] = episode, game.training.epsilon(episode)
        experience.links[:, step], experience.scalars[:, step] = links, playing.scalars

        actions = np.zeros(links.shape[:2], np.int64)
        if len(asked := np.flatnonzero(~explores.all(1))):
            seen = links[asked].swapaxes(0, 1), playing.scalars[asked].swapaxes(0, 1)
            actions[asked] = policy(*seen).T
        sbs = np.where(explores, random_sbs, actions // game.levels)
        blocks = np.where(explores, random_blocks, actions % game.levels)
        outcomes.append(playing.step(sbs, blocks))
        rewards_gbps = experience.rewards_gbps[:, step] = outcomes[-1].rewards_gbps
        is_known = ~np.isnan(rewards_gbps)
        experience.actions[:, step] = is_known * (sbs * game.levels + blocks)
        experience.explored[:, step] = is_known & explores

    experience.links[:, -1], experience.scalars[:, -1] = links, playing.scalars
    _, throughput_gbps, is_effective = map(np.concatenate, zip(*outcomes, strict=True))
    return experience, throughput_gbps, is_effective
