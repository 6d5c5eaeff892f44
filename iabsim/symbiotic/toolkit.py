"""The names that `iabsim.symbiotic` offers to those who write their own scheme."""

from iabsim.kernel.emulator import Program, Steps
from iabsim.kernel.messages import Broadcast, Load, Message
from iabsim.kernel.quantized import Quantized
from iabsim.kernel.timetable import DATA, START, Phase
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.rates import NO_USER
from iabsim.symbiotic.roles import BS, Bs, Device, User
from iabsim.symbiotic.scheme import Scheme
from iabsim.symbiotic.schemes.bs_chooses import BsChooses
from iabsim.symbiotic.schemes.feedback import Feedback
from iabsim.system.agent import Agent, Transition
from iabsim.system.own_metrics import Mean, Total
from iabsim.system.sections import key

__all__ = [
    "BS",
    "DATA",
    "NO_USER",
    "START",
    "Agent",
    "Broadcast",
    "Bs",
    "BsChooses",
    "Device",
    "Feedback",
    "Load",
    "Mean",
    "Message",
    "Network",
    "Phase",
    "Program",
    "Quantized",
    "Scheme",
    "Steps",
    "Total",
    "Transition",
    "User",
    "key",
]
