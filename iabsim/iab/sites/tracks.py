"""From the rows of a CSV file to a path for each UE."""

import re
import reprlib
from collections import defaultdict
from datetime import UTC, datetime

import numpy as np

from iabsim.iab.sites.table import Table
from iabsim.radio.units import Floats

CLOCK = re.compile(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
DATE = re.compile(r"\d{4}-\d\d-\d\d")


def paths_of(table: Table, xy_m: Floats) -> list[Floats]:
    """Rows of (time_s, x_m, y_m), in the order of the UEs' names. The earliest time becomes 0."""
    times_s = np.array(_times_s(table))
    waypoints = np.column_stack([(times_s - times_s.min()).round(6), xy_m])
    rows_by_ue = defaultdict(list)
    for row in np.argsort(times_s, kind="stable").tolist():
        rows_by_ue[table.cells["ue"][row].casefold()].append(row)
    paths = []
    for ue in sorted(rows_by_ue, key=_in_counting_order):
        rows = rows_by_ue[ue]
        steps = np.diff(waypoints[rows], axis=0)
        for step in np.flatnonzero((steps[:, 0] == 0) & steps.any(1)):
            table.source.refuse(
                f"UE {reprlib.repr(ue)} is somewhere else at the same time in "
                f"{table.places[rows[step]]}. Delete one of the two rows.",
                table.places[rows[step + 1]],
            )
        paths.append(waypoints[rows][np.append(True, steps.any(1))])
    return paths


def _in_counting_order(name: str) -> tuple[str, str]:
    """ue2 comes before ue10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def _times_s(table: Table) -> list[float]:
    """The first row decides whether times are seconds, clock times or ISO 8601 dates."""
    texts = table.cells["time"]
    is_clock = bool(CLOCK.fullmatch(texts[0]))
    if not (is_clock or DATE.match(texts[0])):
        return table.numbers("time")
    times_s, zoned = [], set()
    for place, text in zip(table.places, texts, strict=True):
        try:
            if is_clock and (clock := CLOCK.fullmatch(text)):
                hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups())
                times_s.append(3600 * hours + 60 * minutes + seconds)
                continue
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = None
        zoned.add(bool(moment and moment.tzinfo))
        if moment is None or is_clock or len(zoned) > 1:
            table.source.refuse(
                f"time is {reprlib.repr(text)}. Write every time in one way: as seconds, as "
                "09:30:15, or as 2024-05-17T09:30:15, with or without a zone throughout.",
                place,
            )
        times_s.append(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return times_s
