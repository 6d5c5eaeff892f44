"""What a scheme of the symbiotic system provides: its phases, and a program for each role."""

from abc import abstractmethod
from typing import ClassVar

from iabsim.kernel.emulator import Program
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.roles import Bs, Device, User
from iabsim.system import scheme


class Scheme(scheme.Scheme):
    """The base of every symbiotic scheme. You define `phases`, and a program for each role."""

    # Set it to True for an upper bound: the base station is then a `ClairvoyantBs`.
    is_clairvoyant: ClassVar[bool] = False

    network: Network  # the configuration

    @abstractmethod
    def bs(self, bs: Bs) -> Program:
        """The program of the base station, `bs`. It runs for the whole episode."""

    @abstractmethod
    def user(self, user: User) -> Program:
        """The program of each `user`. It runs for the whole episode."""

    @abstractmethod
    def device(self, device: Device) -> Program:
        """The program of each `device`. It runs for the whole episode."""
