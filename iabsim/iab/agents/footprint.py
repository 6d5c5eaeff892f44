"""Estimates of the memory and disk that the DDQNs need, rounded up from large runs' peaks."""

from iabsim.iab.agents.game import Game
from iabsim.learning.footprint import STATE_BYTES_PER_WEIGHT, agents_at_once, update_bytes
from iabsim.learning.settings import dense_weight_count


def training_bytes(game: Game) -> int:
    """A run that resumes holds the learners twice: in its checkpoint, and restored."""
    training, ues = game.training, game.network.ue_count
    link_bytes, ue_bytes = (3, 250) if training.engine == "emulator" else (17, 250)
    episode = training.superframes_per_episode * ues * (link_bytes * game.options + ue_bytes)
    observations = training.lane_count * ues * (60 * game.options + 300)
    drawn_rows = 16 * ues * training.minibatch * training.updates_per_episode
    update = update_bytes(ues, _layer_sizes(game), training.minibatch)
    return (
        2 * learner_bytes(game) + episode + observations + drawn_rows + update + _table_bytes(game)
    )


def learner_bytes(game: Game) -> int:
    """Replay, both networks and the optimiser's state."""
    row_bytes = game.packed_bytes + 4 * game.scalars + 8
    weights = dense_weight_count(_layer_sizes(game))
    if game.training.network == "factored":
        weights += (game.options + 1) * game.basis().shape[-1] + game.levels
    return game.network.ue_count * (game.replay_rows * row_bytes + STATE_BYTES_PER_WEIGHT * weights)


def _table_bytes(game: Game) -> int:
    """The factored networks' values for every option, link value and level, and their prices."""
    if game.training.network == "dense":
        return 0
    ues, sizes = game.network.ue_count, _layer_sizes(game)
    choosing, learning = (agents_at_once(ues, sizes, n) for n in (1, game.training.minibatch))
    rows = game.options * len(game.link_features())
    return max(choosing, 2 * learning) * rows * (8 * game.levels + 40) + 32 * ues * game.levels


def _layer_sizes(game: Game) -> list[int]:
    outputs = game.options * game.levels if game.training.network == "dense" else game.options + 1
    return [game.features, *game.training.hidden, outputs]
