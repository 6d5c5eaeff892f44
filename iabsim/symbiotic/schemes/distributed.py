"""One DQN, trained on every device's experience, decides for each device on its own."""

from typing import Any, ClassVar, Literal

from iabsim.symbiotic.roles import Bs
from iabsim.symbiotic.scheme import Scheme
from iabsim.symbiotic.schemes.bs_chooses import BsChooses
from iabsim.symbiotic.schemes.feedback import Feedback
from iabsim.symbiotic.schemes.on_devices import OnDevices
from iabsim.symbiotic.schemes.shared_network import SharedDqn
from iabsim.system.scheme import shared


class Distributed(BsChooses):
    """The computing units are at the base station, so they always have the latest weights."""

    class Options(BsChooses.Options):
        units: Literal["bs", "devices"] = shared("control.units")

    agents: ClassVar = {"bs": SharedDqn}

    @classmethod
    def variant(cls, options: Any) -> type[Scheme]:
        return OnDevices if options.units == "devices" else cls

    def decide(self, bs: Bs, devices: list[int]) -> list[int]:
        return bs.agent.choose(bs.agent.states.take(devices, 0)).tolist() if devices else []

    def hear(self, bs: Bs, users: list[int], feedback: Feedback) -> None:
        bs.agent.hear(feedback)
