"""What the UEs of `maddqn` count as refused, and which episode's demand they test with."""

import numpy as np
import pytest
from support import sized, teach_team, team_of

from iabsim.iab.agents.experience import Experience
from iabsim.iab.schemes.maddqn.agent import BETA, OWN_GBPS, TOTAL_GBPS

STEPS = 20
# The step size falls, and so episodes are late, from the fourth on.
KEYS = sized(2, 2) | {"training.episodes": 6, "training.learning_rate_decay_share": 0.6}
KEYS |= {"training.minibatch": 16, "training.updates_per_episode": 2, "backhaul.blocks": 10}
REFUSED = 0.0


def greedy_episode(team, beta):
    """`beta` is one value, or one for each UE. A UE's rate is 1, and the other's adds 0.4."""
    lived = Experience.blank(1, STEPS, 2, team.game.width, team.game.scalars)
    is_granted = np.greater(beta, 0)
    lived.links[:], lived.actions[:], lived.rewards_gbps[:, :-1] = 2, 4, is_granted
    lived.scalars[..., BETA], lived.scalars[..., OWN_GBPS] = beta, is_granted
    lived.scalars[..., TOTAL_GBPS] = 2 * is_granted
    return lived


def block_weights(team):
    return team.learner.read_weights()[-1]


@pytest.mark.parametrize("stop", [None, 4])
@pytest.mark.parametrize(
    ("betas", "kept"),
    [
        ([0.5, 0.6, 0.7, 0.9, 0.8, REFUSED], [3, 3]),
        ([0.5, 1.0, 0.7, 0.6, REFUSED, 0.65], [2, 2]),
        ([0.5, 0.6, 0.7, 0.9, [0.9, REFUSED], 0.8], [4, 3]),
    ],
    ids=["the fullest", "early ones give way", "each by what it heard"],
)
def test_a_ue_tests_with_the_block_weights_of_the_late_episode_that_fitted_best(betas, kept, stop):
    team, played_with = team_of("maddqn", KEYS), []
    for episode, beta in enumerate(betas):
        if episode == stop:
            state, team = team.state(to_resume=True), team_of("maddqn", KEYS)
            team.restore(state)
        played_with.append(block_weights(team))
        teach_team(team, greedy_episode(team, beta), episode)
    assert len({weights.tobytes() for weights in played_with}) == len(betas)
    expected = [played_with[episode][ue] for ue, episode in enumerate(kept)]
    np.testing.assert_array_equal(block_weights(team), expected)


def test_a_ue_that_was_always_refused_tests_with_its_last_weights():
    team = team_of("maddqn", KEYS | {"training.episodes": 2})
    for episode in range(2):
        teach_team(team, greedy_episode(team, REFUSED), episode)
    assert (block_weights(team)[..., 1] != 0).all()  # zeros are what it starts with


def test_a_refusal_is_a_greedy_superframe_with_a_known_total_of_zero():
    team = team_of("maddqn", KEYS)
    lived = greedy_episode(team, 0.8)
    lived.scalars[0, 1:4, :, TOTAL_GBPS] = lived.rewards_gbps[0, :3] = 0
    lived.explored[0, 1], lived.rewards_gbps[0, 2] = True, np.nan
    lived.scalars[0, 5, :, BETA] = 0  # an old one, as the new one was lost
    columns = team.game.replay_columns(lived.by_ue())
    assert np.flatnonzero(columns["refused"][0]).tolist() == [0]
    assert np.flatnonzero(~columns["greedy"][0]).tolist() == [1, 2, STEPS]


def test_a_wholly_refused_episode_costs_what_the_other_ues_used_to_add():
    team = team_of("maddqn", KEYS)
    teach_team(team, greedy_episode(team, 0.8), 0)
    shaped_gbps = team.game.shaped_gbps(greedy_episode(team, REFUSED).by_ue())
    np.testing.assert_allclose(shaped_gbps[:, :-1], -0.4, 1e-5)
