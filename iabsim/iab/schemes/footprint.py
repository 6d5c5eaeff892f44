"""Estimates of the memory that a scheme's programs work in, besides their messages and agents.

A user's scheme counts as the template that it derives from, and as one whose UEs call `links()`.
"""

from iabsim.iab.nodes.network import Network
from iabsim.iab.schemes.a3.scheme import A3
from iabsim.iab.schemes.da import Da
from iabsim.iab.schemes.joint import Joint
from iabsim.iab.schemes.maddqn.scheme import PaperProtocol
from iabsim.iab.schemes.matched import Matched
from iabsim.iab.schemes.max_weight import MaxWeight
from iabsim.iab.schemes.mbs_only import MbsOnly
from iabsim.iab.world.footprint import LinkCounts
from iabsim.iab.world.relaying import USUAL_SHARE
from iabsim.radio.units import from_db

HEARD_LINK_BYTES = 140  # its entries in the three lists of `ue.links()`, and sorting them
METER_LINK_BYTES = 30  # a drawn link's smoothed SNR, and the watches on it
STATE_LINK_BYTES = 45  # any link's state as its UE and its SBS keep it, and the SBS's list of UEs
DISTANCE_LINK_BYTES = 8  # each UE's distance to each SBS
RATE_LINK_BYTES = 16  # the MBS's two matrices of rates
JOINT_LINK_BYTES, MAX_WEIGHT_LINK_BYTES = 16, 36  # the further matrices of their matchings
CANDIDATE_BYTES = 115  # for each block that a UE could use, as the MBS ranks them
CANDIDATES_PER_BLOCK = 5  # where the MBS can first leave out those that cannot win
MATCHING_LIBRARY_BYTES = 35_000_000  # scipy.optimize
USUAL_ACCESS_BITS = 3.6  # bit/s/Hz, which sets how many blocks a cell could use


def library_bytes(scheme: type) -> int:
    return MATCHING_LIBRARY_BYTES * issubclass(scheme, Joint | MaxWeight)


def scheme_bytes(scheme: type, network: Network, links: LinkCounts) -> int:
    if issubclass(scheme, MbsOnly):
        return 0
    if issubclass(scheme, Da):
        return DISTANCE_LINK_BYTES * links.every
    if issubclass(scheme, A3):
        return METER_LINK_BYTES * links.drawn
    if issubclass(scheme, PaperProtocol):
        return STATE_LINK_BYTES * links.every
    working_bytes = HEARD_LINK_BYTES * links.heard
    if issubclass(scheme, Joint | MaxWeight):
        is_joint = issubclass(scheme, Joint)
        matching_bytes = (JOINT_LINK_BYTES if is_joint else MAX_WEIGHT_LINK_BYTES) * links.every
        grant_bytes = _grant_bytes(network, is_weighted=network.has_queues and not is_joint)
        return working_bytes + RATE_LINK_BYTES * links.every + max(matching_bytes, grant_bytes)
    if issubclass(scheme, Matched):
        return working_bytes + _grant_bytes(network, is_weighted=False)
    return working_bytes


def _grant_bytes(network: Network, is_weighted: bool) -> int:
    """With weights or shared power, the MBS ranks every block that any UE of a donor could use."""
    per_block = float(CANDIDATES_PER_BLOCK)
    if is_weighted or network.relaying.shares_power:
        busy_cells = min(network.ue_count, network.sbs_count) / len(network.relaying.donors)
        snr = from_db(network.planning.median_backhaul_snr_db)
        band_gbps = network.backhaul_ghz * network.efficiency.of_link(snr, USUAL_SHARE)
        band_share = USUAL_ACCESS_BITS * network.access_ghz / max(float(band_gbps), 1e-9)
        per_block = busy_cells * min(band_share, 1)
    return int(CANDIDATE_BYTES * per_block * network.blocks)
