"""The engine that sends no messages: one lane of the batched game."""

import numpy as np

from iabsim.arrays import Ints
from iabsim.errors import UsageError
from iabsim.iab.environment.engine import Engine, Played, View
from iabsim.iab.environment.observation import observation_vector
from iabsim.iab.schemes.maddqn.agent import Observation
from iabsim.iab.schemes.maddqn.game import PaperLanes
from iabsim.iab.schemes.maddqn.scheme import PaperProtocol
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import ChannelDraws
from iabsim.system.scheme import Listed


class Batched(Engine):
    sends_messages = False

    def __init__(self, deployment: Deployment) -> None:
        super().__init__(deployment)
        if fault := deployment.scenario.first_need_of_messages():
            raise UsageError(
                f"The batched engine sends no messages, so it would ignore {fault}. "
                'Leave out `engine`, or give engine="emulator".'
            )
        self._options = Listed("environment", PaperProtocol, {}).options(deployment.scenario)

    def begin(self, episode: int) -> View:
        deployment = self.deployment.in_episode(episode)
        # The draws keep their own place. A generator kept here could not be pickled.
        self._channel = ChannelDraws(deployment, episode, self.drawn_superframes)
        self._game = PaperLanes(deployment, next(self._channel.stretches()), 1, self._options)
        return self._view()

    def play(self, actions: Ints) -> tuple[Played, View]:
        game = self._game
        outcome = game.step(actions[None, :, 0], actions[None, :, 1])
        if game.superframes[0] == len(game.draws.states):
            game.draws, game.superframes = next(self._channel.stretches()), np.zeros(1, int)
        is_effective = bool(outcome.is_effective[0])
        return Played(outcome.rewards_gbps[0], outcome.own_gbps[0], is_effective), self._view()

    def _view(self) -> View:
        game = self._game
        seen = Observation(game.observe()[0], *game.scalars[0].T)
        return View(observation_vector(seen), game.is_on[0])
