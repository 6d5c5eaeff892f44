"""Lines 17 to 22 of Algorithm 1: what each UE does with its own experience after an episode."""

import numpy as np

from iabsim.iab.agents.agent import BETA, EPISODE, OWN_GBPS
from iabsim.iab.agents.experience import Experience
from iabsim.iab.agents.game import Game, PaperGame
from iabsim.kernel.streams import stream
from iabsim.learning.dqn import Learner
from iabsim.learning.networks import DenseNetwork, FactoredNetwork, QNetwork
from iabsim.learning.replay import Replay
from iabsim.learning.settings import Arrays, LearnerSettings, linear_decay
from iabsim.radio.units import Bools, Floats, Ints

REWARD_SCALE = 10.0  # per typical per-UE throughput, under a reward baseline
PRICE_GAIN = 0.5


class Trainer:
    def __init__(self, game: Game) -> None:
        self.game = game
        self._network = network = game.network
        self._training = training = game.training
        q_network: QNetwork
        if training.network == "dense":
            q_network = DenseNetwork(
                game.features, training.hidden, network.sbs_count * game.levels
            )
        else:
            q_network = FactoredNetwork(
                game.features, training.hidden, network.sbs_count, game.basis()
            )
        steps = training.superframes_per_episode // training.lane_count
        self.learner = Learner(
            q_network,
            game.encode_packed,
            Replay(
                min(training.replay, training.episodes * training.superframes_per_episode)
                * (steps + 1)
                // steps
                + 1
            ),
            LearnerSettings(
                training.optimizer,
                training.discount,
                training.minibatch,
                double=True,
                device=training.device,
                dtype=training.dtype,
            ),
            [stream(network.scenario.seed, "weights", ue) for ue in range(network.ue_count)],
        )
        # The episode and epsilon that each UE heard last; testing keeps them.
        self.fingerprints = np.zeros((network.ue_count, 2), np.float32)
        self._prices = np.zeros(network.ue_count, np.float32)

    def policy(self, links: Ints, scalars: Floats) -> Ints:
        return self.learner.best_actions(self.game.encode(links, scalars))

    def learn(self, experience: Experience, episode: int) -> float | None:
        """Returns the UEs' mean squared TD error, if any had something to learn from."""
        training, own = self._training, experience.by_ue()
        is_known = ~np.isnan(own.rewards_gbps)
        self.fingerprints = own.scalars[:, -1, EPISODE:].copy()
        self.learner.replay.add(
            {
                "links": self.game.pack(own.links),
                "scalars": own.scalars[..., : self.game.scalars],
                "action": own.actions,
                "reward": self._rewards_to_learn(own, is_known),
            }
        )
        if isinstance(self.game, PaperGame) and training.refusal_target < 1:
            self._adjust_prices(own, is_known & ~own.explored)

        rate = training.learning_rate
        if share := training.learning_rate_decay_share:
            rate = linear_decay(rate, 0, (episode / training.episodes - 1 + share) / share)
        has_news = is_known.any(1)
        rng = stream(self._network.scenario.seed, "minibatches", episode)
        errors = self.learner.learn(has_news.tolist(), training.updates_per_episode, rate, rng)
        if (episode + 1) % training.target_every_episodes == 0:
            self.learner.copy_to_target()
        return float(errors[has_news].mean()) if has_news.any() else None

    def _rewards_to_learn(self, own: Experience, is_known: Bools) -> Floats:
        """Take off what the other UEs add to the reward on average, in the same mode.

        All UEs explore together, so that part is far larger in greedy superframes, and whichever
        action happened to be greedy would get the credit. Rejections and refusals are left out of
        the mean, so they keep their penalty even when they are all there is.
        """
        rewards_gbps = own.rewards_gbps
        if not self._training.reward_baseline:
            return rewards_gbps
        ues, selfishness = self._network.ue_count, self._training.selfishness
        if isinstance(self.game, PaperGame):
            own_weight = selfishness + (1 - selfishness) / ues
            others_gbps = rewards_gbps - own_weight * np.roll(own.scalars[..., OWN_GBPS], -1, 1)
            for in_mode in (own.explored, ~own.explored):
                counted = in_mode & (rewards_gbps > 0)
                mean_gbps = others_gbps.sum(1, where=counted) / np.maximum(counted.sum(1), 1)
                rewards_gbps = rewards_gbps - in_mode * mean_gbps[:, None]
            scale = REWARD_SCALE
        else:
            scale = 1.0
        return (rewards_gbps * (scale * ues / self.game.typical_gbps)).astype(np.float32)

    def _adjust_prices(self, own: Experience, is_greedy: Bools) -> None:
        is_refused = is_greedy & (np.roll(own.scalars[..., BETA], -1, 1) == 0)
        greedy = is_greedy.sum(1)
        excess = (is_refused.sum(1) - self._training.refusal_target * greedy) / (greedy + 50)
        self._prices = np.maximum(self._prices + PRICE_GAIN * excess / self.game.levels, 0).astype(
            np.float32
        )
        self.learner.write_weight(-1, self._prices)

    def state(self, to_resume: bool) -> Arrays:
        own = {"fingerprints": self.fingerprints, "prices": self._prices}
        return own | self.learner.state(to_resume)

    def restore(self, state: Arrays) -> None:
        self.fingerprints, self._prices = state["fingerprints"], state["prices"]
        self.learner.restore(state)
