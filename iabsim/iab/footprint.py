"""Estimates of the memory and disk that a scheme needs, made before anything large is allocated.

The sizes are rounded up from the peak resident memory of large runs under 64-bit CPython.
"""

from iabsim.iab.agents.game import Game
from iabsim.iab.schemes.grants import CANDIDATES_PER_BLOCK
from iabsim.iab.world.deployment import Network
from iabsim.iab.world.draws import BLOCK_LINKS
from iabsim.iab.world.ledger import PENDING_SUPERFRAMES
from iabsim.iab.world.planning import most_heard_links
from iabsim.learning.footprint import STATE_BYTES_PER_WEIGHT, agents_at_once, update_bytes
from iabsim.learning.settings import dense_weight_count
from iabsim.system.footprint import detail_bytes

LINK_BYTES = 200  # its draws, and the steps that lead to them
HEARD_LINK_BYTES = 150  # its measurements, as the lists that a UE is given
LEDGER_BYTES = 120  # for each UE, and each superframe that waits to be summed
CANDIDATE_BYTES = 130  # for each block that the MBS weighs granting
TRACK_POINT_BYTES = 1_500  # with the scenario's copies of it
WAYPOINT_BYTES = 120


def world_bytes(network: Network) -> int:
    """The radio channel, the UEs' paths, the MBS's grants and the ledger."""
    scenario, ues = network.scenario, network.ue_count
    link_bytes = LINK_BYTES * max(ues * network.sbs_count, BLOCK_LINKS)
    link_bytes += HEARD_LINK_BYTES * int(most_heard_links(network))
    grant_bytes = CANDIDATE_BYTES * CANDIDATES_PER_BLOCK * network.blocks
    ledger_bytes = LEDGER_BYTES * ues * min(scenario.evaluation.superframes, PENDING_SUPERFRAMES)
    path_bytes = TRACK_POINT_BYTES * sum(map(len, scenario.mobility.tracks or ()))
    path_bytes += WAYPOINT_BYTES * _random_waypoints(network)
    return link_bytes + grant_bytes + ledger_bytes + path_bytes + detail_bytes(scenario, ues)


def _random_waypoints(network: Network) -> int:
    scenario, mobility = network.scenario, network.scenario.mobility
    if mobility.model != "waypoint":
        return 0
    superframes = max(scenario.training.superframes_per_episode, scenario.evaluation.superframes)
    leg_s = scenario.topology.radius_m / mobility.speed_m_s + mobility.pause_s
    return int(network.ue_count * superframes * scenario.control.superframe_ms / 1000 / leg_s)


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
