"""How the UEs of `maddqn` train the steady network, whose Q-values choose the cell and blocks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from iabsim.arrays import Arrays, Bools, Floats, Ints
from iabsim.iab.agents.experience import Experience
from iabsim.iab.nodes.network import Network
from iabsim.iab.schemes.maddqn.agent import BETA
from iabsim.iab.schemes.maddqn.game import PaperGame
from iabsim.iab.world.draws import LOS

if TYPE_CHECKING:
    from iabsim.learning.dqn import Learner
    from iabsim.learning.narrowing import NarrowingLearner
    from iabsim.learning.steady import SteadyNetwork

MOST_REFUSED = 0.01  # an episode's weights are kept only if a smaller share was refused
# A lost request lowers beta, and a lost beta may leave the 1 of an exploring superframe in place.
# This quantile avoids both.
BETA_QUANTILE = 0.9


class SteadyGame(PaperGame):
    """Keeps the weights for blocks from a good late episode, for use in the evaluation.

    Learning the risk takes refusals, so the total demand keeps crossing L, and may end above it.
    Each UE therefore keeps its weights from a late episode in which the total fitted best. It
    judges by refusals and beta, which are constant within an episode, unlike the throughput. So UEs
    that missed some feedback still pick the same episode, with no further message.
    """

    def __init__(self, network: Network, options: Any) -> None:
        super().__init__(network, options)
        self._kept: Arrays = {
            "kept_weights": np.zeros((network.ue_count, 1, 2), np.float32),
            "kept_beta": np.full(network.ue_count, np.nan),  # NaN until a UE has kept any
            "others_gbps": np.zeros((2, network.ue_count)),  # by mode
        }

    def q_network(self) -> SteadyNetwork:
        from iabsim.learning.steady import SteadyNetwork  # imports torch

        # Of one donor's blocks, since most of the UEs may well be behind the same one.
        fair_shares = np.arange(self.levels) * self.network.ue_count / self.network.blocks
        hidden = self.training.hidden
        return SteadyNetwork(self.features, hidden, self.options, LOS + 1, fair_shares)

    def learner(self, rngs: Sequence[np.random.Generator]) -> Learner:
        from iabsim.learning.narrowing import NarrowingLearner  # imports torch

        settings = replace(self.settings(), centred=False)  # it centres its errors instead
        return NarrowingLearner(self.q_network(), self, self.replay(), settings, rngs)

    def best_actions(self, learner: NarrowingLearner, links: Ints, scalars: Floats) -> Ints:
        return learner.choose(links, scalars)

    def table_bytes(self) -> int:
        """Each UE's gain and risk at every level, and their gradients."""
        return 40 * self.network.ue_count * self.levels

    def replay_columns(self, own: Experience) -> Arrays:
        marks = {"greedy": _greedy(own), "refused": self._refused(own)}
        return super().replay_columns(own) | marks

    def _usual_gbps(self, mode: int, others_gbps: Floats, counted: Bools) -> Floats:
        """A wholly refused episode must cost what the others used to add, too."""
        usual_gbps = self._kept["others_gbps"][mode]
        np.copyto(usual_gbps, super()._usual_gbps(mode, others_gbps, counted), where=counted.any(1))
        return usual_gbps

    def review(self, own: Experience, episode: int, learner: Learner) -> None:
        super().review(own, episode, learner)
        training, weights, kept = self.training, learner.read_weights()[-1], self._kept
        # Until the step size falls, keep the newest weights, even if older ones filled more.
        is_late = episode > (1 - training.learning_rate_decay_share) * training.episodes
        betas, is_greedy = np.roll(own.scalars[..., BETA], -1, 1), _greedy(own)
        for ue in np.flatnonzero(self._refused(own).sum(1) < MOST_REFUSED * is_greedy.sum(1)):
            beta = np.quantile(betas[ue, is_greedy[ue]], BETA_QUANTILE)
            if not (is_late and beta < kept["kept_beta"][ue]):
                kept["kept_weights"][ue], kept["kept_beta"][ue] = weights[ue], beta

    def conclude(self, learner: Learner) -> None:
        has_none, last = np.isnan(self._kept["kept_beta"]), learner.read_weights()[-1]
        learner.write_weight(
            -1, np.where(has_none[:, None, None], last, self._kept["kept_weights"])
        )

    def state(self, to_resume: bool) -> Arrays:
        return super().state(to_resume) | (self._kept if to_resume else {})

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        self._kept = {name: state.get(name, values).copy() for name, values in self._kept.items()}


def _greedy(own: Experience) -> Bools:
    return ~np.isnan(own.rewards_gbps) & ~own.explored
