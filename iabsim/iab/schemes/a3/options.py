"""The options of `a3`. The names of the timers are those of TS 38.331."""

from iabsim.iab.nodes.scheme import Scheme
from iabsim.system.sections import Decibels, key

LONGEST_MS = 1e7


class A3Options(Scheme.Options):
    hysteresis_db: float = key(3.0, "By how much a neighbour must beat the cell.", ge=0, le=15)
    time_to_trigger_ms: float = key(0.0, "For how long it must do so.", ge=0, le=5120)
    filter_k: int = key(4, "Each sample has the weight 2^(-k/4); 0 smooths nothing.", ge=0, le=19)
    report_interval_ms: float = key(
        240.0,
        "After this long, a node tries again if nothing has come of it.",
        gt=0,
        le=LONGEST_MS,
    )
    weakest_snr_db: Decibels = key(-8.0, "A link below this is too weak to keep, or to choose.")
    t310_ms: float = key(
        1000.0, "A link that is too weak for this long has failed.", ge=0, le=LONGEST_MS
    )
    t304_ms: float = key(
        500.0, "A handover that is not complete in this time has failed.", gt=0, le=LONGEST_MS
    )
