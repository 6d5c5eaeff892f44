"""What a scheme of the IAB system provides: its phases, and a program for each role."""

from abc import abstractmethod
from typing import ClassVar

from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.kernel.emulator import Program
from iabsim.system import scheme


class Scheme(scheme.Scheme):
    """The base of every IAB scheme. You define `phases`, and a program for each role.

    A program is a generator that waits with `yield node.until(phase)`. For a role that has nothing
    to do, write `yield from ()`.
    """

    # Which stations serve the UEs: "sbs", or "mbs" for the MBS alone, with no small cells.
    serving_role: ClassVar[str] = "sbs"
    # Set by a class whose programs the batched engine reproduces. A subclass does not inherit it.
    plays_in_lanes: ClassVar[bool] = False

    network: Network  # the configuration

    @abstractmethod
    def ue(self, ue: Ue) -> Program:
        """The program of each UE, for the whole episode. `ue` is the node that it runs in."""

    @abstractmethod
    def sbs(self, sbs: Sbs) -> Program:
        """The program of each SBS, for the whole episode. `sbs` is the node that it runs in."""

    @abstractmethod
    def mbs(self, mbs: Mbs) -> Program:
        """The program of the MBS, for the whole episode. `mbs` is the node that it runs in."""
