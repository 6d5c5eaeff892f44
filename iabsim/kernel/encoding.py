"""From the values that a program sends to msgpack bytes, in their declared types, and back."""

import math
import reprlib
from collections import namedtuple
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache, lru_cache
from numbers import Real
from typing import Any, NamedTuple

import msgpack

LARGEST_FLOAT = 3.4028234663852886e38  # in 32 bits
WHOLE_NUMBERS = range(-(2**63), 2**64)
MOST_REMEMBERED_PAYLOADS = 4096
WORDING = {
    int: "a whole number that fits 64 bits",
    float: "a number that fits a 32-bit float, so within 3.4e38",
    bool: "True or False",
    str: "text",
    bytes: "bytes",
}

Encoder = Callable[[tuple[Any, ...]], bytes]


class WrongValue(Exception):
    """The text continues "the message 'kind' ..."."""


class Field(NamedTuple):
    name: str
    element: type  # int, float, bool, str, bytes or an IntEnum
    is_list: bool

    def conformed(self, value: Any) -> Any:
        """The value in the declared type. So 1 in a float field takes as many bytes as 1.5."""
        value = value.tolist() if hasattr(value, "tolist") else value
        if not self.is_list:
            return self._one(value)
        if not isinstance(value, list | tuple | range):
            raise WrongValue(f"has {reprlib.repr(value)} in '{self.name}'. Give it a list")
        return [self._one(one.tolist() if hasattr(one, "tolist") else one) for one in value]

    def _one(self, value: Any) -> Any:
        element = self.element
        if element is bytes and isinstance(value, bytes | bytearray | memoryview):
            return bytes(value)
        if element is str and isinstance(value, str):
            return value.encode(errors="backslashreplace").decode()
        if isinstance(value, Real):
            number: Any = value
            is_small = abs(number) <= LARGEST_FLOAT
            if element is float and (is_small or not abs(number) < math.inf):
                return float(number)
            if element is bool and number in (0, 1):
                return bool(number)
            is_whole = is_small and number == int(number) and int(number) in WHOLE_NUMBERS
            if is_whole and (element is int or issubclass(element, IntEnum)):
                return int(number)
        wanted = WORDING.get(element, f"a member of {element.__name__}")
        raise WrongValue(f"has {reprlib.repr(value)} in '{self.name}'. Give {wanted}")


def encoder(fields: Sequence[Field], code: int) -> Encoder:
    """Encodes `[code, *values]`. It raises WrongValue, or TypeError if a value has no hash."""
    pack = msgpack.Packer(use_single_float=True).pack
    types = tuple(list if field.is_list else field.element for field in fields)
    lists = [(place, {field.element}) for place, field in enumerate(fields) if field.is_list]

    def with_care(values: tuple[Any, ...]) -> bytes:
        return pack((code, *conformed(fields, values)))

    def quickly(values: tuple[Any, ...]) -> bytes:
        if tuple(map(type, values)) != types:
            return with_care(values)
        for place, element in lists:
            if not element.issuperset(map(type, values[place])):
                return with_care(values)
        try:
            return pack((code, *values))
        except (OverflowError, ValueError):
            return with_care(values)

    def one_real_number(values: tuple[Any, ...]) -> bytes:
        if len(values) == 1 and type(value := values[0]) is float and abs(value) <= LARGEST_FLOAT:
            return pack((code, value))
        return with_care(values)

    if _are_few(fields):
        return lru_cache(MOST_REMEMBERED_PAYLOADS)(quickly)
    return one_real_number if types == (float,) else quickly


class Payloads(dict[Any, bytes]):
    """Of a message with one field, by its value. Only small whole numbers are kept."""

    def __init__(self, encode: Encoder) -> None:
        self._encode = encode

    def __missing__(self, value: Any) -> bytes:
        payload = self._encode((value,))
        if type(value) is int and 0 <= value < MOST_REMEMBERED_PAYLOADS:
            self[value] = payload
        return payload


class Decoder(dict[bytes, Any]):
    """One sender's messages of one kind: by payload, a named tuple that begins with its index."""

    __slots__ = ("_room", "_sender", "_type")

    def __init__(self, received: Any, sender: int, room: int) -> None:
        self._type, self._sender, self._room = received, sender, room

    def __missing__(self, payload: bytes) -> Any:
        values = msgpack.unpackb(payload)
        values[0] = self._sender
        received = tuple.__new__(self._type, values)
        if self._room:
            self[payload], self._room = received, self._room - 1
        return received


def decoders(fields: Sequence[Field], senders: Sequence[int]) -> dict[int, Decoder]:
    """By the address of each sender."""
    received = _named(*(field.name for field in fields))
    room = _are_few(fields) * max(4, MOST_REMEMBERED_PAYLOADS // len(senders))
    return {address: Decoder(received, index, room) for index, address in enumerate(senders)}


def _are_few(fields: Sequence[Field]) -> bool:
    """Messages of whole numbers alone have few payloads, so each is packed and unpacked once."""
    return all(issubclass(field.element, int) and not field.is_list for field in fields)


@cache
def _named(*names: str) -> Any:
    return namedtuple("Received", ["sender", *names], rename=True)


def conformed(fields: Sequence[Field], values: Sequence[Any]) -> list[Any]:
    if len(values) != len(fields):
        raise WrongValue(f"takes one value for each of {[field.name for field in fields]}")
    return [field.conformed(value) for field, value in zip(fields, values, strict=True)]
