"""What the control channel did in one superframe."""

from typing import Any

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


class SuperframeLog:
    """One row a transmission. Times count from the start of the superframe."""

    __slots__ = ("cells", "missed")

    def __init__(self) -> None:
        self.cells: list[Any] = []  # flat, row after row: far cheaper than an object a row
        self.missed: list[tuple[int, list[int]]] = []  # a broadcast's row, and who missed it

    def __len__(self) -> int:
        return len(self.cells) // len(COLUMNS)

    def column(self, name: str) -> list[Any]:
        return self.cells[COLUMNS.index(name) :: len(COLUMNS)]
