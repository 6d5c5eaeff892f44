"""Lets programs sleep through every superframe in which nothing concerns them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from simpy import Event
from simpy.events import NORMAL

from iabsim.kernel.clock import Clock
from iabsim.kernel.mailboxes import Mailboxes
from iabsim.kernel.process import Moment


class News:
    """Wakes a node as one of `phases` ends, if something waits for it in one of `mailboxes`.

    As the first phase ends, it also wakes the nodes whose time has come, those whose messages went
    unconfirmed, and those that `changed` names. It is no node, and it tells them nothing.
    """

    def __init__(
        self,
        clock: Clock,
        phases: Sequence[str],
        mailboxes: Sequence[Mailboxes],
        changed: Callable[[], Iterable[int]],
    ) -> None:
        self.first_phase, self._phases = phases[0], set(phases)
        self._clock, self._mailboxes, self._changed = clock, mailboxes, changed
        self._mails = [boxes.mail for boxes in mailboxes]
        self._sleepers: dict[int, Moment] = {}  # by address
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
        if not self._alarms:  # the first program to use it
            for boxes in self._mailboxes:
                boxes.wakes_nodes = True
        self._alarms[address] = superframe
        self._sleepers[address] = event = Moment(self._clock.env)
        return event

    def end_phase(self, phase: str) -> None:
        if phase == self.first_phase:
            self._last_superframe = now = self._clock.superframe
            if self._alarms:  # and else no program uses it
                woken = []
                for address in self._alarmed.pop(now, ()):
                    if self._alarms[address] == now:
                        woken.append(address)
                woken += self._changed()
                for boxes in self._mailboxes:
                    if boxes.failed:
                        woken += boxes.failed
                self._wake(woken, phase)
        elif self._sleepers and any(self._mails) and phase in self._phases:
            self._wake([], phase)

    def _wake(self, addresses: list[int], phase: str) -> None:
        for mail in filter(None, self._mails):
            addresses += mail
        for address in addresses:
            if event := self._sleepers.pop(address, None):
                self._clock.trigger(event, NORMAL, phase)
