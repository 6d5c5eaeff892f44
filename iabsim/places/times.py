"""The time of each row of a track file, in seconds from any origin."""

import re
import reprlib
from datetime import UTC, date, datetime
from typing import NoReturn

import numpy as np

from iabsim.arrays import Floats
from iabsim.places.source import encoding_advice
from iabsim.places.table import Table

DAY_S = 86_400
CLOCK = re.compile(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
ANY_DATE = re.compile(r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{1,4}")
FORMS = (
    "Write every time in one way: as seconds, as 09:30:15, or as 2024-05-17T09:30:15, with or "
    "without a zone throughout."
)


def times_s(table: Table) -> Floats:
    """The first row decides whether times are seconds, clock times or ISO 8601 dates."""
    first = table.cells["time"][0]
    if ISO_DATE.match(first):
        return _moments_s(table)
    if CLOCK.fullmatch(first):
        of_day_s = _clock_times_s(table)
        if (dates := _differing_dates(table)) is not None:
            return of_day_s + DAY_S * _day_numbers(table, dates)
        _refuse_midnight(table, of_day_s)
        return of_day_s
    seconds = np.array(table.numbers("time"))
    if seconds.max() <= DAY_S and _differing_dates(table) is not None:
        table.header.refuse(
            "the rows have several dates, and time may or may not start again on each.",
            "If it does, write it as 09:30:15. If it runs on, delete the dates.",
        )
    return seconds


def _refuse_time(table: Table, row: int) -> NoReturn:
    text, place = table.cells["time"][row], table.places[row]
    table.source.refuse(f"time is {reprlib.repr(text)}. {encoding_advice(text) or FORMS}", place)


def _moments_s(table: Table) -> Floats:
    moments: list[datetime] = []
    for row, text in enumerate(table.cells["time"]):
        try:
            moments.append(datetime.fromisoformat(text))
        except ValueError:
            _refuse_time(table, row)
        if bool(moments[-1].tzinfo) != bool(moments[0].tzinfo):
            _refuse_time(table, row)
    return np.array([moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in moments])


def _clock_times_s(table: Table) -> Floats:
    parts = []
    for row, text in enumerate(table.cells["time"]):
        if not (clock := CLOCK.fullmatch(text)):
            _refuse_time(table, row)
        parts.append([float(part.replace(",", ".")) for part in clock.groups()])
    return np.array(parts) @ [3600, 60, 1]


def _differing_dates(table: Table) -> list[str] | None:
    """The date column, if it matters. Dates under another heading might be the rows' own."""
    header = table.header
    if "date" in header.names:
        dates = table.texts(header.column("date"))
        return dates if len(set(dates)) > 1 else None
    for column, heading in enumerate(header.headings):
        texts = table.texts(column)
        if not header.names[column] and ANY_DATE.fullmatch(texts[0]) and len(set(texts)) > 1:
            header.refuse(
                f"the column {reprlib.repr(heading)} holds several dates.",
                "Head it date if they belong to the times, or else delete it.",
            )
    return None


def _day_numbers(table: Table, dates: list[str]) -> Floats:
    days = []
    for place, text in zip(table.places, dates, strict=True):
        try:
            days.append(date.fromisoformat(text).toordinal())
        except ValueError:
            table.source.refuse(f"date is {reprlib.repr(text)}. Write it as 2024-05-17.", place)
    return np.array(days, float) - min(days)


def _refuse_midnight(table: Table, of_day_s: Floats) -> None:
    """Midnight shows as half a day without any row, or as a UE's clock going back by as much."""
    in_time, by_ue = np.argsort(of_day_s), np.argsort(table.cells["ue"], kind="stable")
    ues = np.array(table.cells["ue"])[by_ue]
    goes_back = (np.diff(of_day_s[by_ue]) < -DAY_S / 2) & (ues[1:] == ues[:-1])
    for order, jumps in ((by_ue, goes_back), (in_time, np.diff(of_day_s[in_time]) > DAY_S / 2)):
        for step in np.flatnonzero(jumps):
            early, late = sorted(order[step : step + 2], key=of_day_s.__getitem__)
            table.source.refuse(
                f"time is {table.cells['time'][early]} here and {table.cells['time'][late]} in "
                f"{table.places[late]}, so the tracks may pass midnight. Add a column headed date, "
                "with dates such as 2024-05-17.",
                table.places[early],
            )
