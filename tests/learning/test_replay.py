import numpy as np
import pytest

from iabsim.learning.replay import Replay


@pytest.mark.parametrize("capacity_rows", [4, 7, 13, 100])
def test_replay_draws_the_latest_known_rewards_each_with_its_own_next_observation(capacity_rows):
    replay = Replay(capacity_rows)
    steps = np.arange(30) + np.array([[0], [1000]])
    is_known = (steps % 5 != 4) & (steps != 1027)  # trajectories of five rows; one reward is lost
    rewards = np.where(is_known, steps, np.nan)
    for start in range(0, 30, 5):
        replay.add({"step": steps[:, start : start + 5], "reward": rewards[:, start : start + 5]})

    rows = replay.draw(np.random.default_rng(0).random((2, 1000)))
    for agent in range(2):
        own = slice(agent, agent + 1)
        now, after = replay.take(own, rows[own]), replay.take(own, rows[own] + 1)
        kept = steps[agent, -capacity_rows:][is_known[agent, -capacity_rows:]]
        assert set(now["step"][0]) == set(kept)
        assert (now["reward"] == now["step"]).all()
        assert (after["step"] == now["step"] + 1).all()


def trajectory(*rewards):
    return {"reward": np.array([[*rewards, np.nan], [*np.multiply(rewards, -10), np.nan]])}


def test_an_agents_mean_reward_is_over_its_own_known_rewards_that_are_still_kept():
    replay = Replay(6)
    replay.add(trajectory(100.0, np.nan, 2.0))
    assert replay.mean_rewards(slice(0, 2)).tolist() == [[51], [-510]]
    replay.add(trajectory(3.0, 7.0))
    assert replay.mean_rewards(slice(1, 2)).tolist() == [[-40]]


@pytest.mark.parametrize("capacity_rows", [5, 8, 100])
def test_a_restored_replay_forgets_in_the_same_order(capacity_rows):
    replay, restored = Replay(capacity_rows), Replay(capacity_rows)
    for rewards in [(1.0, 2.0), (3.0, 4.0, 5.0)]:
        replay.add(trajectory(*rewards))
    restored.restore(replay.state())
    restored.add(trajectory(6.0, 7.0))
    rows = restored.draw(np.random.default_rng(0).random((2, 200)))
    drawn = restored.take(slice(0, 2), rows)["reward"]
    oldest = {5: 5, 8: 3, 100: 1}[capacity_rows]
    assert set(drawn[0]) == set(drawn[1] / -10) == set(range(oldest, 8))
