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

    __slots__ = ("_address", "_link", "_mailboxes", "_name", "_queue", "_role", "_sendable")

    def __init__(self, link: LinkLayer, role: str, address: int, name: str) -> None:
        self._link = link
        self._role, self._address, self._name = role, address, name
        self._queue, self._mailboxes = link.queue, link.mailboxes
        self._sendable = link.sendable[role]

    def send(self, receiver: int, message: Message, *fields: Any) -> None:
        """Send `message` to the node with the index `receiver` in the message's receiving role.

        `fields` are the values of its fields, in the order of their declaration. The message must
        arrive before the end of the next phase that has a load for it, or it is late and is
        discarded. If it is lost, it is repeated up to `control.retries` times.
        """
        try:
            boxes = self._sendable[message]
            dst = boxes.destinations[receiver]
        except KeyError:
            self._refuse(receiver, message)
        encode = boxes.encode
        try:
            payload = encode(fields)
        except WrongValue, TypeError:
            payload = encode(self._conformed(message, fields))
        queue = self._queue
        if not queue:
            self._link.wake()
        queue += (self._address, dst, boxes.code, payload, None)

    def send_each(self, message: Message, receivers: Collection[int], values: Any) -> None:
        """Send a `message` with one field to each index in `receivers`.

        The receiver `r` gets `values[r]`. It is quicker than a loop of `send`, and quickest if
        `values` is `bytes`.
        """
        if not receivers:
            return
        try:
            boxes, src = self._sendable[message], self._address
            if type(values) is bytes and self._link.bundle(boxes, src, receivers, values):
                return
            dst, payloads, code = boxes.destinations, boxes.payloads, boxes.code
            frames: list[Any] = []
            for at in receivers:
                frames += (src, dst[at], code, payloads[values[at]], None)
        except LookupError, TypeError:  # a value is new, or `send` will say what is wrong
            for receiver in receivers:
                self.send(receiver, message, values[receiver])
                self._sendable[message].remember(values[receiver])
            return
        if not self._queue:
            self._link.wake()
        self._queue += frames

    def collect(self, message: Message) -> Sequence[Any]:
        """Take and return each `message` of this kind that has arrived, oldest first.

        Each is a named tuple of `sender`, the sender's index, and then the message's fields. There
        may be none, and there is never a duplicate or a message that missed its deadline. What is
        not collected is discarded when the superframe ends.
        """
        try:
            return self._mailboxes[message].mail.pop(self._address, ())
        except KeyError:
            self._refuse(0, message)

    def collect_shared(self, message: Message) -> Sequence[Any]:
        """Like `collect`, but the lists in a `Broadcast` come as tuples.

        Its receivers can share those, which is far quicker for a long `message` to many nodes.
        """
        try:
            return dict.pop(self._mailboxes[message].mail, self._address, ())
        except KeyError:
            self._refuse(0, message)

    def listen(self, message: Message, handle: Callable[..., None]) -> None:
        """Call `handle(sender, *fields)` as each message arrives."""
        if message not in self._mailboxes:
            self._refuse(0, message)
        self._link.arrivals.listen(self._mailboxes[message], self._address, handle)

    def stop_listening(self, message: Message) -> None:
        boxes = self._mailboxes[message]
        self._link.arrivals.hand_over(boxes, self._address)
        del boxes.listeners[self._address]

    def unconfirmed(self, message: Message) -> Sequence[int]:
        """Return the receivers that did not confirm this node's `message` in the last superframe.

        They are given by index. The link layer has stopped repeating the message to them, so send
        it again if it still matters. Those that lost a broadcast are listed only if it goes to one
        role, and `control.ack` is "ideal".
        """
        try:
            return self._mailboxes[message].failed.get(self._address, ())
        except KeyError:
            self._refuse(0, message)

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
            fix = (
                "was sent with the wrong call. Use `broadcast` for a Broadcast, and `send` with a "
                "receiver's index for a Message"
            )
        else:
            fix = f"has no receiver {receiver!r}. Give the index of a '{message.receivers[0]}'"
        self._complain(message, fix)

    def _complain(self, message: Message, fix: str) -> NoReturn:
        raise UsageError(f"{self._name}: the message '{message.kind}' {fix}.") from None
