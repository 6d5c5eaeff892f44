"""What a program sends is held to the types that its message declares."""

import math
import struct

import numpy as np
import pytest

from iabsim.kernel.encoding import WrongValue, encoder
from iabsim.kernel.messages import Message


def encoded(declared, value):
    fields = Message("kind", "a", "b", "", tag=str, value=declared).fields
    return encoder(fields, 5)(("", value)).removeprefix(b"\x93\x05\xa0")


def single(number):
    return b"\xca" + struct.pack(">f", number)


@pytest.mark.parametrize(
    ("declared", "value", "wire"),
    [
        (float, 3, single(3)),  # a whole number saves no bytes
        (float, np.float32(1.5), single(1.5)),
        (float, -math.inf, single(-math.inf)),
        (int, 7.0, b"\x07"),
        (int, np.int64(7), b"\x07"),
        (int, True, b"\x01"),
        (bool, np.True_, b"\xc3"),
        (list[float], [1.5, 2], b"\x92" + single(1.5) + single(2)),
        (list[int], np.arange(2), b"\x92\x00\x01"),
        (list[int], (np.int8(1),), b"\x91\x01"),
        (bytes, bytearray(b"a"), b"\xc4\x01a"),
    ],
)
def test_a_value_travels_in_its_declared_type(declared, value, wire):
    assert encoded(declared, value) == wire


@pytest.mark.parametrize(
    ("declared", "value", "wanted"),
    [
        (float, 3.5e38, "within 3.4e38"),
        (float, 10**400, "within 3.4e38"),
        (list[float], [1.0, -1e39], "within 3.4e38"),
        (int, 2**64, "fits 64 bits"),
        (int, 1.5, "whole number"),
        (int, math.nan, "whole number"),
        (int, {"a": 1}, "whole number"),
        (float, "1.5", "a number"),
        (float, None, "a number"),
        (bool, 2, "True or False"),
        (str, b"a", "text"),
        (bytes, "a", "bytes"),
        (list[int], 3, "a list"),
        (list[int], {1: 2}, "a list"),
        (list[int], [[1]], "whole number"),
    ],
)
def test_any_other_value_is_refused_with_its_field(declared, value, wanted):
    with pytest.raises(WrongValue, match=f"in 'value'. Give .*{wanted}"):
        encoded(declared, value)
