"""Finds the header of a CSV file, and with it the separator and what each column holds."""

import csv
import re
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn
from unicodedata import normalize

from iabsim.places.source import Source, encoding_advice

MAX_TITLE_LINES = 50
MAX_HEADING_LINES = 200  # that the line breaks within headings can spread a header over
MAX_LINE_CHARACTERS = 100_000
MAX_HEADINGS_SHOWN = 20
SEPARATORS = ",;\t|\N{FULLWIDTH COMMA}\N{FULLWIDTH SEMICOLON}"
METRES, DEGREES = ("x", "y"), ("longitude", "latitude")
HEADINGS = {  # matched in lower case, without spaces or punctuation
    "x": re.compile("(x|east|easting)(m|metres|meters)?"),
    "y": re.compile("(y|north|northing)(m|metres|meters)?"),
    "latitude": re.compile("(lat|latitude)(deg|degrees)?"),
    "longitude": re.compile("(lon|lng|long|longitude)(deg|degrees)?"),
    "time": re.compile("(t|time|timestamp)(s|sec|seconds)?"),
    "date": re.compile("date|day"),
    "ue": re.compile("(ue|user|track)(id)?"),
}
MEANINGS = {"ue": "which UE a row belongs to", "time": "seconds, clock times or ISO 8601 dates"}


class Header(NamedTuple):
    source: Source
    first_line: int
    last_line: int
    separator: str
    headings: list[str]
    names: list[str | None]  # of HEADINGS, for each column

    @property
    def offered_axes(self) -> list[tuple[str, str]]:
        return [axes for axes in (METRES, DEGREES) if {*axes} <= {*self.names}]

    def says_metres(self) -> bool:
        return _letters(self.headings[self.column("x")])[-1] in "ms"

    def column(self, name: str) -> int:
        if (count := self.names.count(name)) > 1:
            self.refuse(f"the header has {count} columns for {name}.", "Give it exactly one.")
        if not count:
            self.refuse(
                f"the header has no column for {name}.",
                f"Head one column {name}, for {MEANINGS[name]}.",
            )
        return self.names.index(name)

    def refuse(self, cause: str, fix: str) -> NoReturn:
        fix = f"{fix} {encoding_advice(''.join(self.headings))}".rstrip()
        where = f"line {self.first_line}"
        seen = ", ".join(map(reprlib.repr, self.headings[:MAX_HEADINGS_SHOWN]))
        more = " and more" if self.headings[MAX_HEADINGS_SHOWN:] else ""
        self.source.refuse(f"{cause} The headings found are {seen}{more}. {fix}", where)


def find_header(source: Source, lines: list[str], others: tuple[str, ...]) -> Header:
    """The first row that names both columns of a position."""
    rows = []
    for row in _first_rows(source, lines):
        if row.offered_axes:
            return row
        rows.append(row)
    return _refuse_lack_of_header(source, rows, others)


def _refuse_lack_of_header(source: Source, rows: list[Header], others: tuple[str, ...]) -> NoReturn:
    fix = "Give it a header, with the columns x and y (in metres), or latitude and longitude."
    if others:
        fix += f" It also needs {' and '.join(others)}."
    if not rows:
        source.refuse(f"no header was found in its first {MAX_TITLE_LINES + 1} lines. {fix}")
    likeliest = max(rows, key=lambda row: (sum(map(bool, row.names)), len(row.headings)))
    likeliest.refuse("no header names the position.", fix)


def reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def tidy(cells: list[str]) -> list[str]:
    """After splitting, since a full-width comma within a name would otherwise split it."""
    return [normalize("NFKC", cell).strip() for cell in cells]


def _first_rows(source: Source, lines: list[str]) -> Iterator[Header]:
    """The row that begins at each line, under each separator. A quoted cell may span lines."""
    for start in range(min(len(lines), MAX_TITLE_LINES + 1)):
        for separator in SEPARATORS:
            nearby = (
                line[:MAX_LINE_CHARACTERS] for line in lines[start : start + MAX_HEADING_LINES]
            )
            rows, cells = reader(nearby, separator, strict=False), []
            with suppress(csv.Error):  # a title's stray quote, or a cell too long for a heading
                cells = tidy(next(rows))
            if any(cells):
                names = [_column_name(heading) for heading in cells]
                yield Header(source, start + 1, start + rows.line_num, separator, cells, names)


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _column_name(heading: str) -> str | None:
    letters = _letters(heading)
    return next((name for name, form in HEADINGS.items() if form.fullmatch(letters)), None)
