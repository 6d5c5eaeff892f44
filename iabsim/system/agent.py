"""An agent: the part of a node that chooses, remembers and learns, and that outlasts an episode."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple

import numpy as np

from iabsim.arrays import Arrays
from iabsim.tables import Row

FIGURES_PREFIX = "training_"  # of the learning curve's columns that come from a user's agents


class Transition(NamedTuple):
    """One step of experience: what the agent saw, did and earned, and what it saw next."""

    observation: Any
    action: Any
    reward: Any
    explored: bool  # whether the action was a random one
    next_observation: Any


class Agent(ABC):
    """A learner that one node hosts. The node's program calls `choose`, `remember` and `learn`.

    Each node gets a new agent for each episode, unless the class has a `team` that computes for
    all of them. `__init__` is called with no arguments, and then `restore`, with the last `state`.
    The attributes below are there before either.
    """

    scratch: ClassVar[Sequence[str]] = ()  # attributes that may start afresh in each episode
    evaluation_options: ClassVar[Sequence[str]] = ()  # those that may change once it is trained

    network: Any  # its node's configuration
    options: Any  # the scheme's
    index: int  # its node's, within the role
    rng: "np.random.Generator"  # its own
    is_training: bool
    episode: int
    epsilon: float  # the scenario's chance of exploring in this episode; 0 in evaluation

    @abstractmethod
    def choose(self, observation: Any) -> Any:
        """Return the action to take after this observation."""

    def remember(self, transition: Transition) -> None:
        """Keep a step to learn from. A step whose reward the node cannot know is left out."""
        return

    def learn(self) -> Any:
        """Improve from what it remembers. It may return a loss, or a dictionary of numbers."""
        return None

    def state(self) -> Mapping[str, Any]:
        """Return all that it has learned: arrays, tensors and numbers, in dictionaries or lists."""
        return {}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take back a copy of what `state` returned."""
        return

    @classmethod
    def team(cls, brief: "Brief") -> "Team | None":
        """A team that computes for all the agents of this class at once, if there is one."""
        return None


class Brief(NamedTuple):
    """What a team is made from. It holds the seed, so no node is given it."""

    role: str  # also names the team's arrays, columns and random streams
    nodes: int
    network: Callable[[str, int], Any]  # the nodes' configuration in a stage's episode
    options: Mapping[str, Any]  # by stage, the scheme's options
    seed: int


class Team(ABC):
    """The agents of one role, from one episode to the next. Making a team is cheap.

    A team may keep its agents' numbers side by side and compute for all at once, as long as nothing
    passes from one agent to another.
    """

    learns = True
    is_rehearsed = False  # whether to try its evaluation briefly, after the first training episode

    def running(self, stage: str, episode: int) -> AbstractContextManager[None]:
        """Holds for the whole of an episode, its finishing included."""
        return nullcontext()

    @abstractmethod
    def agents(self, stage: str, episode: int) -> Sequence[Agent]:
        """One for each node of the role, ready for this episode."""

    def finish_training(self) -> Row:
        """Called after each training episode. Returns figures for the learning curve."""
        return {}

    def finish_evaluation(self) -> None:
        """Called after each evaluation, to refuse what the agents should not have done in it."""
        return

    def was_called(self) -> bool:
        """False if it can tell that no program has called this episode's agents."""
        return True

    def memory_bytes(self) -> int:
        """An estimate of what the team holds at its peak."""
        return 0

    def checkpoint_bytes(self) -> int:
        """An estimate of `state(to_resume=True)`."""
        return 0

    def shape(self) -> dict[str, Any]:
        """By scenario key, what a checkpoint must have been trained with to fit."""
        return {}

    def is_tied_to(self, option: str) -> bool:
        """Whether a checkpoint fits only the value that this option of the scheme had."""
        return False

    def state(self, to_resume: bool) -> Arrays:
        """What evaluation needs of the training, and with `to_resume`, what more training does."""
        return {}

    def restore(self, state: Arrays) -> None:
        """`state` may hold other teams' arrays too."""
        return
