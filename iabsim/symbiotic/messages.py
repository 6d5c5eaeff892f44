"""The vocabulary of the symbiotic schemes. An SNR is K p h / noise, in linear terms."""

from iabsim.kernel.messages import Broadcast, Message

JOIN = Message("join", "device", "bs", "The device is on, and has no user or no weights.")
ASSOCIATION = Broadcast(
    "association", "bs", "user device", "Each device's user; -1 for none.", users=list[int]
)
REPORT = Message(
    "report",
    "user",
    "bs",
    "The devices that it decoded, strongest first, with their rates, channels, I and O.",
    devices=list[int],
    rate_bps_hz=list[float],
    snr=list[float],
    weaker_snr=list[float],
    stronger_snr=list[float],
)

# With the computing units on the devices

WEIGHTS = Broadcast(
    "weights",
    "bs",
    "device",
    "The chance of exploring, and the network as 32-bit floats.",
    epsilon=float,
    weights=bytes,
)
HISTORY = Message(
    "history",
    "bs",
    "device",
    "What the base station remembers of a joining device's link to each user.",
    last=list[float],
    mean=list[float],
    readings=list[int],
)
LOADS = Broadcast(
    "loads", "bs", "device", "The total SNR that each user last reported.", load_snr=list[float]
)
ATTACH = Message("attach", "device", "user", "The device will reflect in this user's slot.")
LINK_REPORT = Message(
    "link-report",
    "user",
    "device",
    "The device's own entry of the report.",
    rate_bps_hz=float,
    snr=float,
    weaker_snr=float,
    stronger_snr=float,
)
