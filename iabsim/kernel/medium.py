"""The medium: when a transmission is on the air, when it arrives, and who can decode it."""

from itertools import accumulate
from random import Random

from iabsim.kernel.clock import Clock
from iabsim.kernel.loss import LossProcess
from iabsim.kernel.settings import ChannelSettings


class Medium:
    """One shared channel that carries one transmission at a time, first come first served.

    It knows nothing of messages, retries or deadlines. Another way to share the air is another
    class with these methods.
    """

    def __init__(self, clock: Clock, settings: ChannelSettings, seed: int) -> None:
        self.is_reliable = not (settings.loss or settings.jitter_ns)  # and it keeps the order
        self._clock, self._settings = clock, settings
        self._random = Random(seed)
        self._loss = LossProcess(settings.loss, settings.burst_ns, self._random)
        self._free_ns = 0

    def begin_superframe(self) -> None:
        self._free_ns = max(self._free_ns - self._settings.superframe_ns, 0)

    def catch_up(self) -> int:
        """When the air is next free. Call it before sending at a new instant."""
        self._free_ns = max(self._free_ns, self._clock.now_ns)
        return self._free_ns

    def send(self, size_bytes: int, latest_arrival_ns: int | None) -> tuple[int, int] | None:
        """When it is sent and when it arrives; None, and nothing sent, if that is too late."""
        settings, sent_ns = self._settings, self._free_ns
        free_ns = sent_ns + size_bytes * settings.ps_per_byte // 1000
        arrival_ns = free_ns + settings.latency_ns
        if latest_arrival_ns is not None and arrival_ns > latest_arrival_ns:
            return None
        self._free_ns = free_ns
        if settings.jitter_ns:
            arrival_ns += self._random.randint(0, settings.jitter_ns)
        return sent_ns, arrival_ns

    def send_back_to_back(self, sizes_bytes: list[int]) -> list[int]:
        """On a reliable medium: when each is sent, and then when the last ends."""
        ps_per_byte = self._settings.ps_per_byte
        airtimes_ns = [size * ps_per_byte // 1000 for size in sizes_bytes]
        edges_ns = list(accumulate(airtimes_ns, initial=self._free_ns))
        self._free_ns = edges_ns[-1]
        return edges_ns

    def loses(self, src: int, dst: int, sent_ns: int) -> bool:
        is_lossy = self._settings.loss > 0
        return is_lossy and self._loss.strikes(src, dst, self._clock.origin_ns + sent_ns)
