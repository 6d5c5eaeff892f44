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
