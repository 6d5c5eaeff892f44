"""One DQN, trained on every device's experience, decides for each device on its own."""

from iabsim.symbiotic.network import Network
from iabsim.symbiotic.roles import Bs
from iabsim.symbiotic.scheme import Scheme
from iabsim.symbiotic.schemes.bs_chooses import BsChooses
from iabsim.symbiotic.schemes.feedback import Feedback
from iabsim.symbiotic.schemes.on_devices import OnDevices
from iabsim.symbiotic.schemes.shared_network import SharedNetwork


class Distributed(SharedNetwork, BsChooses):
    """The computing units are at the base station, so they always have the latest weights."""

    @classmethod
    def variant(cls, network: Network) -> type[Scheme]:
        return OnDevices if network.scenario.control.units == "devices" else cls

    def decide(self, bs: Bs, devices: list[int]) -> list[int]:
        if not devices:
            return []
        return self.agent.choose(self.states.take(devices, 0), self.rng).tolist()

    def hear(self, users: list[int], feedback: Feedback) -> None:
        self.learn_from(feedback)
