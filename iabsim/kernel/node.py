"""A node: all that a program can do on the control channel."""

from collections.abc import Callable
from typing import Any

from simpy import Event

from iabsim.kernel.emulator import Emulator, Program
from iabsim.kernel.log import EVERYONE
from iabsim.kernel.messages import Message
from iabsim.kernel.port import Port


class Node:
    """One node. Programs name other nodes by their index within a role, counted from 0.

    `yield node.until(phase)` sleeps to the next end of that phase, or with START, to the start of
    the next superframe. `yield node.pause()` lets the other nodes act at this instant first.
    `send`, `send_each`, `collect`, `collect_shared` and `unconfirmed` are its Port's.
    """

    # Python reads a slot several times as fast as any attribute of an object with a cached one.
    __slots__ = ("__dict__", "address", "index")

    def __init__(self, emulator: Emulator, role: str, index: int) -> None:
        roster, clock = emulator.timetable.roster, emulator.clock
        self.role = role
        self.index = index
        self.address = roster.members[role][index]
        self.name = roster.names[roster.hosts.get(self.address, self.address)]
        self.until: Callable[[str], Event] = clock.until
        self.pause = clock.pause
        self._clock, self._link = clock, emulator.link
        self._port = port = Port(emulator.link, role, self.address, self.name)
        self.send, self.send_each = port.send, port.send_each
        self.collect, self.unconfirmed = port.collect, port.unconfirmed
        self.collect_shared = port.collect_shared

    @property
    def superframe(self) -> int:
        """The number of this superframe, from 0 in each episode.

        It is negative during a scheme's `prelude_superframes`.
        """
        return self._clock.superframe

    @property
    def is_on(self) -> bool:
        """Whether the node is switched on. While it is off, its program keeps running, but nothing
        that it sends or commits to counts."""
        return self.address not in self._link.down

    def broadcast(self, message: Message, *fields: Any) -> None:
        """Send the `Broadcast` `message` to every node of its receiving roles.

        `fields` are the values of its fields, in the order of their declaration.
        """
        self.send(EVERYONE, message, *fields)

    def serve(self, message: Message, phase: str, handle: Callable[..., None]) -> Program:
        """Handle each `message` the moment that it arrives, until `phase` ends.

        Run it with `yield from`. It calls `handle(sender, *fields)`, which may answer at once.
        """
        self._port.listen(message, handle)
        yield self.until(phase)
        self._port.stop_listening(message)
