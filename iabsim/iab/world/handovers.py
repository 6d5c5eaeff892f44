"""Handovers, and among them ping-pongs, which take a UE back to the cell that it has just left."""

from iabsim.iab.rules import NO_CELL, is_handover
from iabsim.iab.world.commitments import Agreement

PING_PONG_MS = 1000

Move = tuple[int, int, int, int]  # its place in the agreement, the UE, its source and its target


def note_moves(last_stations: list[int], agreement: Agreement) -> list[Move]:
    """Of the UEs that were last attached to another station. Updates `last_stations`."""
    moves, stations = [], agreement.stations
    for place, ue in enumerate(agreement.ues):
        if (source := last_stations[ue]) != (target := stations[place]):
            last_stations[ue] = target
            if is_handover(source, target):
                moves.append((place, ue, source, target))
    return moves


class PingPongs:
    def __init__(self, ues: int, superframe_ms: float) -> None:
        self._most_superframes = PING_PONG_MS / superframe_ms * (1 + 1e-9)
        self._left = [(NO_CELL, 0)] * ues  # by UE, the cell before its present one, and until when

    def count(self, superframe: int, moves: list[Move]) -> int:
        count, left, earliest = 0, self._left, superframe - self._most_superframes
        for _, ue, source, target in moves:
            cell, left_at = left[ue]
            count += cell == target and left_at >= earliest
            left[ue] = source, superframe
        return count
