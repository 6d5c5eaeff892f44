"""One episode: a fresh SimPy environment, its nodes, and the clock that keeps the timetable."""

from collections.abc import Callable, Generator, Iterable, Mapping
from typing import NoReturn, Protocol

import simpy
from simpy.events import EventPriority

from iabsim.errors import UsageError, suggest
from iabsim.kernel.link import ControlChannel
from iabsim.kernel.log import SuperframeLog
from iabsim.kernel.mailboxes import Route
from iabsim.kernel.node import Program
from iabsim.kernel.timetable import DATA, START, Layout, Timetable

# SimPy's ordinary events have priority 1; these follow all of them at the same instant.
AFTER_NODES = EventPriority(2)
LAST = EventPriority(3)


class World(Protocol):
    """The physics around the nodes. It is no node, and it sends nothing."""

    def begin(self, superframe: int) -> Iterable[int]:
        """Advance the radio channel; return the addresses of the nodes that are switched off."""

    def settle(self) -> None:
        """Carry data over what the nodes have set up. Called as the data phase ends."""

    def figures(self) -> Mapping[str, float]:
        """The superframe's results, always with the same keys."""

    def notes(self) -> list[tuple[int, str]]:
        """For the trace: addresses of nodes that carried no data, each with the reason."""


Observer = Callable[[int, SuperframeLog, World], None]


class Deadlines(dict[str, simpy.Event]):
    """By phase, the one event that every node waiting for its next end shares."""

    def __missing__(self, phase: str) -> NoReturn:
        raise UsageError(f"The scheme has no phase '{phase}'. {suggest(str(phase), self)}")


class Emulator:
    def __init__(self, timetable: Timetable, loss_seed: int) -> None:
        self.env = simpy.Environment()
        self.timetable = timetable
        self.channel = ControlChannel(self.env, timetable, loss_seed)
        names = [START, *(window.phase.name for window in timetable.windows)]
        self.deadlines = Deadlines({name: self.env.event() for name in names})
        self.superframe = 0
        self.woken_ns = 0  # the latest deadline, from the superframe's start

    def run(
        self, programs: Iterable[Program], world: World, superframes: range, observe: Observer
    ) -> None:
        for program in programs:
            if not isinstance(program, Generator):
                raise UsageError(
                    "A node's program never yields. Wait with `yield node.until(phase)`, or write "
                    "`yield from ()` for a node that stays idle."
                )
            self.env.process(program)
        self.env.run(self.env.process(self._keep_time(world, superframes, observe)))

    def later(self, priority: EventPriority) -> simpy.Event:
        """An event at this instant, after those of a lower priority."""
        event = self.env.event()
        event._ok, event._value = True, None  # SimPy's own way to trigger with a priority
        self.env.schedule(event, priority)
        return event

    def _keep_time(self, world: World, superframes: range, observe: Observer) -> Program:
        timetable, channel = self.timetable, self.channel
        usual, opening = self._schedule(timetable.usual), self._schedule(timetable.opening)
        downtimes = [
            (timetable.roster.names.index(node), span)
            for node, span in timetable.settings.downtimes
        ]
        for superframe in superframes:
            self.superframe, self.woken_ns = superframe, 0
            failed = (address for address, span in downtimes if superframe in span)
            channel.begin_superframe(frozenset((*world.begin(superframe), *failed)))
            for phase, deadline_ns, dues in usual if superframe else opening:
                if deadline_ns > self.woken_ns:
                    yield self.env.timeout(deadline_ns - self.woken_ns)
                elif phase != START:
                    yield self.env.timeout(0)
                    yield self.later(LAST)
                if phase == DATA:
                    world.settle()
                for route, due_ns in dues:
                    route.due_ns = due_ns
                self.woken_ns = deadline_ns
                self._announce(phase)
            yield self.later(LAST)
            observe(superframe, channel.log, world)

    def _schedule(self, layout: Layout) -> list[tuple[str, int, list[tuple[Route, int]]]]:
        """Each moment at which programs wake, with the messages that then get a new deadline."""
        routes = self.channel.routes
        schedule = [(START, 0, [(route, layout.due_ns(m, 0)) for m, route in routes.items()])]
        for position, (phase, _, _) in enumerate(layout.windows):
            messages = (load.message for load in phase.loads)
            dues = [(routes[m], layout.due_ns(m, position + 1)) for m in messages]
            schedule.append((phase.name, layout.deadlines_ns[position], dues))
        return schedule

    def _announce(self, phase: str) -> None:
        deadline = self.deadlines[phase]
        if deadline.callbacks:
            self.deadlines[phase] = self.env.event()
            deadline.succeed()


class Batch:
    """Runs `compute` once for all the nodes that ask at the same instant, then wakes them."""

    def __init__(self, emulator: Emulator, compute: Callable[[], None]) -> None:
        self._emulator = emulator
        self._compute = compute
        self._pending: simpy.Event | None = None

    def join(self) -> simpy.Event:
        if self._pending is None:
            self._pending = self._emulator.later(AFTER_NODES)
            self._pending.callbacks.append(self._run)
        return self._pending

    def _run(self, _: object) -> None:
        self._pending = None
        self._compute()
