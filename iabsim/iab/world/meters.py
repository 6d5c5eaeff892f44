"""Smoothed measurements, and the events that UEs watch them for.

Both are worked out for a whole stretch of superframes at once, so a UE that watches costs nothing
until its event comes.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats
from iabsim.iab.world.draws import Draws
from iabsim.radio.units import quickly_to_db

HOLDS = b"\x01"  # a sample for which an event's condition is true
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

    def __init__(self, kind: Any, ues: int) -> None:
        self._holds, self._is_of_one_cell = kind.holds, kind is Weak
        self.ues: set[int] = set()  # those that watch
        self._columns, self._samples = np.zeros(ues, np.intp), [1] * ues
        self._thresholds_db = np.zeros((ues, 1), np.float32)
        # By UE and slot, the samples in a row for which it has held: as this stretch began, and as
        # it will end.
        self._held_before: dict[int, dict[int, int]] = {}
        self._held_after: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._due: dict[int, tuple[int, list[int]]] = {}  # by UE, where it fires, and the slots
        self.firing: defaultdict[int, list[int]] = defaultdict(list)  # by place in the stretch

    def watch(self, ue: int, column: int, threshold_db: float, samples: int) -> None:
        self.ues.add(ue)
        self._samples[ue] = samples
        self._columns[ue], self._thresholds_db[ue, 0] = column, threshold_db
        for earlier in (self._held_before, self._held_after, self._due):
            earlier.pop(ue, None)

    def clear(self, ue: int) -> None:
        self.ues.discard(ue)
        self._due.pop(ue, None)

    def begin_stretch(self) -> None:
        self._held_before, self._held_after = self._held_after, defaultdict(dict)

    def look_ahead(self, draws: Draws, snr_db: Floats, first: int, ues: list[int]) -> None:
        """`snr_db` has the shape of the draws' links, and counts from `first` on."""
        index: Any = np.array(ues) if ues[1:] else ues[0]  # a number selects without a copy
        own = draws.link(slice(first, None), index, self._columns[index])
        own_db = snr_db[own.place]
        if own.is_drawn is not None:
            own_db[~own.is_drawn] = -np.inf
        own_db = own_db.reshape(shape := (length := len(own_db), len(ues), -1))
        snr_db = own_db if self._is_of_one_cell else snr_db[first:, index].reshape(shape)
        # A byte for each sample, link after link. It holds for few links, which `find` skips to.
        all_samples = self._holds(snr_db, own_db, self._thresholds_db[index]).tobytes("F")
        due: dict[int, tuple[int, list[int]]] = {}
        stop = 0
        while (start := all_samples.find(HOLDS, stop)) >= 0:
            slot, row = divmod(link := start // length, len(ues))
            ue, start, stop = ues[row], link * length, (link + 1) * length
            before = self._held_before[ue].get(slot, 0) if ue in self._held_before else 0
            held, needed = HOLDS * before + all_samples[start:stop], self._samples[ue]
            if needed <= len(held) and (found := held.find(HOLDS * needed)) >= 0:
                place = first + found + needed - 1 - before
                if ue not in due or place < due[ue][0]:
                    due[ue] = place, [slot]
                elif place == due[ue][0]:
                    due[ue][1].append(slot)
            elif held.endswith(HOLDS):
                self._held_after[ue][slot] = len(held) - len(held.rstrip(HOLDS))
        self._due |= due
        for ue in sorted(due):
            self.firing[due[ue][0]].append(ue)

    def fire(self, draws: Draws, place: int) -> dict[int, list[int]]:
        """By UE, the columns of the cells for which its event holds. It is then no longer set."""
        fired = {}
        for ue in self.firing.pop(place):
            if ue in self._due and self._due[ue][0] == place:
                if self._is_of_one_cell:
                    fired[ue] = [self._columns.item(ue)]
                else:
                    fired[ue] = sorted(map(draws.columns_at(place, ue).item, self._due[ue][1]))
                self.clear(ue)
        return fired


class Meters:
    """Those of all the UEs that smooth with one weight."""

    def __init__(self, weight: float, draws: Draws, now: int) -> None:
        self._draws, snr = draws, draws.snr
        self._weight, self._last_db = weight, np.full(snr.shape[1:], -np.inf, np.float32)
        self._watches = {kind: Watches(kind, snr.shape[1]) for kind in (Better, Weak, Found)}
        self._new: dict[Any, set[int]] = {kind: set() for kind in self._watches}
        self.fired: dict[int, dict[Any, list[int]]] = {}  # in this superframe, by UE and kind
        self._snr_db = self._smoothed(snr, now)

    def snr_db(self, now: int, ue: int) -> Floats:
        """For each cell. It is not a copy."""
        return self._draws.by_cell(self._snr_db, (now, ue), -np.inf)

    def _smoothed(self, snr: Floats, first: int) -> Floats:
        """A link in outage has no value, and the first sample after that counts in full."""
        snr_db, last_db, weight = quickly_to_db(snr), self._last_db, self._weight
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
        self._watches[kind].watch(ue, column, threshold_db, samples)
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
            if new_draws:
                watches.begin_stretch()
            new = self._new[kind]
            if new or (new_draws and watches.ues):
                ues = sorted(watches.ues if new_draws else new)
                watches.look_ahead(self._draws, self._snr_db, now, ues)
                new.clear()
            if now in watches.firing:
                for ue, columns in watches.fire(self._draws, now).items():
                    self.fired.setdefault(ue, {})[kind] = columns
