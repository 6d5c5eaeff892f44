"""The options of every scheme that uses the protocol of Section IV-C."""

from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.scenario.sections import Auto, LinkStates
from iabsim.system.scheme import shared
from iabsim.system.sections import Share, key


class PaperOptions(Scheme.Options):
    link_states: LinkStates = shared("control.link_states")
    selfishness: Share = shared("training.selfishness")
    buffer_reports: bool | Auto = key(
        False,
        "Whether the MBS tells each UE the size and age of its queue as each superframe ends. "
        "`auto` does so if the scenario has traffic.",
    )

    def reports_buffers(self, network: Network) -> bool:
        return network.has_queues if self.buffer_reports == "auto" else self.buffer_reports
