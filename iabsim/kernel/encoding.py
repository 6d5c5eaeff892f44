"""From the values that a program sends to msgpack bytes, in their declared types, and back."""

import math
import reprlib
from collections import namedtuple
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache, partial
from numbers import Real
from typing import Any, NamedTuple

from msgpack import Packer, unpackb

from iabsim.kernel.quantized import Quantized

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

new_tuple = tuple.__new__  # a named tuple's own constructor takes three times as long
Encoder = Callable[[tuple[Any, ...]], bytes]


class WrongValue(Exception):
    """The text continues "the message 'kind' ..."."""


class Field(NamedTuple):
    name: str
    element: type  # int, float, bool, str, bytes or an IntEnum
    is_list: bool
    scale: Quantized | None = None  # of a float that travels as a level

    def conformed(self, value: Any) -> Any:
        """The value in the declared type. So 1 in a float field takes as many bytes as 1.5."""
        value = value.tolist() if hasattr(value, "tolist") else value
        if not self.is_list:
            return self._one(value)
        if not isinstance(value, list | tuple | range):
            raise WrongValue(f"has {reprlib.repr(value)} in '{self.name}'. Give it a list")
        return [self._one(one.tolist() if hasattr(one, "tolist") else one) for one in value]

    def levels(self, value: Any) -> Any:
        """What the wire carries of it, if the field has a scale."""
        assert self.scale
        if not self.is_list:
            return self.scale.level(value if _is_plain(value) else self.conformed(value))
        is_plain = type(value) is list and all(map(_is_plain, value))
        return list(map(self.scale.level, value if is_plain else self.conformed(value)))

    def _one(self, value: Any) -> Any:
        element = self.element
        if self.scale and isinstance(value, float) and math.isnan(value):
            raise WrongValue(
                f"has NaN in '{self.name}', whose levels cannot hold it. Give a number"
            )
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


def _is_plain(value: Any) -> bool:
    return type(value) is float and value == value


def real_values(scale: Quantized, levels: Any) -> Any:
    """Of one level, or a list of them."""
    return list(map(scale.value, levels)) if type(levels) is list else scale.value(levels)


def encoder(fields: Sequence[Field], code: int) -> Encoder:
    """Encodes `[code, *values]`. It raises WrongValue, or TypeError if a value has no hash."""
    if any(field.scale for field in fields):
        return _scaling_encoder(fields, code)
    pack = Packer(use_single_float=True).pack
    types = [list if field.is_list else field.element for field in fields]
    lists = [(place, field.element) for place, field in enumerate(fields) if field.is_list]
    head, places = (code,), list(enumerate(types))

    def with_care(values: tuple[Any, ...]) -> bytes:
        return pack((code, *conformed(fields, values)))

    def quickly(values: tuple[Any, ...]) -> bytes:
        if len(values) != len(types):
            return with_care(values)
        for place, wanted in places:
            if type(values[place]) is not wanted:
                return with_care(values)
        for place, element in lists:
            for one in values[place]:
                if type(one) is not element:
                    return with_care(values)
        try:
            return pack(head + values)
        except OverflowError, ValueError:
            return with_care(values)

    def one_real_number(values: tuple[Any, ...]) -> bytes:
        match values:
            case [value] if type(value) is float and -LARGEST_FLOAT <= value <= LARGEST_FLOAT:
                return pack((code, value))
        return with_care(values)

    if are_few(fields):
        return _Remembered(quickly).__getitem__
    return one_real_number if types == [float] else quickly


class _Remembered(dict[tuple[Any, ...], bytes]):
    """Payloads by their values. A look-up here takes half as long as one in `lru_cache`."""

    def __init__(self, encode: Encoder) -> None:
        self._encode = encode

    def __missing__(self, values: tuple[Any, ...]) -> bytes:
        if len(self) >= MOST_REMEMBERED_PAYLOADS:
            self.clear()
        self[values] = payload = self._encode(values)
        return payload


def _scaling_encoder(fields: Sequence[Field], code: int) -> Encoder:
    encode = encoder(_on_the_wire(fields), code)

    def in_levels(values: tuple[Any, ...]) -> bytes:
        _require_one_for_each(fields, values)
        pairs = zip(fields, values, strict=True)
        return encode(tuple([field.levels(one) if field.scale else one for field, one in pairs]))

    return in_levels


def _on_the_wire(fields: Sequence[Field]) -> list[Field]:
    return [Field(f.name, int, f.is_list) if f.scale else f for f in fields]


class Decoder:
    """Decodes one kind of message into a named tuple that begins with its sender's index.

    Where a kind has few payloads, `known` keeps what each gave, by the sender's address. Look there
    first, which is five times as quick.
    """

    __slots__ = ("_changes", "_indices", "_room", "_type", "known")

    def __init__(
        self, fields: Sequence[Field], senders: Sequence[int], as_tuples: bool = False
    ) -> None:
        self._type = _named(*(field.name for field in fields))
        places = list(enumerate(fields, 1))
        self._changes: list[tuple[int, Callable[[Any], Any]]] = [
            *((place, partial(real_values, field.scale)) for place, field in places if field.scale),
            *((place, tuple) for place, field in places if field.is_list and as_tuples),
        ]
        self._indices = {address: index for index, address in enumerate(senders)}
        has_few = are_few(_on_the_wire(fields))
        self._room = has_few * max(4, MOST_REMEMBERED_PAYLOADS // len(senders))  # for each sender
        self.known: list[dict[bytes, Any]] = [{}] * (max(senders) + 1)
        for address in senders if has_few else ():
            self.known[address] = {}

    def decode(self, src: int, payload: bytes) -> Any:
        values = unpackb(payload)
        values[0] = self._indices[src]
        if self._changes:
            for place, change in self._changes:
                values[place] = change(values[place])
        received = new_tuple(self._type, values)
        if self._room and len(known := self.known[src]) < self._room:
            known[payload] = received
        return received


def are_few(fields: Sequence[Field]) -> bool:
    """Messages of whole numbers alone have few payloads, so each is packed and unpacked once."""
    return all(issubclass(field.element, int) and not field.is_list for field in fields)


@cache
def _named(*names: str) -> Any:
    return namedtuple("Received", ["sender", *names], rename=True)


def conformed(fields: Sequence[Field], values: Sequence[Any]) -> list[Any]:
    _require_one_for_each(fields, values)
    return [field.conformed(value) for field, value in zip(fields, values, strict=True)]


def _require_one_for_each(fields: Sequence[Field], values: Sequence[Any]) -> None:
    if len(values) != len(fields):
        raise WrongValue(f"takes one value for each of {[field.name for field in fields]}")
