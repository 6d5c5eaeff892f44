"""The names that `iabsim.iab` offers to those who write their own scheme."""

from iabsim.iab.messages import LinkState
from iabsim.iab.nodes.roles import MBS, Mbs, Sbs, Ue
from iabsim.iab.nodes.rules import NO_CELL
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.schemes.maddqn.agent import Agent, Observation
from iabsim.iab.schemes.maddqn.scheme import PaperProtocol
from iabsim.iab.schemes.mbs_chooses import MbsChooses
from iabsim.iab.schemes.ue_chooses import UeChooses
from iabsim.iab.world.deployment import Network
from iabsim.kernel.messages import Broadcast, Load, Message
from iabsim.kernel.node import Program, Steps
from iabsim.kernel.timetable import DATA, START, Phase

__all__ = [
    "DATA",
    "MBS",
    "NO_CELL",
    "START",
    "Agent",
    "Broadcast",
    "LinkState",
    "Load",
    "Mbs",
    "MbsChooses",
    "Message",
    "Network",
    "Observation",
    "PaperProtocol",
    "Phase",
    "Program",
    "Sbs",
    "Scheme",
    "Steps",
    "Ue",
    "UeChooses",
]
