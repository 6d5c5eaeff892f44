"""The medium: when a transmission is on the air, when it arrives, and who can decode it."""

from random import Random

from iabsim.kernel.clock import Clock
from iabsim.kernel.loss import LossesDrawnAhead, LossProcess
from iabsim.kernel.settings import ChannelSettings


class Medium:
    """One shared channel that carries one transmission at a time, first come first served.

    It knows nothing of messages, retries or deadlines. Another way to share the air is another
    class with these methods.
    """

    def __init__(self, clock: Clock, settings: ChannelSettings, seed: int) -> None:
        self.is_lossy = settings.loss > 0
        self.is_punctual = not settings.jitter_ns  # so arrivals follow from the sizes alone
        self._clock, self._superframe_ns = clock, settings.superframe_ns
        self._ps_per_byte = settings.ps_per_byte
        self._latency_ns, self._jitter_ns = settings.latency_ns, settings.jitter_ns
        self._random = Random(seed)
        self.loss = LossProcess(settings.loss, settings.burst_ns, self._random)  # ask it if lossy
        if self.is_lossy and not (settings.burst_ns or settings.jitter_ns):
            self.loss = LossesDrawnAhead(settings.loss, self._random)
        self._free_ns = 0

    def begin_superframe(self) -> None:
        self._free_ns = max(self._free_ns - self._superframe_ns, 0)

    def catch_up(self) -> int:
        """When the air is next free. Call it before sending at a new instant."""
        if (now_ns := self._clock.now_ns) > self._free_ns:
            self._free_ns = now_ns
        return self._free_ns

    def send(
        self, size_bytes: int, latest_arrival_ns: int | None, ready_ns: int = 0
    ) -> tuple[int, int] | None:
        """When it is sent and when it arrives; None, and nothing sent, if that is too late."""
        sent_ns = self._free_ns if self._free_ns > ready_ns else ready_ns
        free_ns = sent_ns + size_bytes * self._ps_per_byte // 1000
        arrival_ns = free_ns + self._latency_ns
        if latest_arrival_ns is not None and arrival_ns > latest_arrival_ns:
            return None
        self._free_ns = free_ns
        if self._jitter_ns:
            arrival_ns += self._random.randint(0, self._jitter_ns)
        return sent_ns, arrival_ns

    def hold_until(self, free_ns: int) -> None:
        """On a punctual medium, a sender may time a run of transmissions itself, and then say when
        the last one ends. That spares a call for each."""
        self._free_ns = free_ns
