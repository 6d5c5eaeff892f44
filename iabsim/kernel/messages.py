"""How a kind of message is declared.

On the wire a message is the msgpack array `[code, *fields]`, with real numbers as 32-bit floats.
Addresses, the superframe and a sequence number are taken to travel in the header.
"""

from enum import IntEnum
from typing import Any, NamedTuple, get_args, get_origin

from iabsim.errors import UsageError
from iabsim.kernel.encoding import WORDING, Field, WrongValue, conformed, encoder


class Message:
    """A kind of message from a node of one role to a node of another.

    Each keyword names a field and gives its type: int, float, bool, str, bytes, an IntEnum, or a
    list of one of the plain types.
    """

    is_broadcast = False
    is_in_format_1 = True  # the checkpoints of that format count overhead by a kind's position

    def __init__(self, kind: str, sender: str, receiver: str, meaning: str, /, **fields: Any):
        self.kind = kind
        self.sender = sender
        self.receivers = tuple(receiver.split())
        self.meaning = meaning
        self.fields = [_field(name, declared) for name, declared in fields.items()]

    def load(self, count: float, *largest_fields: Any) -> "Load":
        """Room in a phase for `count` such messages, none larger than the one with these fields."""
        given = self.fields[: len(largest_fields)]
        try:
            values = tuple(conformed(given, largest_fields))
        except WrongValue as error:
            raise UsageError(f"The load of the message '{self.kind}' {error}.") from None
        return Load(self, count, len(encoder(given, 0)(values)))

    def schema(self) -> dict[str, Any]:
        """The declaration as plain data, for a trace's header."""
        return {
            "kind": self.kind,
            "sender": self.sender,
            "receivers": list(self.receivers),
            "broadcast": self.is_broadcast,
            "meaning": self.meaning,
            "fields": [_describe(field) for field in self.fields],
        }


class Broadcast(Message):
    """One transmission to every node of some roles, whose names are parted by spaces."""

    is_broadcast = True


class Load(NamedTuple):
    """The most traffic of one kind that a phase must carry."""

    message: Message
    messages: float
    payload_bytes: float
    opening_messages: float = 0  # in an episode's first superframe, if that has more


def acknowledgement_of(message: Message) -> Message:
    return Message("ack", message.receivers[0], message.sender, f"Confirms {message.kind}.")


def _field(name: str, declared: Any) -> Field:
    if isinstance(declared, type) and issubclass(declared, IntEnum):
        return Field(name, declared, is_list=False)
    is_list = get_origin(declared) is list
    element = get_args(declared)[0] if is_list else declared
    if element not in list(WORDING):
        raise UsageError(
            f"The message field '{name}' has the type {declared!r}. "
            "Use int, float, bool, str, bytes, a list of one of them, or an IntEnum."
        )
    return Field(name, element, is_list)


def _describe(field: Field) -> dict[str, Any]:
    name, element, is_list = field
    if issubclass(element, IntEnum):
        labels = [[member.value, member.name.lower().replace("_", "-")] for member in element]
        return {"name": name, "type": "int", "list": False, "labels": labels}
    return {"name": name, "type": element.__name__, "list": is_list, "labels": []}
