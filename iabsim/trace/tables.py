"""Tidy CSV tables."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

Row = dict[str, Any]


def write_rows(file: TextIO, rows: Iterable[Mapping[str, Any]], columns: Iterable[str]) -> None:
    names, writer = list(columns), csv.writer(file, lineterminator="\n")
    writer.writerow(names)
    writer.writerows(
        [_as_text(cell) if isinstance(cell, str) else cell for cell in map(row.get, names)]
        for row in rows
    )


def write_table(path: Path, rows: list[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, rows, dict.fromkeys(chain.from_iterable(rows)))


def read_table(path: Path) -> Iterator[Row]:
    """Rows with numbers as numbers and empty cells as None."""
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield {name: _parse(cell) for name, cell in row.items()}


def _as_text(value: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value
    return value


def _parse(cell: str) -> int | float | str | None:
    if cell.isdecimal():
        return int(cell)
    with suppress(ValueError):
        return float(cell)
    return cell or None
