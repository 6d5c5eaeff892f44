"""What a UE does with an episode: the rewards that it replays, its targets and its step size."""

import numpy as np
import pytest
from support import sized, teach_team, team_of

import iabsim
from iabsim.iab.agents.ddqn import DdqnTeam
from iabsim.iab.agents.experience import Experience
from iabsim.iab.schemes.maddqn.agent import BETA, EPISODE, EPSILON, OWN_GBPS, TOTAL_GBPS
from iabsim.iab.schemes.maddqn.pricing import STRAYING

NAN = float("nan")
LOS = 2
# Two UEs, two SBSs and ten blocks, so l_max is 6. With a selfishness of 0.2, (27) is 0.6 of a UE's
# own throughput and 0.4 of the other's. Each test switches on the part of `tuned` that it checks.
PLAIN = sized(2, 2) | {
    "backhaul.blocks": 10,
    "training.hidden": [5],
    "training.minibatch": 4,
    "training.updates_per_episode": 1,
    "training.inputs": "paper",
    "training.reward_baseline": False,
    "training.network": "factored",
}
DENSE = {"training.network": "dense"}


def plain_team(keys, scheme="maddqn"):
    return team_of(scheme, PLAIN | keys)


def teach(team, rewards_gbps, episode=0, explored=False, blocks=1, own_gbps=0.0, beta=0.5):
    """Learn from an episode of asking sbs0, and return the mean squared TD error.

    Values are by superframe, or by UE and superframe. `own_gbps` and `beta` are its outcome.
    """
    steps, game = np.shape(rewards_gbps)[-1], team.game
    lived = Experience.blank(1, steps, 2, game.width, game.scalars)
    lived.links[:] = LOS
    lived.rewards_gbps[0, :-1].T[:] = rewards_gbps
    lived.explored[0, :-1].T[:] = explored
    lived.actions[0, :-1].T[:] = blocks
    if game.scalars:
        lived.scalars[0, 1:, :, OWN_GBPS].T[:] = own_gbps
        lived.scalars[0, 1:, :, BETA].T[:] = beta
        lived.scalars[0, 1:, :, TOTAL_GBPS].T[:] = own_gbps  # a total of 0 reads as a refusal
    return teach_team(team, lived, episode)


def replayed(team):
    """The rewards in replay after one episode, by UE and superframe; NaN if never drawn."""
    return team.learner.replay.state()["reward"][:, :-1]


def weights_of(team):
    return team.learner.read_weights()


def block_costs(team):
    """What each UE subtracts from its Q-values for each number of blocks."""
    return weights_of(team)[-1].reshape(2, -1)


def resumed(team, keys):
    other = plain_team(keys)
    other.restore({name: values.copy() for name, values in team.state(to_resume=True).items()})
    return other


def dense_q_values(team, weights, beta=0.0):
    """By UE and action, from one hidden layer, when both links are in LOS and it has heard beta."""
    scalars = np.zeros((2, 1, 5), np.float32)
    scalars[..., BETA] = beta
    features = team.game.encode(np.full((2, 1, 2), LOS), scalars).features
    first, first_bias, second, second_bias = weights
    return (np.maximum(features @ first.mT + first_bias, 0) @ second.mT + second_bias)[:, 0]


def watch_fingerprints(monkeypatch):
    """A list that gets the UEs' (episode, epsilon) whenever their networks choose."""
    seen, policy = [], DdqnTeam.policy

    def watched(team, links, scalars):
        seen.append(scalars[..., [EPISODE, EPSILON]].reshape(-1, 2).tolist())
        return policy(team, links, scalars)

    monkeypatch.setattr(DdqnTeam, "policy", watched)
    return seen


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.broadcast_to(expected, np.shape(actual)), 1e-4, 1e-5)


@pytest.mark.parametrize("every", [1, 3, 100])
def test_the_target_is_equation_31_with_a_target_network_copied_every_c_episodes(every):
    """Replay holds only copies of one transition, so the TD error is that transition's."""
    keys = {"training.target_every_episodes": every, "training.discount": 0.8}
    team = plain_team(DENSE | keys | {"training.learning_rate": 0.1})
    target, disagreements = weights_of(team), 0
    for episode in range(8):
        weights = weights_of(team)
        next_values = dense_q_values(team, target, beta=0.5)
        next_actions = dense_q_values(team, weights, beta=0.5).argmax(1)
        disagreements += (next_actions != next_values.argmax(1)).sum()
        errors = 2 + 0.8 * next_values[[0, 1], next_actions] - dense_q_values(team, weights)[:, 3]
        assert_close(teach(team, [2.0], episode, blocks=3), np.mean(errors**2))
        if episode + 1 in range(0, 9, every):
            target = weights_of(team)
    assert disagreements or every == 1  # otherwise a plain DQN would pass too


