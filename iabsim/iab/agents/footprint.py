"""Estimates of the memory and disk that the DDQNs need."""

from iabsim.iab.agents.game import Game
from iabsim.learning.footprint import COPY_BYTES_PER_WEIGHT, STATE_BYTES_PER_WEIGHT, update_bytes


def training_bytes(game: Game) -> int:
    """The learners, an episode's experience, and the work of choosing actions or of an update."""
    training, ues = game.training, game.network.ue_count
    learners = learner_bytes(game) + COPY_BYTES_PER_WEIGHT * ues * game.weight_count
    experience = training.superframes_per_episode * ues * (game.width + 50)
    choosing = game.lane_count * ues * (40 * game.width + 300)
    drawn_rows = 16 * ues * training.minibatch * training.updates_per_episode
    updating = experience + drawn_rows + update_bytes(ues, game.layer_sizes, training.minibatch)
    return learners + experience + max(choosing, updating) + game.table_bytes()


def learner_bytes(game: Game) -> int:
    """All the UEs' replay memories, both their networks, and their optimisers' state."""
    replay_bytes = game.replay_rows * (game.packed_bytes + 4 * game.scalars + 10)
    return game.network.ue_count * (replay_bytes + STATE_BYTES_PER_WEIGHT * game.weight_count)
