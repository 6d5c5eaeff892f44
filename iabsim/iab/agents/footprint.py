"""Estimates of the memory and disk that the DDQNs need, rounded up from large runs' peaks."""

from iabsim.iab.agents.game import Game
from iabsim.learning.footprint import STATE_BYTES_PER_WEIGHT, update_bytes


def training_bytes(game: Game) -> int:
    """A run that resumes holds the learners twice: in its checkpoint, and restored."""
    training, ues = game.training, game.network.ue_count
    links = max(game.width, game.network.sbs_count)
    link_bytes = 3 if training.engine == "emulator" else 17
    episode = training.superframes_per_episode * ues * (link_bytes * links + 250)
    if not game.network.relaying.is_star and training.engine == "batched":
        episode += 60 * training.superframes_per_episode * game.network.relaying.stations**2
    observations = game.lane_count * ues * (60 * game.width + 300)
    drawn_rows = 16 * ues * training.minibatch * training.updates_per_episode
    update = update_bytes(ues, game.layer_sizes, training.minibatch) + game.table_bytes()
    return 2 * learner_bytes(game) + episode + observations + drawn_rows + update


def learner_bytes(game: Game) -> int:
    """Replay, both networks and the optimiser's state."""
    replay_bytes = game.replay_rows * (game.packed_bytes + 4 * game.scalars + 10)
    return game.network.ue_count * (replay_bytes + STATE_BYTES_PER_WEIGHT * game.weight_count)
