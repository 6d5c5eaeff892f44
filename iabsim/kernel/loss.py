"""Which transmissions a receiver fails to decode."""

import math
from random import Random


class LossProcess:
    """Independent losses, or bursts: a two-state Markov chain for each pair of nodes.

    A pair loses everything while its chain is in the bad state, which lasts `burst_ns` on average
    and takes up the share `loss` of the time.
    """

    def __init__(self, loss: float, burst_ns: int, random: Random) -> None:
        self._loss = loss
        self._memory_ns = burst_ns * (1 - loss)
        self._random = random.random
        self._last_seen: dict[tuple[int, int], tuple[int, bool]] = {}

    def strikes(self, src: int, dst: int, time_ns: int) -> bool:
        if not self._memory_ns:
            return self._random() < self._loss
        pair = (src, dst) if src < dst else (dst, src)
        probability = self._loss
        if pair in self._last_seen:
            then_ns, was_bad = self._last_seen[pair]
            probability += (was_bad - self._loss) * math.exp((then_ns - time_ns) / self._memory_ns)
        is_bad = self._random() < probability
        self._last_seen[pair] = (time_ns, is_bad)
        return is_bad
