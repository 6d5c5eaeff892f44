"""The mailboxes of one kind of message."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from iabsim.kernel.encoding import Payloads, decoders, encoder
from iabsim.kernel.log import EVERYONE
from iabsim.kernel.messages import Message
from iabsim.kernel.settings import Roster


class Mailboxes:
    def __init__(self, message: Message, code: int, roster: Roster, nr_measurements: bool) -> None:
        self.message = message
        self.code = code
        self.fields = message.fields_as_sent(nr_measurements)
        self.encode = encoder(self.fields, code)
        self.payloads = Payloads(self.encode)
        self.decoded = decoders(self.fields, roster.members[message.sender])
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

    def audience(self, src: int) -> list[int]:
        """Of a broadcast: every node of its receiving roles but the sender."""
        if self.message.sender in self.message.receivers:
            return [dst for dst in self._receivers if dst != src]
        return self._receivers

    def receivers_of(self, src: int, dst: int) -> list[int]:
        return self.audience(src) if dst == EVERYONE else [dst]

    def deliver_to_all(self, src: int, receivers: Sequence[int], payload: bytes) -> None:
        mail, received, lists = self.mail, self.decoded[src][payload], self._lists
        kind, values, new_tuple = type(received), list(received), tuple.__new__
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
