"""Estimates of the memory that the world needs, made before anything large is allocated.

The sizes are those of 64-bit CPython. `tools/memory.py` holds the sums against real runs.
"""

from typing import NamedTuple

from iabsim.iab.scenario.sections import STANDING_ROUTINGS
from iabsim.iab.world.channel import STRETCH_LINKS, STRETCH_SUPERFRAMES
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.ledger import PENDING_SUPERFRAMES
from iabsim.iab.world.near_cells import slot_count
from iabsim.iab.world.planning import SAMPLE_TOPOLOGIES, usual_heard_links
from iabsim.system.footprint import detail_bytes

# For each UE and SBS, whether or not their link is drawn:
SHADOWING_BYTES, STATE_BYTES = 8, 4  # lasting draws: for each shadowing process, for `static`
IN_BAND_LINK_BYTES = 55  # working out the interference of the backhaul at the UE
# For each link that is drawn, in each superframe that the world holds at once:
DRAW_BYTES = 80  # its powers and chances, its draws, and the steps that lead to them
URBAN_DRAW_BYTES = 20  # more, for the formulas and the second shadowing process of TR 38.901
MOVING_DRAW_BYTES = 35  # more, if its length and its shadowing change in each superframe
# For each pair of stations, unless the backhaul is the paper's star:
PAIR_BYTES = 48  # their SNR and bearing, and how their two links interfere
FADING_PAIR_BYTES = 36  # more, if that SNR changes
IN_BAND_PAIR_BYTES = 12  # more, for the interference of the cells
ROUTED_PAIR_BYTES = 60  # more, for what each station measures, and the trees that replace others
# For each superframe of an episode in the batched engine:
KEPT_DRAW_BYTES, STRAY_BYTES = 9, 4  # a link's state, SNR and SINR; and its interference alone
KEPT_PAIR_BYTES = 10  # the SNR between two stations, and the draws that block it

LEDGER_BYTES = 120  # for each UE, and each superframe that waits to be summed
TRACK_POINT_BYTES = 1_500  # with the scenario's copies of it
WAYPOINT_BYTES = 120
CORNER_BYTES = 1_200  # of a building, with the scenario's copies of it and the shapes made from it
SIGHT_BYTES = 20_000_000  # shapely, and the rays that are followed at once
QUEUE_BYTES = 1_000  # for each UE, while it is empty
TRAFFIC_LEDGER_BYTES = 10_000_000
WAITING_FILE_BYTES = 130  # with what the end of a run makes of it
ARRIVING_FILE_BYTES = 150
FILE_ROW_BYTES = 400


class LinkCounts(NamedTuple):
    """Of the links between UEs and cells. The last two are for all that the world holds at once."""

    every: int
    drawn: int
    heard: int  # drawn, and not in outage


def link_counts(deployment: Deployment) -> LinkCounts:
    ues, slots = deployment.ue_count, slot_count(deployment)
    most = min(STRETCH_SUPERFRAMES, deployment.scenario.superframes(deployment.stage))
    superframes = min(max(1, STRETCH_LINKS // (ues * slots)), most)
    heard = min(usual_heard_links(deployment), ues * slots)
    return LinkCounts(
        ues * deployment.sbs_count, superframes * ues * slots, int(superframes * heard)
    )


def lasting_bytes(deployment: Deployment) -> int:
    """The draws that a deployment keeps for the whole run, once it has been used."""
    each_bytes = SHADOWING_BYTES * len(deployment.decorrelation_m)
    each_bytes += STATE_BYTES * (deployment.blockage == "static")
    return each_bytes * deployment.ue_count * len(deployment.cells)


def world_bytes(deployment: Deployment, links: LinkCounts) -> int:
    """An episode's radio channel, the UEs' paths and queues, and the ledger."""
    scenario, ues = deployment.scenario, deployment.ue_count
    draw_bytes = DRAW_BYTES + URBAN_DRAW_BYTES * (scenario.channel.model != "paper")
    draw_bytes += MOVING_DRAW_BYTES * (scenario.mobility.model != "static")
    link_bytes = draw_bytes * links.drawn + _pair_bytes(deployment) + _street_bytes(deployment)
    link_bytes += IN_BAND_LINK_BYTES * links.every * deployment.relaying.is_in_band
    ledger_bytes = LEDGER_BYTES * ues * min(scenario.evaluation.superframes, PENDING_SUPERFRAMES)
    path_bytes = TRACK_POINT_BYTES * sum(map(len, scenario.mobility.tracks or ()))
    path_bytes += WAYPOINT_BYTES * _random_waypoints(deployment)
    if scenario.mobility.model != "static":  # places are worked out ahead, 16 bytes each
        path_bytes += 16 * ues * STRETCH_SUPERFRAMES
    row_bytes = detail_bytes(scenario, ues + deployment.sbs_count)  # and a link for each SBS
    return link_bytes + ledger_bytes + path_bytes + row_bytes + _traffic_bytes(deployment)


def batched_bytes(deployment: Deployment) -> int:
    """The batched engine draws a whole episode at once, and has a backhaul tree for each lane."""
    scenario, cells, slots = deployment.scenario, deployment.cell_count, slot_count(deployment)
    columns = cells + (slots if slots < cells else 0)  # slots are copied to a column for each cell
    link_bytes = KEPT_DRAW_BYTES + STRAY_BYTES * (scenario.channel.interference == "busy")
    superframe_bytes = link_bytes * deployment.ue_count * columns
    pairs = 0 if deployment.is_star else deployment.relaying.stations**2
    superframe_bytes += KEPT_PAIR_BYTES * pairs * _backhaul_changes(deployment)
    lane_bytes = PAIR_BYTES * pairs * scenario.training.lane_count()
    return superframe_bytes * scenario.training.superframes_per_episode + lane_bytes


def _pair_bytes(deployment: Deployment) -> int:
    if deployment.is_star:
        return 0
    each_bytes = PAIR_BYTES + FADING_PAIR_BYTES * _backhaul_changes(deployment)
    each_bytes += IN_BAND_PAIR_BYTES * deployment.relaying.is_in_band
    is_routed = deployment.scenario.backhaul.routing not in STANDING_ROUTINGS
    return (each_bytes + ROUTED_PAIR_BYTES * is_routed) * deployment.relaying.stations**2


def _backhaul_changes(deployment: Deployment) -> bool:
    backhaul, shadowing = deployment.scenario.backhaul, deployment.scenario.channel.shadowing
    fades = backhaul.blocked_fraction or backhaul.blockages or shadowing == "per-superframe"
    return bool(fades or deployment.outages.spans)


def _street_bytes(deployment: Deployment) -> int:
    if not (deployment.city and deployment.streets):
        return 0
    indexes = 2 + deployment.varies * (SAMPLE_TOPOLOGIES + 2)  # one is copied as it is put together
    corner_bytes = CORNER_BYTES * len(deployment.city.walls.building)
    return SIGHT_BYTES + corner_bytes + indexes * deployment.streets.sightlines.nbytes


def _traffic_bytes(deployment: Deployment) -> int:
    """The queues, each as full as it can get, and the rows of files.csv."""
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
