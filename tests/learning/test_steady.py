"""The steady network against its formula, and what each kind of row may teach it."""

from itertools import product
from math import exp, sqrt

import numpy as np
import pytest

from iabsim.learning.replay import Replay
from iabsim.learning.settings import Inputs, LearnerSettings
from iabsim.learning.steady import SteadyLearner, SteadyNetwork

AGENTS, ROWS, FEATURES, OPTIONS, LEVELS = 3, 40, 4, 3, 9
SIZES = np.arange(LEVELS) / 5
USUAL_WORTH, RISK = 0, 1  # places in the last weight


def encode(rows):
    return Inputs(rows["features"], rows["categories"])


def experience(seed=1, **columns):
    rng = np.random.default_rng(seed)
    rows = {
        "features": rng.standard_normal((AGENTS, ROWS, FEATURES), np.float32),
        "categories": rng.integers(3, size=(AGENTS, ROWS, OPTIONS)),
        "action": rng.integers(OPTIONS * LEVELS, size=(AGENTS, ROWS)),
        "reward": rng.standard_normal((AGENTS, ROWS), np.float32),
        "greedy": np.tile(np.arange(ROWS) % 2 == 0, (AGENTS, 1)),
        "refused": np.tile(np.arange(ROWS) % 4 == 0, (AGENTS, 1)),
    }
    for name, values in columns.items():
        rows[name][:] = values
    rows["reward"][:, -1] = np.nan
    return rows


def learner_of(*episodes, scrambled=False):
    network = SteadyNetwork(FEATURES, [7], OPTIONS, 3, SIZES)
    rngs = [np.random.default_rng(agent) for agent in range(AGENTS)]
    settings = LearnerSettings("adam", 0.9, 32, True)
    learner = SteadyLearner(network, encode, Replay(2 * ROWS), settings, rngs)
    for layer, values in enumerate(learner.read_weights() if scrambled else ()):
        learner.write_weight(layer, rngs[0].normal(0, 0.5, values.shape).astype(np.float32))
    for rows in episodes:
        learner.replay.add(rows)
    return learner


def learn(learner, updates=3, seed=0):
    return learner.learn([True] * AGENTS, updates, 0.01, np.random.default_rng(seed))


def all_q_values(learner, inputs):
    actions = (np.full((AGENTS, ROWS), action) for action in range(OPTIONS * LEVELS))
    return np.stack([learner.q_values(inputs, each) for each in actions], -1)


def flat_weights(learner):
    """By agent. The risk is the last."""
    return np.hstack([weight.reshape(AGENTS, -1) for weight in learner.read_weights()])


def test_a_q_value_is_the_documented_sum():
    learner, rows = learner_of(scrambled=True), experience()
    q_values = all_q_values(learner, encode(rows)).reshape(AGENTS, ROWS, OPTIONS, LEVELS)
    for agent, row in product(range(AGENTS), range(10)):
        first, bias, second, last_bias, shared, own, logs = (
            weight[agent] for weight in learner.read_weights()
        )
        hidden = np.maximum(first @ rows["features"][agent, row] + bias[0], 0)
        value, *terms = second @ hidden + last_bias[0]
        worths = [
            exp(shared[0, category] + own[option, category] + 0.4 * terms[option]) * (category > 0)
            for option, category in enumerate(rows["categories"][agent, row])
        ]
        (usual, risk), best = np.exp(logs[0]), max(worths)
        expected = [
            [
                value + (worth - best) * sqrt(x) + best + usual * (sqrt(x) - 1) - risk * exp(x - 1)
                for x in SIZES
            ]
            for worth in worths
        ]
        np.testing.assert_allclose(q_values[agent, row], expected, 1e-4, 1e-4)


