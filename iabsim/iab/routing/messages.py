"""The vocabulary of the built-in routings. SBS j is station j, and the MBS is the last."""

from iabsim.kernel.messages import Broadcast, Message

# Routings in which each SBS picks its parent

BEACON = Broadcast(
    "beacon",
    "station",
    "station",
    "It has a path: the stations from its parent up to its donor, the SNR of its feed and of the "
    "path's weakest link, the fewest hops that it could have, and the most that lie below it.",
    path=list[int],
    snr_db=int,
    weakest_db=int,
    fewest_hops=int,
    hops_below=int,
)
NO_PATH = Broadcast(
    "no-path",
    "station",
    "station",
    "It has no path, so its children must look elsewhere. It may ask its neighbours for beacons.",
    wants_beacons=bool,
)
JOIN_REQUEST = Message(
    "join-request", "station", "station", "Asks to become a child.", hops_below=int
)
JOIN_ANSWER = Message("join-answer", "station", "station", "Whether it may.", accepted=bool)

# The routing in which the MBS picks all parents

LINK_REPORT = Message(
    "link-report",
    "station",
    "station",
    "To the MBS: the neighbours whose SNR has changed, or all of them, each with that SNR and its "
    "direction. An SNR of -128 is no link.",
    is_whole=bool,
    stations=list[int],
    snr_db=list[int],
    bearing_deg=list[int],
)
LOAD_REPORT = Message(
    "load-report",
    "station",
    "station",
    "To the MBS: its cell's mean number of UEs, and the rate that one would have had alone.",
    ues=float,
    alone_gbps=float,
)
ROUTE_COMMAND = Message(
    "route-command",
    "station",
    "station",
    "From the MBS: this station's parent (-1 for none), and its children.",
    parent=int,
    children=list[int],
)
