"""The mailboxes of one kind of message."""

from collections import defaultdict
from collections.abc import Callable

from iabsim.kernel.encoding import encoder
from iabsim.kernel.log import EVERYONE
from iabsim.kernel.messages import Message
from iabsim.kernel.settings import Roster

Letter = tuple[int, int, bytes]  # arrival in ns from the superframe's start, sender's index, bytes


class Route:
    __slots__ = (
        "addresses",
        "code",
        "destinations",
        "due_ns",
        "encode",
        "failed",
        "failing",
        "first_sender",
        "listeners",
        "mail",
        "message",
    )

    def __init__(self, message: Message, code: int, roster: Roster) -> None:
        self.message = message
        self.code = code
        self.encode = encoder(message.fields, code)
        self.first_sender = roster.addresses[message.sender].start
        self.addresses = [
            address for role in message.receivers for address in roster.addresses[role]
        ]
        # By what a program may give as the receiver.
        self.destinations = (
            {EVERYONE: EVERYONE} if message.is_broadcast else dict(enumerate(self.addresses))
        )
        self.due_ns = -1
        self.mail: defaultdict[int, list[Letter]] = defaultdict(list)
        self.listeners: dict[int, Callable[[object], None]] = {}
        # By sender: the receivers that never confirmed, in this superframe and in the last.
        self.failing: defaultdict[int, list[int]] = defaultdict(list)
        self.failed: dict[int, list[int]] = {}

    def begin_superframe(self) -> None:
        """Discard what nobody collected, so that nothing stale is ever acted on."""
        self.mail.clear()
        if self.failing or self.failed:
            self.failed, self.failing = self.failing, defaultdict(list)

    def give_up(self, src: int, dst: int) -> None:
        if dst != EVERYONE:
            self.failing[src].append(dst - self.addresses[0])
