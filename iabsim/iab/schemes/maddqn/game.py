"""The game of Section IV-A: its observation, exploration and reward, and its step in lanes."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from iabsim.arrays import Arrays, Bools, Floats, Ints
from iabsim.iab.agents.experience import Experience
from iabsim.iab.agents.lanes import Lanes, Outcome
from iabsim.iab.agents.link_game import LinkGame
from iabsim.iab.nodes.network import Network
from iabsim.iab.rules import NO_CELL, NO_DONOR, allocated_share, backhaul_admits, cell_admits
from iabsim.iab.schemes.maddqn.agent import BETA, EPISODE, OWN_GBPS, TOTAL_GBPS
from iabsim.iab.schemes.maddqn.options import PaperOptions
from iabsim.iab.schemes.maddqn.pricing import Pricing, has_wired_cells, refusals
from iabsim.iab.world.channel import ExplorationStreams, exploration_streams
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import LOS, NLOS, Draws

if TYPE_CHECKING:
    from iabsim.learning.dqn import Learner


def reward_gbps(admitted: Any, own_gbps: Any, total_gbps: Any, ues: int, selfishness: float) -> Any:
    """Equation (27). After a refusal by the MBS both throughputs are zero, and so is the reward."""
    return admitted * (selfishness * own_gbps + (1 - selfishness) * total_gbps / ues)


class Exploration(NamedTuple):
    """The controller's draws for an episode."""

    explores: Bools  # by superframe
    sbs: Ints  # by (superframe, UE); NO_CELL if every SBS is full
    blocks: Ints


def draw_exploration(network: Network, episode: int, streams: ExplorationStreams) -> Exploration:
    """One coin a superframe; cells uniform within N_s; as many of L's blocks as l_max allows."""
    ues, superframes = network.ue_count, network.superframes
    explores = streams.mode.random(superframes) < network.training.epsilon(episode)
    sbs, blocks = np.zeros((2, superframes, ues), np.int64)
    count = int(explores.sum())
    sbs[explores] = _cells_within_capacity(network, count, streams.cells)
    slots = np.full(ues, network.max_blocks_per_ue)
    drawn_blocks = min(network.blocks, slots.sum())
    blocks[explores] = streams.blocks.multivariate_hypergeometric(slots, drawn_blocks, size=count)
    return Exploration(explores, sbs, blocks * (sbs != NO_CELL))


def _cells_within_capacity(network: Network, count: int, rng: np.random.Generator) -> Ints:
    cells = rng.integers(network.sbs_count, size=(count, network.ue_count))
    ordered, limit = np.sort(cells), network.max_ues_per_sbs
    is_overfull = (ordered[:, limit:] == ordered[:, :-limit]).any(1)
    for row in np.flatnonzero(is_overfull):
        # In a random order, each UE that finds its cell full draws again among those with room.
        room, open_cells = [limit] * network.sbs_count, list(range(network.sbs_count))
        drawn, redraws = cells[row].tolist(), rng.random(network.ue_count).tolist()
        for ue in rng.permutation(network.ue_count).tolist():
            if not open_cells:
                drawn[ue] = NO_CELL
                continue
            if not room[drawn[ue]]:
                drawn[ue] = open_cells[int(redraws[ue] * len(open_cells))]
            room[drawn[ue]] -= 1
            if not room[drawn[ue]]:
                open_cells.remove(drawn[ue])
        cells[row] = drawn
    return cells


