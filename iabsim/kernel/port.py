"""A node's way onto the control channel: encoding what it sends, decoding what it receives."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

from iabsim.errors import UsageError
from iabsim.kernel.encoding import WrongValue, conformed
from iabsim.kernel.link import LinkLayer
from iabsim.kernel.log import EVERYONE
from iabsim.kernel.messages import Message


class Port:
    """One class for all roles: Python speeds up a method that only ever meets one type."""

    def __init__(self, link: LinkLayer, role: str, address: int, name: str) -> None:
        self._link = link
        self._role, self._address, self._name = role, address, name
        self._queue, self._mailboxes = link.queue, link.mailboxes
        self._sendable = {m: boxes for m, boxes in link.mailboxes.items() if m.sender == role}

    def send(self, receiver: int, message: Message, *fields: Any) -> None:
        """Encode a message and queue it for the node with that index."""
        try:
            boxes = self._sendable[message]
            dst = boxes.destinations[receiver]
        except KeyError:
            self._refuse(receiver, message)
        try:
            payload = boxes.encode(fields)
        except (WrongValue, TypeError):
            payload = boxes.encode(self._conformed(message, fields))
        queue = self._queue
        if not queue:
            self._link.wake()
        queue += (self._address, dst, boxes.code, payload, None)

    def send_each(self, message: Message, receivers: Collection[int], values: Any) -> None:
        """Like `send(receiver, message, values[receiver])` for each receiver, but quicker."""
        if not receivers:
            return
        try:
            boxes, src = self._sendable[message], self._address
            dst, known, code = boxes.destinations, boxes.payloads.get, boxes.code
            frames: list[Any] = []
            for at in receivers:
                payload = known(values[at]) or boxes.payload_of(values[at])
                frames += (src, dst[at], code, payload, None)
        except (LookupError, WrongValue, TypeError):  # `send` puts it right, or says what is wrong
            for receiver in receivers:
                self.send(receiver, message, values[receiver])
            return
        if not self._queue:
            self._link.wake()
        self._queue += frames

    def collect(self, message: Message) -> Sequence[Any]:
        """Take what has arrived in this superframe, oldest first.

        Each is a named tuple of `sender`, the sender's index, and then the message's fields. There
        may be none, and there is never a duplicate or a message that missed its deadline.
        """
        try:
            return self._mailboxes[message].mail.pop(self._address, ())
        except KeyError:
            self._refuse(0, message)

    def listen(self, message: Message, handle: Callable[..., None]) -> None:
        """Call `handle(sender, *fields)` as each message arrives."""
        self._link.arrivals.listen(self._mailboxes[message], self._address, handle)

    def stop_listening(self, message: Message) -> None:
        boxes = self._mailboxes[message]
        self._link.arrivals.hand_over(boxes, self._address)
        del boxes.listeners[self._address]

    def unconfirmed(self, message: Message) -> Sequence[int]:
        """The receivers for which the link layer gave up on `message` in the last superframe."""
        return self._mailboxes[message].failed.get(self._address, ())

    def _conformed(self, message: Message, fields: tuple[Any, ...]) -> tuple[Any, ...]:
        try:
            return tuple(conformed(self._mailboxes[message].fields, fields))
        except WrongValue as error:
            self._complain(message, str(error))

    def _refuse(self, receiver: int, message: Message) -> NoReturn:
        if message not in self._mailboxes:
            fix = "is in none of the scheme's phases. Add its load to the phase that carries it"
        elif message.sender != self._role:
            fix = f"is declared as sent by '{message.sender}'. Send it from that role"
        elif message.is_broadcast != (receiver == EVERYONE):
            fix = "needs `broadcast` if it is a Broadcast, and else `send` with a receiver's index"
        else:
            fix = f"has no receiver {receiver!r}. Give the index of a '{message.receivers[0]}'"
        self._complain(message, fix)

    def _complain(self, message: Message, fix: str) -> NoReturn:
        raise UsageError(f"{self._name}: the message '{message.kind}' {fix}.") from None
