"""Spots numbers that were clearly written in the wrong unit, such as MHz for a key in GHz.

Each range here holds only values that are impossible, or that nobody would mean in the key's unit.
"""

from collections.abc import Callable
from math import inf, log10
from typing import Any, NamedTuple

from pydantic import BeforeValidator
from pydantic_core import PydanticCustomError


class Slip(NamedTuple):
    above: float
    up_to: float
    looks_like: str
    meant: Callable[[float], float]  # the same quantity in the key's unit


def unit(wish: str, *slips: Slip) -> BeforeValidator:
    """A validator for `Annotated`. It runs before the key's limits, whose errors name no cause."""

    def refuse_slips(value: Any) -> Any:
        for slip in slips if type(value) in (int, float) and abs(value) < 1e30 else ():
            if slip.above < value <= slip.up_to:
                raise PydanticCustomError(
                    "unit_slip",
                    f"Input should be {wish}, but looks like {slip.looks_like}. "
                    f"If so, write {slip.meant(value):.4g}",
                )
        return value

    return BeforeValidator(refuse_slips)


def in_ghz(most_ghz: float) -> BeforeValidator:
    return unit(
        f"in GHz and at most {most_ghz:g}",
        Slip(most_ghz, 999_999, "MHz", lambda mhz: mhz / 1e3),
        Slip(999_999, inf, "Hz", lambda hz: hz / 1e9),
    )


def in_dbm(most_dbm: float) -> BeforeValidator:
    return unit(f"in dBm and at most {most_dbm:g}", Slip(most_dbm, inf, "milliwatts", _decibels))


def in_db(most_db: float) -> BeforeValidator:
    return unit(f"in dB and at most {most_db:g}", Slip(most_db, inf, "a linear gain", _decibels))


def in_metres(least_m: float) -> BeforeValidator:
    kilometres = Slip(0, least_m * (1 - 1e-12), "kilometres", lambda km: km * 1e3)
    return unit(f"in metres and at least {least_m:g}", kilometres)


def _decibels(ratio: float) -> float:
    return 10 * log10(ratio)


AS_SHARE = unit("a share of at most 1", Slip(1, 100, "a percentage", lambda percent: percent / 100))
AS_EXPONENT = unit("at most 10", Slip(10, 100, "a slope in dB per decade", lambda db: db / 10))
IN_MBPS = unit(
    "in Mbit/s and at most 10,000",
    Slip(10_000, 99_999, "kbit/s", lambda kbps: kbps / 1e3),
    Slip(99_999, inf, "bit/s", lambda bps: bps / 1e6),
)
LOST_MINUS = Slip(30, 200, "a level that has lost its minus sign", lambda level: -level)
