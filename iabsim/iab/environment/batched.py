"""The engine that sends no messages: one lane of the batched game."""

from dataclasses import replace
from typing import Any

import numpy as np

from iabsim.arrays import Ints
from iabsim.errors import UsageError
from iabsim.iab.environment.engine import Engine, Played, Rules, View
from iabsim.iab.environment.observation import observation_vector
from iabsim.iab.nodes.network import Network
from iabsim.iab.schemes.maddqn.agent import Observation, QueueObservation, worst_delay_ms
from iabsim.iab.schemes.maddqn.game import PaperLanes
from iabsim.iab.schemes.maddqn.scheme import PaperProtocol
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.deployment import Deployment
from iabsim.kernel.timetable import Timetable
from iabsim.system.scheme import Listed


class Batched(Engine):
    sends_messages = False

    def __init__(self, deployment: Deployment, rules: Rules) -> None:
        super().__init__(deployment, rules)
        if fault := deployment.scenario.first_need_of_messages():
            raise UsageError(
                f"The batched engine sends no messages, so it would ignore {fault}. "
                'Leave out `engine`, or give engine="emulator".'
            )
        listed = Listed("environment", PaperProtocol, {"buffer_reports": rules.buffer_reports})
        self._options, self._timetable = listed.options(deployment.scenario), None
        if deployment.scenario.traffic.has_queues:  # they wait for as long as the set-up would take
            network = replace(Network.of(deployment), is_training=False)
            phases = PaperProtocol.new(network, self._options).phases()
            settings = deployment.scenario.control.channel_settings()
            self._timetable = Timetable(phases, deployment.roster, settings)

    def begin(self, episode: int) -> View:
        deployment = self.deployment.in_episode(episode)
        # The draws keep their own place. A generator kept here could not be pickled.
        self._channel = ChannelDraws(deployment, episode, self.drawn_superframes)
        self._game = PaperLanes(deployment, next(self._channel.stretches()), 1, self._options)
        if self._timetable:
            self._game.add_queues(episode, self._timetable)
        self._queues = np.zeros((2, deployment.ue_count))  # as each UE last heard
        return self._view()

    def play(self, actions: Ints) -> tuple[Played, View]:
        game = self._game
        outcome = game.step(actions[None, :, 0], actions[None, :, 1])
        if game.superframes[0] == len(game.draws.states):
            game.draws = next(self._channel.stretches()).spread()
            game.superframes = np.zeros(1, int)
        rewards = outcome.rewards_gbps[0]
        if self.rules.buffer_reports:
            (plane,), is_on = game.planes, game.is_on[0]
            np.copyto(self._queues, [plane.queues_mb(), plane.waits_ms()], where=is_on)
            if self.rules.rewards_delay:
                delays_ms = map(plane.delays_ms, range(len(is_on)))
                worst_ms = list(map(worst_delay_ms, delays_ms, self._queues[1], strict=True))
                rewards = np.where(is_on, np.negative(worst_ms), np.nan)
        return Played(rewards, outcome.own_gbps[0], bool(outcome.is_effective[0])), self._view()

    def _view(self) -> View:
        game = self._game
        seen: Any = Observation(game.observe()[0], *game.scalars[0].T)
        if self.rules.buffer_reports:
            seen = QueueObservation(*seen, *self._queues)
        return View(observation_vector(seen), game.is_on[0])
