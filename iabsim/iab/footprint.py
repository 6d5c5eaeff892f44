"""Estimates of the memory and disk that a scheme needs, made before anything is allocated."""

from iabsim.iab.agents.game import Game
from iabsim.iab.draws import BLOCK_LINKS
from iabsim.iab.network import Network
from iabsim.learning.settings import dense_weight_count


def evaluation_bytes(network: Network) -> int:
    evaluation = network.scenario.evaluation
    detail_rows = network.ue_count * min(evaluation.superframes, evaluation.detailed_superframes)
    return 200 * max(network.ue_count * network.sbs_count, BLOCK_LINKS) + 800 * detail_rows


def training_bytes(game: Game) -> int:
    training, ues = game.training, game.network.ue_count
    link_bytes, ue_bytes = (3, 250) if training.engine == "emulator" else (12, 100)
    episode = training.superframes_per_episode * ues * (link_bytes * game.options + ue_bytes)
    drawn_rows = 16 * ues * training.minibatch * training.updates_per_episode
    first_weights = 12 * ues * _weights_each(game)
    activations = 40 * training.minibatch * max([*training.hidden, game.options * game.levels])
    return learner_bytes(game) + episode + drawn_rows + first_weights + activations


def learner_bytes(game: Game) -> int:
    """Replay, and four float32 copies of the weights: both networks and the optimiser's state."""
    row_bytes = game.packed_bytes + 4 * game.scalars + 8
    return game.network.ue_count * (game.replay_rows * row_bytes + 16 * _weights_each(game))


def _weights_each(game: Game) -> int:
    outputs = game.options * game.levels if game.training.network == "dense" else game.options + 1
    return dense_weight_count([game.features, *game.training.hidden, outputs])
