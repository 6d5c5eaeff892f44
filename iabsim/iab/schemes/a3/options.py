"""The options of `a3`. The names of the timers are those of TS 38.331."""

from iabsim.iab.nodes.scheme import Scheme
from iabsim.system.sections import Decibels, key

LONGEST_MS = 1e7


class A3Options(Scheme.Options):
    hysteresis_db: float = key(
        3.0,
        "By how much a neighbour's SNR must exceed that of the UE's cell for the UE to report it.",
        ge=0,
        le=15,
    )
    time_to_trigger_ms: float = key(
        0.0,
        "For how long the neighbour must stay that much better before the UE reports it.",
        ge=0,
        le=5120,
    )
    filter_k: int = key(
        4,
        "How strongly a UE smooths its SNRs: each new sample has the weight 2^(-k/4). With 0, "
        "nothing is smoothed.",
        ge=0,
        le=19,
    )
    report_interval_ms: float = key(
        240.0,
        "How long a node waits before it repeats a report or a request that had no result.",
        gt=0,
        le=LONGEST_MS,
    )
    weakest_snr_db: Decibels = key(
        -8.0, "A UE neither chooses nor keeps a cell whose SNR is below this."
    )
    t310_ms: float = key(
        1000.0,
        "A link has failed once it has stayed below `weakest_snr_db` for this long.",
        ge=0,
        le=LONGEST_MS,
    )
    t304_ms: float = key(
        500.0, "A handover that is not complete in this time has failed.", gt=0, le=LONGEST_MS
    )
