"""The time of each row of a track file, in seconds from any origin."""

import re
import reprlib
from datetime import UTC, date, datetime
from typing import NamedTuple, NoReturn

import numpy as np

from iabsim.arrays import Floats
from iabsim.places.cells import Cells
from iabsim.places.header import letters
from iabsim.places.source import encoding_advice
from iabsim.places.table import Table

DAY_S = 86_400
CLOCK = re.compile(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")
UNITS_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "days": DAY_S}
UNIT_IN_HEADING = re.compile("(?:t|time|timestamp)(ms|us|ns)")
UNIX_TIMES_S = (9e8, 4.2e9)  # the years 1998 to 2103
MAX_TIME_S = 1e11
FORMS = (
    "Write every time in one way: as seconds, as 09:30:15, or as 2024-05-17T09:30:15, with or "
    "without a zone throughout. Or set mobility.time_format."
)


class Clock(NamedTuple):
    """How the scenario says that times are written."""

    unit: str | None = None
    format: str | None = None


def times_s(cells: Cells, clock: Clock, notes: list[str]) -> Floats:
    """Unless `clock` says, the first row decides between numbers, clock times and ISO 8601."""
    first = "" if clock.unit else cells.texts["time"][0]
    if clock.format or ISO_DATE.match(first):
        return _moments_s(cells, clock.format)
    if CLOCK.fullmatch(first):
        of_day_s = _clock_times_s(cells)
        if (dates := cells.differing_dates()) is not None:
            return of_day_s + DAY_S * _day_numbers(cells, dates)
        _refuse_midnight(cells, of_day_s)
        return of_day_s
    numbers = np.array(cells.numbers("time"))
    seconds = numbers * UNITS_S[clock.unit or _evident_unit(cells, numbers, notes)]
    if (too_large := np.abs(seconds) > MAX_TIME_S).any():
        row = int(too_large.argmax())
        text = reprlib.repr(cells.texts["time"][row])
        cells.source.refuse(f"time is {text}. Check mobility.time_unit.", cells.places[row])
    if not clock.unit and seconds.max() <= DAY_S and cells.differing_dates() is not None:
        cells.source.refuse(
            "the rows have several dates, and it is unclear whether time starts again on each. If "
            "it does, write it as 09:30:15. If it keeps counting, set mobility.time_unit."
        )
    return seconds


def _evident_unit(cells: Cells, numbers: Floats, notes: list[str]) -> str:
    """The unit that the heading names; or one that makes these recent Unix times; or seconds."""
    heading = cells.header.headings[cells.header.column("time")] if isinstance(cells, Table) else ""
    if found := UNIT_IN_HEADING.fullmatch(letters(heading)):
        return found[1]
    for unit in ("ms", "us", "ns"):
        if UNIX_TIMES_S[0] < numbers.min() * UNITS_S[unit] < UNIX_TIMES_S[1]:
            notes.append(f"with Unix times in {unit}")
            return unit
    return "s"


def _refuse_time(cells: Cells, row: int) -> NoReturn:
    text, place = cells.texts["time"][row], cells.places[row]
    cells.source.refuse(f"time is {reprlib.repr(text)}. {encoding_advice(text) or FORMS}", place)


def _moments_s(cells: Cells, form: str | None) -> Floats:
    """Parse dates with times. Under `form`, any column of dates is joined to the times."""
    moments: list[datetime] = []
    dates = cells.dates() if form else None
    for row, text in enumerate(cells.texts["time"]):
        text = f"{dates[row]} {text}" if dates else text
        try:
            iso_text = text.replace("/", "-").replace(" UTC", "Z")
            moments.append(
                datetime.strptime(text, form) if form else datetime.fromisoformat(iso_text)
            )
        except ValueError, re.error:
            if form:
                cause = f"{text!r:.60} does not fit mobility.time_format. Correct one of them."
                cells.source.refuse(f"the time {cause}", cells.places[row])
            _refuse_time(cells, row)
        if bool(moments[-1].tzinfo) != bool(moments[0].tzinfo):
            _refuse_time(cells, row)
    seconds = np.array([one.replace(tzinfo=one.tzinfo or UTC).timestamp() for one in moments])
    if form and not re.search("%[djcx]", form):
        _refuse_midnight(cells, seconds)
    return seconds


def _clock_times_s(cells: Cells) -> Floats:
    parts = []
    for row, text in enumerate(cells.texts["time"]):
        if not (clock := CLOCK.fullmatch(text)):
            _refuse_time(cells, row)
        parts.append([float(part.replace(",", ".")) for part in clock.groups()])
    return np.array(parts) @ [3600, 60, 1]


def _day_numbers(cells: Cells, dates: list[str]) -> Floats:
    days = []
    for place, text in zip(cells.places, dates, strict=True):
        try:
            days.append(date.fromisoformat(text.replace("/", "-")).toordinal())
        except ValueError:
            cells.source.refuse(
                f"date is {reprlib.repr(text)}. Write it as 2024-05-17, or set "
                "mobility.time_format.",
                place,
            )
    return np.array(days, float) - min(days)


def _refuse_midnight(cells: Cells, of_day_s: Floats) -> None:
    """Refuse times of day that may pass midnight.

    That shows as half a day without any row, or as a UE's clock going back by half a day.
    """
    numbers: dict[str, int] = {}
    names = cells.texts.get("ue", [""] * len(of_day_s))
    ues = np.array([numbers.setdefault(name, len(numbers)) for name in names])
    in_time, by_ue = np.argsort(of_day_s), np.argsort(ues, kind="stable")
    ues = ues[by_ue]
    goes_back = (np.diff(of_day_s[by_ue]) < -DAY_S / 2) & (ues[1:] == ues[:-1])
    for order, jumps in ((by_ue, goes_back), (in_time, np.diff(of_day_s[in_time]) > DAY_S / 2)):
        for step in np.flatnonzero(jumps):
            early, late = sorted(order[step : step + 2], key=of_day_s.__getitem__)
            cells.source.refuse(
                f"time is {cells.texts['time'][early]} here and {cells.texts['time'][late]} in "
                f"{cells.places[late]}, so the tracks may pass midnight. Add a column headed date, "
                "with dates such as 2024-05-17.",
                cells.places[early],
            )
