"""The mailboxes of one kind of message."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from iabsim.kernel.encoding import MOST_REMEMBERED_PAYLOADS, Decoder, encoder, new_tuple
from iabsim.kernel.log import EVERYONE
from iabsim.kernel.messages import Message
from iabsim.kernel.settings import Roster


class Mailboxes:
    def __init__(self, message: Message, code: int, roster: Roster, nr_measurements: bool) -> None:
        self.message = message
        self.code = code
        self.fields = message.fields_as_sent(nr_measurements)
        self.encode = encoder(self.fields, code)
        self.payloads: dict[Any, bytes] = {}  # of a message with one field, by its value
        self._senders = roster.members[message.sender]
        decoder = Decoder(self.fields, self._senders)
        self.known, self.decode = decoder.known, decoder.decode
        self._lists = [place for place, field in enumerate(message.fields, 1) if field.is_list]
        self._receivers = [at for role in message.receivers for at in roster.members[role]]
        self._receiver_index = {at: index for index, at in enumerate(self._receivers)}
        # By what a program may give as the receiver.
        self.destinations = (
            {EVERYONE: EVERYONE} if message.is_broadcast else dict(enumerate(self._receivers))
        )
        self.due_ns = -1
        self.mail: dict[int, list[Any]] = {}  # by address, decoded
        self.listeners: dict[int, Callable[..., None]] = {}
        # By sender: the receivers that never confirmed, in this superframe and in the last.
        self.failing: defaultdict[int, list[int]] = defaultdict(list)
        self.failed: dict[int, list[int]] = {}

    def begin_superframe(self) -> None:
        """Discard what nobody collected, so that nothing stale is ever acted on."""
        self.mail.clear()
        self.failed, self.failing = self.failing, defaultdict(list)

    def payload_of(self, value: Any) -> bytes:
        """For a message with one field. `payloads` keeps those of small whole numbers."""
        payload = self.encode((value,))
        if type(value) is int and 0 <= value < MOST_REMEMBERED_PAYLOADS:
            self.payloads[value] = payload
        return payload

    def audience(self, src: int) -> list[int]:
        """Of a broadcast: every node of its receiving roles but the sender."""
        if self.message.sender in self.message.receivers:
            return [dst for dst in self._receivers if dst != src]
        return self._receivers

    def receivers_of(self, src: int, dst: int) -> list[int]:
        return self.audience(src) if dst == EVERYONE else [dst]

    def spread_broadcasts(self) -> None:
        """Move the broadcasts that were put into the mailbox EVERYONE into their receivers'."""
        for received in self.mail.pop(EVERYONE, ()):
            self.deliver_to_all(self.audience(self._senders[received[0]]), received)

    def deliver_to_all(self, receivers: Sequence[int], received: Any) -> None:
        mail, lists = self.mail, self._lists
        kind, values = type(received), list(received)
        for address in receivers:
            if lists:  # a receiver could change a list, so it has its own
                for place in lists:
                    values[place] = values[place].copy()
                received = new_tuple(kind, values)
            if address in mail:
                mail[address].append(received)
            else:
                mail[address] = [received]

    def give_up(self, src: int, dst: int) -> None:
        if dst != EVERYONE:
            self.failing[src].append(self._receiver_index[dst])
