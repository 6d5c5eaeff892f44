"""Finds the header of a CSV file, and with it the separator and what each column holds."""

import csv
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn
from unicodedata import normalize

from iabsim.places.numbers import readings
from iabsim.places.source import Source, encoding_advice, what_it_seems

MAX_TITLE_LINES = 50
MAX_HEADING_LINES = 200  # the most lines of a header whose headings contain line breaks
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
LOGGERS_HEADINGS = {  # taken only in tracks, and where no column has one of the above
    "time": re.compile("(t|time|timestamp)(ms|us|ns|utc)|datetime(utc)?"),
    "ue": re.compile("(device|vehicle|person|node)(id)?"),
}
Forms = list[tuple[str, re.Pattern[str]]]


class Header(NamedTuple):
    source: Source
    first_line: int
    last_line: int
    separator: str
    headings: list[str]
    names: list[str | None]  # of HEADINGS, for each column
    passed_over: list[str]  # the lines above the data, in a file whose columns are numbered

    @property
    def offered_axes(self) -> list[tuple[str, str]]:
        return [axes for axes in (METRES, DEGREES) if {*axes} <= {*self.names}]

    def says_metres(self) -> bool:
        return "x" in self.source.columns or letters(self.headings[self.column("x")])[-1] in "ms"

    def column(self, name: str) -> int:
        key = f"{self.source.columns_key}.{name}"
        if (count := self.names.count(name)) > 1:
            self.refuse(f"the header has {count} columns for {name}.", f"Name one as {key}.")
        if not count:
            self.refuse(f"the header has no column for {name}.", f"Name it as {key}.")
        return self.names.index(name)

    def refuse(self, cause: str, fix: str) -> NoReturn:
        fix = f"{fix} {encoding_advice(''.join(self.headings))}".rstrip()
        where = f"line {self.first_line}"
        seen = ", ".join(map(reprlib.repr, self.headings[:MAX_HEADINGS_SHOWN]))
        more = " and more" if self.headings[MAX_HEADINGS_SHOWN:] else ""
        self.source.refuse(f"{cause} The headings found are {seen}{more}. {fix}", where)


def find_header(source: Source, lines: list[str], others: tuple[str, ...]) -> Header:
    """The first row that names both columns of a position."""
    kinds = set(map(type, source.columns.values()))
    if len(kinds) > 1:
        source.refuse(f"{source.columns_key} mixes headings and numbers. Give one kind.")
    rows, forms = [], [*HEADINGS.items(), *(LOGGERS_HEADINGS.items() if others else ())]
    for row in _first_rows(source, lines, SEPARATORS + " " * (int in kinds), forms):
        if row.offered_axes and int not in kinds:
            for name in source.columns:
                row.column(name)
            return row
        if row.offered_axes and _has_a_position(row):
            return _numbered(row, lines)
        rows.append(row)
    if seems := what_it_seems("".join(lines[:MAX_HEADING_LINES])):
        is_read = "tracks" in seems
        fix = "Give it as mobility.tracks." if is_read else "Convert it to CSV or GPX."
        source.refuse(f"it seems to be {seems}. {fix}")
    return _refuse_lack_of_header(source, rows, others)


def _has_a_position(row: Header) -> bool:
    return all(readings(row.headings[row.column(axis)], axis) for axis in row.offered_axes[0])


def _numbered(row: Header, lines: list[str]) -> Header:
    """Make up a header for a file that has none, and whose data begins with this row."""
    for name in row.source.columns:
        row.column(name)
    above = [f"line {n}" for n, line in enumerate(lines[: row.first_line - 1], 1) if line.strip()]
    headings = [f"column {number + 1}" for number in range(len(row.headings))]
    return row._replace(last_line=row.first_line - 1, headings=headings, passed_over=above)


def _refuse_lack_of_header(source: Source, rows: list[Header], others: tuple[str, ...]) -> NoReturn:
    fix = (
        "Name the columns x and y (in metres), or latitude and longitude, "
        + "and the column of the time and any column of the ue, " * bool(others)
        + f'as in {source.columns_key} = {{x = "EAST", y = "NORTH"}}. In a file with no header, '
        "give their numbers, from 1."
    )
    if not rows:
        source.refuse(f"no header was found in its first {MAX_TITLE_LINES + 1} lines. {fix}")
    likeliest = max(rows, key=lambda row: (sum(map(bool, row.names)), len(row.headings)))
    likeliest.refuse("no header names the position.", fix)


def reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def tidy(cells: list[str]) -> list[str]:
    """Normalise the cells. This follows splitting, or a full-width comma would split a name."""
    return [normalize("NFKC", cell).strip() for cell in cells]


def _first_rows(
    source: Source, lines: list[str], separators: str, forms: Forms
) -> Iterator[Header]:
    """The row that begins at each line, under each separator. A quoted cell may span lines."""
    for start in range(min(len(lines), MAX_TITLE_LINES + 1)):
        for separator in separators:
            nearby = (
                line[:MAX_LINE_CHARACTERS] for line in lines[start : start + MAX_HEADING_LINES]
            )
            rows, cells = reader(nearby, separator, strict=False), []
            with suppress(csv.Error):  # a title's stray quote, or a cell too long for a heading
                cells = tidy(next(rows))
            if any(cells):
                names = _column_names(cells, source.columns, forms)
                yield Header(source, start + 1, start + rows.line_num, separator, cells, names, [])


def letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _plain(heading: str) -> str:
    return letters(normalize("NFKC", heading)) or heading  # a heading may be all punctuation


def _column_names(
    headings: list[str], named: Mapping[str, str | int], forms: Forms
) -> list[str | None]:
    """What each column holds, as the scenario names it or as its heading suggests.

    If the scenario names columns in metres, none in degrees are guessed, and the other way round.
    """
    given = {_plain(str(column)): name for name, column in named.items()}
    if int in map(type, named.values()):
        return [given.get(str(number + 1)) for number in range(len(headings))]
    plain, settled = [*map(_plain, headings)], {*named}
    names = [*map(given.get, plain)]
    for axes, other_axes in ((METRES, DEGREES), (DEGREES, METRES)):
        settled.update(other_axes if named.keys() & axes else ())
    for name, form in forms:
        if name not in settled and name not in names:
            names = [
                old or (form.fullmatch(p) and name) for old, p in zip(names, plain, strict=True)
            ]
    return names
