"""Simulated time as programs meet it: the superframe, and the moments that they can wait for."""

from collections.abc import Callable, Iterable
from typing import NoReturn

import simpy
from simpy.events import EventPriority

from iabsim.errors import UsageError, suggest

# SimPy's ordinary events have priority 1; these follow all of them at the same instant.
AFTER_NODES = EventPriority(2)
LAST = EventPriority(3)


class Deadlines(dict[str, simpy.Event]):
    """By phase, the one event that every node waiting for its next end shares."""

    def __missing__(self, phase: str) -> NoReturn:
        raise UsageError(f"The scheme has no phase '{phase}'. {suggest(str(phase), self)}")


class Clock:
    """Times in nanoseconds count from the start of the present superframe."""

    def __init__(self, phases: Iterable[str]) -> None:
        self.env = simpy.Environment()
        self.deadlines = Deadlines({phase: self.env.event() for phase in phases})
        self.superframe = 0
        self.origin_ns = 0  # when this superframe began, from the start of the episode
        self.woken_ns = 0  # the latest deadline
        self._pause: simpy.Event | None = None

    @property
    def now_ns(self) -> int:
        return int(self.env.now) - self.origin_ns

    def begin_superframe(self, superframe: int) -> None:
        self.superframe, self.origin_ns, self.woken_ns = superframe, int(self.env.now), 0

    def at(self, time_ns: int, action: Callable[[object], None]) -> None:
        self.env.timeout(self.origin_ns + time_ns - self.env.now).callbacks.append(action)

    def soon(self, action: Callable[[object], None]) -> None:
        """At this instant, after whatever is already due."""
        self.env.timeout(0).callbacks.append(action)

    def pause(self) -> simpy.Event:
        """An event at this instant, once every node that is awake has gone back to sleep."""
        if self._pause is None or self._pause.callbacks is None:
            self._pause = self.later(AFTER_NODES)
        return self._pause

    def later(self, priority: EventPriority) -> simpy.Event:
        event = self.env.event()
        event._ok, event._value = True, None  # SimPy's own way to trigger with a priority
        self.env.schedule(event, priority)
        return event

    def announce(self, phase: str, deadline_ns: int) -> None:
        """Wake the nodes that wait for the end of this phase."""
        self.woken_ns, deadline = deadline_ns, self.deadlines[phase]
        if deadline.callbacks:
            self.deadlines[phase] = self.env.event()
            deadline.succeed()
