"""What the queues of files and of constant flows have in common, and how a cell shares its time."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from iabsim.arrays import Floats, Ints
from iabsim.iab.scenario.traffic import MBIT_PER_MB
from iabsim.iab.world.deployment import Deployment

# The cell; the UE's rate with all of the cell's time; and the share of that time that its backhaul
# lets it use, above 0 and at most 1.
Link = tuple[int, float, float]


class Stage(NamedTuple):
    """A part of a superframe in which the same UEs can be served."""

    begin_ms: float
    end_ms: float
    links: dict[int, Link]  # by UE


class Delays(NamedTuple):
    """Pieces of data. Within one, the delay runs evenly from that of its first bit to its last."""

    ue: Ints
    mbit: Floats
    first_ms: Floats
    last_ms: Floats


def share_time(ues: Collection[int], usable: Any) -> dict[int, float]:
    """Equal shares of a cell's time. What exceeds `usable[ue]` passes to the other UEs."""
    shares, left, sharers = {}, 1.0, len(ues)
    for ue in sorted(ues, key=usable.__getitem__):
        share = left / sharers
        shares[ue] = share = usable[ue] if usable[ue] < share else share
        left, sharers = left - share, sharers - 1
    return shares


class Queues(ABC):
    """Every UE's queue, first come first served. The lists are by UE."""

    record_length: int  # of `done`

    def __init__(self, deployment: Deployment) -> None:
        self._buffer_mbit = MBIT_PER_MB * deployment.scenario.traffic.buffer_mb
        self.waiting_since_ms = [0.0] * deployment.ue_count  # when it was last empty
        # Of the latest superframe:
        self.offered_mbit = self.delivered_mbit = self.dropped_mbit = [0.0] * deployment.ue_count
        self.done: list[Any] = []  # flat: a record for each piece delivered, with its UE first

    @abstractmethod
    def serve(self, superframe: int, stages: Sequence[Stage], is_on: list[bool] | None) -> None:
        """Play a superframe. `is_on` says which UEs are on, and is None if all are."""

    @abstractmethod
    def queued_mbit(self) -> list[float]: ...

    @abstractmethod
    def oldest_ms(self, ue: int) -> float | None:
        """When the data at the head of the queue arrived."""

    @abstractmethod
    def unfinished(self, now_ms: float, delivered_mbit: Sequence[float]) -> list[Any]:
        """Records for what is still queued, as if each UE went on being served as it has been."""

    @abstractmethod
    def delays(self, records: Floats) -> Delays:
        """Turn records, one in each row of `records`, into the delays of their data."""
