"""What a scheme of the IAB system provides: its phases, and a program for each role."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.world.deployment import Network
from iabsim.kernel.node import Program
from iabsim.kernel.timetable import Phase

if TYPE_CHECKING:
    from iabsim.iab.agents.ddqn import Agents
    from iabsim.iab.agents.game import Game


class Scheme(ABC):
    """A new scheme object serves each episode. Its programs run once for each node of their role.

    All nodes share the object, so keep a node's memory in its program's local variables.
    """

    direct: ClassVar[bool] = False  # the MBS serves UEs itself, and the SBSs stay idle
    game: ClassVar["type[Game] | None"] = None  # what its UEs' DDQNs play, if they have any
    # Paths or globs, relative to the class's module. Run folders and clusters get a copy of each.
    data_files: ClassVar[Sequence[str]] = ()

    agents: "Agents"  # given to a scheme that has a game, before its programs start

    def __init__(self, network: Network, episode: int = 0) -> None:
        self.network = network
        self.episode = episode

    @property
    def setup_superframes(self) -> int:
        """Superframes of one-time set-up before superframe 0."""
        return 0

    @abstractmethod
    def phases(self) -> list[Phase]:
        """The superframe, in order. The messages in its loads are the scheme's vocabulary."""

    @abstractmethod
    def ue(self, ue: Ue) -> Program: ...

    @abstractmethod
    def sbs(self, sbs: Sbs) -> Program: ...

    @abstractmethod
    def mbs(self, mbs: Mbs) -> Program: ...
