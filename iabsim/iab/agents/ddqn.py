"""Each UE's double DQN, for any game. UE i reads and writes only slice i of the stacked arrays."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from iabsim.arrays import Arrays, Bools, Floats, Ints
from iabsim.iab.agents import footprint
from iabsim.iab.agents.experience import Experience
from iabsim.iab.agents.game import Game
from iabsim.iab.nodes.network import Network
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.deployment import Deployment
from iabsim.kernel.streams import stream
from iabsim.kernel.timetable import Timetable
from iabsim.learning.settings import decayed_rate
from iabsim.system.agent import Agent, Brief, Team, Transition
from iabsim.system.stages import TRAINING
from iabsim.tables import Row

if TYPE_CHECKING:
    from iabsim.learning.dqn import Learner


class Ddqn(Agent):
    """One UE's agent, for one episode.

    An observation is the number of the row of the team's `Experience` that it was written to. An
    action is (option, level): see `Game`. Line numbers are those of the paper's Algorithm 1.
    """

    thinks_with_others = True  # every UE must have observed before the first one chooses

    def __init__(self, team: DdqnTeam, ue: int) -> None:
        self._team, self._ue, self._ues = team, ue, team.game.network.ue_count
        self._row, self._levels, self._keeps_rows = 0, team.game.levels, team.is_training
        self._write, size_bytes, others = team.writing
        self._offset, self._row_bytes = ue * size_bytes, self._ues * size_bytes
        self._actions, self._rewards_gbps, self._explored = others

    @staticmethod
    @abstractmethod
    def game(network: Network, options: Any) -> Game:
        """The game that this agent learns, under its scheme's options."""

    @classmethod
    def team(cls, brief: Brief) -> Team:
        return DdqnTeam(cls, brief)

    def take_in(self, ue: Any, links: bytes | bytearray, scalars: Sequence[float]) -> int:
        """Store an observation (line 7). `links` has as many bytes as the game's `width`."""
        self._write(self._offset, *scalars, links)
        return self._next_row()

    def _next_row(self) -> int:
        row = self._row
        if self._keeps_rows:
            self._row, self._offset = row + 1, self._offset + self._row_bytes
        self._team.choices = None
        return row

    def choose(self, observation: int) -> tuple[int, int]:
        """Line 8. The first UE to call this triggers one pass through every UE's network."""
        team = self._team
        return divmod((team.choices or team.choose(observation))[self._ue], self._levels)

    def remember(self, transition: Transition) -> None:
        """Line 14. The next observation need not be stored, since it is the row that follows."""
        row, (option, level) = transition.observation, transition.action
        place = row * self._ues + self._ue
        self._actions[place] = option * self._levels + level
        self._rewards_gbps[place] = transition.reward
        self._explored[place] = transition.explored or self._team.explored_alone[row][self._ue]

    def learn(self) -> None:
        """Lines 18 to 21. The last UE to call this triggers the update of all their networks."""
        self._team.asks_to_learn[self._ue] = True
        if self._team.asks_to_learn.all():
            self._team.learn()


class DdqnTeam(Team):
    __slots__ = ("choices",)  # which every UE reads in every superframe

    def __init__(self, agent_type: type[Ddqn], brief: Brief) -> None:
        self.game = agent_type.game(brief.network(TRAINING, 0), brief.options[TRAINING])
        self._agent_type, self._seed, self._training = agent_type, brief.seed, self.game.training
        self._ues = self.game.network.ue_count

    @cached_property
    def learner(self) -> Learner:
        return self.game.learner([stream(self._seed, "weights", ue) for ue in range(self._ues)])

    def policy(self, links: Ints, scalars: Floats) -> Ints:
        """The action with the highest Q-value, by (UE, sample)."""
        return self.game.best_actions(self.learner, links, scalars)

    def running(self, stage: str, episode: int) -> AbstractContextManager[None]:
        from iabsim.learning.isolation import full_precision  # imports torch

        return full_precision()

    def agents(self, stage: str, episode: int) -> list[Ddqn]:
        self.is_training = stage == TRAINING
        steps = self.is_training * self._training.superframes_per_episode
        self._begin(episode, 1, steps)
        self._picks = self.game.own_exploration(self._seed, episode) if self.is_training else None
        explores = np.zeros((steps, self._ues), bool) if self._picks is None else self._picks < 1
        self.explored_alone: list[list[bool]] = explores.tolist()
        self.writing = self.lived.for_writing()
        self.choices: list[int] | None = None
        return [self._agent_type(self, ue) for ue in range(self._ues)]

    def choose(self, row: int) -> list[int]:
        links = self.lived.links[0, row, :, None]
        actions = self.policy(links, self.lived.scalars[0, row, :, None]).ravel()
        if self._picks is not None:
            picks = self._picks[row]
            actions = np.where(picks < 1, self.game.random_actions(links[:, 0], picks), actions)
        self.choices = actions.tolist()
        return self.choices

    def play_in_lanes(
        self, deployment: Deployment, episode: int, timetable: Timetable | None = None
    ) -> tuple[Floats, Bools]:
        """Play a training episode in the batched engine, without messages.

        Returns each superframe's throughput, and whether it was effective. With traffic, it needs
        the `timetable`.
        """
        length, lanes = self._training.superframes_per_episode, self.game.lane_count
        self._begin(episode, lanes, length // lanes)
        self.asks_to_learn[:] = True
        draws = ChannelDraws(deployment, episode, length).take(length)
        playing = self.game.lanes(deployment, draws, episode)
        if timetable:
            playing.add_queues(episode, timetable)
        return playing.play(self.policy, self.game.levels, self.lived)

    def _begin(self, episode: int, lanes: int, steps: int) -> None:
        self.lived = Experience.blank(lanes, steps, self._ues, self.game.width, self.game.scalars)
        self.asks_to_learn = np.zeros(self._ues, bool)
        self._episode = episode
        self._td_error: float | None = None

    def learn(self) -> None:
        """Update the network of each UE that has asked to, from that UE's own experience."""
        game, training, learner, episode = self.game, self._training, self.learner, self._episode
        own = self.lived.by_ue()
        learner.replay.add(columns := game.replay_columns(own))
        game.review(own, episode, learner)

        has_news = self.asks_to_learn & ~np.isnan(columns["reward"]).all(1)
        progress = episode / training.episodes
        rate = decayed_rate(training.learning_rate, training.learning_rate_decay_share, progress)
        rng = stream(self._seed, "minibatches", episode)
        errors = learner.learn(has_news.tolist(), training.updates_per_episode, rate, rng)
        if (episode + 1) % training.target_every_episodes == 0:
            learner.copy_to_target()
        if episode + 1 == training.episodes:
            game.conclude(learner)
        self._td_error = float(errors[has_news].mean()) if has_news.any() else None
        self.asks_to_learn[:] = False

    def finish_training(self) -> Row:
        if self.asks_to_learn.any():
            self.learn()
        return {"td_error": self._td_error}

    def memory_bytes(self) -> int:
        return footprint.training_bytes(self.game)

    def checkpoint_bytes(self) -> int:
        return footprint.learner_bytes(self.game)

    def shape(self) -> dict[str, Any]:
        return self.game.shape()

    def state(self, to_resume: bool) -> Arrays:
        return self.game.state(to_resume) | self.learner.state(to_resume)

    def restore(self, state: Arrays) -> None:
        self.game.restore(state)
        self.learner.restore(state)
