"""What a scheme of the symbiotic system provides: its phases, and a program for each role."""

from abc import abstractmethod
from typing import ClassVar

from iabsim.kernel.emulator import Program
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.roles import Bs, Device, User
from iabsim.system import scheme


class Scheme(scheme.Scheme):
    """The base of every symbiotic scheme. Its `__init__` may refuse what it cannot run."""

    is_clairvoyant: ClassVar[bool] = False  # its base station is told every gain: for yardsticks

    network: Network

    @abstractmethod
    def bs(self, bs: Bs) -> Program:
        """The program of the base station: a generator that runs for the whole episode."""

    @abstractmethod
    def user(self, user: User) -> Program:
        """The program of each user: a generator that runs for the whole episode."""

    @abstractmethod
    def device(self, device: Device) -> Program:
        """The program of each device: a generator that runs for the whole episode."""
