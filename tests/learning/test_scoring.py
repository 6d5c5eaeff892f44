"""The scoring network against one small network that is applied to each option in turn."""

from itertools import product

import numpy as np
import pytest

from iabsim.learning.dqn import Learner
from iabsim.learning.networks import ScoringNetwork
from iabsim.learning.replay import Replay
from iabsim.learning.settings import Inputs, LearnerSettings

AGENTS, ROWS, FEATURES, OPTIONS, LEVELS = 2, 60, 3, 4, 2
DECLINE = OPTIONS * LEVELS
RNG = np.random.default_rng(0)
INPUTS = Inputs(
    RNG.standard_normal((AGENTS, ROWS, OPTIONS, FEATURES), np.float32),
    RNG.integers(2, size=(AGENTS, ROWS, OPTIONS)),
)


def learner_of(declining):
    return Learner(
        ScoringNetwork(FEATURES, [6], OPTIONS, LEVELS, declining),
        lambda rows: Inputs(rows["features"], rows["categories"]),
        Replay(ROWS),
        LearnerSettings("adam", 0.0, 64, True),
        [np.random.default_rng(agent) for agent in range(AGENTS)],
    )


@pytest.mark.parametrize("declining", [-10.0, 0.2, 10.0])
def test_each_option_is_scored_alone_and_the_best_open_one_is_held_against_declining(declining):
    learner = learner_of(declining)
    actions = learner.best_actions(INPUTS)
    values = learner.q_values(INPUTS, actions)
    for agent, row in product(range(AGENTS), range(ROWS)):
        first, bias, second, last_bias = (weight[agent] for weight in learner.read_weights())
        scores = {DECLINE: declining}
        for option in np.flatnonzero(INPUTS.categories[agent, row]):
            hidden = np.maximum(first @ INPUTS.features[agent, row, option] + bias[0], 0)
            scores |= dict(enumerate(second @ hidden + last_bias[0], option * LEVELS))
        assert actions[agent, row] == max(scores, key=scores.get)
        assert values[agent, row] == pytest.approx(max(scores.values()), abs=1e-5)


def test_what_is_learned_of_one_option_holds_for_the_others():
    """Only the first option is ever taken, and it earns its first feature."""
    learner, rewards = learner_of(0.0), INPUTS.features[:, :, 0, 0].copy()
    rewards[:, -1] = np.nan
    taken = np.tile(np.arange(ROWS) % LEVELS, (AGENTS, 1))
    learner.replay.add(INPUTS._asdict() | {"action": taken, "reward": rewards})
    learner.learn([True] * AGENTS, 150, 0.03, np.random.default_rng(0))
    third = learner.q_values(INPUTS, 2 * LEVELS + taken)
    assert np.abs(third - INPUTS.features[:, :, 2, 0]).mean() < 0.1
