"""Counts ping-pongs: handovers that take a UE back to the cell that it has just left."""

from iabsim.iab.rules import NO_CELL

PING_PONG_MS = 1000


class PingPongs:
    def __init__(self, ues: int, superframe_ms: float) -> None:
        self._most_superframes = PING_PONG_MS / superframe_ms * (1 + 1e-9)
        self._left = [(NO_CELL, 0)] * ues  # by UE, the cell before its present one, and until when

    def count(self, superframe: int, moves: list[tuple[int, int, int]]) -> int:
        """Among this superframe's handovers, each of a UE from one cell to another."""
        count, left, earliest = 0, self._left, superframe - self._most_superframes
        for ue, source, target in moves:
            cell, left_at = left[ue]
            count += cell == target and left_at >= earliest
            left[ue] = source, superframe
        return count
