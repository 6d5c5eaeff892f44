"""Smoothed measurements, and the events that UEs watch them for.

Both are worked out for a whole stretch of superframes at once, so a UE that watches costs nothing
until its event comes.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.radio.units import to_db

NEVER = -1


class Better(NamedTuple):
    """Another cell beats `cell` by more than the margin, for so long: NR's event A3."""

    cell: int
    margin_db: float
    for_ms: float = 0.0

    @staticmethod
    def holds(snr_db: Floats, own_db: Floats, threshold_db: Floats) -> Bools:
        return snr_db > own_db + threshold_db


class Weak(NamedTuple):
    """`cell` stays below this SNR, or in outage, for so long: NR's event A2."""

    cell: int
    snr_db: float
    for_ms: float = 0.0

    @staticmethod
    def holds(snr_db: Floats, own_db: Floats, threshold_db: Floats) -> Bools:
        return own_db < threshold_db


class Found(NamedTuple):
    """Any cell stays at or above this SNR for so long: NR's event A4."""

    snr_db: float
    for_ms: float = 0.0

    @staticmethod
    def holds(snr_db: Floats, own_db: Floats, threshold_db: Floats) -> Bools:
        return snr_db >= threshold_db


Event = Better | Weak | Found


class Watches:
    """Every UE's watch for one kind of event. The arrays are by UE."""

    def __init__(self, kind: Any, ues: int, cells: int) -> None:
        self._holds, self._is_of_one_cell = kind.holds, kind is Weak
        self.is_set = np.zeros(ues, bool)
        self._columns, self._samples = np.zeros((2, ues), np.intp)
        self._thresholds_db = np.zeros(ues, np.float32)
        # For each cell, the samples in a row for which it has held, as the stretch ends.
        self._runs = np.zeros((ues, 1 if kind is Weak else cells), np.int32)
        self._due = [NEVER] * ues  # the place in the stretch at which it fires
        self._firing: defaultdict[int, list[tuple[int, Bools]]] = defaultdict(list)  # by place

    def set(self, ue: int, column: int, threshold_db: float, samples: int) -> None:
        self.is_set[ue], self._runs[ue] = True, 0
        self._columns[ue], self._thresholds_db[ue] = column, threshold_db
        self._samples[ue] = samples

    def clear(self, ue: int) -> None:
        self.is_set[ue], self._due[ue] = False, NEVER

    def look_ahead(self, snr_db: Floats, first: int, ues: Ints) -> None:
        """`snr_db` is the stretch's, by (superframe, UE, cell), and counts from `first` on."""
        if not len(snr_db := snr_db[first:, ues]):
            return
        own_db = snr_db[:, np.arange(len(ues)), self._columns[ues], None]
        holds = self._holds(snr_db, own_db, self._thresholds_db[ues, None])
        is_ripe = holds
        if (samples := self._samples[ues, None]).max() > 1:
            steps = np.arange(1, len(holds) + 1, dtype=np.int32)[:, None, None]
            runs = steps - np.maximum.accumulate(np.where(holds, -self._runs[ues], steps))
            is_ripe, self._runs[ues] = runs >= samples, runs[-1]
        fires = is_ripe.any(2)
        places = fires.argmax(0).tolist()
        for row, (ue, place) in enumerate(zip(ues.tolist(), places, strict=True)):
            self._due[ue] = first + place if fires[place, row] else NEVER
            if self._due[ue] != NEVER:
                self._firing[first + place].append((ue, is_ripe[place, row].copy()))

    def fire(self, place: int) -> dict[int, list[int]]:
        """By UE, the columns of the cells for which its event holds. It is then no longer set."""
        fired = {ue: ripe for ue, ripe in self._firing.pop(place, ()) if self._due[ue] == place}
        for ue in fired:
            self.clear(ue)
        if self._is_of_one_cell:
            return {ue: [self._columns.item(ue)] for ue in fired}
        return {ue: ripe.nonzero()[0].tolist() for ue, ripe in fired.items()}


class Meters:
    """Those of all the UEs that smooth with one weight. `snr` is always a stretch's."""

    def __init__(self, weight: float, snr: Floats, now: int) -> None:
        self._weight, self._last_db = weight, np.full(snr.shape[1:], -np.inf, np.float32)
        self._watches = {kind: Watches(kind, *snr.shape[1:]) for kind in (Better, Weak, Found)}
        self._new: dict[Any, set[int]] = {kind: set() for kind in self._watches}
        self.fired: dict[int, dict[Any, list[int]]] = {}  # in this superframe, by UE and kind
        self.snr_db = self._smoothed(snr, now)

    def _smoothed(self, snr: Floats, first: int) -> Floats:
        """A link in outage has no value, and the first sample after that counts in full."""
        snr_db, last_db, weight = to_db(snr).astype(np.float32), self._last_db, self._weight
        if weight < 1:
            weighted_db = snr_db * weight
            for now in range(first, len(snr_db)):
                blend_db = last_db * (1 - weight)
                blend_db += weighted_db[now]
                np.copyto(snr_db[now], blend_db, where=last_db > -np.inf)
                last_db = snr_db[now]
        self._last_db = last_db
        return snr_db

    def watch(self, ue: int, kind: Any, column: int, threshold_db: float, samples: int) -> None:
        """From the next superframe on."""
        self._watches[kind].set(ue, column, threshold_db, samples)
        self._new[kind].add(ue)

    def forget(self, ue: int) -> None:
        for kind, watches in self._watches.items():
            watches.clear(ue)
            self._new[kind].discard(ue)

    def advance(self, now: int, new_snr: Floats | None) -> None:
        """To this place in the stretch, which with `new_snr` is a new one."""
        if new_snr is not None:
            self.snr_db = self._smoothed(new_snr, 0)
        self.fired = {}
        for kind, watches in self._watches.items():
            if new_snr is not None and watches.is_set.any():
                watches.look_ahead(self.snr_db, 0, np.flatnonzero(watches.is_set))
            elif new := self._new[kind]:
                watches.look_ahead(self.snr_db, now, np.array(sorted(new)))
            self._new[kind].clear()
            for ue, columns in watches.fire(now).items():
                self.fired.setdefault(ue, {})[kind] = columns
