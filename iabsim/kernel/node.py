"""A node: all that a program can do on the control channel."""

from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from msgpack import unpackb
from simpy import Event

from iabsim.errors import UsageError
from iabsim.kernel.log import EVERYONE
from iabsim.kernel.messages import Message

if TYPE_CHECKING:
    from iabsim.kernel.emulator import Emulator

Result = TypeVar("Result")
Steps = Generator[Event, Any, Result]  # part of a program, to be run with `yield from`
Program = Steps[None]


class Node:
    """One node. Programs name other nodes by their index within a role: UE 7 is 7.

    `yield node.until(phase)` sleeps to the next end of that phase, or with START, to the start of
    the next superframe.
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
        self._queue = channel.queue
        self._encode = channel.encode
        self._routes = channel.routes
        self._sendable = {m: route for m, route in channel.routes.items() if m.sender == role}

    @property
    def superframe(self) -> int:
        """Counts from 0 in each episode; it is negative during a scheme's one-time set-up."""
        return self._emulator.superframe

    @property
    def is_on(self) -> bool:
        """A node that is off keeps running, but nothing that it sends or commits counts."""
        return self.address not in self._channel.down

    def send(self, receiver: int, message: Message, *fields: Any) -> None:
        """Encode a message and queue it for the node with that index."""
        try:
            route = self._sendable[message]
            dst = route.destinations[receiver]
        except KeyError:
            self._refuse(receiver, message)
        if len(fields) != route.field_count:
            self._refuse(receiver, message)
        queue = self._queue
        if not queue:
            self._channel.wake()
        queue.append((self.address, dst, route, self._encode(route.prefix + fields), None))

    def broadcast(self, message: Message, *fields: Any) -> None:
        self.send(EVERYONE, message, *fields)

    def collect(self, message: Message) -> Sequence[Any]:
        """Take what has arrived in this superframe, oldest first, each as `[sender, *fields]`.

        It may be empty, and never holds a duplicate or a message that missed its deadline.
        """
        try:
            mail = self._routes[message].mail
        except KeyError:
            self._refuse(self.index, message)
        letters = mail.pop(self.address, None)
        if not letters:
            return ()
        if letters[-1][0] > self._emulator.woken_ns:
            now_ns = self._channel.env.now - self._channel.origin_ns
            mail[self.address] = [letter for letter in letters if letter[0] > now_ns]
            letters = [letter for letter in letters if letter[0] <= now_ns]
        received = []
        for _, sender, payload in letters:
            fields = unpackb(payload)
            fields[0] = sender
            received.append(fields)
        return received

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

    def _refuse(self, receiver: int, message: Message) -> NoReturn:
        if message not in self._routes:
            fix = "is in none of the scheme's phases. Add its load to the phase that carries it"
        elif message.sender != self.role:
            fix = f"is declared as sent by '{message.sender}'. Send it from that role"
        elif message.is_broadcast != (receiver == EVERYONE):
            fix = "needs `broadcast` if it is a Broadcast, and else `send` with a receiver's index"
        elif receiver not in self._routes[message].destinations:
            fix = f"has no receiver {receiver!r}. Give the index of a '{message.receivers[0]}'"
        else:
            fix = f"takes one value for each of {[field['name'] for field in message.fields]}"
        raise UsageError(f"{self.name}: the message '{message.kind}' {fix}.")
