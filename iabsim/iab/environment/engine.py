"""What the environment needs of an engine."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.world.deployment import Deployment


class View(NamedTuple):
    """What the UEs see as a superframe begins. The arrays have a row for each UE."""

    observations: Floats
    is_on: Bools


class Played(NamedTuple):
    """A superframe's results. The arrays are by UE."""

    rewards: Floats  # NaN for a UE that cannot know its reward
    own_gbps: Floats
    is_effective: bool
    control_bytes: int = 0


class Rules(NamedTuple):
    """How the game departs from the paper's, with traffic."""

    buffer_reports: bool
    rewards_delay: bool


class Engine(ABC):
    """Plays one stage's episodes a superframe at a time. It can be pickled between any two."""

    sends_messages: bool

    def __init__(self, deployment: Deployment, rules: Rules) -> None:
        self.deployment, self.rules = deployment, rules
        # One superframe more than the episode has gives the last observation.
        self.drawn_superframes = deployment.scenario.superframes(deployment.stage) + 1

    @abstractmethod
    def begin(self, episode: int) -> View: ...

    @abstractmethod
    def play(self, actions: Ints) -> tuple[Played, View]:
        """`actions` has a row of (SBS, blocks) for each UE."""
