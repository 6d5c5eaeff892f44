"""What the control channel did in one superframe."""

from typing import Any, NamedTuple

COLUMNS = ("sent_ns", "received_ns", "src", "dst", "code", "payload", "bytes", "attempt", "fate")
EVERYONE = -1  # the `dst` of a broadcast

DELIVERED, DUPLICATE, LOST, RECEIVER_DOWN, LATE = range(5)
# By fate: the outcome that users see, and the reason for it.
FATES = (
    ("delivered", None),
    ("delivered", "duplicate, discarded by the receiver"),
    ("lost", "channel loss"),
    ("lost", "receiver down"),
    ("late", "arrived after its deadline"),
)


class Failure(NamedTuple):
    """A message that never reached one of its receivers in time."""

    src: int
    dst: int
    code: int


class SuperframeLog:
    """One row a transmission. Times count from the start of the superframe."""

    __slots__ = ("entries", "missed")

    def __init__(self) -> None:
        self.entries: list[Any] = []  # flat, row after row: far cheaper than an object a row
        self.missed: list[tuple[int, list[int]]] = []  # a broadcast's row, and who lacks it

    def __len__(self) -> int:
        return len(self.entries) // len(COLUMNS)

    def column(self, name: str) -> list[Any]:
        return self.entries[COLUMNS.index(name) :: len(COLUMNS)]

    def failures(self, rows: int) -> list[Failure]:
        """Among the first `rows` transmissions. A late broadcast fails for EVERYONE."""
        fates = self.column("fate")[:rows]
        if not (any(fates) or self.missed):
            return []
        missed = dict(self.missed)
        lacking: dict[tuple[int, int, int, bytes], list[int]] = {}
        ends = zip(*map(self.column, ("src", "dst", "code", "payload")), strict=True)
        for row, (message, fate) in enumerate(zip(ends, fates, strict=False)):
            if message[1] == EVERYONE and fate != LATE:
                lacking[message] = missed.get(row, [])
            elif fate in (DELIVERED, DUPLICATE):
                lacking[message] = []
            else:
                lacking.setdefault(message, [message[1]])
        return [Failure(key[0], dst, key[2]) for key, all_ in lacking.items() for dst in all_]
