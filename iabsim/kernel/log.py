"""What the control channel did in one superframe."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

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


# What the overhead is counted from. An entry has a sender, a code and its payload's length. Unless
# every entry is one first attempt that is delivered, the last part has their attempts, their fates,
# and how many transmissions each stands for; or None in place of any of these that is as usual.
Unusual = tuple[Sequence[int] | None, Sequence[int] | None, list[int] | None]
Counted = tuple[Iterable[int], Iterable[int], Iterable[int], Unusual | None]
COUNTED_SLICES = [
    slice(COLUMNS.index(name), None, len(COLUMNS))
    for name in ("src", "code", "payload", "attempt", "fate")
]


class Failure(NamedTuple):
    """A message that never reached one of its receivers in time."""

    src: int
    dst: int
    code: int


class Part(Protocol):
    """Consecutive transmissions."""

    def __len__(self) -> int: ...

    def column(self, name: str) -> Sequence[Any]: ...

    def counted(self) -> Counted: ...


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
        return srcs, codes, map(len, payloads), (attempts, fates, None)


class SuperframeLog:
    """One row a transmission. Times count from the start of the superframe."""

    __slots__ = ("missed", "overlapped", "parts")

    def __init__(self) -> None:
        self.parts: list[Part] = []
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
