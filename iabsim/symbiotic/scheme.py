"""What a scheme of the symbiotic system provides: its phases, and a program for each role."""

from abc import abstractmethod
from typing import ClassVar

from iabsim.kernel.emulator import Program
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.roles import Bs, Device, User
from iabsim.system import scheme


class Scheme(scheme.Scheme):
    """Making one refuses what it cannot do."""

    is_clairvoyant: ClassVar[bool] = False  # its base station is told every gain: for yardsticks

    network: Network

    @abstractmethod
    def bs(self, bs: Bs) -> Program: ...

    @abstractmethod
    def user(self, user: User) -> Program: ...

    @abstractmethod
    def device(self, device: Device) -> Program: ...
