"""The messages of the symbiotic schemes. An SNR is linear, and is K p h / noise."""

from iabsim.kernel.messages import Broadcast, Message

JOIN = Message(
    "join",
    "device",
    "bs",
    "The device is switched on, and needs a user, or the Q-network's weights.",
)
ASSOCIATION = Broadcast(
    "association",
    "bs",
    "user device",
    "The user in whose slot each device is to reflect, or -1 for none.",
    users=list[int],
)
REPORT = Message(
    "report",
    "user",
    "bs",
    "The devices that the user decoded, strongest first. For each: its rate, its SNR, and the "
    "total SNRs of the weaker (I) and the stronger (O) devices.",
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
    "The chance of exploring, and the Q-network's weights as 32-bit floats.",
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
    "What the user measured of this device, as in its report to the base station.",
    rate_bps_hz=float,
    snr=float,
    weaker_snr=float,
    stronger_snr=float,
)
