"""How a kind of message is declared and encoded.

On the wire a message is the msgpack array `[code, *fields]`, with real numbers as 32-bit floats.
Addresses, the superframe and a sequence number are taken to travel in the header.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, get_args, get_origin

import msgpack

from iabsim.errors import UsageError

FIELD_TYPES = (int, float, bool, str, bytes)


def encoder() -> Callable[[Any], bytes]:
    return msgpack.Packer(use_single_float=True, default=_plain).pack


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise UsageError(
            f"A message cannot carry a {type(value).__name__}. "
            "Send numbers, text, bytes or lists of them."
        )
    return value.tolist()


class Message:
    """A kind of message from a node of one role to a node of another.

    Each keyword names a field and gives its type: int, float, bool, str, bytes, an IntEnum, or a
    list of one of the plain types.
    """

    is_broadcast = False

    def __init__(self, kind: str, sender: str, receiver: str, meaning: str, /, **fields: Any):
        self.kind = kind
        self.sender = sender
        self.receivers = tuple(receiver.split())
        self.meaning = meaning
        self.fields = [_describe_field(name, declared) for name, declared in fields.items()]

    def load(self, count: float, *largest_fields: Any) -> "Load":
        """Room in a phase for `count` such messages, none larger than the one with these fields."""
        return Load(self, count, len(encoder()((0, *largest_fields))))

    def schema(self) -> dict[str, Any]:
        """The declaration as plain data, for a trace's header."""
        return {
            "kind": self.kind,
            "sender": self.sender,
            "receivers": list(self.receivers),
            "broadcast": self.is_broadcast,
            "meaning": self.meaning,
            "fields": self.fields,
        }


class Broadcast(Message):
    """One unacknowledged transmission to every node of some roles, such as "sbs ue"."""

    is_broadcast = True


class Load(NamedTuple):
    """The most traffic of one kind that a phase must carry."""

    message: Message
    messages: float
    payload_bytes: float


def acknowledgement_of(message: Message) -> Message:
    return Message("ack", message.receivers[0], message.sender, f"Confirms {message.kind}.")


def _describe_field(name: str, declared: Any) -> dict[str, Any]:
    if isinstance(declared, type) and issubclass(declared, IntEnum):
        labels = [[member.value, member.name.lower().replace("_", "-")] for member in declared]
        return {"name": name, "type": "int", "list": False, "labels": labels}
    is_list = get_origin(declared) is list
    element = get_args(declared)[0] if is_list else declared
    if element not in FIELD_TYPES:
        raise UsageError(
            f"The message field '{name}' has the type {declared!r}. "
            "Use int, float, bool, str, bytes, a list of one of them, or an IntEnum."
        )
    return {"name": name, "type": element.__name__, "list": is_list, "labels": []}