def test_the_choice_is_the_highest_q_value_of_all_and_its_level_ignores_the_state():
    learner, inputs = learner_of(experience(), scrambled=True), encode(experience(2))
    levels_seen = set()
    for seed in range(4):
        values, actions = all_q_values(learner, inputs), learner.best_actions(inputs)
        chosen = np.take_along_axis(values, actions[..., None], -1)[..., 0]
        np.testing.assert_allclose(chosen, values.max(-1), atol=1e-5)
        assert set((actions // LEVELS).flat) == set(range(OPTIONS))
        assert (actions % LEVELS == actions[:, :1] % LEVELS).all()
        levels_seen |= set((actions % LEVELS).flat)
        learn(learner, 20, seed)
    assert len(levels_seen) > 2


def test_a_refusal_raises_the_risk_and_teaches_nothing_else():
    mild, harsh = experience(), experience()
    harsh["reward"][harsh["refused"]] = -50
    mild["reward"][mild["refused"]] = 5
    learners = [learner_of(rows, scrambled=True) for rows in (mild, harsh)]
    for learner in learners:
        learn(learner, 1)
    after_mild, after_harsh = map(flat_weights, learners)
    np.testing.assert_array_equal(after_harsh[:, :-1], after_mild[:, :-1])
    assert (after_harsh[:, -1] > after_mild[:, -1]).all()


@pytest.mark.parametrize("latest_is_greedy", [True, False])
def test_refusals_of_older_episodes_teach_nothing(latest_is_greedy):
    def weights_after(old_refusals):
        old = experience()
        old["reward"][old["refused"]] = old_refusals
        learner = learner_of(old, experience(2, greedy=latest_is_greedy, refused=False))
        learn(learner)
        return flat_weights(learner)

    np.testing.assert_array_equal(weights_after(-50), weights_after(0))


def test_exploration_leaves_the_risk_alone():
    learner = learner_of(experience(greedy=False, refused=False), scrambled=True)
    before = flat_weights(learner)
    learn(learner)
    has_moved = flat_weights(learner) != before
    assert has_moved[:, :-1].any(1).all()
    assert not has_moved[:, -1].any()


def test_an_agent_that_has_only_ever_been_refused_raises_its_risk():
    rows = experience(greedy=True, refused=True, reward=-5)
    rows["reward"][0, 0] = np.nan
    learner = learner_of(rows)
    assert np.isfinite(learn(learner)).all()
    assert np.isfinite(flat_weights(learner)).all()
    assert (learner.read_weights()[-1][..., RISK] > 0).all()


def test_the_usual_worth_settles_on_the_mean_of_the_best():
    """Each agent's best option is worth 2 in half the states and nothing in the rest."""
    rows = experience(categories=(np.arange(ROWS) % 2)[:, None], greedy=False, refused=False)
    rows["features"][:] = 0
    rows["reward"][:] = 2 * rows["categories"][..., 0] * np.sqrt(SIZES[rows["action"] % LEVELS])
    rows["reward"][:, -1] = np.nan
    learner = learner_of(rows)
    learner.settings = LearnerSettings("adam", 0.0, 256, True)
    learner.write_weight(-1, np.full((AGENTS, 1, 2), 1, np.float32))
    learner.learn([True] * AGENTS, 150, 0.03, np.random.default_rng(0))
    assert np.exp(learner.read_weights()[-1][:, 0, USUAL_WORTH]) == pytest.approx(1, abs=0.3)


def test_one_agents_weights_and_replay_reach_no_other():
    rows = experience()
    rows["features"][1] *= 10
    rows["reward"][1, ::3] = np.nan
    rows["refused"][1] = rows["greedy"][1] = True
    usual, other = learner_of(experience()), learner_of(rows)
    for layer, values in enumerate(other.read_weights()):
        values[1] += 0.1
        other.write_weight(layer, values)
    for learner in (usual, other):
        learn(learner)
    assert (flat_weights(usual) != flat_weights(other)).any(1).tolist() == [False, True, False]


def test_a_restored_learner_carries_on_exactly():
    learner, restored = learner_of(experience(), experience(2)), learner_of()
    learn(learner)
    learner.copy_to_target()
    restored.restore(learner.state(to_resume=True))
    for each in (learner, restored):
        each.replay.add(experience(3))
        learn(each, seed=1)
    np.testing.assert_array_equal(flat_weights(restored), flat_weights(learner))
