"""Lets programs sleep through every superframe in which nothing concerns them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from simpy import Event

from iabsim.kernel.emulator import Emulator, Program
from iabsim.kernel.timetable import Phase


class News:
    """Wakes a node as one of `phases` ends, if one of their messages waits in its mailbox.

    As the first phase ends, it also wakes the nodes whose time has come, those whose messages went
    unconfirmed, and those that `changed` names. It is no node, and it tells them nothing.
    """

    def __init__(
        self, emulator: Emulator, phases: Sequence[Phase], changed: Callable[[], Iterable[int]]
    ) -> None:
        self._clock, self._changed = emulator.clock, changed
        self._phases = [phase.name for phase in phases]
        messages = dict.fromkeys(load.message for phase in phases for load in phase.loads)
        self._mailboxes = [emulator.link.mailboxes[message] for message in messages]
        self._sleepers: dict[int, Event] = {}  # by address
        self._alarms: dict[int, int | None] = {}  # by address, the superframe
        self._alarmed: defaultdict[int, list[int]] = defaultdict(list)  # by superframe
        self._last_superframe: int | None = None  # the latest whose first phase has ended

    def wait(self, address: int, superframe: int | None) -> Event:
        """The event's value is the phase's name. A superframe that has passed means the next."""
        if superframe is not None:
            now = self._clock.superframe
            superframe = max(superframe, now + (self._last_superframe == now))
            if self._alarms.get(address) != superframe:
                self._alarmed[superframe].append(address)
        self._alarms[address] = superframe
        self._sleepers[address] = event = self._clock.env.event()
        return event

    def run(self) -> Program:
        clock, (first, *others) = self._clock, self._phases
        while True:
            yield clock.deadlines[first]
            self._last_superframe = now = clock.superframe
            due = [at for at in self._alarmed.pop(now, ()) if self._alarms[at] == now]
            failed = (at for boxes in self._mailboxes for at in boxes.failed)
            self._wake([*due, *self._changed(), *failed], first)
            for phase in others:
                yield clock.deadlines[phase]
                self._wake([], phase)

    def _wake(self, addresses: list[int], phase: str) -> None:
        for boxes in self._mailboxes:
            addresses += boxes.mail
        for address in addresses:
            if event := self._sleepers.pop(address, None):
                event.succeed(phase)
