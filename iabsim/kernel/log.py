"""What the control channel did in one superframe."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, compress
from operator import not_
from typing import Any, NamedTuple

from iabsim.kernel.settings import ChannelSettings

COLUMNS = ("sent_ns", "received_ns", "src", "dst", "code", "payload", "bytes", "attempt", "fate")
FRAME_LENGTH = 5  # see Frame in link.py
EVERYONE = -1  # the `dst` of a broadcast

DELIVERED, DUPLICATE, LOST, RECEIVER_DOWN, LATE, COLLIDED, UNSENT = range(7)
# By fate: the outcome that users see, and the reason for it.
FATES = (
    ("delivered", None),
    ("delivered", "duplicate, discarded by the receiver"),
    ("lost", "channel loss"),
    ("lost", "receiver down"),
    ("late", "arrived after its deadline"),
    ("collided", "another terminal picked the same preamble"),
    ("late", "never sent, as its window had no room left"),
)


# What the overhead is counted from: the senders, codes, payloads' lengths, attempts and fates.
Counted = tuple[Iterable[int], Iterable[int], Iterable[int], Iterable[int], Iterable[int]]
COUNTED_SLICES = [
    slice(COLUMNS.index(name), None, len(COLUMNS))
    for name in ("src", "code", "payload", "attempt", "fate")
]


class Failure(NamedTuple):
    """A message that never reached one of its receivers in time."""

    src: int
    dst: int
    code: int


class Rows:
    """Transmissions that each have a fate of their own."""

    def __init__(self) -> None:
        self.entries: list[Any] = []  # flat, row after row: far cheaper than an object a row

    def __len__(self) -> int:
        return len(self.entries) // len(COLUMNS)

    def column(self, name: str) -> Sequence[Any]:
        return self.entries[COLUMNS.index(name) :: len(COLUMNS)]

    def counted(self) -> Counted:
        srcs, codes, payloads, attempts, fates = map(self.entries.__getitem__, COUNTED_SLICES)
        return srcs, codes, map(len, payloads), attempts, fates


class Run:
    """Messages that go out back to back, for the first time, and are delivered unless they are
    lost. Their times follow from their sizes, and are only worked out if somebody asks."""

    def __init__(self, frames: list[Any], start_ns: int, settings: ChannelSettings) -> None:
        """`frames` is flat, as the link layer's queue is."""
        self._start_ns, self._settings = start_ns, settings
        self.srcs, self.dsts = frames[::FRAME_LENGTH], frames[1::FRAME_LENGTH]
        self.codes, self.payloads = frames[2::FRAME_LENGTH], frames[3::FRAME_LENGTH]
        self.kinds, self._lengths = set(self.codes), [*map(len, self.payloads)]
        self.end_ns = start_ns + self._airtime_ns(self._lengths)
        self.last_arrival_ns = self.end_ns + settings.latency_ns
        self.lost: Sequence[int] = ()  # rows, in order

    def __len__(self) -> int:
        return len(self.srcs)

    def column(self, name: str) -> Sequence[Any]:
        match name:
            case "bytes":
                header_bytes = self._settings.header_bytes
                return [length + header_bytes for length in self._lengths]
            case "sent_ns":
                return list(self.edges_ns(0))[:-1]
            case "received_ns":
                return list(self.edges_ns(self._settings.latency_ns))[1:]
            case "attempt":
                return bytes(len(self.srcs))
            case "fate":
                return self._fates()
        columns = {"src": self.srcs, "dst": self.dsts, "code": self.codes, "payload": self.payloads}
        return columns[name]

    def counted(self) -> Counted:
        zeros = bytes(len(self.srcs))
        return self.srcs, self.codes, self._lengths, zeros, self._fates() if self.lost else zeros

    def _fates(self) -> bytearray:
        fates = bytearray(len(self.srcs))  # DELIVERED is 0
        for row in self.lost:
            fates[row] = LOST
        return fates

    def delivered(self, *more: Sequence[Any]) -> Iterable[Any]:
        """Of each message that arrives: its src, dst, code and payload, and `more` columns."""
        rows = zip(self.srcs, self.dsts, self.codes, self.payloads, *more)  # noqa: B905
        return compress(rows, map(not_, self._fates())) if self.lost else rows

    def edges_ns(self, offset_ns: int) -> Iterator[int]:
        """When each one begins and when the last ends, that much later."""
        yield from accumulate(self._airtimes_ns(self._lengths), initial=self._start_ns + offset_ns)

    def losses(self) -> Iterator[tuple[int, int]]:
        """Each row that is lost, and when it would have arrived."""
        first, arrival_ns = 0, self._start_ns + self._settings.latency_ns
        for row in self.lost:
            arrival_ns += self._airtime_ns(self._lengths[first : row + 1])
            first = row + 1
            yield row, arrival_ns

    def _airtimes_ns(self, lengths: list[int]) -> list[int]:
        header_bytes, ps_per_byte = self._settings.header_bytes, self._settings.ps_per_byte
        return [(length + header_bytes) * ps_per_byte // 1000 for length in lengths]

    def _airtime_ns(self, lengths: list[int]) -> int:
        """Of the messages whose payloads have these lengths, together."""
        settings = self._settings
        if settings.ps_per_byte % 1000:  # each one's airtime is rounded down
            return sum(self._airtimes_ns(lengths))
        return (sum(lengths) + len(lengths) * settings.header_bytes) * settings.ps_per_byte // 1000


class SuperframeLog:
    """One row a transmission. Times count from the start of the superframe."""

    __slots__ = ("missed", "overlapped", "parts")

    def __init__(self) -> None:
        self.parts: list[Rows | Run] = []
        self.missed: list[tuple[int, list[int]]] = []  # a broadcast's row, and who lacks it
        self.overlapped: list[int] = []  # the rows that collided within another's airtime

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def open_rows(self) -> list[Any]:
        """The flat list to which further rows are added."""
        if not (self.parts and isinstance(last := self.parts[-1], Rows)):
            self.parts.append(last := Rows())
        return last.entries

    def column(self, name: str) -> list[Any]:
        column: list[Any] = []
        for part in self.parts:
            column += part.column(name)
        return column

    def failures(self, rows: int) -> list[Failure]:
        """Among the first `rows` transmissions. A late broadcast fails for EVERYONE."""
        if all(isinstance(part, Run) and not part.lost for part in self.parts):
            return []
        fates = self.column("fate")[:rows]
        if not (any(fates) or self.missed):
            return []
        missed = dict(self.missed)
        lacking: dict[tuple[int, int, int, bytes], list[int]] = {}
        ends = zip(*map(self.column, ("src", "dst", "code", "payload")), strict=True)
        for row, (message, fate) in enumerate(zip(ends, fates, strict=False)):
            if message[1] == EVERYONE and fate not in (LATE, UNSENT):
                lacking[message] = missed.get(row, [])
            elif fate in (DELIVERED, DUPLICATE):
                lacking[message] = []
            else:
                lacking.setdefault(message, [message[1]])
        return [Failure(key[0], dst, key[2]) for key, all_ in lacking.items() for dst in all_]

    def collisions(self, rows: int) -> set[tuple[int, int]]:
        """Among the first `rows` transmissions: the sender and the code of each message that
        never arrived, and whose last attempt collided."""
        if COLLIDED not in (fates := self.column("fate")[:rows]):
            return set()
        kinds = zip(self.column("src"), self.column("code"), strict=True)
        last_fates = dict(zip(kinds, fates, strict=False))
        failed = {(failure.src, failure.code) for failure in self.failures(rows)}
        return {kind for kind in failed if last_fates[kind] == COLLIDED}
