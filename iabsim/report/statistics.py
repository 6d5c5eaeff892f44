"""Means over seeds, with 95% Student-t intervals."""

import math
from collections.abc import Iterable
from statistics import fmean, stdev
from typing import NamedTuple

CONFIDENCE = 0.95
MISSING = "n/a"


class Interval(NamedTuple):
    """`mean` ± `half_width`, from `count` samples. One sample leaves the half-width NaN."""

    mean: float
    half_width: float
    count: int  # type: ignore[assignment]  # hides tuple.count, which nothing here needs

    def __format__(self, spec: str) -> str:
        if math.isnan(self.mean):
            return MISSING
        spread = "" if math.isnan(self.half_width) else f" ± {self.half_width:{spec}}"
        return f"{self.mean:{spec}}{spread}"


def mean_interval(values: Iterable[float | None]) -> Interval:
    samples = [float(value) for value in values if value is not None]
    return Interval(fmean(samples) if samples else math.nan, _half_width(samples), len(samples))


def paired_ratio(values: Iterable[float], references: Iterable[float]) -> Interval:
    """mean(values) / mean(references), where the i-th of each come from the same seed.

    The interval is the delta method's: that of the residuals value - ratio * reference, over the
    references' mean. What a seed does to both sides alike cancels. NaN if that mean is zero.
    """
    pairs = [(float(value), float(base)) for value, base in zip(values, references, strict=True)]
    reference_mean = fmean(base for _, base in pairs) if pairs else 0.0
    if reference_mean == 0:
        return Interval(math.nan, math.nan, len(pairs))
    ratio = fmean(value for value, _ in pairs) / reference_mean
    residuals = [value - ratio * base for value, base in pairs]
    return Interval(ratio, _half_width(residuals) / abs(reference_mean), len(pairs))


def _half_width(samples: list[float]) -> float:
    if len(samples) < 2 or not all(map(math.isfinite, samples)):
        return math.nan
    from scipy.special import stdtrit

    quantile = float(stdtrit(len(samples) - 1, (1 + CONFIDENCE) / 2))
    return quantile * stdev(samples) / math.sqrt(len(samples))
