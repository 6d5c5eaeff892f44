"""CSV files as spreadsheets save them: the columns that matter, as text and as numbers."""

import reprlib
from functools import cached_property
from io import StringIO

import numpy as np

from iabsim.places.header import DEGREES, METRES, find_header
from iabsim.places.numbers import readings
from iabsim.places.rows import data_rows
from iabsim.places.source import Positions, Source, encoding_advice

MAX_MAGNITUDE = 1e11
ADVICE = {
    "time": "Write seconds (not milliseconds), 09:30:15 or 2024-05-17T09:30:15",
    **dict.fromkeys(METRES, "Write a number of metres"),
    **dict.fromkeys(DEGREES, "Write a number of decimal degrees"),
}


class Table:
    """The rows that have a position, as the text of the columns that matter.

    `prefer_degrees` settles a file that has both kinds of position; None refuses such a file.
    """

    def __init__(self, source: Source, others: tuple[str, ...], prefer_degrees: bool | None):
        self.source = source
        lines = StringIO(source.text()).readlines()
        self.header = find_header(source, lines, others)
        self.axes = self._choose_axes(prefer_degrees)
        columns = {name: self.header.column(name) for name in (*self.axes, *others)}
        rows, self._commented = data_rows(self.header, lines)
        self._rows: list[list[str]] = []
        self.places: list[str] = []
        self._blank: list[str] = []
        for place, cells in rows:
            if not any(cells[columns[axis]] for axis in self.axes):
                self._blank.append(place)
                continue
            for name, column in columns.items():
                if not cells[column]:
                    source.refuse(f"{name} is empty. Fill it in, or delete the row.", place)
            self._rows.append(cells)
            self.places.append(place)
        self.cells = {name: self.texts(column) for name, column in columns.items()}

    def texts(self, column: int) -> list[str]:
        return [cells[column] for cells in self._rows]

    def positions(self) -> Positions:
        east_north = np.column_stack([self.numbers(axis) for axis in self.axes])
        left_out = {"without a position": self._blank, "commented out": self._commented}
        in_degrees = self.axes == DEGREES
        says_metres = not in_degrees and self.header.says_metres()
        return Positions(self.source, east_north, in_degrees, self.places, left_out, says_metres)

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
                fix = encoding_advice(text) or f"{ADVICE[name]}, or delete the row."
                self.source.refuse(f"{name} is {reprlib.repr(text)}. {fix}", place)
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
        marks = self._marks_shown or {"," if self.header.separator == ";" else "."}
        return min(marks) if len(marks) == 1 else ""

    def _choose_axes(self, prefer_degrees: bool | None) -> tuple[str, str]:
        if len(offered := self.header.offered_axes) == 1:
            return offered[0]
        if prefer_degrees is None:
            self.source.refuse(
                "it has both metres and degrees. Choose by placing the MBS in one of them: set "
                "topology.mbs_x_m and mbs_y_m, or topology.mbs_latitude_deg and mbs_longitude_deg.",
                f"line {self.header.first_line}",
            )
        return DEGREES if prefer_degrees else METRES