class PaperGame(LinkGame):
    """A UE observes its link states, beta, R, R_i, the episode and epsilon. It picks an SBS and a
    number of blocks."""

    link_bits = 2
    scalars = 5
    reward_size = 2.3

    def __init__(self, network: Network, options: Any) -> None:
        ues, self.levels = network.ue_count, network.max_blocks_per_ue + 1
        # A UE's own throughput is in its reward directly, and through the total.
        self.own_weight = options.selfishness + (1 - options.selfishness) / ues
        super().__init__(network, options)
        # The episode and epsilon that each UE heard last, which the evaluation keeps.
        self.fingerprints: Floats = np.zeros((ues, 2), np.float32)
        self.pricing = None
        if options.block_price and ues * network.max_blocks_per_ue > network.blocks:
            block_gbps = self.typical_gbps / network.blocks
            self.pricing = Pricing(
                network, block_gbps, self.reward_scale * self.own_weight * block_gbps
            )

    def link_features(self) -> Floats:
        if self.training.inputs == "paper":
            return np.array([[1.0], [0.5], [0.0]])
        return np.eye(3)[:, [NLOS, LOS]]

    def scalar_scales(self) -> Floats:
        """Every recipe brings these near 1: fed in Gbit/s, they make the Q-values diverge."""
        scales = np.ones(self.scalars)
        scales[EPISODE] = 1 / max(self.training.episodes, 1)
        scales[TOTAL_GBPS] = 1 / self.typical_gbps
        scales[OWN_GBPS] = self.network.ue_count / self.typical_gbps
        return scales

    def basis(self) -> Floats:
        """For NLOS and for LOS: ramps that level off, as throughput does when blocks are added."""
        share = np.linspace(0, 1, self.levels)[:, None]
        ramps = np.minimum(share, np.linspace(0, 1, 5)[1:])
        basis = np.zeros((3, self.levels, 2, ramps.shape[1]))
        basis[NLOS, :, 0] = basis[LOS, :, 1] = ramps
        return basis.reshape(3, self.levels, -1)

    def shaped_gbps(self, own: Experience) -> Floats:
        rewards_gbps = own.rewards_gbps
        if self.training.reward_baseline:
            rewards_gbps = rewards_gbps - self._baseline_gbps(own)
        if self.pricing:
            # The price deals with refusals. In replay they would punish whatever was greedy then.
            rewards_gbps = np.where(refusals(own, self.network), np.nan, rewards_gbps)
        return rewards_gbps

    def _baseline_gbps(self, own: Experience) -> Floats:
        """What the other UEs add to the reward on average, in the same mode and episode.

        All UEs explore together, so that part is far larger in greedy superframes, and whichever
        action happened to be greedy would get the credit. Rejections and refusals are left out of
        the mean, so they keep their penalty even when they are all there is.
        """
        own_gbps = np.roll(own.scalars[..., OWN_GBPS], -1, 1)
        others_gbps = own.rewards_gbps - self.own_weight * own_gbps
        baseline_gbps = np.zeros(own_gbps.shape)
        is_granted = (own.rewards_gbps > 0) & ~self._refused(own)
        for mode, in_mode in enumerate((own.explored, ~own.explored)):
            counted = in_mode & is_granted
            baseline_gbps += in_mode * self._usual_gbps(mode, others_gbps, counted)[:, None]
        return baseline_gbps

    def _refused(self, own: Experience) -> Bools:
        """The steps that the MBS refused. It goes by the total, as a lost beta stays stale."""
        is_refused = np.roll(own.scalars[..., TOTAL_GBPS], -1, 1) == 0
        if self.network.has_queues:  # R is 0 too when no UE has data
            is_refused &= refusals(own, self.network)
        if has_wired_cells(self.network):
            is_refused |= refusals(own, self.network)
        return is_refused & ~own.explored & ~np.isnan(own.rewards_gbps)

    def _usual_gbps(self, mode: int, others_gbps: Floats, counted: Bools) -> Floats:
        return others_gbps.sum(1, where=counted) / np.maximum(counted.sum(1), 1)

    def review(self, own: Experience, episode: int, learner: Learner) -> None:
        self.fingerprints = own.scalars[:, -1, EPISODE:].copy()
        if self.pricing:
            learner.write_weight(-1, self.pricing.costs(own, episode))

    def lanes(self, deployment: Deployment, draws: Draws, episode: int) -> Lanes:
        playing = PaperLanes(deployment, draws, self.lane_count, self.scheme_options)
        playing.scalars[..., EPISODE:] = self.fingerprints
        streams = exploration_streams(deployment.scenario.seed, episode)
        playing.exploration = draw_exploration(self.network, episode, streams)
        playing.fingerprint = (episode, self.training.epsilon(episode))
        return playing

    def shape(self) -> dict[str, Any]:
        if self.scheme_options.network != "auto":
            return super().shape()
        return super().shape() | {"training.block_price": self.scheme_options.block_price}

    def state(self, to_resume: bool) -> Arrays:
        return {"fingerprints": self.fingerprints} | (self.pricing.state() if self.pricing else {})

    def restore(self, state: Arrays) -> None:
        self.fingerprints = state["fingerprints"]
        if self.pricing:
            self.pricing.restore(state)


