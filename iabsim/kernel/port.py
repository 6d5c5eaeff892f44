"""A node's way onto the control channel: encoding what it sends, decoding what it receives."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from msgpack import unpackb

from iabsim.errors import UsageError
from iabsim.kernel.encoding import WrongValue, conformed
from iabsim.kernel.log import EVERYONE
from iabsim.kernel.messages import Message

if TYPE_CHECKING:
    from iabsim.kernel.emulator import Emulator


class Port:
    """One class for all roles: Python speeds up a method that only ever meets one type."""

    def __init__(self, emulator: "Emulator", role: str, address: int) -> None:
        channel = emulator.channel
        self._role = role
        self._address = address
        self._emulator = emulator
        self._channel = channel
        self._queue = channel.queue
        self._routes = channel.routes
        self._sendable = {m: route for m, route in channel.routes.items() if m.sender == role}

    def send(self, receiver: int, message: Message, *fields: Any) -> None:
        """Encode a message and queue it for the node with that index."""
        try:
            route = self._sendable[message]
            dst = route.destinations[receiver]
        except KeyError:
            self._refuse(receiver, message)
        try:
            payload = route.encode(fields)
        except (WrongValue, TypeError):
            payload = route.encode(self._conformed(message, fields))
        queue = self._queue
        if not queue:
            self._channel.wake()
        queue.append((self._address, dst, route, payload, None))

    def collect(self, message: Message) -> Sequence[Any]:
        """Take what has arrived in this superframe, oldest first, each as `[sender, *fields]`.

        It may be empty, and never holds a duplicate or a message that missed its deadline.
        """
        try:
            mail = self._routes[message].mail
        except KeyError:
            self._refuse(0, message)
        letters = mail.pop(self._address, None)
        if not letters:
            return ()
        if letters[-1][0] > self._emulator.woken_ns:
            now_ns = self._channel.env.now - self._channel.origin_ns
            mail[self._address] = [letter for letter in letters if letter[0] > now_ns]
            letters = [letter for letter in letters if letter[0] <= now_ns]
        received = []
        for _, sender, payload in letters:
            fields = unpackb(payload)
            fields[0] = sender
            received.append(fields)
        return received

    def _conformed(self, message: Message, fields: tuple[Any, ...]) -> tuple[Any, ...]:
        try:
            return tuple(conformed(message.fields, fields))
        except WrongValue as error:
            self._complain(message, str(error))

    def _refuse(self, receiver: int, message: Message) -> NoReturn:
        if message not in self._routes:
            fix = "is in none of the scheme's phases. Add its load to the phase that carries it"
        elif message.sender != self._role:
            fix = f"is declared as sent by '{message.sender}'. Send it from that role"
        elif message.is_broadcast != (receiver == EVERYONE):
            fix = "needs `broadcast` if it is a Broadcast, and else `send` with a receiver's index"
        else:
            fix = f"has no receiver {receiver!r}. Give the index of a '{message.receivers[0]}'"
        self._complain(message, fix)

    def _complain(self, message: Message, fix: str) -> NoReturn:
        name = self._emulator.timetable.roster.names[self._address]
        raise UsageError(f"{name}: the message '{message.kind}' {fix}.") from None
