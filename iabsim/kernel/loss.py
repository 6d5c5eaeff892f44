"""Which transmissions a receiver fails to decode."""

import math
from collections.abc import Iterable, Sequence
from itertools import compress, count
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

    def strikes_among(
        self, srcs: Sequence[int], dsts: Sequence[int], times_ns: Iterable[int]
    ) -> list[int]:
        """The places of the transmissions that it strikes. Only bursts need their times."""
        if self._memory_ns:
            return self.strikes_in_turn(srcs, dsts, times_ns)
        random, loss = self._random, self._loss
        return [place for place in range(len(srcs)) if random() < loss]

    def strikes_in_turn(
        self, srcs: Sequence[int], dsts: Sequence[int], times_ns: Iterable[int]
    ) -> list[int]:
        return list(compress(count(), map(self.strikes, srcs, dsts, times_ns)))
