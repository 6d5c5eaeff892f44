"""Tidy CSV tables."""

import csv
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from io import StringIO
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from iabsim.errors import UsageError

Row = dict[str, Any]
CHUNK_BYTES = 65_536


def write_rows(file: TextIO, rows: Iterable[Mapping[str, Any]], columns: Iterable[str]) -> None:
    names, writer = list(columns), csv.writer(file, lineterminator="\n")
    writer.writerow(names)
    writer.writerows(
        [_as_text(cell) if isinstance(cell, str) else cell for cell in map(row.get, names)]
        for row in rows
    )


def table_bytes(rows: list[Row]) -> bytes:
    write_rows(text := StringIO(), rows, dict.fromkeys(chain.from_iterable(rows)))
    return text.getvalue().encode()


def count_rows(path: Path) -> int:
    """Whole lines after the header, so a table that was cut anywhere has fewer than before."""
    with path.open("rb") as file:
        return sum(chunk.count(b"\n") for chunk in iter(lambda: file.read(CHUNK_BYTES), b"")) - 1


def require_rows(path: Path, expected: int) -> None:
    if not path.is_file():
        raise damaged(path, "is missing")
    if (found := count_rows(path)) != expected:
        raise damaged(path, f"has {max(found, 0):,} whole rows, and should have {expected:,}")


def read_texts(path: Path) -> Iterator[list[str]]:
    """The header and then each row, as text."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = csv.reader(file)
            if not (header := next(lines, None)):
                raise damaged(path, "is empty")
            yield header
            for cells in lines:
                if len(cells) != len(header):
                    raise damaged(path, f"is cut or damaged in line {lines.line_num:,}")
                yield cells
    except FileNotFoundError:
        raise damaged(path, "is missing") from None
    except (UnicodeDecodeError, csv.Error) as error:
        raise damaged(path, f"is damaged ({error})") from None


def read_table(path: Path) -> Iterator[Row]:
    """Rows with numbers as numbers and empty cells as None. A scheme's name is always text."""
    lines = read_texts(path)
    parsers = [(name, str if name == "scheme" else _parse) for name in next(lines)]
    return (
        {name: parse(cell) for (name, parse), cell in zip(parsers, cells, strict=True)}
        for cells in lines
    )


def join_tables(parts: list[Path], joined: TextIO) -> None:
    """One after another, with every column of any part. A part's rows are empty in the others."""
    with ExitStack() as stack:
        files = [stack.enter_context(part.open(encoding="utf-8", newline="")) for part in parts]
        readers = [csv.DictReader(file) for file in files]
        columns = list(dict.fromkeys(name for rows in readers for name in rows.fieldnames or ()))
        writer = csv.DictWriter(joined, columns, lineterminator="\n")
        writer.writeheader()
        for file, rows in zip(files, readers, strict=True):
            if rows.fieldnames == columns:
                shutil.copyfileobj(file, joined)  # many times faster
            else:
                writer.writerows(rows)


def damaged(path: Path, fault: str) -> UsageError:
    return UsageError(f"{path} {fault}. Restore the file, or run again into a new folder.")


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
