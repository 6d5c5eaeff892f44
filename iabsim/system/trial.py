"""One scheme on one network: how its episodes are put together, for training and evaluation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol, cast

from iabsim.arrays import Arrays
from iabsim.errors import UsageError
from iabsim.kernel.emulator import Emulator, Physics, Program
from iabsim.kernel.log import SuperframeLog
from iabsim.kernel.settings import Roster
from iabsim.kernel.streams import stream
from iabsim.kernel.timetable import Phase, Timetable
from iabsim.system.agent import Agent
from iabsim.system.node import Node, Surroundings
from iabsim.system.own_metrics import OwnMetrics
from iabsim.system.part import Part
from iabsim.system.scheme import Listed, Scheme
from iabsim.system.sections import Scenario
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.tables import Row
from iabsim.trace.records import Note

REHEARSED_SUPERFRAMES = 20


class Evaluated(NamedTuple):
    """What an evaluation yields, besides the means of the superframes' figures."""

    figures: dict[str, Any]
    tables: dict[str, list[Row]]


class World(Physics, Protocol):
    """The true state of one episode. Programs reach it only through their nodes' methods."""

    def figures(self) -> Mapping[str, float | None]:
        """The superframe's results, always with the same keys."""

    def notes(self) -> Sequence[Note]:
        """Why each node that carried no data in this superframe carried none."""

    def delays(self) -> Sequence[Note]:
        """Why data that just arrived was slow. Call it in every superframe, or in none."""

    def news(self) -> Iterable[int]:
        """The addresses of the nodes to wake, because something that they measure has changed."""

    def curve_point(self) -> Row:
        """A finished training episode's means, among them the system's headline figure."""

    def evaluated(self) -> Evaluated: ...


class Watched(Protocol):
    """A world in which a companion, such as a routing, can run beside the scheme."""

    def news_for_companion(self) -> Sequence[int]:
        """The addresses of the nodes at which the companion's measurements have just changed."""


# Is called as each superframe ends, with its number, its signaling, its figures and the world.
Observer = Callable[[int, SuperframeLog, Mapping[str, float | None], World], None]


