"""Real numbers that travel as small whole numbers."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

from iabsim.errors import UsageError

MOST_STEPS = 2**32 - 1  # beyond which a level takes more bytes than a 32-bit float


@dataclass(frozen=True)
class Quantized:
    """The type of a message field that is rounded to save bytes, such as `Quantized(0, 1, 0.01)`.

    The sender gives any real number, and the receiver gets the nearest of `low`, `low + step` and
    so on, up to `high`. The wire carries the number of steps, which takes one byte up to 127.
    """

    low: float  # the lowest value; anything lower arrives as this
    high: float  # the highest value, which must be a whole number of steps above `low`
    step: float  # the distance between neighbouring values

    def __post_init__(self) -> None:
        given = {"low": self.low, "high": self.high, "step": self.step}
        if not all(isinstance(x, Real) and math.isfinite(x) for x in given.values()):
            raise UsageError(f"{self} needs three finite numbers.")
        steps = (self.high - self.low) / self.step if self.step > 0 else 0
        if not (0.5 < steps <= MOST_STEPS and math.isclose(steps, round(steps), rel_tol=1e-12)):
            raise UsageError(
                f"{self} has no levels that end at `high`. Give a step above 0, and a `high` that "
                f"lies a whole number of steps above `low`, from 1 to {MOST_STEPS:,}."
            )
        for name, number in given.items():
            object.__setattr__(self, name, float(number))

    def level(self, value: float) -> int:
        """Raises ValueError for NaN."""
        return round((min(max(value, self.low), self.high) - self.low) / self.step)

    def value(self, level: int) -> float:
        return round(self.low + level * self.step, self._decimals)

    def rounded(self, values: Any) -> Any:
        """Return what a receiver would get for each number in the NumPy array `values`."""
        levels = ((values.astype(float).clip(self.low, self.high) - self.low) / self.step).round()
        return (self.low + levels * self.step).round(self._decimals)

    @cached_property
    def _decimals(self) -> int:
        """So that three steps of 0.1 give 0.3, and not 0.30000000000000004."""
        return -min(int(Decimal(repr(x)).as_tuple().exponent) for x in (self.low, self.step))


@dataclass(frozen=True)
class Measurement:
    """The type of a message field that is a float, unless `control.measurements` is "nr"."""

    in_nr: Quantized  # how the field is rounded under "nr"

    def __post_init__(self) -> None:
        if not isinstance(self.in_nr, Quantized):
            raise UsageError(f"Measurement takes a Quantized, and not {self.in_nr!r:.40}.")
