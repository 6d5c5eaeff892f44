"""The base station's DQN: plain targets, a target network and first-in-first-out replay."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from iabsim.arrays import Arrays, Floats, Ints
from iabsim.kernel.streams import stream
from iabsim.learning.replay import Replay
from iabsim.learning.settings import Inputs, LearnerSettings, decayed_rate, dense_weight_count
from iabsim.symbiotic.history import History
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.scenario import Scenario
from iabsim.system.contract import TRAINING

if TYPE_CHECKING:
    from iabsim.learning.dqn import Learner

ROWS_PER_TRANSITION = 2  # the state with its action and reward, then the next state


class Design(NamedTuple):
    """A scheme's Q-network."""

    features: int
    hidden: list[int]
    actions: int
    discount: float

    @property
    def weights(self) -> int:
        return dense_weight_count([self.features, *self.hidden, self.actions])


def new_learner(design: Design, scenario: Scenario, copies: int = 1) -> "Learner":
    from iabsim.learning.dqn import Learner  # imports torch
    from iabsim.learning.networks import DenseNetwork

    training = scenario.training
    settings = LearnerSettings(
        "adam", design.discount, training.minibatch, False, training.device, training.dtype
    )
    return Learner(
        DenseNetwork(design.features, design.hidden, design.actions),
        lambda columns: Inputs(columns["state"]),
        Replay(ROWS_PER_TRANSITION * training.replay),
        settings,
        [stream(scenario.seed, "weights") for _ in range(copies)],
    )


class Agent:
    """All that the base station carries from one episode to the next."""

    history: History

    def __init__(self, design: Design, scenario: Scenario) -> None:
        self.design = design
        self.learner = new_learner(design, scenario)
        self._training = scenario.training
        self._remembered: Arrays = {}
        self._steps = 0  # superframes that brought something to learn from

    def begin_episode(self, network: Network, episode: int) -> None:
        scenario, training = network.scenario, self._training
        self.history = History(network)
        self.history.restore(self._remembered)
        self.is_training = network.stage == TRAINING
        self.epsilon = scenario.evaluation.epsilon
        self._errors: list[float] = []
        if self.is_training:
            self._remembered = self.history.state()
            self.epsilon = training.epsilon(episode)
            self._reward_scale = training.reward_scale * scenario.channel.spreading
            self._minibatches = stream(scenario.seed, "minibatches", episode)
            self._rate = decayed_rate(
                training.learning_rate,
                training.learning_rate_decay_share,
                episode / training.episodes,
            )

    def choose(self, states: Floats, rng: "np.random.Generator") -> Ints:
        """An epsilon-greedy action for each row, each with its own coin."""
        actions = self.learner.best_actions(Inputs(states[None]))[0]
        if self.epsilon:
            for row in np.flatnonzero(rng.random(len(actions)) < self.epsilon):
                actions[row] = rng.integers(self.design.actions)
        return actions

    def learn(
        self, states: Floats, actions: list[int], rewards_bps_hz: list[float], next_states: Floats
    ) -> None:
        """Store one superframe's transitions; update and copy to the target when that is due."""
        rows = (1, ROWS_PER_TRANSITION * len(actions))
        action, reward = np.zeros(rows, np.int32), np.full(rows, np.nan, np.float32)
        action[0, ::ROWS_PER_TRANSITION] = actions
        reward[0, ::ROWS_PER_TRANSITION] = rewards_bps_hz
        state = np.concatenate([states, next_states], 1).reshape(*rows, -1)
        learner, training = self.learner, self._training
        learner.replay.add(
            {"state": state, "action": action, "reward": reward * self._reward_scale}
        )
        self._steps += 1
        if self._steps % training.update_every_superframes == 0:
            self._errors.append(learner.learn([True], 1, self._rate, self._minibatches).item())
        if self._steps % training.target_every_superframes == 0:
            learner.copy_to_target()

    @property
    def td_error(self) -> float | None:
        """The episode's mean squared TD error, if it made any update."""
        return sum(self._errors) / len(self._errors) if self._errors else None

    def state(self, to_resume: bool) -> Arrays:
        own = {"steps": np.array(self._steps)}
        own |= {f"history.{name}": values for name, values in self._remembered.items()}
        return own | self.learner.state(to_resume)

    def restore(self, state: Arrays) -> None:
        self._steps = int(state["steps"])
        self._remembered = {
            name.removeprefix("history."): values
            for name, values in state.items()
            if name.startswith("history.")
        }
        self.learner.restore(state)