class Trial(ABC):
    """One scheme on one network. Making a trial is cheap, and refuses what the scheme cannot do."""

    node_types: Mapping[str, type[Node[Any]]]  # by role
    emulates_training = True  # False for an engine that sends no messages

    def __init__(self, listed: Listed, scenarios: Mapping[str, Scenario], roster: Roster) -> None:
        """`scenarios` is by stage."""
        self.listed, self.scenarios, self.roster = listed, scenarios, roster
        self.parts = [Part(part, scenarios, roster, self.network) for part in listed.parts]
        self.options = self.parts[0].options
        self._phases_by_stage: dict[str, list[list[Phase]]] = {}
        self._timetables: dict[str, Timetable] = {}
        self.prelude_superframes = sum(part.prelude_superframes for part in self.parts)
        self.teams = {role: team for part in self.parts for role, team in part.teams.items()}
        self.learns = any(team.learns for team in self.teams.values())

    @abstractmethod
    def network(self, stage: str, episode: int = 0) -> Any:
        """The configuration that every node is given."""

    @abstractmethod
    def world(self, stage: str, episode: int) -> World: ...

    @abstractmethod
    def world_bytes(self) -> int:
        """An estimate of what the world holds at its peak."""

    def library_bytes(self) -> int:
        """The memory of any large library but PyTorch that the scheme loads, for good."""
        return 0

    def timetable(self, stage: str) -> Timetable:
        if stage not in self._timetables:
            phases = [phase for own in self._phases(stage) for phase in own]
            settings = self.scenarios[stage].control.channel_settings()
            self._timetables[stage] = Timetable(phases, self.roster, settings)
        return self._timetables[stage]

    def _phases(self, stage: str) -> list[list[Phase]]:
        """The phases of each part: the scheme's, and then its companion's."""
        if stage not in self._phases_by_stage:
            self._phases_by_stage[stage] = [part.phases(stage) for part in self.parts]
        return self._phases_by_stage[stage]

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
        # Messages that go missing can leave an agent nothing to decide.
        if not (control.loss or control.outages or control.is_random):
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
        """Play a short evaluation, so that its errors show now and not after hours of training."""
        with self._playing(EVALUATION, 0, None) as (emulator, *_):
            superframes = self.prelude_superframes + REHEARSED_SUPERFRAMES
            span_ns = superframes * emulator.timetable.settings.superframe_ns
            emulator.run(until=emulator.clock.env.timeout(span_ns))

    def _refuse_idle_agents(self, played: Surroundings) -> None:
        for role, (owner, agent_type) in self._hosted(played.stage).items():
            team = self.teams[role]
            is_needed = team.learns or played.stage == EVALUATION
            if is_needed and not (role in played.roles_using_agents and team.was_called()):
                raise UsageError(
                    f"{owner.__name__} gives each {role} a {agent_type.__name__}, but "
                    f"no {role} called it in {played.stage}. Call {role}.agent.choose in the "
                    f"program `{role}`, or take '{role}' out of the scheme's `agents`."
                )

    def start(self, stage: str, episode: int, observe: Observer | None) -> Surroundings:
        """Put an episode together, ready for its emulator to run."""
        scenario = self.scenarios[stage]
        loss_seed = int(stream(scenario.seed, "control", stage, episode).integers(2**63))
        emulator, world = Emulator(self.timetable(stage), loss_seed), self.world(stage, episode)
        declared = [metric for part in self.parts for metric in part.types[stage].metrics]
        metrics = OwnMetrics(declared)
        agents = {role: self.teams[role].agents(stage, episode) for role in self._hosted(stage)}
        scheme, *companions = self.parts
        news = dict.fromkeys(
            scheme.roles, emulator.add_news(self._phases(stage)[0], world.news, True)
        )
        for companion, phases in zip(companions, self._phases(stage)[1:], strict=True):
            if phases:
                changed = cast(Watched, world).news_for_companion
                news[companion.roles[0]] = emulator.add_news(phases, changed, False)
        surroundings = Surroundings(
            emulator, world, metrics, scenario.seed, stage, episode, agents, set(), news
        )
        waiting_superframes = 0
        for part in reversed(self.parts):  # a scheme begins once its companion has set itself up
            emulator.launch(self._programs(part, surroundings), waiting_superframes)
            waiting_superframes += part.prelude_superframes

        def close_superframe(superframe: int, log: SuperframeLog) -> None:
            figures = world.figures()
            if declared:
                figures = {**figures, **metrics.close_superframe(counts=superframe >= 0)}
            if observe and (superframe >= 0 or stage == EVALUATION):
                observe(superframe, log, figures, world)

        superframes = range(-self.prelude_superframes, scenario.superframes(stage))
        emulator.start((), world, superframes, close_superframe)
        return surroundings

    def _programs(self, part: Part, surroundings: Surroundings) -> list[Program]:
        stage, episode = surroundings.stage, surroundings.episode
        return [
            getattr(part.new(stage, episode), role)(self.node_types[role](surroundings, role, n))
            for role in part.roles
            for n in range(len(self.roster.members[role]))
        ]

    def _hosted(self, stage: str) -> dict[str, tuple[type[Scheme], type[Agent]]]:
        """By role: the scheme class that gives the role an agent, and that agent's class."""
        return {
            role: (part.listed.type, agent_type)
            for part in self.parts
            for role, agent_type in part.types[stage].agents.items()
        }

    def checkpoint_bytes(self) -> int:
        return sum(team.checkpoint_bytes() for team in self.teams.values())

    def shape(self) -> dict[str, Any]:
        """By scenario key, what a checkpoint must have been trained with to fit."""
        name, table = self.listed.name, self.scenarios[TRAINING].scheme.get(self.listed.name, {})
        shape = {f"scheme.{name}.use": table["use"]} if "use" in table else {}
        for part in self.parts:
            shape |= part.shape()
        for companion in self.parts[1:]:
            if any(team.learns for team in companion.teams.values()):
                shape["the scheme's companion"] = companion.listed.name
        return shape

    def state(self, to_resume: bool) -> Arrays:
        return {k: v for team in self.teams.values() for k, v in team.state(to_resume).items()}

    def restore(self, state: Arrays) -> None:
        for team in self.teams.values():
            team.restore(state)
