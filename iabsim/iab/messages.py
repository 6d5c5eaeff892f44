"""The vocabulary of the built-in schemes. The manual's tables and every trace view come from it."""

from enum import IntEnum
from types import GenericAlias

from iabsim.iab.world import draws
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.quantized import Measurement, Quantized

# The reporting ranges of TS 38.133, in dB and in dBm. RSRP is the power in one subcarrier.
NR_SINR = Quantized(-23, 40, 0.5)
NR_RSRP = Quantized(-156, -31, 1)
# NR reports no SNR, but an RSRP. This is that RSRP over the noise in 120 kHz, which is -123 dBm.
NR_SNR = Quantized(-33, 92, 1)
NR_REPORTED_CELLS = 9  # the serving cell, and the maxCellReport = 8 neighbours of TS 38.331
SINR_DB, SNR_DB = Measurement(NR_SINR), Measurement(NR_SNR)
# Field types are values here, which `list[...]` takes at run time and a type checker does not.
SINRS_DB, SNRS_DB = GenericAlias(list, SINR_DB), GenericAlias(list, SNR_DB)


class LinkState(IntEnum):
    """The state of a mmWave link: unusable, without line of sight, or with it."""

    OUTAGE = draws.OUTAGE
    NLOS = draws.NLOS
    LOS = draws.LOS


class Reason(IntEnum):
    """Why a station rejected a request."""

    OVERLOADED = 0  # more than N_s UEs asked
    CELL_FULL = 1  # stronger askers took the places
    NOT_ASSIGNED = 2  # exploring, and the SBS holds no grant that covers the request
    OVERDRAWN = 3  # the demands add up to more than L
    YIELDED = 4  # it offered its place to a stronger UE, and one asked


# Section IV-C

LINK_STATE = Message("link-state", "sbs", "ue", "The link's state has changed.", state=LinkState)
PACKED_LINK_STATES = Broadcast(
    "link-states", "sbs", "ue", "The state of the link to every UE, two bits each.", states=bytes
)
MODE = Broadcast(
    "mode",
    "mbs",
    "sbs ue",
    "Whether this training superframe explores, and the fingerprint.",
    explore=bool,
    episode=int,
    epsilon=float,
)
CELL_ASSIGNMENTS = Message(
    "cell-assignments",
    "mbs",
    "sbs",
    "Random actions for the UEs that this SBS served last.",
    ues=list[int],
    sbs=list[int],
    blocks=list[int],
)
ASSIGNMENT = Message(
    "assignment", "sbs", "ue", "The UE's random action, relayed.", sbs=int, blocks=int
)
DIRECT_ASSIGNMENT = Message(
    "direct-assignment", "mbs", "ue", "The same, for a UE that had no SBS.", sbs=int, blocks=int
)
ACCESS_REQUEST = Message("access-request", "ue", "sbs", "Asks for access and blocks.", blocks=int)
ACCESS_ACCEPT = Message("access-accept", "sbs", "ue", "The UE is admitted.")
ACCESS_REJECT = Message("access-reject", "sbs", "ue", "The UE is turned away.", reason=Reason)
BACKHAUL_DEMAND = Message(
    "backhaul-demand", "sbs", "mbs", "The blocks that its admitted UEs asked for.", blocks=int
)
BACKHAUL_GRANT = Message("backhaul-grant", "mbs", "sbs", "The cell's blocks.", blocks=int)
BACKHAUL_REJECT = Message(
    "backhaul-reject",
    "mbs",
    "sbs",
    "Nobody gets any blocks.",
    reason=Reason,
    demanded_blocks=int,
)
ALLOCATION_FEEDBACK = Broadcast(
    "allocation-feedback", "mbs", "ue", "The share of the backhaul in use, by (26).", beta=float
)
DONORS_FEEDBACK = Broadcast(
    "allocation-feedback",
    "mbs",
    "ue",
    "The same with several donors: each one's share, and for each cell, which of them is its own.",
    betas=list[float],
    places=list[int],
)
THROUGHPUT_REPORT = Message(
    "throughput-report", "ue", "sbs", "What the UE received.", throughput_gbps=float
)
CELL_REPORT = Message(
    "cell-report",
    "sbs",
    "mbs",
    "The cell's throughput, the UEs that reported, and whether all did.",
    throughput_gbps=float,
    ues=list[int],
    complete=bool,
)
THROUGHPUT_FEEDBACK = Broadcast(
    "throughput-feedback",
    "mbs",
    "ue",
    "The total throughput, and whether every report is in it.",
    total_gbps=float,
    complete=bool,
)
SILENT_CELLS = Broadcast(
    "silent-cells", "mbs", "ue", "The SBSs that the MBS has stopped hearing from.", sbs=list[int]
)
SILENT_CELLS.is_in_format_1 = False
BUFFER_REPORT = Message(
    "buffer-report",
    "mbs",
    "ue",
    "What waits in the UE's queue, and how long the oldest of that has waited.",
    queue_mb=float,
    wait_ms=float,
)

