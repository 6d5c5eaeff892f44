"""Each UE learns from its own experience alone, through the whole of an episode's update."""

import numpy as np
import pytest
from support import episode_of, network_of, sized

from iabsim.iab.agents.game import CellGame, PaperGame
from iabsim.iab.agents.trainer import Trainer
from iabsim.system.contract import TRAINING

KEYS = sized(4, 3) | {
    "training.epsilon_start": 0.5,
    "training.minibatch": 8,
    "training.hidden": [6],
}


@pytest.mark.parametrize("scheme", ["maddqn", "maddqn-plus"])
@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_one_ues_experience_changes_no_other_ue(scheme, recipe):
    keys = KEYS | {"training.recipe": recipe, "training.dtype": "float32"}
    played = episode_of(scheme, keys, 30, TRAINING).scheme
    experience = played.agents.experience()

    def weights_after_learning():
        trainer = Trainer(played.game(played.network))
        for episode in range(2):
            trainer.learn(experience, episode)
        return trainer.learner.read_weights()

    usual = weights_after_learning()
    experience.rewards_gbps[:, ::2, 2] *= 3
    experience.rewards_gbps[:, 1::4, 2] = np.nan
    experience.scalars[:, :, 2] = experience.links[:, :, 2] = 0
    layers = list(zip(usual, weights_after_learning(), strict=True))
    is_same = [all((one[ue] == other[ue]).all() for one, other in layers) for ue in range(4)]
    assert is_same == [True, True, False, True]


@pytest.mark.parametrize("game_type", [PaperGame, CellGame])
@pytest.mark.parametrize("cells", [1, 4, 7])
def test_an_observation_reads_the_same_from_replay_as_when_it_was_acted_on(game_type, cells):
    game, rng = game_type(network_of(sized(2, cells), TRAINING)), np.random.default_rng(0)
    links = rng.integers(len(game.link_features()), size=(2, 50, cells), dtype=np.uint8)
    scalars = rng.random((2, 50, game.scalars), np.float32)
    stored = game.encode_packed({"links": game.pack(links), "scalars": scalars})
    np.testing.assert_array_equal(stored.features, game.encode(links, scalars).features)
    np.testing.assert_array_equal(stored.categories, links)
