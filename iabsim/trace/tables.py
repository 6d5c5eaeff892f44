"""Tidy CSV tables."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

Row = dict[str, Any]


def write_rows(file: TextIO, rows: Iterable[Mapping[str, Any]], columns: Iterable[str]) -> None:
    writer = csv.DictWriter(file, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _as_text(value) for name, value in row.items()} for row in rows)


def write_table(path: Path, rows: list[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, rows, dict.fromkeys(name for row in rows for name in row))


def read_table(path: Path) -> Iterator[Row]:
    """Rows with numbers as numbers and empty cells as None."""
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield {name: _parse(cell) for name, cell in row.items()}


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value
    return value


def _parse(cell: str) -> int | float | str | None:
    if cell.isdecimal():
        return int(cell)
    with suppress(ValueError):
        return float(cell)
    return cell or None
