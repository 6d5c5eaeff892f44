"""One episode: the programs, the control channel and the world, kept to the timetable."""

import gc
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from simpy import Event
from simpy.core import StopSimulation
from simpy.events import NORMAL, URGENT

from iabsim.errors import UsageError
from iabsim.kernel.channel import control_channel
from iabsim.kernel.clock import AFTER_NODES, LAST, Clock
from iabsim.kernel.log import SuperframeLog
from iabsim.kernel.mailboxes import Mailboxes
from iabsim.kernel.news import News
from iabsim.kernel.process import ProgramProcess
from iabsim.kernel.timetable import DATA, START, Layout, Phase, Timetable

type Steps[Result] = Generator[Event, Any, Result]  # part of a program, to be run with `yield from`
Program = Steps[None]
Dues = list[tuple[Mailboxes, int]]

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
        self.link = control_channel(self.clock, timetable, loss_seed)
        self._news: list[News] = []
        self._was_down: frozenset[int] = frozenset()  # in the superframe before

    def add_news(
        self, phases: Sequence[Phase], changed: Callable[[], Iterable[int]], from_start: bool
    ) -> News:
        """For programs that send the messages of these phases. Without `from_start`, the end of
        the first phase takes the place of the superframe's start."""
        messages = dict.fromkeys(load.message for phase in phases for load in phase.loads)
        names = [START] * from_start + [phase.name for phase in phases]
        mailboxes = [self.link.mailboxes[message] for message in messages]

        def changed_or_switched() -> Iterable[int]:
            if self.link.down == self._was_down:
                return changed()
            return [*changed(), *sorted(self.link.down ^ self._was_down)]

        woken = changed_or_switched if from_start else changed
        self._news.append(news := News(self.clock, names, mailboxes, woken))
        return news

    def launch(self, programs: Sequence[Program], after_superframes: int = 0) -> None:
        """A node may have any number of programs."""
        if not all(isinstance(program, Generator) for program in programs):
            raise UsageError(
                "A node's program never yields. Wait with `yield node.until(phase)`, or write "
                "`yield from ()` for a node that stays idle."
            )

        def begin(_: object = None) -> None:
            for program in programs:
                ProgramProcess(self.clock.env, program)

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
        self.clock.superframe = superframes.start
        self.launch(list(programs))
        self._timekeeper = self._keep_time(physics, superframes, observe)
        self.clock.mark(0, URGENT)  # the programs run up to their first wait
        self._is_running = True

    def run(self, until: Event | None = None) -> None:
        """To the end of the episode, or to an earlier event, from which it can go on."""
        if until:
            until.callbacks.append(StopSimulation.callback)
        run_to_mark, timekeeper = self.clock.run_to_mark, self._timekeeper
        with rarer_garbage_collection(), suppress(StopSimulation):
            while self._is_running:
                run_to_mark()
                self._is_running = next(timekeeper, False)

    def _keep_time(
        self, physics: Physics, superframes: range, observe: Callable[[int, SuperframeLog], None]
    ) -> Iterator[bool]:
        """It yields when it has set the clock's mark, and goes on once SimPy has got there."""
        clock, link, all_news = self.clock, self.link, self._news
        usual, opening = map(self._schedule, (self.timetable.usual, self.timetable.opening))
        arrivals, is_awaited = link.arrivals, clock.is_awaited
        for superframe in superframes:
            clock.begin_superframe(superframe)
            self._was_down = link.down
            link.begin_superframe(physics.begin(superframe))
            is_astir = True  # whether anything is under way, which only a busy phase can change
            for phase, deadline_ns, dues, is_needed in usual if superframe else opening:
                is_busy = is_astir or is_needed or is_awaited(phase)
                if is_busy and phase != START:
                    priority = NORMAL if deadline_ns > clock.woken_ns else LAST
                    if not clock.reach(deadline_ns, priority):
                        yield True
                if phase == DATA:
                    physics.settle(link.log)
                for boxes, due_ns in dues:
                    boxes.due_ns = due_ns
                if is_busy:  # a phase in which nothing happens costs no event
                    has_mail_to_come = arrivals.land(deadline_ns)
                    clock.announce(phase, deadline_ns)
                    for news in all_news:
                        news.end_phase(phase)
                    is_astir = has_mail_to_come or clock.is_astir()
            if not clock.reach(clock.woken_ns, LAST):
                yield True
            observe(superframe, link.log)

    def _schedule(self, layout: Layout) -> list[tuple[str, int, Dues, bool]]:
        """Each moment at which programs wake, the messages that then get a new deadline, and
        whether the moment matters even if nobody waits for it."""
        mailboxes, last = self.link.mailboxes, layout.windows[-1].phase.name
        needed = {DATA, last, *(news.first_phase for news in self._news)}
        dues = [(boxes, layout.due_ns(message, 0)) for message, boxes in mailboxes.items()]
        schedule = [(START, 0, dues, True)]
        for position, (phase, _, _) in enumerate(layout.windows):
            messages = (load.message for load in phase.loads)
            dues = [(mailboxes[m], layout.due_ns(m, position + 1)) for m in messages]
            schedule.append((phase.name, layout.deadlines_ns[position], dues, phase.name in needed))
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