@pytest.mark.parametrize("engine", ["emulator", "batched"])
def test_agents_are_tested_with_the_last_episode_and_epsilon_of_training(
    engine, monkeypatch, tmp_path
):
    keys = {"schemes": ["maddqn"], "training.engine": engine, "evaluation.superframes": 1}
    keys |= {"training.episodes": 4, "training.superframes_per_episode": 3}
    keys |= {"training.epsilon_end": 0.2, "training.epsilon_decay_share": 1.0}
    last = [3, 1 - 0.8 * 3 / 4]
    seen = watch_fingerprints(monkeypatch)
    run = iabsim.run({}, PLAIN | keys, out=tmp_path / "run")
    assert_close(seen[-1], last)
    seen.clear()
    iabsim.evaluate(run, out=tmp_path / "again")
    assert_close(seen[-1], last)


@pytest.mark.parametrize("network", ["auto", "factored"])
def test_the_baseline_is_the_mean_of_what_the_others_add_in_the_same_mode(network):
    explored = [True, True, False, False, False, False, True]
    own_gbps = np.array([1, 2, 3, 4, 0, 5, 0])
    others_gbps = np.array([[0.2, 0.6, 10, 14, 0, NAN, 0], [1, 5, 20, NAN, 0, NAN, 0]])
    team = plain_team({"training.reward_baseline": True, "training.network": network})
    teach(team, 0.6 * own_gbps + others_gbps, explored=explored, own_gbps=own_gbps)
    # The means are 0.4 and 12 for ue0, and 3 and 20 for ue1. A rejection's zero is in neither.
    assert_close(
        replayed(team),
        [
            [0.6 - 0.2, 1.2 + 0.2, 1.8 - 2, 2.4 + 2, -12, NAN, -0.4],
            [0.6 - 2, 1.2 + 2, 1.8, NAN, -20, NAN, -3],
        ],
    )


@pytest.mark.parametrize(("scheme", "has_baseline"), [("maddqn", False), ("maddqn-plus", True)])
def test_rewards_are_replayed_as_they_came_where_there_is_no_baseline(scheme, has_baseline):
    team = plain_team({"training.reward_baseline": has_baseline}, scheme)
    teach(team, [4.0, 0.0, NAN, 1.5], explored=[True, False, False, False], own_gbps=1.0)
    assert_close(replayed(team), [4, 0, NAN, 1.5])


@pytest.mark.parametrize(("scheme", "own_weight"), [("maddqn", 0.6), ("maddqn-plus", 1.0)])
def test_scaled_rewards_give_a_typical_throughput_the_games_reward_size(scheme, own_weight):
    team = plain_team({"training.inputs": "scaled"}, scheme)
    teach(team, [own_weight * team.game.typical_gbps / 2])
    assert_close(replayed(team), team.game.reward_size)


@pytest.mark.parametrize(
    ("keys", "refused"),
    [
        ({"training.block_price": True}, NAN),
        ({"training.block_price": False}, 0.0),
        ({"training.block_price": True, "backhaul.max_blocks_per_ue": 5}, 0.0),
    ],
    ids=["priced", "not priced", "no need of a price"],
)
def test_a_refusal_is_replayed_only_if_no_price_answers_for_it(keys, refused):
    team = plain_team(keys)
    # In the third superframe nobody asked for a block, so a beta of 0 is no refusal.
    teach(team, [3.0, 0.0, 0.0, 2.0], blocks=[4, 5, 0, 1], beta=[0.8, 0.0, 0.0, 0.2])
    assert_close(replayed(team), [3, refused, 0, 2])


@pytest.mark.parametrize("is_centred", [False, True])
def test_with_the_baseline_a_ue_learns_from_its_rewards_less_their_mean(is_centred):
    """The factored network starts at zero, so the first TD error is the reward itself."""
    team = plain_team({"training.reward_baseline": is_centred}, "maddqn-plus")
    error = teach(team, [[3.0, 3.0], [1.0, 1.0]])
    assert_close(error, 0 if is_centred else (9 + 1) / 2)


