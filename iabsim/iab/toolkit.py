"""The names that `iabsim.iab` offers to those who write their own scheme."""

from iabsim.iab.messages import LinkState, Reason
from iabsim.iab.nodes.meter import Meter
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import MBS, Mbs, Sbs, Ue
from iabsim.iab.nodes.routing import Router, Routing
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.routing.beacons import Candidate, SbsChooses
from iabsim.iab.rules import NO_CELL, NO_DONOR, NO_PARENT
from iabsim.iab.schemes.maddqn.agent import Observation, Outcome, QueueObservation
from iabsim.iab.schemes.maddqn.scheme import PaperProtocol
from iabsim.iab.schemes.mbs_chooses import MbsChooses
from iabsim.iab.schemes.ue_chooses import UeChooses
from iabsim.iab.world.meters import Better, Found, Weak
from iabsim.iab.world.routes import Routes
from iabsim.kernel.emulator import Program, Steps
from iabsim.kernel.messages import Broadcast, Load, Message
from iabsim.kernel.quantized import Measurement, Quantized
from iabsim.kernel.timetable import DATA, START, Phase
from iabsim.system.agent import Agent, Transition
from iabsim.system.own_metrics import Mean, Total
from iabsim.system.sections import key

__all__ = [
    "DATA",
    "MBS",
    "NO_CELL",
    "NO_DONOR",
    "NO_PARENT",
    "START",
    "Agent",
    "Better",
    "Broadcast",
    "Candidate",
    "Found",
    "LinkState",
    "Load",
    "Mbs",
    "MbsChooses",
    "Mean",
    "Measurement",
    "Message",
    "Meter",
    "Network",
    "Observation",
    "Outcome",
    "PaperProtocol",
    "Phase",
    "Program",
    "Quantized",
    "QueueObservation",
    "Reason",
    "Router",
    "Routes",
    "Routing",
    "Sbs",
    "SbsChooses",
    "Scheme",
    "Steps",
    "Total",
    "Transition",
    "Ue",
    "UeChooses",
    "Weak",
    "key",
]
