"""The columns that matter in a file of any format, as text and as numbers."""

import reprlib
from functools import cached_property

import numpy as np

from iabsim.places.header import DEGREES, METRES
from iabsim.places.numbers import readings
from iabsim.places.source import Positions, Source, encoding_advice

MAX_MAGNITUDES = {"time": 1e20} | dict.fromkeys((*METRES, *DEGREES), 1e11)
ADVICE = {
    "time": "Write a number, 09:30:15 or 2024-05-17T09:30:15, set mobility.time_format",
    **dict.fromkeys(METRES, "Write a number of metres"),
    **dict.fromkeys(DEGREES, "Write a number of decimal degrees"),
}


class Cells:
    """`texts` has a list for each column, by its name in header.HEADINGS."""

    usual_mark = "."  # the decimal mark, where no number shows which it is
    says_metres = False

    def __init__(
        self,
        source: Source,
        texts: dict[str, list[str]],
        places: list[str],
        left_out: dict[str, list[str]],
    ) -> None:
        self.source, self.texts, self.places, self.left_out = source, texts, places, left_out

    def positions(self) -> Positions:
        in_degrees = DEGREES[0] in self.texts
        east_north = np.column_stack([*map(self.numbers, DEGREES if in_degrees else METRES)])
        where = (self.places, self.left_out)
        return Positions(self.source, east_north, in_degrees, *where, self.says_metres)

    def dates(self) -> list[str] | None:
        return None

    def differing_dates(self) -> list[str] | None:
        """The date of each row, if there are several."""
        return None

    def numbers(self, name: str) -> list[float]:
        values = []
        for place, text, by_mark in zip(
            self.places, self.texts[name], self._readings[name], strict=True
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
            if not choices or abs(value := choices.pop()) > MAX_MAGNITUDES[name]:
                fix = encoding_advice(text) or f"{ADVICE[name]}, or delete the row."
                self.source.refuse(f"{name} is {reprlib.repr(text)}. {fix}", place)
            values.append(value)
        return values

    @cached_property
    def _readings(self) -> dict[str, list[dict[str, float]]]:
        numeric = (name for name in self.texts if name in MAX_MAGNITUDES)
        return {name: [readings(text, name) for text in self.texts[name]] for name in numeric}

    @cached_property
    def _marks_shown(self) -> set[str]:
        """The decimal marks of the numbers that can be read in only one way."""
        cells = (by_mark for column in self._readings.values() for by_mark in column)
        return {mark for by_mark in cells if len(by_mark) == 1 for mark in by_mark}

    @cached_property
    def _decimal_mark(self) -> str:
        """The file's decimal mark, or an empty text if it uses both the point and the comma."""
        marks = self._marks_shown or {self.usual_mark}
        return min(marks) if len(marks) == 1 else ""
