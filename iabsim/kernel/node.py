"""A node: all that a program can do on the control channel."""

from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from simpy import Event

from iabsim.kernel.log import EVERYONE
from iabsim.kernel.messages import Message
from iabsim.kernel.port import Port

if TYPE_CHECKING:
    from iabsim.kernel.emulator import Emulator

Result = TypeVar("Result")
Steps = Generator[Event, Any, Result]  # part of a program, to be run with `yield from`
Program = Steps[None]


class Node:
    """One node. Programs name other nodes by their index within a role: UE 7 is 7.

    `yield node.until(phase)` sleeps to the next end of that phase, or with START, to the start of
    the next superframe. `send` and `collect` are its Port's.
    """

    def __init__(self, emulator: "Emulator", role: str, index: int) -> None:
        roster, channel = emulator.timetable.roster, emulator.channel
        self.role = role
        self.index = index
        self.address = roster.addresses[role][index]
        self.name = roster.names[self.address]
        self.until: Callable[[str], Event] = emulator.deadlines.__getitem__
        self._emulator = emulator
        self._channel = channel
        self._routes = channel.routes
        port = Port(emulator, role, self.address)
        self.send, self.collect = port.send, port.collect

    @property
    def superframe(self) -> int:
        """Counts from 0 in each episode; it is negative during a scheme's one-time set-up."""
        return self._emulator.superframe

    @property
    def is_on(self) -> bool:
        """A node that is off keeps running, but nothing that it sends or commits counts."""
        return self.address not in self._channel.down

    def broadcast(self, message: Message, *fields: Any) -> None:
        self.send(EVERYONE, message, *fields)

    def serve(self, message: Message, phase: str, handle: Callable[..., None]) -> Program:
        """Until `phase` ends, call `handle(sender, *fields)` the moment that a message arrives."""

        def handle_arrived(_: object) -> None:
            if route.listeners.get(self.address) is handle_arrived:
                for received in self.collect(message):
                    handle(*received)

        route = self._routes[message]
        route.listeners[self.address] = handle_arrived
        handle_arrived(None)
        for arrival_ns, _, _ in route.mail.get(self.address, ()):
            self._channel.at(arrival_ns, handle_arrived)
        yield self.until(phase)
        handle_arrived(None)
        del route.listeners[self.address]

    def unconfirmed(self, message: Message) -> Sequence[int]:
        """The receivers for which the link layer gave up on `message` in the last superframe."""
        return self._routes[message].failed.get(self.address, ())
