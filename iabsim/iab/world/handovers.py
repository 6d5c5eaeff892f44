"""Counts ping-pongs: handovers that take a UE back to the cell that it has just left."""

from itertools import compress

from iabsim.arrays import Bools, Ints
from iabsim.iab.rules import NO_CELL
from iabsim.iab.world.commitments import Agreement

PING_PONG_MS = 1000


class PingPongs:
    def __init__(self, ues: int, superframe_ms: float) -> None:
        self._most_superframes = PING_PONG_MS / superframe_ms * (1 + 1e-9)
        self._left = [(NO_CELL, 0)] * ues  # by UE, the cell before its present one, and until when

    def count(
        self, superframe: int, agreement: Agreement, last_station: Ints, handed_over: Bools
    ) -> int:
        """The arrays have an entry for each of the agreement's UEs."""
        columns = agreement.ues, last_station.tolist(), agreement.stations
        moves = compress(zip(*columns), handed_over.tolist())  # noqa: B905
        count, left, earliest = 0, self._left, superframe - self._most_superframes
        for ue, source, target in moves:
            cell, left_at = left[ue]
            count += cell == target and left_at >= earliest
            left[ue] = source, superframe
        return count
