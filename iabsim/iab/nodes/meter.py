"""A UE's smoothed measurements, and the events that wake it."""

import math

import numpy as np

from iabsim.arrays import Floats
from iabsim.errors import UsageError
from iabsim.iab.world.meters import Better, Found, Weak
from iabsim.iab.world.world import World

MOST_SAMPLES = 2**30


class Meter:
    """A UE's smoothed SNR to each cell, and the events that it watches for. `ue.meter` returns it.

    Once a superframe the meter samples each SNR in dB, and smooths it as
    `new = (1 - weight) * old + weight * sample`.
    """

    def __init__(self, world: World, ue: int, name: str, weight: float) -> None:
        if not (isinstance(weight, int | float | np.floating) and 0 < weight <= 1):
            raise UsageError(
                f"{name} asked for a meter with the weight {weight!r:.40}. Give a number above 0 "
                "and at most 1. With 1, nothing is smoothed."
            )
        self._world, self._ue, self._name = world, ue, name
        self._meters = world.meters_with(float(weight))

    def snr_db(self) -> Floats:
        """Return the smoothed SNR to each cell, by index. It is minus infinity in outage."""
        return self._meters.snr_db(self._world.now, self._ue).copy()

    def watch(self, event: Better | Weak | Found) -> None:
        """Watch for `event` from the next superframe on, as in `meter.watch(Better(cell, 3.0))`.

        It replaces any earlier event of the same kind. The event fires once, as a superframe
        starts, and wakes the UE from `until_news`. Watch again if it is to fire again.
        """
        deployment = self._world.deployment
        if not isinstance(event, Better | Weak | Found):
            raise UsageError(
                f"{self._name} watches {event!r:.40}. Give Better, Weak or Found, as in "
                "meter.watch(Found(snr_db=0))."
            )
        column = 0 if isinstance(event, Found) else deployment.column_of.get(event.cell)
        if column is None or not (math.isfinite(event[-2]) and 0 <= event.for_ms < math.inf):
            raise UsageError(
                f"{self._name} watches {event}. Give one of the cells, a finite level in dB, and "
                "a time of at least 0."
            )
        later = math.ceil(event.for_ms / deployment.scenario.control.superframe_ms - 1e-9)
        self._meters.watch(self._ue, type(event), column, event[-2], min(1 + later, MOST_SAMPLES))

    def forget(self) -> None:
        """Stop watching for all events."""
        self._meters.forget(self._ue)

    def fired(self, kind: type[Better | Weak | Found]) -> list[int]:
        """Return the cells for which an event fired in this superframe, highest SNR first.

        `kind` is the event's class, as in `meter.fired(Better)`. The list is empty if no such event
        fired, and also on a second call in the same superframe.
        """
        if not (columns := self._meters.fired.get(self._ue, {}).pop(kind, None)):
            return []
        snr_db, cells = self._meters.snr_db(self._world.now, self._ue), self._world.deployment.cells
        return [cells.item(column) for column in sorted(columns, key=snr_db.item, reverse=True)]
