"""Smoothed measurements, and the events that UEs watch them for.

Both are worked out for a whole stretch of superframes at once, so a UE that watches costs nothing
until its event comes.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.world.draws import Draws
from iabsim.radio.units import to_db

NEVER = -1
LEAST_DB = np.float32(-1e4)


class Better(NamedTuple):
    """An event for `Meter.watch`: another cell has become better than `cell` (NR's event A3)."""

    cell: int  # the index of the cell to compare with, which is usually the UE's own
    margin_db: float  # the other cell's smoothed SNR must be higher by more than this
    for_ms: float = 0.0  # for how long that must hold before the event fires

    @staticmethod
    def holds(snr_db: Floats, own_db: Floats, threshold_db: Floats) -> Bools:
        return snr_db > own_db + threshold_db


class Weak(NamedTuple):
    """An event for `Meter.watch`: `cell` has become too weak (NR's event A2)."""

    cell: int  # the index of the cell to watch
    snr_db: float  # its smoothed SNR must be below this, or its link in outage
    for_ms: float = 0.0  # for how long that must hold before the event fires

    @staticmethod
    def holds(snr_db: Floats, own_db: Floats, threshold_db: Floats) -> Bools:
        return own_db < threshold_db


class Found(NamedTuple):
    """An event for `Meter.watch`: some cell is strong enough (NR's event A4)."""

    snr_db: float  # the cell's smoothed SNR must be at least this
    for_ms: float = 0.0  # for how long that must hold before the event fires

    @staticmethod
    def holds(snr_db: Floats, own_db: Floats, threshold_db: Floats) -> Bools:
        return snr_db >= threshold_db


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
        self.firing: defaultdict[int, list[tuple[int, Bools]]] = defaultdict(list)  # by place

    def set(self, ue: int, column: int, threshold_db: float, samples: int) -> None:
        self.is_set[ue], self._runs[ue] = True, 0
        self._columns[ue], self._thresholds_db[ue] = column, threshold_db
        self._samples[ue] = samples

    def clear(self, ue: int) -> None:
        self.is_set[ue], self._due[ue] = False, NEVER

    def look_ahead(self, draws: Draws, snr_db: Floats, first: int, ues: Ints) -> None:
        """`snr_db` has the shape of the draws' links, and counts from `first` on."""
        own = draws.link(slice(first, None), ues, self._columns[ues])
        own_db = snr_db[own.place][..., None]
        snr_db = own_db if self._is_of_one_cell else snr_db[first:].take(ues, 1)
        if own.is_drawn is not None:
            own_db[~own.is_drawn] = -np.inf
        holds = self._holds(snr_db, own_db, self._thresholds_db[ues, None])
        is_ripe = holds
        if max((samples := self._samples[ues, None]).flat) > 1:
            if holds.any():
                steps = np.arange(1, len(holds) + 1, dtype=np.int32)[:, None, None]
                runs = steps - np.maximum.accumulate(np.where(holds, -self._runs[ues], steps))
                is_ripe, self._runs[ues] = runs >= samples, runs[-1]
            else:
                self._runs[ues] = 0
        firsts = is_ripe.swapaxes(0, 1).reshape(len(ues), -1).argmax(1).tolist()
        for row, (ue, found) in enumerate(zip(ues.tolist(), firsts, strict=True)):
            place, slot = divmod(found, is_ripe.shape[2])
            self._due[ue] = first + place if is_ripe[place, row, slot] else NEVER
            if self._due[ue] != NEVER:
                self.firing[first + place].append((ue, is_ripe[place, row].copy()))

    def fire(self, draws: Draws, place: int) -> dict[int, list[int]]:
        """By UE, the columns of the cells for which its event holds. It is then no longer set."""
        fired = {ue: ripe for ue, ripe in self.firing.pop(place) if self._due[ue] == place}
        for ue in fired:
            self.clear(ue)
        if self._is_of_one_cell:
            return {ue: [self._columns.item(ue)] for ue in fired}
        return {
            ue: sorted(draws.columns_at(place, ue)[ripe].tolist()) for ue, ripe in fired.items()
        }


class Meters:
    """Those of all the UEs that smooth with one weight."""

    def __init__(self, weight: float, draws: Draws, now: int) -> None:
        self._draws, snr = draws, draws.snr
        self._weight, self._last_db = weight, np.full(snr.shape[1:], -np.inf, np.float32)
        self._watches = {kind: Watches(kind, *snr.shape[1:]) for kind in (Better, Weak, Found)}
        self._new: dict[Any, set[int]] = {kind: set() for kind in self._watches}
        self.fired: dict[int, dict[Any, list[int]]] = {}  # in this superframe, by UE and kind
        self._snr_db = self._smoothed(snr, now)

    def snr_db(self, now: int, ue: int) -> Floats:
        """For each cell. It is not a copy."""
        return self._draws.by_cell(self._snr_db, (now, ue), -np.inf)

    def _smoothed(self, snr: Floats, first: int) -> Floats:
        """A link in outage has no value, and the first sample after that counts in full."""
        snr_db, last_db, weight = to_db(snr).astype(np.float32), self._last_db, self._weight
        if weight < 1:
            later, is_out = snr_db[first:], snr_db[first:] == -np.inf
            is_fresh = np.concatenate([[last_db == -np.inf], is_out[:-1]])
            # Each value is its weighted sample, plus a share of the value before. In between,
            # LEAST_DB stands for an outage, so that no step needs a mask.
            np.maximum(later, LEAST_DB, out=later)
            later *= np.array([weight, 1], np.float32).take(is_fresh.view(np.uint8))
            shares = ~(is_fresh | is_out) * np.float32(1 - weight)
            last_db = np.maximum(last_db, LEAST_DB)
            for now_db, share in zip(later, shares, strict=True):
                share *= last_db
                now_db += share
                last_db = now_db
            np.putmask(later, is_out, -np.inf)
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

    def advance(self, now: int, new_draws: Draws | None) -> None:
        """To this place in the stretch, which with `new_draws` is a new one."""
        if new_draws:
            self._draws, self._snr_db = new_draws, self._smoothed(new_draws.snr, 0)
        self.fired = {}
        for kind, watches in self._watches.items():
            new = self._new[kind]
            if new or (new_draws and watches.is_set.any()):
                ues = np.flatnonzero(watches.is_set) if new_draws else np.array(sorted(new))
                watches.look_ahead(self._draws, self._snr_db, now, ues)
                new.clear()
            if now in watches.firing:
                for ue, columns in watches.fire(self._draws, now).items():
                    self.fired.setdefault(ue, {})[kind] = columns
