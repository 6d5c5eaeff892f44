"""The emulator and the batched engine play the same game."""

import numpy as np
import pytest
from fault_simulation import scripted_policy
from support import (
    deployment_of,
    episode_of,
    lived,
    scoring_policy,
    sized,
    team_of,
    throughputs_gbps,
)

from iabsim.iab.schemes.maddqn.agent import BETA, OWN_GBPS
from iabsim.system.stages import TRAINING

SUPERFRAMES = 40
TRAINED = {"training.epsilon_start": 0.5, "training.engine": "batched", "training.lanes": 1}
VARIATIONS = {
    "plain": {},
    "few places": {"access.max_ues_per_sbs": 3},
    "too few places": {"access.max_ues_per_sbs": 1},
    "out of reach": {"topology.radius_m": 400.0},
    "busy interferers": {"channel.interference": "busy", "control.link_states": "packed"},
    "moving": {"mobility.model": "waypoint", "mobility.handover_interruption_ms": 30.0},
    "on and off": {"activity.mean_on_s": 1.0, "activity.mean_off_s": 0.5},
    "rounded": {"control.measurements": "nr", "access.max_ues_per_sbs": 2},
    "rounded to ties": {"control.measurements": "nr", "access.sbs_power_dbm": -30.0},
    "capped": {"channel.efficiency_factor": 0.75, "channel.max_efficiency": 5.5},
    "acknowledged": {"control.ack": "explicit", "control.link_states": "local"},
}


def restless_policy(levels, cells):
    """Reads the scalars too, so an engine that observes otherwise also acts otherwise."""
    steady = scripted_policy(levels)

    def policy(links, scalars):
        is_restless = (scalars[..., BETA] > 0.9) & (scalars[..., OWN_GBPS] < 1)
        return (steady(links, scalars) + is_restless * (levels + 1)) % (cells * levels)

    return policy


def play_batched(scheme, keys, policy):
    keys = keys | {"training.superframes_per_episode": SUPERFRAMES}
    team = team_of(scheme, keys)
    team.policy = policy
    total_gbps, is_effective = team.play_in_lanes(deployment_of(keys, TRAINING), 0)
    return team.lived, total_gbps, is_effective


GAMES = {
    "maddqn": ("maddqn", {}, restless_policy(6, 4)),
    "scoring": ("maddqn-plus", {"training.sit_out_penalty": 0.1}, scoring_policy),
    "by place": ("maddqn-plus", {"training.network": "factored"}, scripted_policy(1)),
}


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("variation", VARIATIONS)
def test_one_lane_gives_the_emulators_observations_actions_and_rewards(game, variation):
    scheme, keys, policy = GAMES[game]
    keys = keys | sized(7, 4) | TRAINED | {"backhaul.blocks": 30} | VARIATIONS[variation]
    episode = episode_of(scheme, keys, SUPERFRAMES, TRAINING, policy)
    emulated = lived(episode)
    batched, total_gbps, is_effective = play_batched(scheme, keys, policy)

    assert total_gbps == pytest.approx(throughputs_gbps(episode), rel=1e-5)
    assert is_effective.tolist() == [f.figures["effective_fraction"] for f in episode.superframes]
    np.testing.assert_array_equal(batched.actions, emulated.actions)
    np.testing.assert_array_equal(batched.explored, emulated.explored)
    np.testing.assert_allclose(batched.rewards_gbps, emulated.rewards_gbps, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(batched.scalars, emulated.scalars, rtol=1e-5)
    is_on = episode.draws().ue_is_on  # a UE that is off observes nothing
    np.testing.assert_array_equal(batched.links[0, :-1][is_on], emulated.links[0, :-1][is_on])
    modes = emulated.explored[~np.isnan(emulated.rewards_gbps)]
    assert modes.any()
    assert not modes.all()


def test_lanes_play_the_same_superframes_as_one_lane():
    def rewards_gbps(lanes):
        keys = sized(7, 4) | TRAINED | {"training.lanes": lanes}
        policy = scripted_policy(team_of("maddqn", keys).game.levels)
        experience, _, _ = play_batched("maddqn", keys, policy)
        return experience.rewards_gbps[:, :-1].reshape(SUPERFRAMES, -1)

    np.testing.assert_array_equal(rewards_gbps(4), rewards_gbps(1))