# Schemes in which an SBS takes its best askers

SNR_REQUEST = Message("access-request", "ue", "sbs", "Asks for access.", snr_db=SNR_DB)
SINR_REQUEST = Message("access-request", "ue", "sbs", "Asks for access.", sinr_db=SINR_DB)
DISTANCE_REQUEST = Message("access-request", "ue", "sbs", "Asks for access.", distance_m=float)
CELL_FULL = Broadcast("cell-full", "sbs", "ue", "This SBS has no place left.")
ACCESS_RELEASE = Message("access-release", "ue", "sbs", "The UE has moved to another cell.")
CELL_LOAD = Message("backhaul-demand", "sbs", "mbs", "How many UEs it admitted.", ues=int)
TOTAL_LOAD = Broadcast(
    "backhaul-grant",
    "mbs",
    "sbs",
    "Each admitted UE gets one part in this many; a bit for each SBS whose demand is counted.",
    total_ues=int,
    counted=bytes,
)
BAND_PARTS = Message(
    "backhaul-grant", "mbs", "sbs", "Until further notice, it has one part in this many.", parts=int
)
CELL_SINRS = Message(
    "backhaul-demand", "sbs", "mbs", "The SINR of each UE that it admitted.", sinr_db=SINRS_DB
)
UE_GRANTS = Message("backhaul-grant", "mbs", "sbs", "The blocks of each of them.", blocks=list[int])
BLOCK_PRICE = Broadcast(
    "block-price", "mbs", "sbs", "What one more block would have carried.", price_gbps=float
)
CONTRIBUTION = Message(
    "contribution", "sbs", "ue", "What the UE added to its cell: its reward.", reward_gbps=float
)
YIELDING_REQUEST = Message(
    "access-request",
    "ue",
    "sbs",
    "Asks for access; if it yields, only as long as no stronger UE asks.",
    sinr_db=SINR_DB,
    yields=bool,
)
CELL_HISTORY = Broadcast(
    "cell-history",
    "sbs",
    "ue",
    "Its backhaul SNR, and three bytes for each superframe since the last: how many UEs asked, "
    "and the two best efficiencies in eighths of a bit/s/Hz.",
    backhaul_snr_db=SNR_DB,
    askers=bytes,
)
MEAN_PRICE = Broadcast(
    "mean-price", "mbs", "ue", "The mean price of a block since the last.", price_gbps=float
)

# Schemes in which the MBS chooses

SINR_REPORT = Message(
    "measurement-report",
    "ue",
    "mbs",
    "The SBSs that the UE hears, and its SINR at each.",
    sbs=list[int],
    sinr_db=SINRS_DB,
)
SINR_AND_SNR_REPORT = Message(
    "measurement-report",
    "ue",
    "mbs",
    "The SBSs that the UE hears, and its SINR and SNR at each.",
    sbs=list[int],
    sinr_db=SINRS_DB,
    snr_db=SNRS_DB,
)
ALLOCATION = Broadcast(
    "allocation",
    "mbs",
    "sbs ue",
    "Each UE's SBS (-1 for none), and its blocks; with no blocks listed, all get equal shares.",
    sbs=list[int],
    blocks=list[int],
)

# The standard handover

A3_REPORT = Message(
    "measurement-report",
    "ue",
    "sbs",
    "Event A3: its cell, then the neighbours that beat it, and the smoothed SNR of each.",
    sbs=list[int],
    snr_db=SNRS_DB,
)
HANDOVER_REQUEST = Message("handover-request", "sbs", "sbs", "Asks the target for a place.", ue=int)
HANDOVER_ANSWER = Message(
    "handover-answer", "sbs", "sbs", "Whether the target keeps one.", ue=int, accepted=bool
)
HANDOVER_COMMAND = Message("handover-command", "sbs", "ue", "Go to this cell.", sbs=int)
RANDOM_ACCESS = Message("random-access", "ue", "sbs", "The UE knocks at a new cell.")
ACCESS_RESPONSE = Message("access-response", "sbs", "ue", "Whether it has a place.", accepted=bool)
HANDOVER_COMPLETE = Message(
    "handover-complete",
    "ue",
    "sbs",
    "The UE has come: its count of such messages, and the cells that may still hold it.",
    number=int,
    previous=list[int],
)
CONTEXT_RELEASE = Message(
    "context-release",
    "sbs",
    "sbs",
    "Let the UE go, unless it has come back since the completion with this number.",
    ue=int,
    number=int,
)
LOAD_GRANT = Message(
    "backhaul-grant",
    "mbs",
    "sbs",
    "Until further notice, the cell has `ues` in every `parts` of its donor's band.",
    ues=int,
    parts=int,
)

# The MBS alone

ATTACH_REQUEST = Message("access-request", "ue", "mbs", "Asks the MBS itself for access.")
ATTACH_ACCEPT = Message("access-accept", "mbs", "ue", "The UE is admitted.")