def test_a_ue_with_no_reward_in_an_episode_neither_learns_nor_counts_in_the_error():
    team = plain_team({})
    assert teach(team, [NAN, NAN]) is None
    before = weights_of(team)
    assert_close(teach(team, [[NAN, 3.0], [NAN, NAN]], 1), 9)
    layers = list(zip(before, weights_of(team), strict=True))
    assert [any((old[ue] != new[ue]).any() for old, new in layers) for ue in (0, 1)] == [1, 0]


@pytest.mark.parametrize(("optimizer", "first_step"), [("adam", 1), ("rmsprop", 10)])
@pytest.mark.parametrize(("episode", "rate"), [(0, 0.01), (6, 0.01), (7, 0.0075), (9, 0.0025)])
def test_the_step_size_falls_over_the_last_share_of_episodes(optimizer, first_step, episode, rate):
    """Whatever the gradient, an optimiser's first step is a known multiple of the step size."""
    keys = {"training.optimizer": optimizer, "training.learning_rate": 0.01}
    keys |= {"training.episodes": 10, "training.learning_rate_decay_share": 0.4}
    team = plain_team(DENSE | keys)
    before = weights_of(team)
    teach(team, [5.0], episode)
    steps = [abs(new - old).max() for old, new in zip(before, weights_of(team), strict=True)]
    assert_close(max(steps), first_step * rate)


@pytest.mark.parametrize("inputs", ["paper", "scaled"])
def test_straying_by_a_fair_share_costs_a_set_multiple_of_what_that_share_earns(inputs):
    team = plain_team({"training.block_price": True, "training.inputs": inputs})
    teach(team, [0.6 * team.game.typical_gbps / 2])  # what a fair share, 5 blocks, earns
    # The cost is a parabola, wherever its lowest point lies.
    cost_of_one_block = np.diff(block_costs(team), 2) / 2
    assert_close(cost_of_one_block * 5**2, STRAYING * replayed(team))


def test_each_ue_starts_from_weights_of_its_own():
    first_layer = weights_of(plain_team(DENSE))[0]
    assert (first_layer[0] != first_layer[1]).all()


def test_each_episode_draws_its_own_minibatches():
    rewards_gbps = np.arange(50.0)
    assert len({teach(plain_team({}), rewards_gbps, episode) for episode in (0, 0, 1, 2)}) == 3


def test_bfloat16_changes_the_error_only_by_rounding():
    exact, rounded = (
        teach(plain_team(DENSE | {"training.dtype": dtype}), [0.0])
        for dtype in ("float32", "bfloat16")
    )
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.05)


def test_a_resumed_team_carries_on_exactly():
    keys = {"training.block_price": True, "training.target_every_episodes": 2}
    team = plain_team(keys)
    for episode in range(3):
        teach(team, [1.0, 4.0, episode], episode, own_gbps=2.0)
    other = resumed(team, keys)
    assert teach(other, [2.0], 3) == teach(team, [2.0], 3)
    np.testing.assert_equal(weights_of(other), weights_of(team))


def test_the_learning_table_has_the_means_of_what_the_trace_of_training_shows(tmp_path):
    """Five UEs want four places, so a greedy superframe is never effective, but may carry data."""
    keys = PLAIN | DENSE | sized(5, 4) | {"schemes": ["maddqn"], "access.max_ues_per_sbs": 1}
    keys |= {"training.episodes": 1, "training.superframes_per_episode": 30}
    keys |= {"training.epsilon_start": 0.5, "evaluation.superframes": 1}
    run = iabsim.run({}, keys | {"trace.record": "all"}, out=tmp_path / "emulated")
    feedback = run.trace(kinds="throughput-feedback", stage="training")
    totals_gbps = np.array([line["fields"]["total_gbps"] for line in feedback])
    rejected = {line["superframe"] for line in run.trace(kinds="access-reject", stage="training")}
    is_effective = ~np.isin(range(30), list(rejected))
    expected = [totals_gbps.mean(), (totals_gbps * is_effective).mean(), is_effective.mean()]
    assert expected[0] > expected[1] > 0

    keys |= {"training.engine": "batched", "training.lanes": 1}
    for each in (run, iabsim.run({}, keys, out=tmp_path / "batched")):
        (row,) = each.table("learning")
        names = ("throughput_gbps", "effective_throughput_gbps", "effective_fraction")
        assert_close([row[name] for name in names], expected)
