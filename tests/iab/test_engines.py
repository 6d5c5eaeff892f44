"""The emulator and the batched engine play the same game."""

import numpy as np
import pytest
from fault_simulation import scripted_policy
from support import draws_of, episode_of, network_of, sized, throughputs_gbps

from iabsim.iab.agents.game import PaperGame
from iabsim.iab.agents.lanes import play_episode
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
    "acknowledged": {"control.ack": "explicit", "control.link_states": "local"},
}


def restless_policy(levels, cells):
    """Reads the scalars too, so an engine that observes otherwise also acts otherwise."""
    steady = scripted_policy(levels)

    def policy(links, scalars):
        is_restless = (scalars[..., BETA] > 0.9) & (scalars[..., OWN_GBPS] < 1)
        return (steady(links, scalars) + is_restless * (levels + 1)) % (cells * levels)

    return policy


def play_batched(game, policy):
    network = game.network
    fingerprints = np.zeros((network.ue_count, 2), np.float32)
    return play_episode(game, draws_of(network, SUPERFRAMES), policy, 0, fingerprints)


@pytest.mark.parametrize("scheme", ["maddqn", "maddqn-plus"])
@pytest.mark.parametrize("variation", VARIATIONS)
def test_one_lane_gives_the_emulators_observations_actions_and_rewards(scheme, variation):
    keys = sized(7, 4) | TRAINED | {"backhaul.blocks": 30} | VARIATIONS[variation]
    policy = restless_policy(6 if scheme == "maddqn" else 1, 4)
    episode = episode_of(scheme, keys, SUPERFRAMES, TRAINING, policy)
    emulated, game = episode.scheme.agents.experience(), episode.scheme.game(episode.scheme.network)
    batched, total_gbps, is_effective = play_batched(game, policy)

    assert total_gbps == pytest.approx(throughputs_gbps(episode), rel=1e-5)
    assert is_effective.tolist() == [f.figures["effective_fraction"] for f in episode.superframes]
    np.testing.assert_array_equal(batched.actions, emulated.actions)
    np.testing.assert_array_equal(batched.explored, emulated.explored)
    np.testing.assert_allclose(batched.rewards_gbps, emulated.rewards_gbps, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(
        batched.scalars[..., : game.scalars], emulated.scalars[..., : game.scalars], rtol=1e-5
    )
    is_on = episode.draws().is_on[:, -7:]  # a UE that is off observes nothing
    np.testing.assert_array_equal(batched.links[0, :-1][is_on], emulated.links[0, :-1][is_on])
    modes = emulated.explored[~np.isnan(emulated.rewards_gbps)]
    assert modes.any()
    assert not modes.all()


def test_lanes_play_the_same_superframes_as_one_lane():
    def rewards_gbps(lanes):
        keys = {"training.lanes": lanes, "training.superframes_per_episode": SUPERFRAMES}
        game = PaperGame(network_of(sized(7, 4) | TRAINED | keys, TRAINING))
        experience, _, _ = play_batched(game, scripted_policy(game.levels))
        return experience.rewards_gbps[:, :-1].reshape(SUPERFRAMES, -1)

    np.testing.assert_array_equal(rewards_gbps(4), rewards_gbps(1))
