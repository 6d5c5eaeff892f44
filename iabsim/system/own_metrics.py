"""Metrics that a scheme's programs record, which the results show beside the built-in ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iabsim.errors import UsageError, suggest


@dataclass(frozen=True)
class Mean:
    """A metric of your own: the mean of all the values that nodes pass to `record`.

    List it in the scheme, as in `metrics = (Mean("heard_sbs", "SBSs heard"),)`. The metric is empty
    where no node records a value.
    """

    key: str  # its name in `record`, in the CSV tables and in the summary
    label: str  # the heading of its column in printed tables and in the report
    format: str = ".2f"  # how its values are printed, as a Python format such as ".1%"


class Total(Mean):
    """A metric of your own that counts events: the sum of the values recorded in a superframe.

    The summary shows the mean of these sums per superframe.
    """


class OwnMetrics:
    """One episode's records."""

    def __init__(self, metrics: Sequence[Mean]) -> None:
        self._totals = {metric.key for metric in metrics if isinstance(metric, Total)}
        self._now: dict[str, list[float]] = {metric.key: [] for metric in metrics}
        self._sums = dict.fromkeys(self._now, 0.0)
        self._counts = dict.fromkeys(self._now, 0)
        self._superframes = 0
        self._if_none = {key: 0.0 if key in self._totals else None for key in self._now}

    def record(self, key: str, value: Any) -> None:
        if key not in self._now:
            fix = suggest(key, self._now) if self._now else f'Add metrics = (Mean("{key}", ""),).'
            raise UsageError(f"The scheme records '{key}', which it has not declared. {fix}")
        try:
            is_finite = math.isfinite(value)
        except TypeError, OverflowError:
            is_finite = False
        if not is_finite:
            raise UsageError(f"The scheme records {value!r:.40} as '{key}'. Give a finite number.")
        self._now[key].append(float(value))

    def close_superframe(self, counts: bool) -> dict[str, float | None]:
        """Return this superframe's figures. They join the episode's only if `counts` is true."""
        figures = self._if_none.copy()
        for key, values in self._now.items():
            if values:
                total, weight = sum(values, 0.0), 1 if key in self._totals else len(values)
                figures[key] = total / weight
                if counts:
                    self._sums[key] += total
                    self._counts[key] += len(values)
                values.clear()
        self._superframes += counts
        return figures

    def means(self) -> dict[str, float | None]:
        counts = self._counts | dict.fromkeys(self._totals, self._superframes)
        return {key: self._sums[key] / n if n else None for key, n in counts.items()}
