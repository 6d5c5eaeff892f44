"""Messages that go out back to back, for the first time, and are delivered unless they are lost.

Their times follow from their sizes, and are only worked out if somebody asks.
"""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, compress
from typing import Any

from iabsim.kernel.log import DELIVERED, FRAME_LENGTH, LOST, Counted
from iabsim.kernel.loss import Transmission
from iabsim.kernel.mailboxes import BUNDLED_PAYLOAD_BYTES, Mailboxes
from iabsim.kernel.settings import ChannelSettings

# What one call of `send_each` sent: its src, the receivers' indices, and a value for every index.
Bundle = tuple[int, tuple[int, ...], bytes]
# When a lost message would have arrived, and its src, dst, code and payload.
Loss = tuple[int, int, int, int, bytes]

ARRIVES_BY_FATE = bytes(fate == DELIVERED for fate in range(256))


class Run:
    lost: Sequence[int] = ()  # rows, in order

    def __init__(self, frames: list[Any], start_ns: int, settings: ChannelSettings) -> None:
        """`frames` is flat, as the link layer's queue is."""
        self.srcs, self.dsts = frames[::FRAME_LENGTH], frames[1::FRAME_LENGTH]
        self.codes, self.payloads = frames[2::FRAME_LENGTH], frames[3::FRAME_LENGTH]
        self.kinds, self.lengths = set(self.codes), [*map(len, self.payloads)]
        self._start_ns, self._settings = start_ns, settings
        self.end_ns = start_ns + settings.total_airtime_ns(self.lengths)
        self._fates: bytearray | None = None  # unless some are lost

    def __len__(self) -> int:
        return len(self.lengths)

    def column(self, name: str) -> Sequence[Any]:
        match name:
            case "bytes":
                header_bytes = self._settings.header_bytes
                return [length + header_bytes for length in self.lengths]
            case "sent_ns":
                return list(self._edges_ns(0))[:-1]
            case "received_ns":
                return list(self._edges_ns(self._settings.latency_ns))[1:]
            case "attempt":
                return bytes(len(self))
            case "fate":
                return self._fates or bytes(len(self))
        return getattr(self, f"{name}s")

    def counted(self) -> Counted:
        unusual = (None, self._fates, None) if self._fates else None
        return self.srcs, self.codes, self.lengths, unusual

    def transmissions(self, origin_ns: int) -> Iterator[Transmission]:
        """Each one's src and dst, and when it begins."""
        yield from zip(self.srcs, self.dsts, self._edges_ns(origin_ns), strict=False)

    def lose(self, rows: list[int]) -> list[Loss]:
        """Take these rows, which are in order, to be lost."""
        self.lost, self._fates, losses = rows, bytearray(len(self.lengths)), []
        first, arrival_ns = 0, self._start_ns + self._settings.latency_ns
        for row in rows:
            self._fates[row] = LOST
            arrival_ns += self._settings.total_airtime_ns(self.lengths[first : row + 1])
            first = row + 1
            losses.append(
                (arrival_ns, self.srcs[row], self.dsts[row], self.codes[row], self.payloads[row])
            )
        return losses

    def delivered(self, *more: Sequence[Any]) -> Iterable[Any]:
        """Of each message that arrives: its src, dst, code and payload, and `more` columns."""
        rows = zip(self.srcs, self.dsts, self.codes, self.payloads, *more)  # noqa: B905
        return compress(rows, self._fates.translate(ARRIVES_BY_FATE)) if self._fates else rows

    def land(self, by_code: Sequence[Mailboxes]) -> None:
        """Decode each message that arrives into the mailbox of its `dst`."""
        kind = -1
        for src, dst, code, payload in self.delivered():
            if code != kind:  # messages come in runs of one kind
                kind, boxes = code, by_code[code]
                mail, known, decode = boxes.mail, boxes.known, boxes.decode
            if dst in mail:
                mail[dst].append(known[src].get(payload) or decode(src, payload))
            else:
                mail[dst] = [known[src].get(payload) or decode(src, payload)]

    def _edges_ns(self, offset_ns: int) -> Iterable[int]:
        """When each one begins and when the last ends, that much later."""
        airtimes_ns = self._settings.airtimes_ns(self.lengths)
        return accumulate(airtimes_ns, initial=self._start_ns + offset_ns)


