"""An agent: the part of a node that chooses, remembers and learns, and that outlasts an episode."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from iabsim.arrays import Arrays
from iabsim.tables import Row


class Transition(NamedTuple):
    """One step, as line 14 of Algorithm 1 stores it."""

    observation: Any
    action: Any
    reward: Any
    explored: bool  # whether the action was a random one
    next_observation: Any


class Agent(ABC):
    """A node's own program calls `choose`, `remember` and `learn`."""

    @abstractmethod
    def choose(self, observation: Any) -> Any:
        """The action to take."""

    def remember(self, transition: Transition) -> None:
        """Keep a step to learn from. A step whose reward the node cannot know is left out."""
        return

    def learn(self) -> None:
        """Improve from what it remembers."""
        return

    @classmethod
    def team(cls, brief: "Brief") -> "Team":
        """All the agents of this class in one role."""
        raise NotImplementedError


class Brief(NamedTuple):
    """What a team is made from. It holds the seed, so no node is given it."""

    role: str
    network: Callable[[str, int], Any]  # the nodes' configuration in a stage's episode
    options: Mapping[str, Any]  # by stage, the scheme's options
    seed: int


class Team(ABC):
    """The agents of one role, from one episode to the next. Making a team is cheap.

    A team may keep its agents' numbers side by side and compute for all at once, as long as nothing
    passes from one agent to another.
    """

    learns = True

    @abstractmethod
    def agents(self, stage: str, episode: int) -> Sequence[Agent]:
        """One for each node of the role, ready for this episode."""

    def finish_training(self) -> Row:
        """Called after each training episode. Returns figures for the learning curve."""
        return {}

    def memory_bytes(self) -> int:
        """An estimate of what the team holds at its peak."""
        return 0

    def checkpoint_bytes(self) -> int:
        """An estimate of `state(to_resume=True)`."""
        return 0

    def shape(self) -> dict[str, Any]:
        """By scenario key, what a checkpoint must have been trained with to fit."""
        return {}

    def state(self, to_resume: bool) -> Arrays:
        """What evaluation needs of the training, and with `to_resume`, what more training does."""
        return {}

    def restore(self, state: Arrays) -> None:
        """`state` may hold other teams' arrays too."""
        return
