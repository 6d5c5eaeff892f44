"""How a kind of message is declared.

On the wire a message is the msgpack array `[code, *fields]`, with real numbers as 32-bit floats.
Addresses, the superframe and a sequence number are taken to travel in the header.
"""

from enum import IntEnum
from typing import Any, NamedTuple, get_args, get_origin

from iabsim.errors import UsageError
from iabsim.kernel.encoding import WORDING, Field, WrongValue, conformed, encoder
from iabsim.kernel.quantized import Measurement, Quantized


class Message:
    """A kind of message from one node to another. Declare each kind once, in your module.

    - `kind`: its name in traces and in the overhead.
    - `sender`, `receiver`: the names of the roles at its two ends.
    - `meaning`: a sentence that says what it is for. It is stored in the trace.
    - `fields`: each keyword names a field and gives its type. That is int, float (32 bits on the
      wire), bool, str, bytes, a `Quantized` or a `Measurement`, a list of one of these such as
      `list[int]`, or an IntEnum.
    """

    is_broadcast = False
    is_in_format_1 = True  # the checkpoints of that format count overhead by a kind's position

    def __init__(self, kind: str, sender: str, receiver: str, meaning: str, /, **fields: Any):
        self.kind = kind
        self.sender = sender
        self.receivers = tuple(receiver.split())
        self.meaning = meaning
        self.fields = [_field(name, declared, in_nr=False) for name, declared in fields.items()]
        in_nr = [_field(name, declared, in_nr=True) for name, declared in fields.items()]
        self._nr_fields = self.fields if in_nr == self.fields else in_nr

    def fields_as_sent(self, nr_measurements: bool) -> list[Field]:
        return self._nr_fields if nr_measurements else self.fields

    def load(self, count: float, *largest_fields: Any) -> Load:
        """Return a `Load` for a `Phase`: room for `count` such messages, from all nodes together.

        `largest_fields` are the values of the largest message that you expect, one for each field.
        Only their size on the wire matters: give 1.0 for a float, the largest value for an int, and
        the longest list for a list.
        """
        try:
            if count:  # a load of no messages may leave its values out
                conformed(self.fields, largest_fields)
            size, nr_size = (_size(form, largest_fields) for form in (self.fields, self._nr_fields))
        except WrongValue as error:
            raise UsageError(f"The load of the message '{self.kind}' {error}.") from None
        return Load(self, count, size, nr_saving_bytes=size - nr_size)

    def schema(self, nr_measurements: bool = False) -> dict[str, Any]:
        """The declaration as plain data, for a trace's header."""
        return {
            "kind": self.kind,
            "sender": self.sender,
            "receivers": list(self.receivers),
            "broadcast": self.is_broadcast,
            "meaning": self.meaning,
            "fields": [_describe(field) for field in self.fields_as_sent(nr_measurements)],
        }


class Broadcast(Message):
    """A kind of message that reaches every node of one or more roles in a single transmission.

    Declare it like a `Message`, with spaces between the names of several receiving roles. Send it
    with `broadcast`.
    """

    is_broadcast = True


class Load(NamedTuple):
    """Room in a phase for messages of one kind. `Message.load` returns it."""

    message: Message  # the kind of message
    messages: float  # the most such messages in one superframe
    payload_bytes: float  # the size of the largest, without the header
    opening_messages: float = 0  # in an episode's first superframe, if that has more
    nr_saving_bytes: float = 0  # of the payload, if its measurements travel as NR's do

    def in_nr(self) -> Load:
        size = self.payload_bytes - self.nr_saving_bytes
        return self._replace(payload_bytes=size, nr_saving_bytes=0)


def acknowledgement_of(message: Message) -> Message:
    return Message("ack", message.receivers[0], message.sender, f"Confirms {message.kind}.")


def _size(fields: list[Field], largest: tuple[Any, ...]) -> int:
    """Any number stands for the top of a scale, as it does for any float."""
    given = fields[: len(largest)]
    values = conformed(given, largest)
    for place, (_, _, is_list, scale) in enumerate(given):
        if scale:
            values[place] = [scale.high] * len(values[place]) if is_list else scale.high
    return len(encoder(given, 0)(tuple(values)))


def _field(name: str, declared: Any, in_nr: bool) -> Field:
    if isinstance(declared, type) and issubclass(declared, IntEnum):
        return Field(name, declared, is_list=False)
    is_list = get_origin(declared) is list
    element = get_args(declared)[0] if is_list else declared
    if isinstance(element, Measurement):
        element = element.in_nr if in_nr else float
    if isinstance(element, Quantized):
        return Field(name, float, is_list, element)
    if element not in list(WORDING):
        raise UsageError(
            f"The message field '{name}' has the type {declared!r}. "
            "Use int, float, bool, str, bytes, Quantized(low, high, step), a list of one of them, "
            "or an IntEnum."
        )
    return Field(name, element, is_list)


def _describe(field: Field) -> dict[str, Any]:
    name, element, is_list, scale = field
    if issubclass(element, IntEnum):
        labels = [[member.value, member.name.lower().replace("_", "-")] for member in element]
        return {"name": name, "type": "int", "list": False, "labels": labels}
    described = {"name": name, "type": element.__name__, "list": is_list, "labels": []}
    return described | ({"scale": [scale.low, scale.high, scale.step]} if scale else {})