class BundledRun(Run):
    """Messages of one kind whose payloads differ only in their last byte, which is the value. They
    stay in their bundles, and are only listed one by one if somebody asks."""

    def __init__(
        self, boxes: Mailboxes, bundles: list[Bundle], start_ns: int, settings: ChannelSettings
    ) -> None:
        self._boxes, self._bundles, self._arriving = boxes, bundles, bundles
        self._senders, receivers, _ = map(list, zip(*bundles))  # noqa: B905
        self._sizes = [*map(len, receivers)]
        self.kinds, self.lengths = {boxes.code}, [BUNDLED_PAYLOAD_BYTES] * sum(self._sizes)
        self._start_ns, self._settings = start_ns, settings
        self._each_ns = settings.airtime_ns(BUNDLED_PAYLOAD_BYTES)
        self.end_ns = start_ns + self._each_ns * len(self.lengths)
        self._fates = None

    @cached_property
    def srcs(self) -> list[int]:  # type: ignore[override]
        return [src for src, receivers, _ in self._bundles for _ in receivers]

    @cached_property
    def dsts(self) -> list[int]:  # type: ignore[override]
        addresses = self._boxes.receivers
        return [addresses[index] for _, receivers, _ in self._bundles for index in receivers]

    @cached_property
    def codes(self) -> list[int]:  # type: ignore[override]
        return [self._boxes.code] * len(self)

    @cached_property
    def payloads(self) -> list[bytes]:  # type: ignore[override]
        payloads = self._boxes.bundled_payloads
        return [payloads[values[at]] for _, receivers, values in self._bundles for at in receivers]

    def counted(self) -> Counted:
        """An entry for what arrives of each bundle, and then one for each message that is lost."""
        entries, lost = len(self._senders), len(self.lost)
        fates = bytes(entries - lost) + bytes([LOST]) * lost if lost else None
        codes, lengths = [self._boxes.code] * entries, [BUNDLED_PAYLOAD_BYTES] * entries
        return self._senders, codes, lengths, (None, fates, self._sizes)

    def lose(self, rows: list[int]) -> list[Loss]:
        self.lost, self._fates, losses = rows, bytearray(len(self.lengths)), []
        self._arriving = arriving = self._bundles.copy()
        boxes, senders, sizes, each_ns = self._boxes, self._senders, self._sizes, self._each_ns
        first_ns = self._start_ns + each_ns + self._settings.latency_ns
        first_rows, payloads = [0, *accumulate(sizes)], boxes.bundled_payloads
        for row in reversed(rows):
            self._fates[row] = LOST
            src, receivers, values = arriving[bundle := bisect(first_rows, row) - 1]
            index = receivers[place := row - first_rows[bundle]]
            arriving[bundle] = src, receivers[:place] + receivers[place + 1 :], values
            sizes[bundle] -= 1
            senders.append(src)
            dst, payload = boxes.receivers[index], payloads[values[index]]
            losses.append((first_ns + row * each_ns, src, dst, boxes.code, payload))
        sizes += [1] * len(rows)
        return losses[::-1]

    def land(self, by_code: Sequence[Mailboxes]) -> None:
        if (boxes := self._boxes).mail or boxes.wakes_nodes:  # the order of arrival then matters
            super().land(by_code)
            return
        by_value = boxes.known_by_value
        by_index: list[list[Any]] = [[] for _ in boxes.receivers]
        for src, receivers, values in self._arriving:
            known = by_value[src]
            for index in receivers:
                try:
                    by_index[index].append(known[values[index]])
                except KeyError:
                    known[values[index]] = boxes.decode(src, boxes.bundled_payloads[values[index]])
                    by_index[index].append(known[values[index]])
        boxes.mail.update(compress(zip(boxes.receivers, by_index), by_index))  # noqa: B905
