"""The game of Section IV-A as a PettingZoo parallel environment."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, ClassVar, Literal

import numpy as np

from iabsim.arrays import Floats
from iabsim.errors import UsageError, suggest
from iabsim.iab.scenario.scenario import Scenario
from iabsim.iab.schemes.maddqn.agent import BETA, OWN_GBPS, TOTAL_GBPS
from iabsim.iab.schemes.maddqn.game import PaperLanes
from iabsim.iab.schemes.maddqn.options import PaperOptions
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import LOS, ChannelDraws
from iabsim.kernel.streams import stream
from iabsim.system.stages import EVALUATION, TRAINING

try:
    from gymnasium.spaces import Box, MultiDiscrete
    from pettingzoo import ParallelEnv
except ImportError as error:
    raise ImportError(
        "The environment needs PettingZoo. In iabsim's source folder, run: "
        "pip install '.[pettingzoo]'"
    ) from error

Observations = dict[str, Floats]
Infos = dict[str, dict[str, Any]]


class IabEnv(ParallelEnv):  # type: ignore[misc]
    """Each UE is an agent, and a step is a superframe. No messages are sent.

    An observation is the state of the link to each SBS (0 outage, 1 NLOS, 2 LOS), then the last
    superframe's beta, total Gbit/s and own Gbit/s. An action is `[sbs, blocks]`.
    The reward is (27).
    """

    metadata: ClassVar = {"name": "iabsim_iab_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self, scenario: Scenario, stage: Literal["training", "evaluation"] = "training"
    ) -> None:
        if not isinstance(scenario, Scenario):
            raise UsageError('IabEnv takes an IAB scenario, such as iabsim.load("tiny").scenario.')
        lengths = {
            TRAINING: scenario.training.superframes_per_episode,
            EVALUATION: scenario.evaluation.superframes,
        }
        if stage not in lengths:
            raise UsageError(f"There is no stage '{stage}'. {suggest(str(stage), lengths)}")
        self._deployment = network = Deployment(scenario, stage)
        if fault := network.scenario.control.first_fault():
            raise UsageError(
                f"The environment sends no messages, so it would ignore control.{fault}. Remove "
                "it, or run your policy in the emulator as a subclass of PaperProtocol."
            )
        self.superframes = lengths[stage]
        self._options = PaperOptions(
            link_states=network.scenario.control.link_states,
            selfishness=scenario.training.selfishness,
        )
        self.possible_agents = [network.roster.names[address] for address in network.ue_addresses]
        self.agents: list[str] = []
        highest = np.array([LOS] * network.sbs_count + [1, np.inf, np.inf], np.float32)
        choices = [network.sbs_count, network.max_blocks_per_ue + 1]
        self.observation_spaces = {ue: Box(0, highest) for ue in self.possible_agents}
        self.action_spaces = {ue: MultiDiscrete(choices) for ue in self.possible_agents}
        self._episodes: Iterator[int] = count()

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> MultiDiscrete:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Episodes are those of a run, from 0, until a `seed` starts a series of its own.

        The scenario's seed fixes the network either way.
        """
        if seed is not None:
            self._episodes = count(int(stream(seed, "environment").integers(2**32, 2**62)))
        # One superframe more gives the last observation.
        self._stretches = ChannelDraws(
            self._deployment, next(self._episodes), self.superframes + 1
        ).stretches()
        self._game = PaperLanes(self._deployment, next(self._stretches), 1, self._options)
        self._played = 0
        self.agents = list(self.possible_agents)
        return self._observe({})

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        ues = self.agents
        if not ues:
            raise UsageError("No episode is under way. Call reset() first.")
        sbs, blocks = np.array([self._checked(ue, actions.get(ue)) for ue in ues]).T
        outcome = self._game.step(sbs[None], blocks[None])
        rewards_gbps = np.nan_to_num(outcome.rewards_gbps[0]).tolist()  # a UE that is off gets 0
        self._played += 1
        is_over = self._played == self.superframes
        if is_over:
            self.agents = []
        observations, infos = self._observe(
            {
                "throughput_gbps": float(outcome.own_gbps.sum()),
                "is_effective": bool(outcome.is_effective[0]),
            }
        )
        rewards = dict(zip(ues, rewards_gbps, strict=True))
        return observations, rewards, dict.fromkeys(ues, False), dict.fromkeys(ues, is_over), infos

    def _checked(self, ue: str, action: Any) -> tuple[int, int]:
        cells, levels = self.action_spaces[ue].nvec.tolist()
        if (
            np.shape(action) != (2,)
            or action[0] not in range(cells)
            or action[1] not in range(levels)
        ):
            raise UsageError(
                f"The action of {ue} is {action!r}. Give every UE [sbs, blocks], with an SBS from "
                f"0 to {cells - 1} and from 0 to l_max = {levels - 1} blocks."
            )
        return int(action[0]), int(action[1])

    def _observe(self, shared_info: dict[str, Any]) -> tuple[Observations, Infos]:
        game, ues = self._game, self.possible_agents
        if game.superframes[0] == len(game.draws.states):
            game.draws, game.superframes = next(self._stretches), np.zeros(1, int)
        rows = np.hstack([game.observe()[0], game.scalars[0][:, [BETA, TOTAL_GBPS, OWN_GBPS]]])
        infos = (shared_info | {"is_on": is_on} for is_on in game.is_on[0].tolist())
        return dict(zip(ues, rows, strict=True)), dict(zip(ues, infos, strict=True))
