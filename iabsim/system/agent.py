"""An agent: the part of a node that chooses, remembers and learns, and that outlasts an episode."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple

import numpy as np

from iabsim.arrays import Arrays
from iabsim.tables import Row

FIGURES_PREFIX = "training_"  # of the learning curve's columns that come from a user's agents
REMEMBERED_STEPS = "remembered_steps"  # the figure that counts the calls of `remember`


class Transition(NamedTuple):
    """One step of experience: what the agent saw, did and earned, and what it saw next.

    Under `PaperProtocol`, iabsim makes these. A program of your own makes them itself, with values
    of any type, and passes them to `agent.remember`.
    """

    observation: Any  # what the agent observed before it acted
    action: Any  # the action that was taken; under `PaperProtocol`, `(sbs, blocks)`
    reward: Any  # the reward; under `PaperProtocol`, by default equation (27) in Gbit/s
    # Whether the action was a random one; under `PaperProtocol`, whether the MBS assigned it.
    explored: bool
    next_observation: Any  # what the agent observed in the next step


class Agent(ABC):
    """A learner that one node hosts. Derive from it, and name your class in a scheme's `agents`.

    The node's program calls `choose` and `remember`. An agent that defines only `choose` is a fixed
    policy. One that learns must also define `state` and `restore`.

    Before each episode, iabsim makes each agent anew: it calls `__init__` with no arguments, and
    then `restore` with the last `state`. So only the state lasts from one episode to the next.
    `__init__` can already read the attributes below.
    """

    # Set it to the names of your attributes that are meant to start afresh in each episode. Any
    # other attribute that `restore` fails to bring back stops the run.
    scratch: ClassVar[Sequence[str]] = ()
    # Set it to the names of the scheme's options that `iabsim evaluate` may change after training.
    evaluation_options: ClassVar[Sequence[str]] = ()

    network: Any  # the configuration: the `Network` of the scheme's system
    options: Any  # the scheme's options, as attributes
    index: int  # the index of the node that hosts this agent
    rng: np.random.Generator  # a NumPy generator for this agent alone, fixed by the seed
    is_training: bool  # True in a training episode, and False in the evaluation
    episode: int  # the number of the training episode, from 0; it is 0 in the evaluation
    # The chance of exploring in this episode, from `[training]`. In the evaluation it is 0, unless
    # a symbiotic scenario sets `evaluation.epsilon`.
    epsilon: float

    @abstractmethod
    def choose(self, observation: Any) -> Any:
        """Return the action to take after `observation`.

        Under `PaperProtocol` the action is `(sbs, blocks)`, and the observation is an
        `Observation`, unless you define `observe`. A program of your own may use any types.
        """

    def remember(self, transition: Transition) -> None:
        """Keep `transition` to learn from. It is not called in the evaluation.

        Under `PaperProtocol`, a step is left out if a lost message has hidden its reward.
        """
        return

    def learn(self) -> Any:
        """Improve the agent from what it remembers. It is not called in the evaluation.

        iabsim calls it as each training episode ends, unless the agent has remembered nothing since
        it last learned. You may also call it earlier. Return None, a loss, or a dictionary of
        numbers by name. The numbers become columns of learning.csv.
        """
        return None

    def state(self) -> Mapping[str, Any]:
        """Return all that the agent has learned, as a dictionary.

        It may hold arrays, tensors, numbers, text and None, nested in dictionaries, lists and
        tuples. So a torch `state_dict()` fits as it is.
        """
        return {}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Put back what the agent had learned. `state` is a copy of what `state()` returned."""
        return

    @classmethod
    def team(cls, brief: Brief) -> Team | None:
        """A team that computes for all the agents of this class at once, or None.

        The built-in learners have one. Without it, each node gets an agent object of its own.
        """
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
        """A context that is held for the whole of an episode, and while the episode is finished."""
        return nullcontext()

    @abstractmethod
    def agents(self, stage: str, episode: int) -> Sequence[Agent]:
        """An agent for each node of the role, ready for this episode."""

    def finish_training(self) -> Row:
        """Called after each training episode. Returns figures for the learning curve."""
        return {}

    def finish_evaluation(self) -> None:
        """Called after each evaluation, to refuse what the agents should not have done in it."""
        return

    def was_called(self) -> bool:
        """False if the team can tell that no program has called this episode's agents."""
        return True

    def memory_bytes(self) -> int:
        """An estimate of what the team holds at its peak."""
        return 0

    def checkpoint_bytes(self) -> int:
        """An estimate of the size of `state(to_resume=True)`."""
        return 0

    def shape(self) -> dict[str, Any]:
        """By scenario key, what a checkpoint must have been trained with to fit."""
        return {}

    def is_tied_to(self, option: str) -> bool:
        """Whether a checkpoint fits only the value that this option of the scheme had."""
        return False

    def state(self, to_resume: bool) -> Arrays:
        """The arrays that evaluation needs; with `to_resume`, also those that training needs."""
        return {}

    def restore(self, state: Arrays) -> None:
        """`state` may hold other teams' arrays too."""
        return
