"""The messages of the built-in schemes. The manual's table and every trace view come from here."""

from enum import IntEnum
from types import GenericAlias

from iabsim.iab.world import draws
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.quantized import Measurement, Quantized

# The reporting ranges of TS 38.133, in dB and in dBm. RSRP is the power in one subcarrier.
NR_SINR = Quantized(-23, 40, 0.5)
NR_RSRP = Quantized(-156, -31, 1)
# NR reports an RSRP, not an SNR. This is the RSRP's range over the noise in 120 kHz, -123 dBm.
NR_SNR = Quantized(-33, 92, 1)
NR_REPORTED_CELLS = 9  # the serving cell, and the maxCellReport = 8 neighbours of TS 38.331
SINR_DB, SNR_DB = Measurement(NR_SINR), Measurement(NR_SNR)
# Field types are values here, which `list[...]` takes at run time and a type checker does not.
SINRS_DB, SNRS_DB = GenericAlias(list, SINR_DB), GenericAlias(list, SNR_DB)


class LinkState(IntEnum):
    """The state of a mmWave access link. The members are whole numbers, and compare as such."""

    OUTAGE = draws.OUTAGE  # the link carries nothing
    NLOS = draws.NLOS  # the link works, without line of sight
    LOS = draws.LOS  # the link has line of sight


class Reason(IntEnum):
    """Why a station rejected a request."""

    OVERLOADED = 0  # more UEs asked the SBS than it can serve, so it rejected them all
    CELL_FULL = 1  # the SBS gave all its places to other UEs
    NOT_ASSIGNED = 2  # in a superframe that explores, the SBS has no grant or room for the request
    OVERDRAWN = 3  # the SBSs asked for more blocks than the band has, so the MBS rejected all
    YIELDED = 4  # the UE offered its place to any stronger UE, and a stronger one asked


# The paper's protocol (its Section IV-C)

LINK_STATE = Message(
    "link-state",
    "sbs",
    "ue",
    "The new state of the SBS's link to this UE, sent when it changes.",
    state=LinkState,
)
PACKED_LINK_STATES = Broadcast(
    "link-states", "sbs", "ue", "The state of the link to every UE, two bits each.", states=bytes
)
MODE = Broadcast(
    "mode",
    "mbs",
    "sbs ue",
    "Whether the UEs take random actions in this training superframe, and the episode's number "
    "and chance of exploring.",
    explore=bool,
    episode=int,
    epsilon=float,
)
CELL_ASSIGNMENTS = Message(
    "cell-assignments",
    "mbs",
    "sbs",
    "A random SBS and number of blocks for each UE that this SBS served last, for it to pass on.",
    ues=list[int],
    sbs=list[int],
    blocks=list[int],
)
ASSIGNMENT = Message(
    "assignment",
    "sbs",
    "ue",
    "The random SBS and number of blocks that the UE is to ask for, passed on from the MBS.",
    sbs=int,
    blocks=int,
)
DIRECT_ASSIGNMENT = Message(
    "direct-assignment",
    "mbs",
    "ue",
    "The random SBS and number of blocks that the UE is to ask for, if it had no SBS to pass them "
    "on.",
    sbs=int,
    blocks=int,
)
ACCESS_REQUEST = Message(
    "access-request",
    "ue",
    "sbs",
    "The UE asks for a place in the cell, and for this many backhaul blocks.",
    blocks=int,
)
ACCESS_ACCEPT = Message("access-accept", "sbs", "ue", "The UE is admitted.")
ACCESS_REJECT = Message("access-reject", "sbs", "ue", "The UE is turned away.", reason=Reason)
BACKHAUL_DEMAND = Message(
    "backhaul-demand",
    "sbs",
    "mbs",
    "The total of the blocks that the SBS's admitted UEs asked for.",
    blocks=int,
)
BACKHAUL_GRANT = Message(
    "backhaul-grant", "mbs", "sbs", "The number of backhaul blocks that the SBS gets.", blocks=int
)
BACKHAUL_REJECT = Message(
    "backhaul-reject",
    "mbs",
    "sbs",
    "The SBSs together asked for more blocks than the band has, so none of them gets any.",
    reason=Reason,
    demanded_blocks=int,
)
ALLOCATION_FEEDBACK = Broadcast(
    "allocation-feedback",
    "mbs",
    "ue",
    "The share of the backhaul's blocks that was granted: beta in equation (26).",
    beta=float,
)
DONORS_FEEDBACK = Broadcast(
    "allocation-feedback",
    "mbs",
    "ue",
    "With several donors: the share of each donor's blocks that was granted, and for each cell, "
    "the place of its donor in that list.",
    betas=list[float],
    places=list[int],
)
THROUGHPUT_REPORT = Message(
    "throughput-report",
    "ue",
    "sbs",
    "The rate at which the UE received data in this superframe.",
    throughput_gbps=float,
)
CELL_REPORT = Message(
    "cell-report",
    "sbs",
    "mbs",
    "The cell's total throughput, the UEs that reported theirs, and whether all its UEs did.",
    throughput_gbps=float,
    ues=list[int],
    complete=bool,
)
THROUGHPUT_FEEDBACK = Broadcast(
    "throughput-feedback",
    "mbs",
    "ue",
    "The network's total throughput, and whether it includes every UE's report.",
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
    "How much data waits in the UE's queue, and the age of the oldest data there.",
    queue_mb=float,
    wait_ms=float,
)

