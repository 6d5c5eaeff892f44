"""One scheme on one network: how its episodes are put together, for training and evaluation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol

from iabsim.arrays import Arrays
from iabsim.errors import UsageError
from iabsim.kernel.emulator import Emulator, Physics
from iabsim.kernel.log import SuperframeLog
from iabsim.kernel.settings import Roster
from iabsim.kernel.streams import stream
from iabsim.kernel.timetable import Timetable
from iabsim.system.agent import Brief, Team
from iabsim.system.hosting import check_hosting
from iabsim.system.individuals.team import team_of
from iabsim.system.node import Node, Surroundings
from iabsim.system.own_metrics import OwnMetrics
from iabsim.system.scheme import Listed, Scheme
from iabsim.system.sections import Scenario
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.tables import Row
from iabsim.trace.records import Note

REHEARSED_SUPERFRAMES = 20


class Evaluated(NamedTuple):
    """What an evaluation yields besides each superframe's figures, whose means are taken for it."""

    figures: dict[str, Any]
    tables: dict[str, list[Row]]


class World(Physics, Protocol):
    """The truth about one episode. Nodes reach it only through their roles."""

    def figures(self) -> Mapping[str, float]:
        """The superframe's results, always with the same keys."""

    def notes(self) -> Sequence[Note]:
        """Why each node that carried no data in this superframe carried none."""

    def curve_point(self) -> Row:
        """A finished training episode's means, among them the system's headline figure."""

    def evaluated(self) -> Evaluated: ...


# Is called as each superframe ends, with its number, its signaling, its figures and the world.
Observer = Callable[[int, SuperframeLog, Mapping[str, float | None], World], None]


