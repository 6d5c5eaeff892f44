"""The options of every scheme that uses the protocol of Section IV-C."""

from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.scenario.sections import LinkStates
from iabsim.system.scheme import shared
from iabsim.system.sections import Share


class PaperOptions(Scheme.Options):
    link_states: LinkStates = shared("control.link_states")
    selfishness: Share = shared("training.selfishness")