# Schemes in which an SBS takes its best askers

SNR_REQUEST = Message(
    "access-request",
    "ue",
    "sbs",
    "The UE asks for a place in the cell, and gives its SNR there.",
    snr_db=SNR_DB,
)
SINR_REQUEST = Message(
    "access-request",
    "ue",
    "sbs",
    "The UE asks for a place in the cell, and gives its SINR there.",
    sinr_db=SINR_DB,
)
DISTANCE_REQUEST = Message(
    "access-request",
    "ue",
    "sbs",
    "The UE asks for a place in the cell, and gives its distance from the SBS.",
    distance_m=float,
)
CELL_FULL = Broadcast("cell-full", "sbs", "ue", "This SBS has no place left.")
ACCESS_RELEASE = Message("access-release", "ue", "sbs", "The UE has moved to another cell.")
CELL_LOAD = Message(
    "backhaul-demand", "sbs", "mbs", "The number of UEs that the SBS has admitted.", ues=int
)
TOTAL_LOAD = Broadcast(
    "backhaul-grant",
    "mbs",
    "sbs",
    "The number of UEs that share the band equally, so with 8, each gets an eighth. `counted` has "
    "a bit for each SBS, which is set if its UEs are among them.",
    total_ues=int,
    counted=bytes,
)
BAND_PARTS = Message(
    "backhaul-grant",
    "mbs",
    "sbs",
    "The number of SBSs that share the band equally, so with 4, this SBS gets a quarter. It holds "
    "until the next grant.",
    parts=int,
)
CELL_SINRS = Message(
    "backhaul-demand",
    "sbs",
    "mbs",
    "The SINR of each UE that the SBS has admitted.",
    sinr_db=SINRS_DB,
)
UE_GRANTS = Message(
    "backhaul-grant",
    "mbs",
    "sbs",
    "The backhaul blocks of each UE in the SBS's demand, in the same order.",
    blocks=list[int],
)
BLOCK_PRICE = Broadcast(
    "block-price",
    "mbs",
    "sbs",
    "The price of a backhaul block: the rate that one more block would have carried.",
    price_gbps=float,
)
CONTRIBUTION = Message(
    "contribution",
    "sbs",
    "ue",
    "The UE's reward: what it added to its cell's throughput, less the price of the blocks that "
    "this took.",
    reward_gbps=float,
)
YIELDING_REQUEST = Message(
    "access-request",
    "ue",
    "sbs",
    "The UE asks for a place in the cell, and gives its SINR there. With `yields`, it gives way "
    "if a stronger UE asks too.",
    sinr_db=SINR_DB,
    yields=bool,
)
CELL_HISTORY = Broadcast(
    "cell-history",
    "sbs",
    "ue",
    "The SBS's backhaul SNR, and three bytes for each superframe since its last such message: how "
    "many UEs asked, and the two best UEs' efficiencies in eighths of a bit/s/Hz.",
    backhaul_snr_db=SNR_DB,
    askers=bytes,
)
MEAN_PRICE = Broadcast(
    "mean-price",
    "mbs",
    "ue",
    "The mean price of a backhaul block since the last such message.",
    price_gbps=float,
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
    "Each UE's SBS (-1 for none), and each UE's backhaul blocks. If no blocks are listed, the UEs "
    "get equal shares.",
    sbs=list[int],
    blocks=list[int],
)

# The standard handover

A3_REPORT = Message(
    "measurement-report",
    "ue",
    "sbs",
    "Event A3 has fired. It lists the UE's cell, then the neighbours that are better, and the "
    "smoothed SNR of each.",
    sbs=list[int],
    snr_db=SNRS_DB,
)
HANDOVER_REQUEST = Message(
    "handover-request",
    "sbs",
    "sbs",
    "The UE's cell asks the target cell to keep a place for this UE.",
    ue=int,
)
HANDOVER_ANSWER = Message(
    "handover-answer",
    "sbs",
    "sbs",
    "Whether the target cell keeps a place for this UE.",
    ue=int,
    accepted=bool,
)
HANDOVER_COMMAND = Message(
    "handover-command", "sbs", "ue", "The UE is to move to this SBS.", sbs=int
)
RANDOM_ACCESS = Message("random-access", "ue", "sbs", "The UE makes contact with a new cell.")
ACCESS_RESPONSE = Message(
    "access-response", "sbs", "ue", "Whether the cell has a place for the UE.", accepted=bool
)
HANDOVER_COMPLETE = Message(
    "handover-complete",
    "ue",
    "sbs",
    "The UE has arrived in this cell. `number` counts its arrivals so far, and `previous` lists "
    "the cells that may still keep a place for it.",
    number=int,
    previous=list[int],
)
CONTEXT_RELEASE = Message(
    "context-release",
    "sbs",
    "sbs",
    "The UE's arrival with this `number` was at another cell. The receiver frees the UE's place, "
    "unless the UE has returned to it since.",
    ue=int,
    number=int,
)
LOAD_GRANT = Message(
    "backhaul-grant",
    "mbs",
    "sbs",
    "The cell's share of its donor's band is `ues` / `parts`: its own UEs over all the donor's. "
    "It holds until the next grant.",
    ues=int,
    parts=int,
)

# The MBS alone

ATTACH_REQUEST = Message("access-request", "ue", "mbs", "The UE asks the MBS itself to serve it.")
ATTACH_ACCEPT = Message("access-accept", "mbs", "ue", "The UE is admitted.")
