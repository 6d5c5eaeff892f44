"""The game of Section IV-A as a PettingZoo parallel environment."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

from iabsim.arrays import Floats
from iabsim.errors import UsageError, suggest
from iabsim.iab.environment.actions import Actions
from iabsim.iab.environment.batched import Batched
from iabsim.iab.environment.emulated import Emulated
from iabsim.iab.environment.engine import Engine, Played, Rules, View
from iabsim.iab.environment.observation import highest_observation
from iabsim.iab.scenario.scenario import Scenario
from iabsim.iab.world.deployment import Deployment
from iabsim.kernel.streams import stream
from iabsim.system.stages import EVALUATION, TRAINING

ENGINES: dict[str, type[Engine]] = {"batched": Batched, "emulator": Emulated}
OWN_EPISODES = (2**32, 2**62)  # where a series may begin: far beyond the episodes of any run

Observations = dict[str, Floats]
Infos = dict[str, dict[str, Any]]


class IabEnv(ParallelEnv):  # type: ignore[misc]
    """The paper's game as a PettingZoo parallel environment. Each UE is an agent, and a step is a
    superframe.

    An observation is an array: the state of the link to each SBS (0 outage, 1 NLOS, 2 LOS), and
    then the `beta`, `total_gbps` and `own_gbps` of an `Observation`. An action is `[sbs, blocks]`.

    - `scenario`: an IAB scenario, such as `iabsim.load("tiny").scenario`.
    - `stage`: whose keys and episode length apply, the training's or the evaluation's.
    - `engine`: "emulator" sends every message, and "batched" none. By default it is the emulator if
      the stage has loss, jitter, outages, random access or a routing that sends messages.
    - `flat_actions`: an action is instead the one number `sbs * (max_blocks_per_ue + 1) + blocks`.
    - `reward`: "paper" is equation (27), in Gbit/s. "delay" is minus the worst delay, in ms, of the
      UE's data that was delivered in the superframe or is still waiting.
    - `buffer_reports`: the observation ends with the UE's queue in MB and the age of its oldest
      data in ms. By default it does if the scenario has traffic.
    """

    metadata: ClassVar = {"name": "iabsim_iab_v1", "render_modes": []}
    render_mode = None

    engine: str  # the engine in use: "emulator" or "batched"
    superframes: int  # the number of steps in an episode
    episode: int | None  # the number of the latest episode, which fixes its random draws
    possible_agents: list[str]  # the names of all the UEs, such as "ue0"
    agents: list[str]  # the same during an episode, and empty outside one
    state_space: Box  # the space of what `state` returns

    def __init__(
        self,
        scenario: Scenario,
        stage: Literal["training", "evaluation"] = "training",
        *,
        engine: Literal["batched", "emulator"] | None = None,
        flat_actions: bool = False,
        reward: Literal["paper", "delay"] = "paper",
        buffer_reports: bool | None = None,
    ) -> None:
        if not isinstance(scenario, Scenario):
            raise UsageError('IabEnv takes an IAB scenario, such as iabsim.load("tiny").scenario.')
        if stage not in (stages := (TRAINING, EVALUATION)):
            raise UsageError(f"There is no stage '{stage}'. {suggest(str(stage), stages)}")
        deployment = Deployment(scenario, stage)
        if engine is None:
            engine = "emulator" if deployment.scenario.first_need_of_messages() else "batched"
        if engine not in ENGINES:
            raise UsageError(f"There is no engine '{engine}'. {suggest(str(engine), ENGINES)}")
        rules = _rules(scenario, reward, buffer_reports)
        self.engine, self._engine = engine, ENGINES[engine](deployment, rules)
        self.superframes = scenario.superframes(stage)
        self.episode = None
        self._stage = stage
        self._is_in_series = False  # whether an episode's number follows from the last one's

        ues = [deployment.roster.names[address] for address in deployment.ue_addresses]
        self.possible_agents = ues
        self.agents = []
        self._actions = Actions(deployment.cell_count, deployment.max_blocks_per_ue, flat_actions)
        self.action_spaces = {ue: self._actions.space() for ue in ues}
        highest = highest_observation(deployment, rules.buffer_reports)
        self.observation_spaces = {ue: Box(0, highest) for ue in ues}
        all_highest = View(np.tile(highest, (len(ues), 1)), np.ones(len(ues), bool))
        self.state_space = Box(0, _state_of(all_highest))

    def observation_space(self, agent: str) -> Box:
        """Return the space of the observations of `agent`, such as "ue0"."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        """Return the Gymnasium space of the actions of `agent`, such as "ue0"."""
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Begin an episode, and return the first observations and infos. `seed` starts a series of
        episodes that can be repeated. `options={"episode": 0}` starts the series that `iabsim run`
        plays. Until either is given, each episode has fresh random draws, except that the
        evaluation begins with the run's. The scenario's seed always fixes the network.
        """
        self.episode = self._next_episode(seed, (options or {}).get("episode"))
        self._view, self._played = self._engine.begin(self.episode), 0
        self.agents = list(self.possible_agents)
        ues = len(self.agents)
        return self._report(Played(np.full(ues, np.nan), np.zeros(ues), is_effective=False))

    def _next_episode(self, seed: int | None, asked: int | None) -> int:
        for name, number in (("seed", seed), ("episode", asked)):
            if number is not None and not (isinstance(number, int | np.integer) and number >= 0):
                raise UsageError(f"The {name} is {number!r}. Give a whole number, 0 or more.")
        if seed is not None and asked is not None:
            raise UsageError("A seed and an episode each fix the draws. Give reset only one.")
        self._is_in_series |= seed is not None or asked is not None
        if asked is not None:
            return int(asked)
        if seed is not None:
            return int(stream(seed, "environment").integers(*OWN_EPISODES))
        if self.episode is None and self._stage == EVALUATION:
            return 0
        if self.episode is not None and self._is_in_series:
            return self.episode + 1
        # A generator that the environment kept would be the same in each of its copies.
        return int(np.random.default_rng().integers(*OWN_EPISODES))

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play one superframe. `actions` has an action for each UE, by name. It returns the
        observations, rewards, terminations, truncations and infos, each by the UE's name.
        """
        ues = self.agents
        if not ues:
            raise UsageError("No episode is under way. Call reset() first.")
        joint = np.array([self._actions.sbs_and_blocks(ue, actions.get(ue)) for ue in ues])
        played, self._view = self._engine.play(joint)
        self._played += 1
        is_over = self._played == self.superframes
        if is_over:
            self.agents = []
        observations, infos = self._report(played)
        rewards = dict(zip(ues, np.nan_to_num(played.rewards).tolist(), strict=True))
        return observations, rewards, dict.fromkeys(ues, False), dict.fromkeys(ues, is_over), infos

    def state(self) -> Floats:
        """Return one flat array for a central critic. It has each UE's observation in turn,
        followed by 1 if that UE is on and else 0.
        """
        if self.episode is None:
            raise UsageError("There is no state before an episode. Call reset() first.")
        return _state_of(self._view)

    def _report(self, played: Played) -> tuple[Observations, Infos]:
        of_network = {
            "network_throughput_gbps": float(played.own_gbps.sum()),
            "is_effective": played.is_effective,
        }
        if self._engine.sends_messages:
            of_network["control_bytes"] = played.control_bytes
        by_ue = (self._view.is_on, ~np.isnan(played.rewards), played.own_gbps)
        infos = (
            {"is_on": is_on, "is_reward_known": is_known, "throughput_gbps": gbps, **of_network}
            for is_on, is_known, gbps in zip(*(column.tolist() for column in by_ue), strict=True)
        )
        ues, observations = self.possible_agents, self._view.observations.copy()
        return dict(zip(ues, observations, strict=True)), dict(zip(ues, infos, strict=True))


def _rules(scenario: Scenario, reward: str, buffer_reports: bool | None) -> Rules:
    if reward not in (rewards := ("paper", "delay")):
        raise UsageError(f"There is no reward '{reward}'. {suggest(str(reward), rewards)}")
    has_queues = scenario.traffic.has_queues
    rules = Rules(has_queues if buffer_reports is None else bool(buffer_reports), reward == "delay")
    if any(rules) and not has_queues:
        raise UsageError('Full buffers have no queue and no delay. Set traffic.model = "files".')
    if rules.rewards_delay and not rules.buffer_reports:
        raise UsageError("A UE needs buffer reports to know its delay. Leave out `buffer_reports`.")
    return rules


def _state_of(view: View) -> Floats:
    return np.column_stack([view.observations, view.is_on]).ravel()
