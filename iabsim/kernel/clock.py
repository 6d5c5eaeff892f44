"""Simulated time as programs meet it: the superframe, and the moments that they can wait for."""

import math
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from typing import Any, NoReturn

import simpy
from simpy.events import NORMAL, EventPriority

from iabsim.errors import UsageError, suggest
from iabsim.kernel.process import Moment

# SimPy's ordinary events have priority 1; these follow all of them at the same instant.
AFTER_NODES = EventPriority(2)
LAST = EventPriority(3)


class Deadlines(dict[str, Moment]):
    """By phase, the one event that every node waiting for its next end shares."""

    def __missing__(self, phase: str) -> NoReturn:
        raise UsageError(f"The scheme has no phase '{phase}'. {suggest(str(phase), self)}")


class Timer:
    """All that SimPy needs of an event that no node's program waits for, and far cheaper."""

    __slots__ = ("callbacks", "value")
    callbacks: Any
    value: Any
    _ok, _value = True, None


MARK = Timer()  # where the timekeeper goes on; SimPy never gets to process it
MARK.callbacks = ()


class Clock:
    """Times in nanoseconds count from the start of the present superframe."""

    def __init__(self, phases: Iterable[str]) -> None:
        self.env = simpy.Environment()
        self._events: list[Any] = self.env._queue  # a heap of (time, priority, number, event)
        self.deadlines = Deadlines({phase: Moment(self.env) for phase in phases})
        # What every node waits with. Shared objects stay in the processor's cache.
        self.until: Callable[[str], simpy.Event] = self.deadlines.__getitem__
        self.pause = self._pause_now
        self.superframe = 0
        self.origin_ns = 0  # when this superframe began, from the start of the episode
        self.woken_ns = 0  # the latest deadline
        self._pause: simpy.Event | None = None

    @property
    def now_ns(self) -> int:
        return self.env._now - self.origin_ns  # type: ignore[return-value]

    def begin_superframe(self, superframe: int) -> None:
        self.superframe, self.origin_ns, self.woken_ns = superframe, int(self.env.now), 0

    def at(self, time_ns: int, action: Callable[[Timer], None], value: Any = None) -> None:
        """The action gets a Timer that holds `value`."""
        env, timer = self.env, Timer()
        timer.callbacks, timer.value = (action,), value
        if (time_ns := self.origin_ns + time_ns) < env._now:
            raise ValueError("A timer cannot be set for the past.")
        heappush(self._events, (time_ns, NORMAL, next(env._eid), timer))

    def follow(self, steps: Iterator[int]) -> None:
        """Go on with `steps` at each time that it yields. Among the events of one instant, each
        step comes where a timer would that had been set now."""
        number = next(self.env._eid)
        if (time_ns := next(steps, None)) is not None:
            self._set_step(time_ns, steps, number)

    def _set_step(self, time_ns: int, steps: Iterator[int], number: int) -> None:
        timer = Timer()
        timer.callbacks, timer.value = (self._take_step,), (steps, number)
        heappush(self._events, (self.origin_ns + time_ns, NORMAL, number, timer))

    def _take_step(self, timer: Timer) -> None:
        if (time_ns := next(timer.value[0], None)) is not None:
            self._set_step(time_ns, *timer.value)

    def next_event_ns(self) -> float:
        return self._events[0][0] - self.origin_ns if self._events else math.inf

    def soon(self, action: Callable[[Timer], None]) -> None:
        """At this instant, after whatever is already due."""
        env, timer = self.env, Timer()
        timer.callbacks = (action,)
        heappush(self._events, (env._now, NORMAL, next(env._eid), timer))

    def reach(self, time_ns: int, priority: EventPriority) -> bool:
        """Move on to this time if nothing is due before. Or `mark` it, and return False."""
        events = self._events
        if not events or events[0][0] > self.origin_ns + time_ns:
            self.env._now = self.origin_ns + time_ns
            return True
        self.mark(time_ns, priority)
        return False

    def mark(self, time_ns: int, priority: EventPriority) -> None:
        """Set the mark for `run_to_mark`, where an event of this time and priority would be."""
        heappush(self._events, (self.origin_ns + time_ns, priority, next(self.env._eid), MARK))

    def run_to_mark(self) -> None:
        events, step = self._events, self.env.step
        while events[0][3] is not MARK:
            step()
        self.env._now = heappop(events)[0]

    def is_quiet(self) -> bool:
        """Whether nothing else is due at this instant."""
        return not self._events or self._events[0][0] > self.env._now

    def take_over(self, action: Callable[[Timer], None]) -> Iterator[Any]:
        """While the very next event is a timer for `action`, and has its instant to itself, move
        time on to it and yield its value in place of the call. The caller must have nothing left
        to do at an instant when it asks for the next."""
        env, events, callbacks = self.env, self._events, (action,)
        while events and events[0][3].callbacks == callbacks:
            time_ns, _, _, timer = event = heappop(events)
            if events and events[0][0] == time_ns:
                heappush(events, event)
                return
            env._now = time_ns
            yield timer.value

    def _pause_now(self) -> simpy.Event:
        """An event at this instant, once every node that is awake has gone back to sleep."""
        if self._pause is None or self._pause.callbacks is None:
            self._pause = self.later(AFTER_NODES)
        return self._pause

    def later(self, priority: EventPriority) -> simpy.Event:
        return self.trigger(Moment(self.env), priority)

    def announce(self, phase: str, deadline_ns: int) -> None:
        """Wake the nodes that wait for the end of this phase."""
        self.woken_ns = deadline_ns
        if self.is_awaited(phase):
            self.trigger(self.deadlines[phase], NORMAL)
            self.deadlines[phase] = Moment(self.env)

    def is_awaited(self, phase: str) -> bool:
        deadline: Any = self.deadlines.get(phase)
        return bool(deadline.sleepers) or len(deadline.callbacks) > 1

    def is_astir(self) -> bool:
        """Whether any event is still to come."""
        return bool(self._events)

    def trigger(self, event: Moment, priority: EventPriority, value: Any = None) -> Moment:
        event._ok, event._value = True, value
        heappush(self._events, (self.env._now, priority, next(self.env._eid), event))
        return event
