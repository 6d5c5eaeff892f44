"""Which transmissions a receiver fails to decode."""

import math
from collections.abc import Iterable
from itertools import compress, starmap
from random import Random

import numpy as np

Transmission = tuple[int, int, int]  # its src, its dst, and when it begins

DRAWS_AT_ONCE = 4096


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

    def strikes_among(self, number: int, transmissions: Iterable[Transmission]) -> list[int]:
        """The places of those that it strikes, among this `number` of transmissions."""
        return list(compress(range(number), starmap(self.strikes, transmissions)))


class LossesDrawnAhead(LossProcess):
    """The same independent losses, for when nothing else draws from the generator. It knows in
    advance which transmissions it will strike, so the others cost nothing."""

    def __init__(self, loss: float, random: Random) -> None:
        super().__init__(loss, 0, random)
        *words, position = random.getstate()[1]
        self._stream = np.random.RandomState()  # it goes on with the same numbers
        self._stream.set_state(("MT19937", np.array(words, np.uint32), position, 0, 0.0))
        self._sent = self._drawn = 0
        self._coming = [-1]  # the numbers of those that it will strike, the last first

    def strikes(self, src: int, dst: int, time_ns: int) -> bool:
        if self._coming[-1] > self._sent:
            self._sent += 1
            return False
        return bool(self.strikes_among(1, ()))

    def strikes_among(self, number: int, transmissions: Iterable[Transmission]) -> list[int]:
        first, struck = self._sent, []
        self._sent = stop = first + number
        if stop >= self._drawn:
            self._draw(number + DRAWS_AT_ONCE)
        coming = self._coming
        while coming[-1] < stop:
            struck.append(coming.pop() - first)
        return struck

    def _draw(self, number: int) -> None:
        """`_coming` begins with the number of the first that is not yet drawn."""
        struck = self._drawn + np.flatnonzero(self._stream.random_sample(number) < self._loss)
        self._drawn += number
        self._coming[:1] = [self._drawn, *struck[::-1].tolist()]
