"""One episode: the programs, the control channel and the world, kept to the timetable."""

import gc
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from simpy import Event

from iabsim.errors import UsageError
from iabsim.kernel.clock import AFTER_NODES, LAST, Clock
from iabsim.kernel.guests import HostingLinkLayer, HostingMedium
from iabsim.kernel.link import LinkLayer
from iabsim.kernel.log import SuperframeLog
from iabsim.kernel.mailboxes import Mailboxes
from iabsim.kernel.medium import Medium
from iabsim.kernel.timetable import DATA, START, Layout, Timetable

Result = TypeVar("Result")
Steps = Generator[Event, Any, Result]  # part of a program, to be run with `yield from`
Program = Steps[None]

OBJECTS_PER_COLLECTION = 100_000


class Physics(Protocol):
    """What surrounds the nodes. It is no node, and it sends nothing."""

    def begin(self, superframe: int) -> frozenset[int]:
        """Advance the radio channel; return the addresses of the nodes that are switched off."""

    def settle(self, log: SuperframeLog) -> None:
        """Carry data over what the nodes have set up. `log` only serves to explain the result."""


class Emulator:
    def __init__(self, timetable: Timetable, loss_seed: int) -> None:
        self.timetable = timetable
        self.clock = Clock([START, *(window.phase.name for window in timetable.windows)])
        if timetable.roster.hosts:
            medium: Medium = HostingMedium(self.clock, timetable, loss_seed)
            self.link: LinkLayer = HostingLinkLayer(self.clock, medium, timetable)
        else:
            medium = Medium(self.clock, timetable.settings, loss_seed)
            self.link = LinkLayer(self.clock, medium, timetable)

    def launch(self, programs: Sequence[Program], after_superframes: int = 0) -> None:
        """A node may have any number of programs."""
        if not all(isinstance(program, Generator) for program in programs):
            raise UsageError(
                "A node's program never yields. Wait with `yield node.until(phase)`, or write "
                "`yield from ()` for a node that stays idle."
            )

        def begin(_: object = None) -> None:
            for program in programs:
                self.clock.env.process(program)

        def begin_once_all_is_quiet(_: object) -> None:
            self.clock.later(AFTER_NODES).callbacks.append(begin)

        if after_superframes:
            delay_ns = after_superframes * self.timetable.settings.superframe_ns
            self.clock.at(delay_ns, begin_once_all_is_quiet)
        else:
            begin()

    def start(
        self,
        programs: Iterable[Program],
        physics: Physics,
        superframes: range,
        observe: Callable[[int, SuperframeLog], None],
    ) -> None:
        """`observe` is called as each superframe ends."""
        self.launch(list(programs))
        self.finished = self.clock.env.process(self._keep_time(physics, superframes, observe))

    def run(self, until: Event | None = None) -> None:
        """To the end of the episode, or to an earlier event, from which it can go on."""
        with rarer_garbage_collection():
            self.clock.env.run(self.finished | until if until else self.finished)

    def _keep_time(
        self, physics: Physics, superframes: range, observe: Callable[[int, SuperframeLog], None]
    ) -> Program:
        clock, link = self.clock, self.link
        usual, opening = map(self._schedule, (self.timetable.usual, self.timetable.opening))
        for superframe in superframes:
            clock.begin_superframe(superframe)
            link.begin_superframe(physics.begin(superframe))
            for phase, deadline_ns, dues in usual if superframe else opening:
                if deadline_ns > clock.woken_ns:
                    yield clock.env.timeout(deadline_ns - clock.woken_ns)
                elif phase != START:
                    yield clock.later(LAST)
                if phase == DATA:
                    physics.settle(link.log)
                for boxes, due_ns in dues:
                    boxes.due_ns = due_ns
                link.arrivals.land(deadline_ns)
                clock.announce(phase, deadline_ns)
            yield clock.later(LAST)
            observe(superframe, link.log)

    def _schedule(self, layout: Layout) -> list[tuple[str, int, list[tuple[Mailboxes, int]]]]:
        """Each moment at which programs wake, with the messages that then get a new deadline."""
        mailboxes = self.link.mailboxes
        schedule = [(START, 0, [(boxes, layout.due_ns(m, 0)) for m, boxes in mailboxes.items()])]
        for position, (phase, _, _) in enumerate(layout.windows):
            messages = (load.message for load in phase.loads)
            dues = [(mailboxes[m], layout.due_ns(m, position + 1)) for m in messages]
            schedule.append((phase.name, layout.deadlines_ns[position], dues))
        return schedule


@contextmanager
def rarer_garbage_collection() -> Iterator[None]:
    """Messages are many small objects with no cycles, which Python would search again and again."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], OBJECTS_PER_COLLECTION), *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