class PaperLanes(Lanes):
    exploration: Exploration
    fingerprint: tuple[int, float]  # what the controller broadcasts

    def __init__(self, deployment: Deployment, draws: Draws, lanes: int, options: PaperOptions):
        super().__init__(deployment, draws, lanes)
        self._options = options
        self.links: Ints = np.zeros((lanes, deployment.ue_count, deployment.cell_count), np.uint8)
        self.scalars = np.zeros((lanes, deployment.ue_count, PaperGame.scalars), np.float32)

    def observe(self) -> Ints:
        self.is_on = self.draws.ue_is_on[self.superframes]
        states = self.draws.states[self.superframes]
        if self._options.link_states == "on-change":
            np.copyto(states, self.links, where=~self.is_on[..., None])  # off, it hears no change
        self.links = states
        return self.links

    def explore(self, links: Ints) -> tuple[Bools, Ints, Ints]:
        (explores, sbs, blocks), now = self.exploration, self.superframes
        self.scalars[self.is_on, EPISODE:] = self.fingerprint
        return np.broadcast_to(explores[now, None], links.shape[:2]), sbs[now], blocks[now]

    def step(self, option: Ints, level: Ints) -> Outcome:
        """An option of NO_CELL sits the superframe out."""
        sbs, blocks, scenario = option, level, self.deployment.scenario
        ues, cells, band = (
            self.deployment.ue_count,
            self.deployment.cell_count,
            scenario.backhaul.blocks,
        )
        asks = self.is_on & (sbs != NO_CELL)
        cell = sbs + cells * np.arange(len(sbs))[:, None]
        requesters = np.bincount(cell[asks], minlength=len(sbs) * cells)[cell]
        admitted = asks & cell_admits(requesters, scenario.access.max_ues_per_sbs)
        demanded = self._demanded_of_donors(sbs, blocks * admitted)
        is_granted = backhaul_admits(demanded, band)

        lane, ue = admitted.nonzero()
        own_gbps = self._carry(lane, ue, sbs[admitted], (blocks * is_granted)[admitted])
        total_gbps, beta = own_gbps.sum(1, keepdims=True), allocated_share(demanded, band)
        self.scalars[..., OWN_GBPS] = own_gbps
        np.copyto(self.scalars[..., TOTAL_GBPS], total_gbps, "same_kind", self.is_on)
        np.copyto(self.scalars[..., BETA], beta, "same_kind", self.is_on)
        rewards = reward_gbps(admitted, own_gbps, total_gbps, ues, self._options.selfishness)
        is_effective = ((admitted & is_granted) == asks).all(1)
        return Outcome(np.where(asks, rewards, np.nan), own_gbps, is_effective)

    def _demanded_of_donors(self, sbs: Ints, blocks: Ints) -> Ints:
        """By (lane, UE), or a shape that broadcasts to it: all the blocks asked of its donor."""
        if self.deployment.is_star:
            return blocks.sum(1, keepdims=True)
        donor = (
            np.take(self.routes.donors, sbs)
            + len(self.routes.donors) * np.arange(len(sbs))[:, None]
        )
        taken = blocks * (np.take(self.routes.pools, sbs) != NO_DONOR)
        return np.bincount(donor.ravel(), taken.ravel()).astype(int)[donor]
