"""What a scheme of the symbiotic system provides: its phases, and a program for each role."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from iabsim.kernel.emulator import Emulator
from iabsim.kernel.node import Program
from iabsim.kernel.timetable import Phase
from iabsim.symbiotic.agent import Agent, Design
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.roles import Bs, Device, User


class Scheme(ABC):
    """A new scheme object serves each episode, and making one refuses what it cannot do.

    All nodes share the object, so no program may read what another node's program wrote to it.
    """

    depends_on_devices: ClassVar[bool] = False  # whether its design changes with N
    # Paths or globs, relative to the class's module. Run folders and clusters get a copy of each.
    data_files: ClassVar[Sequence[str]] = ()

    agent: Agent  # the base station's; given to a scheme that has a design, before `prepare`

    def __init__(self, network: Network, episode: int = 0) -> None:
        self.network = network
        self.episode = episode

    @classmethod
    def variant(cls, network: Network) -> "type[Scheme]":
        """The class whose programs run in this network."""
        return cls

    def design(self) -> Design | None:
        """The Q-network that the base station trains, if it learns."""
        return None

    def memory_bytes(self) -> int:
        """An estimate of any large arrays besides the agent's."""
        return 0

    def prepare(self, emulator: Emulator) -> None:  # noqa: B027
        """Called before the programs start: the place for work that a mere check should skip."""

    @abstractmethod
    def phases(self) -> list[Phase]:
        """The superframe, in order."""

    @abstractmethod
    def bs(self, bs: Bs) -> Program: ...

    @abstractmethod
    def user(self, user: User) -> Program: ...

    @abstractmethod
    def device(self, device: Device) -> Program: ...
