"""The mailboxes of one kind of message."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from iabsim.kernel.encoding import MOST_REMEMBERED_PAYLOADS, Decoder, are_few, encoder, new_tuple
from iabsim.kernel.log import EVERYONE
from iabsim.kernel.messages import Message
from iabsim.kernel.settings import Roster

BUNDLED_PAYLOAD_BYTES = 3  # msgpack takes a byte each for the array, the code and a value below 128


class SharedMail(dict[int, list[Any]]):
    """The mailboxes of a broadcast that has lists. All its receivers share one decoded message, in
    which those are tuples. `pop` gives a receiver lists of its own, which it is free to change."""

    def pop(self, address: int, default: Any, /) -> list[Any]:  # type: ignore[override]
        return [
            new_tuple(type(received), [[*x] if type(x) is tuple else x for x in received])
            for received in super().pop(address, default)
        ]


class Mailboxes:
    def __init__(self, message: Message, code: int, roster: Roster, nr_measurements: bool) -> None:
        self.message = message
        self.code = code
        self.fields = message.fields_as_sent(nr_measurements)
        self.encode = encoder(self.fields, code)
        self.payloads: dict[Any, bytes] = {}  # of a message with one field, by its value
        self._senders = roster.members[message.sender]
        is_shared = message.is_broadcast and any(field.is_list for field in self.fields)
        decoder = Decoder(self.fields, self._senders, as_tuples=is_shared)
        self.known, self.decode = decoder.known, decoder.decode
        self.receivers = [at for role in message.receivers for at in roster.members[role]]
        self._receiver_index = {at: index for index, at in enumerate(self.receivers)}
        # By what a program may give as the receiver.
        self.destinations = (
            {EVERYONE: EVERYONE} if message.is_broadcast else dict(enumerate(self.receivers))
        )
        fields = self.fields
        is_one_number = len(fields) == 1 and are_few(fields) and fields[0].element is not bool
        # Only messages of one whole number can travel in bundles.
        self.bundled_indices = set(self.destinations) - {EVERYONE} if is_one_number else set()
        self.known_by_value: defaultdict[int, dict[int, Any]] = defaultdict(dict)  # within senders
        self.due_ns = -1
        self.mail: dict[int, list[Any]] = SharedMail() if is_shared else {}  # by address, decoded
        self.wakes_nodes = False  # whether programs sleep until mail comes, and wake in its order
        self.listeners: dict[int, Callable[..., None]] = {}
        # By sender: the receivers that never confirmed, in this superframe and in the last.
        self.failing: defaultdict[int, list[int]] = defaultdict(list)
        self.failed: dict[int, list[int]] = {}

    def begin_superframe(self) -> None:
        """Discard what nobody collected, so that nothing stale is ever acted on."""
        self.mail.clear()
        self.failed, self.failing = self.failing, defaultdict(list)

    def remember(self, value: Any) -> None:
        """For a message with one field, `payloads` keeps those of small whole numbers."""
        if type(value) is int and 0 <= value < MOST_REMEMBERED_PAYLOADS:
            self.payloads[value] = self.encode((value,))

    @cached_property
    def bundled_payloads(self) -> list[bytes]:
        """By value."""
        return [self.encode((value,)) for value in range(128)]

    def audience(self, src: int) -> list[int]:
        """Of a broadcast: every node of its receiving roles but the sender."""
        if self.message.sender in self.message.receivers:
            return [dst for dst in self.receivers if dst != src]
        return self.receivers

    def receivers_of(self, src: int, dst: int) -> list[int]:
        return self.audience(src) if dst == EVERYONE else [dst]

    def spread_broadcasts(self) -> None:
        """Move the broadcasts that were put into the mailbox EVERYONE into their receivers'."""
        for received in dict.pop(self.mail, EVERYONE, ()):
            self.deliver_to_all(self.audience(self._senders[received[0]]), received)

    def deliver_to_all(self, receivers: Sequence[int], received: Any) -> None:
        mail = self.mail
        for address in receivers:
            if address in mail:
                mail[address].append(received)
            else:
                mail[address] = [received]

    def give_up(self, src: int, dst: int) -> None:
        if dst != EVERYONE:
            self.failing[src].append(self._receiver_index[dst])
