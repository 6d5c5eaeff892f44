"""The base station's DQN: plain targets, a target network and first-in-first-out replay."""

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from iabsim.arrays import Arrays, Floats, Ints
from iabsim.kernel.streams import sealed_stream, stream
from iabsim.learning.footprint import STATE_BYTES_PER_WEIGHT, update_bytes
from iabsim.learning.replay import Replay
from iabsim.learning.settings import Inputs, LearnerSettings, decayed_rate, dense_weight_count
from iabsim.symbiotic.history import History
from iabsim.symbiotic.network import Network
from iabsim.system.agent import Agent, Brief, Team, Transition
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.tables import Row

if TYPE_CHECKING:
    from iabsim.learning.dqn import Learner

ROWS_PER_TRANSITION = 2  # the state with its action and reward, then the next state
INPUT_KEYS = ("input_offset", "input_scale", "age_input", "fade_to_mean", "load_input")


class Design(NamedTuple):
    """A scheme's Q-network."""

    features: int
    hidden: list[int]
    actions: int
    discount: float

    @property
    def sizes(self) -> list[int]:
        return [self.features, *self.hidden, self.actions]

    @property
    def weights(self) -> int:
        return dense_weight_count(self.sizes)


def new_learner(design: Design, brief: Brief, copies: int = 1) -> Learner:
    from iabsim.learning.dqn import Learner  # imports torch
    from iabsim.learning.networks import DenseNetwork

    training = brief.network(TRAINING, 0).training
    settings = LearnerSettings(
        "adam", design.discount, training.minibatch, False, training.device, training.dtype
    )
    return Learner(
        DenseNetwork(design.features, design.hidden, design.actions),
        lambda columns: Inputs(columns["state"]),
        Replay(ROWS_PER_TRANSITION * training.replay),
        settings,
        [stream(brief.seed, "weights") for _ in range(copies)],
    )


class Dqn(Agent):
    """The base station's agent, for one episode. Its arrays have a row for each decision."""

    depends_on_devices: ClassVar[bool] = False  # whether its design changes with N

    def __init__(self, team: DqnTeam, brief: Brief, stage: str, episode: int) -> None:
        self._network = network = brief.network(stage, episode)
        self.learner, self.history = team.learner, History(network)
        self.history.restore(team.remembered)
        self._team, training = team, network.training
        self._choices = sealed_stream(brief.seed, "choices", stage, episode)
        self._minibatches = sealed_stream(brief.seed, "minibatches", episode)
        self._rate = decayed_rate(
            training.learning_rate,
            training.learning_rate_decay_share,
            episode / max(training.episodes, 1),
        )

    @staticmethod
    @abstractmethod
    def design(network: Network) -> Design: ...

    @classmethod
    def team(cls, brief: Brief) -> Team:
        return DqnTeam(cls, brief)

    def choose(self, observation: Floats) -> Ints:
        """An epsilon-greedy action for each row. Each row explores or not independently."""
        actions, rng = self.learner.best_actions(Inputs(observation[None]))[0], self._choices
        if epsilon := self._network.epsilon:
            for row in np.flatnonzero(rng.random(len(actions)) < epsilon):
                actions[row] = rng.integers(self._team.design.actions)
        return actions

    def remember(self, transition: Transition) -> None:
        states, actions, rewards_bps_hz, _, next_states = transition
        rows = (1, ROWS_PER_TRANSITION * len(actions))
        action, reward = np.zeros(rows, np.int32), np.full(rows, np.nan, np.float32)
        action[0, ::ROWS_PER_TRANSITION] = actions
        reward[0, ::ROWS_PER_TRANSITION] = rewards_bps_hz
        state = np.concatenate([states, next_states], 1).reshape(*rows, -1)
        scale = self._network.training.reward_scale * self._network.spreading
        self.learner.replay.add({"state": state, "action": action, "reward": reward * scale})

    def learn(self) -> None:
        """Call it after each superframe that brought something to remember."""
        team, training = self._team, self._network.training
        team.steps += 1
        if team.steps % training.update_every_superframes == 0:
            team.errors.append(self.learner.learn([True], 1, self._rate, self._minibatches).item())
        if team.steps % training.target_every_superframes == 0:
            self.learner.copy_to_target()


class DqnTeam(Team):
    """All that the one base station carries from one episode to the next."""

    def __init__(self, agent_type: type[Dqn], brief: Brief) -> None:
        self._agent_type, self._brief = agent_type, brief
        self._network: Network = brief.network(EVALUATION, 0)
        self.design = agent_type.design(self._network)
        self.steps = 0  # superframes that brought something to learn from
        self.errors: list[float] = []
        self.remembered: Arrays = {}

    @cached_property
    def learner(self) -> Learner:
        return new_learner(self.design, self._brief)

    def agents(self, stage: str, episode: int) -> list[Dqn]:
        agent, self.errors = self._agent_type(self, self._brief, stage, episode), []
        if stage == TRAINING:
            self.remembered = agent.history.state()
        return [agent]

    def finish_training(self) -> Row:
        return {"td_error": sum(self.errors) / len(self.errors) if self.errors else None}

    def memory_bytes(self) -> int:
        samples = max(self._network.training.minibatch, self._network.devices)
        return 2 * self.checkpoint_bytes() + update_bytes(1, self.design.sizes, samples)

    def checkpoint_bytes(self) -> int:
        rows = ROWS_PER_TRANSITION * self._network.training.replay
        return 4 * rows * (self.design.features + 2) + STATE_BYTES_PER_WEIGHT * self.design.weights

    def shape(self) -> dict[str, Any]:
        shape: dict[str, Any] = {"topology.users": self._network.users}
        if self._agent_type.depends_on_devices:
            shape["topology.devices"] = self._network.devices
        shape["the size of the hidden layers"] = self.design.hidden
        return shape | {f"training.{k}": getattr(self._network.training, k) for k in INPUT_KEYS}

    def state(self, to_resume: bool) -> Arrays:
        own = {"steps": np.array(self.steps)}
        own |= {f"history.{name}": values for name, values in self.remembered.items()}
        return own | self.learner.state(to_resume)

    def restore(self, state: Arrays) -> None:
        self.steps = int(state["steps"])
        self.remembered = {
            name.removeprefix("history."): values
            for name, values in state.items()
            if name.startswith("history.")
        }
        self.learner.restore(state)
