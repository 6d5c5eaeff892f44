"""Lines 17 to 22 of Algorithm 1: what each UE does with its own experience after an episode."""

import numpy as np

from iabsim.arrays import Arrays, Floats, Ints
from iabsim.iab.agents.experience import Experience
from iabsim.iab.agents.game import Game, PaperGame
from iabsim.iab.schemes.maddqn.agent import EPISODE, OWN_GBPS
from iabsim.iab.schemes.maddqn.pricing import Pricing, refusals
from iabsim.kernel.streams import stream
from iabsim.learning.dqn import Learner
from iabsim.learning.networks import DenseNetwork, FactoredNetwork, QNetwork
from iabsim.learning.replay import Replay
from iabsim.learning.settings import LearnerSettings, decayed_rate


class Trainer:
    def __init__(self, game: Game) -> None:
        self.game = game
        self._network = network = game.network
        self._training = training = game.training
        ues, is_paper_game = network.ue_count, isinstance(game, PaperGame)
        self.learner = Learner(
            self._q_network(),
            game.encode_packed,
            Replay(game.replay_rows),
            LearnerSettings(
                training.optimizer,
                training.discount,
                training.minibatch,
                double=True,
                centred=training.reward_baseline,
                device=training.device,
                dtype=training.dtype,
            ),
            [stream(network.scenario.seed, "weights", ue) for ue in range(ues)],
        )
        # The episode and epsilon that each UE heard last; testing keeps them.
        self.fingerprints = np.zeros((ues, 2), np.float32)

        # How much of a UE's own throughput is in its reward, directly and through the total.
        self._own_weight = 1.0
        if is_paper_game:
            self._own_weight = training.selfishness + (1 - training.selfishness) / ues
        self._reward_scale = 1.0
        if training.inputs == "scaled":
            self._reward_scale = game.reward_size * ues / (self._own_weight * game.typical_gbps)
        self._has_baseline = is_paper_game and training.reward_baseline
        self.pricing = None
        can_overdraw = ues * network.max_blocks_per_ue > network.blocks
        if is_paper_game and training.block_price and can_overdraw:
            block_gbps = game.typical_gbps / network.blocks
            block_reward = self._reward_scale * self._own_weight * block_gbps
            self.pricing = Pricing(network, block_gbps, block_reward)

    def _q_network(self) -> QNetwork:
        game, hidden, cells = self.game, self._training.hidden, self.game.options
        if self._training.network == "dense":
            return DenseNetwork(game.features, hidden, cells * game.levels)
        return FactoredNetwork(game.features, hidden, cells, game.basis())

    def policy(self, links: Ints, scalars: Floats) -> Ints:
        return self.learner.best_actions(self.game.encode(links, scalars))

    def learn(self, experience: Experience, episode: int) -> float | None:
        """Returns the UEs' mean squared TD error, if any had something to learn from."""
        training, own = self._training, experience.by_ue()
        self.fingerprints = own.scalars[:, -1, EPISODE:].copy()
        rewards_gbps = own.rewards_gbps
        if self._has_baseline:
            rewards_gbps = rewards_gbps - self._baseline_gbps(own)
        if self.pricing:
            # The price answers for refusals. Replayed, they would punish whatever was greedy then.
            rewards_gbps = np.where(refusals(own, self.game.levels), np.nan, rewards_gbps)
        self.learner.replay.add(
            {
                "links": self.game.pack(own.links),
                "scalars": own.scalars[..., : self.game.scalars],
                "action": own.actions,
                "reward": (rewards_gbps * self._reward_scale).astype(np.float32),
            }
        )
        if self.pricing:
            self.learner.write_weight(-1, self.pricing.costs(own, episode))

        progress = episode / training.episodes
        rate = decayed_rate(training.learning_rate, training.learning_rate_decay_share, progress)
        has_news = np.count_nonzero(~np.isnan(rewards_gbps), axis=1) > 0
        rng = stream(self._network.scenario.seed, "minibatches", episode)
        errors = self.learner.learn(has_news.tolist(), training.updates_per_episode, rate, rng)
        if (episode + 1) % training.target_every_episodes == 0:
            self.learner.copy_to_target()
        return float(errors[has_news].mean()) if has_news.any() else None

    def _baseline_gbps(self, own: Experience) -> Floats:
        """What the other UEs add to the reward on average, in the same mode and episode.

        All UEs explore together, so that part is far larger in greedy superframes, and whichever
        action happened to be greedy would get the credit. Rejections and refusals are left out of
        the mean, so they keep their penalty even when they are all there is.
        """
        own_gbps = np.roll(own.scalars[..., OWN_GBPS], -1, 1)
        others_gbps = own.rewards_gbps - self._own_weight * own_gbps
        baseline_gbps = np.zeros(own_gbps.shape)
        for in_mode in (own.explored, ~own.explored):
            counted = in_mode & (own.rewards_gbps > 0)
            mean_gbps = others_gbps.sum(1, where=counted) / np.maximum(counted.sum(1), 1)
            baseline_gbps += in_mode * mean_gbps[:, None]
        return baseline_gbps

    def state(self, to_resume: bool) -> Arrays:
        prices = self.pricing.state() if self.pricing else {}
        return {"fingerprints": self.fingerprints} | prices | self.learner.state(to_resume)

    def restore(self, state: Arrays) -> None:
        self.fingerprints = state["fingerprints"]
        if self.pricing:
            self.pricing.restore(state)
        self.learner.restore(state)
