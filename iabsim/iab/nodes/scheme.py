"""What a scheme of the IAB system provides: its phases, and a program for each role."""

from abc import abstractmethod
from typing import ClassVar

from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.kernel.emulator import Program
from iabsim.system import scheme


class Scheme(scheme.Scheme):
    """The base of every IAB scheme. You define its phases, and a program for each role."""

    serving_role: ClassVar[str] = "sbs"  # or "mbs", which then serves every UE by itself
    # Set by a class whose programs the batched engine reproduces. A subclass does not inherit it.
    plays_in_lanes: ClassVar[bool] = False

    network: Network

    @abstractmethod
    def ue(self, ue: Ue) -> Program:
        """The program of each UE: a generator that runs for the whole episode."""

    @abstractmethod
    def sbs(self, sbs: Sbs) -> Program:
        """The program of each SBS: a generator that runs for the whole episode."""

    @abstractmethod
    def mbs(self, mbs: Mbs) -> Program:
        """The program of the MBS: a generator that runs for the whole episode."""