class Trial(ABC):
    """Making one is cheap, and refuses what the scheme cannot do."""

    node_types: Mapping[str, type[Node[Any]]]  # by role
    emulates_training = True  # False for an engine that sends no messages

    def __init__(self, listed: Listed, scenarios: Mapping[str, Scenario], roster: Roster) -> None:
        """`scenarios` is by stage."""
        self.listed, self.scenarios, self.roster = listed, scenarios, roster
        self.options = {stage: listed.options(scenarios[stage]) for stage in scenarios}
        self._types = {stage: listed.type.variant(self.options[stage]) for stage in scenarios}
        self._timetables: dict[str, Timetable] = {}
        scheme = self._new_scheme(EVALUATION, self.network(EVALUATION))
        check_hosting(scheme, list(roster.addresses))
        scheme.check()
        self.prelude_superframes = scheme.prelude_superframes
        self.teams: dict[str, Team] = {}
        hosted = {**self._types[TRAINING].agents, **self._types[EVALUATION].agents}
        for role, agent_type in hosted.items():
            nodes, seed = len(roster.addresses[role]), scenarios[TRAINING].seed
            brief = Brief(role, nodes, self.network, self.options, seed)
            self.teams[role] = team_of(agent_type, brief)
        self.learns = any(team.learns for team in self.teams.values())

    @abstractmethod
    def network(self, stage: str, episode: int = 0) -> Any:
        """The configuration that every node is given."""

    @abstractmethod
    def world(self, stage: str, episode: int) -> World: ...

    @abstractmethod
    def world_bytes(self) -> int:
        """An estimate of what the world holds at its peak."""

    def timetable(self, stage: str) -> Timetable:
        if stage not in self._timetables:
            phases = self._new_scheme(stage, self.network(stage)).phases()
            settings = self.scenarios[stage].control.channel_settings()
            self._timetables[stage] = Timetable(phases, self.roster, settings)
        return self._timetables[stage]

    def train(self, episode: int, observe: Observer | None) -> Row:
        """Play and learn from one episode; return its point on the learning curve.

        `observe` is None unless `emulates_training`.
        """
        with self._playing(TRAINING, episode, observe) as surroundings:
            surroundings.emulator.run()
            if episode == 0:
                self._refuse_idle_agents(surroundings)
            point = surroundings.world.curve_point()
            for team in self.teams.values():
                point |= team.finish_training()
        if episode == 0 and any(team.is_rehearsed for team in self.teams.values()):
            self._rehearse_evaluation()
        return point | surroundings.metrics.means()

    def evaluate(self, observe: Observer) -> Evaluated:
        with self._playing(EVALUATION, 0, observe) as surroundings:
            surroundings.emulator.run()
        control = self.scenarios[EVALUATION].control
        if not (control.loss or control.outages):  # which can leave an agent nothing to decide
            self._refuse_idle_agents(surroundings)
        figures, tables = surroundings.world.evaluated()
        return Evaluated(figures | surroundings.metrics.means(), tables)

    def emulate(self, stage: str, episode: int, observe: Observer | None) -> tuple[World, Row]:
        """Run every node's program through one episode. Also returns the scheme's own metrics."""
        with self._playing(stage, episode, observe) as surroundings:
            surroundings.emulator.run()
        return surroundings.world, surroundings.metrics.means()

    @contextmanager
    def _playing(
        self, stage: str, episode: int, observe: Observer | None
    ) -> Iterator[Surroundings]:
        with ExitStack() as stack:
            for team in self.teams.values():
                stack.enter_context(team.running(stage, episode))
            yield self.start(stage, episode, observe)
            for team in self.teams.values() if stage == EVALUATION else ():
                team.finish_evaluation()

    def _rehearse_evaluation(self) -> None:
        """What would go wrong in evaluation then shows at once, and not after hours of training."""
        with self._playing(EVALUATION, 0, None) as (emulator, *_):
            superframes = self.prelude_superframes + REHEARSED_SUPERFRAMES
            span_ns = superframes * emulator.timetable.settings.superframe_ns
            emulator.run(until=emulator.clock.env.timeout(span_ns))

    def _refuse_idle_agents(self, played: Surroundings) -> None:
        for role, agent_type in self._types[played.stage].agents.items():
            team = self.teams[role]
            is_needed = team.learns or played.stage == EVALUATION
            if is_needed and not (role in played.roles_using_agents and team.was_called()):
                raise UsageError(
                    f"{self.listed.type.__name__} gives each {role} a {agent_type.__name__}, but "
                    f"no {role} called it in {played.stage}. Call {role}.agent.choose in the "
                    f"program `{role}`, or take '{role}' out of the scheme's `agents`."
                )

    def start(self, stage: str, episode: int, observe: Observer | None) -> Surroundings:
        """Put an episode together, ready for its emulator to run."""
        scenario, scheme_type = self.scenarios[stage], self._types[stage]
        loss_seed = int(stream(scenario.seed, "control", stage, episode).integers(2**63))
        emulator, world = Emulator(self.timetable(stage), loss_seed), self.world(stage, episode)
        metrics, network = OwnMetrics(scheme_type.metrics), self.network(stage, episode)
        agents = {role: self.teams[role].agents(stage, episode) for role in scheme_type.agents}
        surroundings = Surroundings(
            emulator, world, metrics, scenario.seed, stage, episode, agents, set()
        )
        programs = []
        for role, addresses in self.roster.addresses.items():
            for index in range(len(addresses)):
                node = self.node_types[role](surroundings, role, index)
                programs.append(getattr(self._new_scheme(stage, network, episode), role)(node))

        def close_superframe(superframe: int, log: SuperframeLog) -> None:
            figures: Mapping[str, float | None] = world.figures()
            if scheme_type.metrics:
                figures = {**figures, **metrics.close_superframe(counts=superframe >= 0)}
            if observe:
                observe(superframe, log, figures, world)

        superframes = range(-self.prelude_superframes, scenario.superframes(stage))
        emulator.start(programs, world, superframes, close_superframe)
        return surroundings

    def _new_scheme(self, stage: str, network: Any, episode: int = 0) -> Scheme:
        return self._types[stage].new(network, self.options[stage], episode)

    def checkpoint_bytes(self) -> int:
        return sum(team.checkpoint_bytes() for team in self.teams.values())

    def shape(self) -> dict[str, Any]:
        """By scenario key, what a checkpoint must have been trained with to fit."""
        name, table = self.listed.name, self.scenarios[TRAINING].scheme.get(self.listed.name, {})
        trained = (o for o, key in self.listed.shared_keys.items() if key.startswith("training."))
        shape = {f"scheme.{name}.{key}": table[key] for key in ("use", *trained) if key in table}
        options = self.options[TRAINING].model_dump(mode="json")
        own = [option for option in options if option not in self.listed.shared_keys]
        for team in self.teams.values():
            shape |= {f"scheme.{name}.{key}": options[key] for key in own if team.is_tied_to(key)}
            shape |= team.shape()
        return shape

    def state(self, to_resume: bool) -> Arrays:
        return {k: v for team in self.teams.values() for k, v in team.state(to_resume).items()}

    def restore(self, state: Arrays) -> None:
        for team in self.teams.values():
            team.restore(state)
