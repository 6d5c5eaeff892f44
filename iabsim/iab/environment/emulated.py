"""The engine that runs the programs of Section IV-C, and stops them wherever the UEs must choose.

The stations run as in an evaluation, whatever the stage. So no controller explores, and the
signaling is that of the policy once it is deployed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from iabsim.arrays import Ints
from iabsim.errors import UsageError
from iabsim.iab.environment.engine import Engine, Played, Rules, View
from iabsim.iab.environment.observation import observation_vector
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Ue
from iabsim.iab.routing import ROUTINGS
from iabsim.iab.scenario.scenario import Scenario
from iabsim.iab.schemes.maddqn.agent import Observation, Outcome, UeAgent
from iabsim.iab.schemes.maddqn.scheme import PaperProtocol
from iabsim.iab.trial import IabTrial
from iabsim.iab.world.deployment import Deployment
from iabsim.kernel.emulator import Program
from iabsim.kernel.log import SuperframeLog
from iabsim.system.agent import Transition
from iabsim.system.scheme import Listed


class Proxy(UeAgent):
    """The agent in a UE that stands for the outside trainer. It keeps the UE's observation and
    reward for the trainer to read, and takes the action that the trainer has set."""

    thinks_with_others = explores_alone = True
    action: tuple[int, int]

    def take_in(self, ue: Ue, links: bytearray, scalars: Sequence[float]) -> Any:
        self.links, self.is_on = bytes(links), ue.is_on
        self.seen = super().take_in(ue, bytearray(), scalars)  # `links` has its link states
        self.last_reward = np.nan  # unless the UE knows it, and calls `remember`
        return self.seen

    def remember(self, transition: Transition) -> None:
        self.last_reward = transition.reward

    def choose(self, observation: Observation) -> tuple[int, int]:
        return self.action


class Emulated(Engine):
    sends_messages = True

    def __init__(
        self, deployment: Deployment, rules: Rules, network: Network | None = None
    ) -> None:
        """A copy is given the `network`, whose planning takes long to work out."""
        super().__init__(deployment, rules)
        self._proxies: list[Proxy] = []
        self._episode: int | None = None
        self._actions: list[Ints] = []  # of the episode so far
        self._network = network = network or replace(
            Network.of(deployment), is_training=False, superframes=self.drawn_superframes
        )
        listed = Listed(
            "environment",
            _protocol_with(self._proxies.append, rules),
            {"buffer_reports": rules.buffer_reports},
            _routing_of(deployment.scenario),
        )
        self._trial = IabTrial(listed, lambda stage, role: (deployment, network))
        self._trial.scenarios = {deployment.stage: _lasting(deployment.scenario, network)}
        self._trial.timetable(deployment.stage)  # refuses signaling that does not fit

    def begin(self, episode: int) -> View:
        self._episode, self._actions = episode, []
        self._proxies.clear()
        self._emulator = self._trial.start(self.deployment.stage, episode, self._close).emulator
        for _ in range(self._trial.prelude_superframes):
            self._emulator.run(until=self._emulator.clock.deadlines["observe"])
        return self._run_until_all_have_observed()

    def play(self, actions: Ints) -> tuple[Played, View]:
        self._actions.append(actions)
        for proxy, (sbs, blocks) in zip(self._proxies, actions.tolist(), strict=True):
            proxy.action = sbs, blocks
        view = self._run_until_all_have_observed()
        rewards = np.array([proxy.last_reward for proxy in self._proxies])
        return Played(rewards, *self._closed), view

    def _run_until_all_have_observed(self) -> View:
        self._emulator.run(until=self._emulator.clock.deadlines["observe"])
        proxies = self._proxies
        links = np.frombuffer(b"".join(proxy.links for proxy in proxies), np.uint8)
        _, *fields = zip(*(proxy.seen for proxy in proxies), strict=True)
        seen = type(proxies[0].seen)(links.reshape(len(proxies), -1), *fields)
        return View(observation_vector(seen), np.array([proxy.is_on for proxy in proxies]))

    def _close(self, _: int, log: SuperframeLog, figures: Mapping[str, Any], world: Any) -> None:
        is_effective, control_bytes = bool(figures["effective_fraction"]), sum(log.column("bytes"))
        self._closed = np.array(world.throughput_gbps), is_effective, control_bytes

    def __reduce__(self) -> tuple[Any, ...]:
        """Running programs cannot be pickled. The same actions bring new ones to the same point."""
        return _replayed, (self.deployment, self.rules, self._network, self._episode, self._actions)


def _replayed(
    deployment: Deployment, rules: Rules, network: Network, episode: int | None, actions: list[Ints]
) -> Emulated:
    engine = Emulated(deployment, rules, network)
    if episode is not None:
        engine.begin(episode)
    for joint in actions:
        engine.play(joint)
    return engine


def _routing_of(scenario: Scenario) -> Listed | None:
    """The scenario's routing, if it has a program. A user's own routing is imported as Python would
    import it, since a scenario does not say which folder it came from."""
    name = scenario.backhaul.routing
    if not (reference := ROUTINGS.get(name, name)):
        return None
    try:
        routing = resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(
            f"backhaul.routing: the environment cannot import '{name}' ({error}). Give a built-in "
            "name, or put your module's folder on sys.path."
        ) from None
    if routing.agents:
        raise UsageError(
            f"backhaul.routing: '{name}' has agents, which the environment would leave untrained. "
            "Use a routing that does not learn."
        )
    return Listed(name, routing, scenario.routing.options, options_key="routing.options")


def _delay_reward(ue: Ue, outcome: Outcome) -> float | None:
    return None if outcome.worst_delay_ms is None else -outcome.worst_delay_ms


def _protocol_with(enrol: Callable[[Proxy], None], rules: Rules) -> type[PaperProtocol]:
    class WithProxies(PaperProtocol):
        def ue(self, ue: Ue) -> Program:
            # Only in training does a UE work out its reward. This scheme object is the UE's own.
            self.network, ue.agent = replace(self.network, is_training=True), Proxy()
            ue.agent.own_reward = _delay_reward if rules.rewards_delay else None
            enrol(ue.agent)
            return super().ue(ue)

    return WithProxies


def _lasting(scenario: Scenario, network: Network) -> Scenario:
    """The scenario with episodes as long as the network's, in either stage."""
    lengths = {"training": "superframes_per_episode", "evaluation": "superframes"}
    sections = {
        name: getattr(scenario, name).model_copy(update={key: network.superframes})
        for name, key in lengths.items()
    }
    return scenario.model_copy(update=sections)
