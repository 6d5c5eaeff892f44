"""Each UE learns from its own experience alone, through the whole of an episode's update."""

import numpy as np
import pytest
from support import PRICED, episode_of, lived, sized, teach_team, team_of

import iabsim
from iabsim.iab.agents.experience import Experience
from iabsim.iab.schemes.maddqn.agent import BETA, OWN_GBPS, TOTAL_GBPS
from iabsim.system.stages import TRAINING

KEYS = sized(4, 3) | {
    "training.epsilon_start": 0.5,
    "training.minibatch": 8,
    "training.hidden": [6],
}


@pytest.mark.parametrize("scheme", ["maddqn", "maddqn-plus"])
@pytest.mark.parametrize("recipe", [{}, PRICED, {"training.recipe": "paper"}], ids=str)
def test_one_ues_experience_changes_no_other_ue(scheme, recipe):
    keys = KEYS | recipe | {"training.dtype": "float32"}
    keys["training.superframes_per_episode"] = 30
    experience = lived(episode_of(scheme, keys, 30, TRAINING))

    def weights_after_learning():
        team = team_of(scheme, keys)
        for episode in range(2):
            teach_team(team, experience, episode)
        return team.learner.read_weights()

    usual = weights_after_learning()
    experience.rewards_gbps[:, ::2, 2] *= 3
    experience.rewards_gbps[:, 1::4, 2] = np.nan
    experience.scalars[:, :, 2] /= 2
    experience.links[:, :, 2] = 0
    layers = list(zip(usual, weights_after_learning(), strict=True))
    is_same = [all((one[ue] == other[ue]).all() for one, other in layers) for ue in range(4)]
    assert is_same == [True, True, False, True]


@pytest.mark.parametrize("scheme", ["maddqn", "maddqn-plus"])
@pytest.mark.parametrize("cells", [1, 4, 7])
def test_an_observation_reads_the_same_from_replay_as_when_it_was_acted_on(scheme, cells):
    game, rng = team_of(scheme, sized(2, cells) | PRICED).game, np.random.default_rng(0)
    links = rng.integers(len(game.link_features()), size=(2, 50, game.options), dtype=np.uint8)
    scalars = rng.random((2, 50, game.scalars), np.float32)
    stored = game.encode_packed({"links": game.pack(links), "scalars": scalars})
    np.testing.assert_array_equal(stored.features, game.encode(links, scalars).features)
    np.testing.assert_array_equal(stored.categories, links)


def refused_and_granted(beta, keys):
    """A team, and 200 greedy superframes in which every UE asks for 10 blocks and hears beta."""
    team = team_of("maddqn", sized(4, 3) | {"backhaul.blocks": 40} | keys)
    experience = Experience.blank(1, 1000, 4, team.game.options, team.game.scalars)
    experience.actions[:] = 10
    experience.links[:] = 2
    experience.scalars[..., BETA] = beta
    experience.scalars[..., OWN_GBPS] = (beta > 0) * 0.75 * team.game.typical_gbps / 4
    experience.scalars[..., TOTAL_GBPS] = 4 * experience.scalars[..., OWN_GBPS]
    experience.rewards_gbps[:, :200] = experience.scalars[:, 1:201, :, OWN_GBPS]
    return team, experience


@pytest.mark.parametrize("keys", [{}, PRICED], ids=["steady", "priced"])
@pytest.mark.parametrize(("beta", "direction"), [(0.0, -1), (0.8, 1)])
def test_demands_fall_under_refusal_and_rise_into_unused_blocks(keys, beta, direction):
    team, experience = refused_and_granted(beta, keys)
    teach_team(team, refused_and_granted(0.8, keys)[1], 0)  # so that it knows what a refusal costs
    for episode in range(1, 30):
        teach_team(team, experience, episode)
    seen = experience.by_ue()
    blocks = team.policy(seen.links[:, :1], seen.scalars[:, :1]) % team.game.levels
    assert (np.sign(blocks - 10) == direction).all()


@pytest.mark.parametrize("learner", [{}, PRICED], ids=["auto", "priced"])
@pytest.mark.parametrize(("scheme", "rival"), [("maddqn", "da"), ("maddqn-plus", "sl")])
def test_the_tuned_recipe_learns(scheme, rival, learner, tmp_path):
    keys = {"schemes": [scheme, rival], "training.engine": "batched", "training.episodes": 15}
    keys |= learner
    keys |= {"topology.ues": 10, "topology.sbs": 6, "topology.radius_m": 120}
    keys |= {"backhaul.bandwidth_ghz": 2.0, "training.superframes_per_episode": 200}
    figures = iabsim.run("tiny", keys | {"backhaul.blocks": 100}, out=tmp_path).summary["schemes"]
    assert figures[scheme]["throughput_gbps"] > 1.1 * figures[rival]["throughput_gbps"]
    assert figures[scheme]["effective_fraction"] > 0.9
