"""Estimates of the memory that the world needs, made before anything large is allocated.

The sizes are rounded up from the peak resident memory of large runs under 64-bit CPython.
"""

from iabsim.iab.scenario.sections import STANDING_ROUTINGS
from iabsim.iab.world.channel import STRETCH_LINKS
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.ledger import PENDING_SUPERFRAMES
from iabsim.iab.world.near_cells import slot_count
from iabsim.iab.world.planning import SAMPLE_TOPOLOGIES
from iabsim.system.footprint import detail_bytes

LINK_BYTES = 200  # its draws, and the steps that lead to them
UNDRAWN_LINK_BYTES = 40  # its lasting draws, and its part in the planning
IN_BAND_LINK_BYTES = 100  # the same, with the interference of the backhaul at the UE
HEARD_LINK_BYTES = 150  # its measurements, as the lists that a UE is given
PAIR_BYTES = 1_200  # for two stations: their link, its beacons, and the trees that a routing tries
STANDING_PAIR_BYTES = 170  # the same with only their link
LINK_ROW_SIZE = 1.5  # of a row of links.csv as it is put together, in rows of associations.csv
LEDGER_BYTES = 120  # for each UE, and each superframe that waits to be summed
BLOCK_BYTES = 520  # for each backhaul block, as the MBS weighs who gets it
TRACK_POINT_BYTES = 1_500  # with the scenario's copies of it
WAYPOINT_BYTES = 120
CORNER_BYTES = 2_500  # of a building, with the scenario's copies of it and the shapes made from it
SIGHT_BYTES = 60_000_000  # shapely, and the rays that are followed at once
QUEUE_BYTES = 2_000  # for each UE, while it is empty
TRAFFIC_LEDGER_BYTES = 10_000_000
WAITING_FILE_BYTES = 260  # with what the end of a run makes of it
ARRIVING_FILE_BYTES = 400
FILE_ROW_BYTES = 750


def world_bytes(deployment: Deployment, heard_links: float) -> int:
    """The radio channel, the UEs' paths, the MBS's grants and the ledger."""
    scenario, ues = deployment.scenario, deployment.ue_count
    slots = deployment.sbs_count if len(deployment.cells) == 1 else slot_count(deployment)
    link_bytes = LINK_BYTES * max(ues * slots, STRETCH_LINKS)
    undrawn_bytes = IN_BAND_LINK_BYTES if deployment.relaying.is_in_band else UNDRAWN_LINK_BYTES
    link_bytes += undrawn_bytes * ues * max(deployment.sbs_count - slots, 0)
    link_bytes += HEARD_LINK_BYTES * int(heard_links)
    stands = scenario.backhaul.routing in STANDING_ROUTINGS
    pair_bytes = STANDING_PAIR_BYTES if stands else PAIR_BYTES
    link_bytes += pair_bytes * (not deployment.is_star) * deployment.cell_count**2
    grant_bytes = BLOCK_BYTES * deployment.scenario.backhaul.blocks
    ledger_bytes = LEDGER_BYTES * ues * min(scenario.evaluation.superframes, PENDING_SUPERFRAMES)
    path_bytes = TRACK_POINT_BYTES * sum(map(len, scenario.mobility.tracks or ()))
    path_bytes += WAYPOINT_BYTES * _random_waypoints(deployment)
    row_bytes = detail_bytes(scenario, ues + int(LINK_ROW_SIZE * deployment.sbs_count))
    link_bytes += _street_bytes(deployment)
    row_bytes += _traffic_bytes(deployment)
    return link_bytes + grant_bytes + ledger_bytes + path_bytes + row_bytes


def _street_bytes(deployment: Deployment) -> int:
    if not (deployment.city and deployment.streets):
        return 0
    indexes = 2 + deployment.varies * (SAMPLE_TOPOLOGIES + 2)  # one is copied as it is put together
    corner_bytes = CORNER_BYTES * len(deployment.city.walls.building)
    return SIGHT_BYTES + corner_bytes + indexes * deployment.streets.sightlines.nbytes


def _traffic_bytes(deployment: Deployment) -> int:
    """With every queue as full as it can get."""
    scenario, traffic, ues = deployment.scenario, deployment.scenario.traffic, deployment.ue_count
    superframe_ms = scenario.control.superframe_ms
    superframes = scenario.superframes(deployment.stage)
    files = traffic.files_per_ms(ues) * superframe_ms
    rows = files * min(superframes, scenario.evaluation.detailed_superframes)
    waiting = traffic.most_waiting_files(ues, superframes * superframe_ms)
    file_bytes = WAITING_FILE_BYTES * waiting + ARRIVING_FILE_BYTES * files + FILE_ROW_BYTES * rows
    return traffic.has_queues * int(TRAFFIC_LEDGER_BYTES + QUEUE_BYTES * ues + file_bytes)


def _random_waypoints(deployment: Deployment) -> int:
    scenario, mobility = deployment.scenario, deployment.scenario.mobility
    if mobility.model != "waypoint":
        return 0
    superframes = max(scenario.training.superframes_per_episode, scenario.evaluation.superframes)
    leg_s = scenario.topology.typical_leg_m / mobility.speed_m_s + mobility.pause_s
    return int(deployment.ue_count * superframes * scenario.control.superframe_ms / 1000 / leg_s)
