"""CSV files as spreadsheets save them: finds the header and the separator, and reads columns."""

import csv
import re
import reprlib
from collections.abc import Iterator
from functools import cached_property
from io import StringIO
from itertools import islice
from unicodedata import normalize

import numpy as np

from iabsim.iab.sites.numbers import readings
from iabsim.iab.sites.source import Positions, Source

MAX_TITLE_LINES = 50
MAX_LINE_CHARACTERS = 100_000
MAX_MAGNITUDE = 1e11
SEPARATORS = ",;\t|"
USUAL_MARKS = {",": ".", ";": ",", "\t": ".", "|": "."}
METRES, DEGREES = ("x", "y"), ("longitude", "latitude")
SUMMARY_LABEL = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
HEADINGS = {  # matched in lower case, without spaces or punctuation
    "x": re.compile("(x|east|easting)(m|metres|meters)?"),
    "y": re.compile("(y|north|northing)(m|metres|meters)?"),
    "latitude": re.compile("(lat|latitude)(deg|degrees)?"),
    "longitude": re.compile("(lon|lng|long|longitude)(deg|degrees)?"),
    "time": re.compile("(t|time|timestamp)(s|sec|seconds)?"),
    "ue": re.compile("(ue|user|track)(id)?"),
}


class Table:
    """The rows that have a position, as the text of the columns that matter.

    `prefer_degrees` settles a file that has both kinds of position; None refuses such a file.
    """

    def __init__(self, source: Source, others: tuple[str, ...], prefer_degrees: bool | None):
        self.source = source
        self._lines = StringIO(normalize("NFKC", source.text()))
        self._find_header(others)
        self.axes = self._choose_axes(prefer_degrees)
        self.cells: dict[str, list[str]] = {name: [] for name in (*self.axes, *others)}
        self.places: list[str] = []
        self.blank: list[str] = []
        columns = {name: self._column(name) for name in self.cells}
        for place, row in self._rows():
            if not any(row[columns[axis]] for axis in self.axes):
                self.blank.append(place)
            else:
                self.places.append(place)
                for name, column in columns.items():
                    if not row[column]:
                        source.refuse(f"{name} is empty. Fill it in, or delete the row.", place)
                    self.cells[name].append(row[column])
            source.check_count(len(self.places) + len(self.blank))

    def positions(self) -> Positions:
        east_north = np.column_stack([self.numbers(axis) for axis in self.axes])
        return Positions(self.source, east_north, self.axes == DEGREES, self.places, self.blank)

    def numbers(self, name: str) -> list[float]:
        values = []
        for place, text, by_mark in zip(
            self.places, self.cells[name], self._readings[name], strict=True
        ):
            choices = set(by_mark.values())
            if len(choices) > 1 and self._decimal_mark in by_mark:
                is_usual = self._marks_shown or self._decimal_mark in text
                choices = {by_mark[self._decimal_mark]} if is_usual else choices
            if len(choices) > 1:
                self.source.refuse(
                    f"{name} is {text}, which could mean {min(choices):g} or {max(choices):g}. "
                    "Write it without a thousands separator, or with another number of decimals.",
                    place,
                )
            if not choices or abs(value := choices.pop()) > MAX_MAGNITUDE:
                unit = "decimal degrees" if name in DEGREES else "metres"
                self.source.refuse(
                    f"{name} is {reprlib.repr(text)}. Write a number of "
                    f"{'seconds' if name == 'time' else unit}, or delete the row.",
                    place,
                )
            values.append(value)
        return values

    @cached_property
    def _readings(self) -> dict[str, list[dict[str, float]]]:
        numeric = (name for name in self.cells if name != "ue")
        return {name: [readings(text, name) for text in self.cells[name]] for name in numeric}

    @cached_property
    def _marks_shown(self) -> set[str]:
        """The decimal marks of the numbers that can be read in only one way."""
        cells = (by_mark for column in self._readings.values() for by_mark in column)
        return {mark for by_mark in cells if len(by_mark) == 1 for mark in by_mark}

    @cached_property
    def _decimal_mark(self) -> str:
        """Empty if the file uses both."""
        marks = self._marks_shown or {USUAL_MARKS[self._separator]}
        return min(marks) if len(marks) == 1 else ""

    def _find_header(self, others: tuple[str, ...]) -> None:
        needed = f"{''.join(f'{name}, ' for name in others)}x and y (in metres), or latitude and "
        fix = f"Save it as UTF-8 CSV, with a header that names {needed}longitude."
        nearest_miss = ""
        for number, line in enumerate(islice(self._lines, MAX_TITLE_LINES + 1), 1):
            for separator in SEPARATORS:
                header = next(csv.reader([line[:MAX_LINE_CHARACTERS]], delimiter=separator), [])
                names = [_column_name(heading) for heading in header]
                if {*METRES} <= {*names} or {*DEGREES} <= {*names}:
                    self._header_line, self._separator = number, separator
                    self._header, self._names = [heading.strip() for heading in header], names
                    return
                if any(names) and not nearest_miss:
                    nearest_miss = f"line {number}"
        if nearest_miss:
            self.source.refuse(f"the header lacks a column of the position. {fix}", nearest_miss)
        self.source.refuse(f"no header was found. {fix}", f"lines 1 to {MAX_TITLE_LINES + 1}")

    def _choose_axes(self, prefer_degrees: bool | None) -> tuple[str, str]:
        offered = [axes for axes in (METRES, DEGREES) if {*axes} <= {*self._names}]
        if len(offered) == 1:
            return offered[0]
        if prefer_degrees is None:
            self.source.refuse(
                "it has both metres and degrees. Choose by placing the MBS in one of them: set "
                "topology.mbs_x_m and mbs_y_m, or topology.mbs_latitude_deg and mbs_longitude_deg.",
                f"line {self._header_line}",
            )
        return DEGREES if prefer_degrees else METRES

    def _column(self, name: str) -> int:
        if (count := self._names.count(name)) != 1:
            self.source.refuse(
                f"the header has {count or 'no'} columns for {name}. Give it exactly one.",
                f"line {self._header_line}",
            )
        return self._names.index(name)

    def _rows(self) -> Iterator[tuple[str, list[str]]]:
        """Each as wide as the header. Blank rows, comments and repeated headers hold no data."""
        separator, width = self._separator, len(self._header)
        reader = csv.reader(self._lines, delimiter=separator, skipinitialspace=True, strict=True)
        place = f"line {self._header_line + 1}"
        try:
            for cells in reader:
                row = [cell.strip() for cell in cells]
                is_comment = row and row[0].startswith("#") and not any(row[1:])
                if any(row[width:]):
                    self.source.refuse(
                        f"it has {len(row)} values under {width} headings. If numbers have "
                        "decimal commas, separate the columns with semicolons.",
                        place,
                    )
                if SUMMARY_LABEL.fullmatch(label := next(filter(None, row), "")):
                    self.source.refuse(
                        f"'{label}' looks like a summary of other rows. Delete or rename it.", place
                    )
                if any(row) and not is_comment and row != self._header:
                    yield place, row + [""] * (width - len(row))
                place = f"line {self._header_line + reader.line_num + 1}"
        except csv.Error as error:
            self.source.refuse(f"the row cannot be read ({error}). Check its quotes.", place)


def _column_name(heading: str) -> str | None:
    letters = re.sub(r"[\W_]", "", heading.lower())
    return next((name for name, form in HEADINGS.items() if form.fullmatch(letters)), None)
