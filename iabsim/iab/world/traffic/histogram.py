"""The distribution of delay, in memory that does not grow with the amount of data."""

from functools import cache

import numpy as np

from iabsim.arrays import Floats

LEAST_MS, MOST_MS = 1e-6, 1e15
GROWTH = 1.001  # from one bin to the next, so a percentile is within 0.05% of the true one


@cache
def _edges_ms() -> Floats:
    """The first bin holds what is too short to tell from 0."""
    count = int(np.log(MOST_MS / LEAST_MS) / np.log(GROWTH)) + 2
    return np.append(0.0, LEAST_MS * GROWTH ** np.arange(count))


class Histogram:
    def __init__(self) -> None:
        self._weights = np.zeros(len(_edges_ms()) - 1)

    def add(self, weights: Floats, one_ms: Floats, other_ms: Floats) -> None:
        """Each weight is spread evenly between its two delays."""
        edges_ms, bins = _edges_ms(), len(self._weights)
        low_ms, high_ms = (f(one_ms, other_ms).clip(0, MOST_MS) for f in (np.minimum, np.maximum))
        low = edges_ms.searchsorted(low_ms, "right") - 1
        if one_ms is other_ms:
            self._weights += np.bincount(low, weights, bins)
            return
        high = edges_ms.searchsorted(high_ms, "right") - 1
        self._weights += np.bincount(low, weights * (low == high), bins)
        wide = low < high
        low, high, low_ms, high_ms = low[wide], high[wide], low_ms[wide], high_ms[wide]
        per_ms = weights[wide] / (high_ms - low_ms)
        self._weights += np.bincount(low, per_ms * (edges_ms[low + 1] - low_ms), bins)
        self._weights += np.bincount(high, per_ms * (high_ms - edges_ms[high]), bins)
        # The bins between the two ends. Summed from the top, rounding only meets narrower bins.
        per_ms *= high > low + 1
        steps = np.bincount(high - 1, per_ms, bins) - np.bincount(low, per_ms, bins)
        self._weights += np.maximum(steps[::-1].cumsum()[::-1], 0) * np.diff(edges_ms)

    def percentiles_ms(self, percentiles: Floats) -> Floats:
        """The least delays that these percentages of the weight do not exceed."""
        edges_ms, sums = _edges_ms(), self._weights.cumsum()
        bins = sums.searchsorted(percentiles / 100 * sums[-1] * (1 - 1e-12))
        return np.sqrt(edges_ms[bins] * edges_ms[bins + 1])
