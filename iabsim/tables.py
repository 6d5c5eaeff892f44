"""Tidy CSV tables."""

import csv
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from io import BytesIO, TextIOWrapper
from itertools import batched, chain
from pathlib import Path
from typing import Any, TextIO

from iabsim.errors import UsageError

Row = dict[str, Any]
CHUNK_BYTES = 65_536
ROWS_AT_ONCE = 1000
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_rows(
    file: TextIO, rows: Iterable[Mapping[str, Any]], columns: Iterable[str], **same: str
) -> None:
    """Write a header and the rows. `same` gives first columns that are alike in every row."""
    names, writer = list(columns), csv.writer(file, lineterminator="\n")
    writer.writerow([*same, *names])
    for some in batched(rows, ROWS_AT_ONCE, strict=False):
        cells = [[_as_text(text)] * len(some) for text in same.values()]
        cells += [_with_texts_kept([row.get(name) for row in some]) for name in names]
        writer.writerows(zip(*cells, strict=True))


def table_bytes(rows: list[Row], **same: str) -> bytes:
    """The content of a CSV file with every column of any row. `same` is as in `write_rows`."""
    text = TextIOWrapper(content := BytesIO(), "utf-8", newline="")
    write_rows(text, rows, dict.fromkeys(chain.from_iterable(rows)), **(same if rows else {}))
    text.flush()
    return content.getvalue()


def count_rows(path: Path) -> int:
    """Counts whole lines after the header, so a table that was cut anywhere has fewer rows."""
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


def read_table(path: Path, superframe: int | None = None) -> Iterator[Row]:
    """Rows with numbers as numbers and empty cells as None. A scheme's name is always text.

    With `superframe`, only that one's rows are parsed, which is much quicker.
    """
    header = next(lines := read_texts(path))
    parsers = [(name, str if name == "scheme" else _parse) for name in header]
    if superframe is not None:
        column, wanted = header.index("superframe"), str(superframe)
        lines = (cells for cells in lines if cells[column] == wanted)
    return (
        {name: parse(cell) for (name, parse), cell in zip(parsers, cells, strict=True)}
        for cells in lines
    )


def join_tables(parts: list[Path], joined: TextIO) -> None:
    """Write these tables one after another, under one header with all their columns. A row is
    empty in the columns that its own table lacks."""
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


def _with_texts_kept(column: list[Any]) -> list[Any]:
    """`_as_text` for each text in a column. Most columns hold only numbers, and are skipped."""
    if not any(issubclass(kind, str) for kind in set(map(type, column))):
        return column
    return [_as_text(cell) if isinstance(cell, str) else cell for cell in column]


def _as_text(value: str) -> str:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe leads it."""
    return "'" + value if value.startswith(FORMULA_STARTS) else value


def _parse(cell: str) -> int | float | str | None:
    if cell.isdecimal():
        return int(cell)
    with suppress(ValueError):
        return float(cell)
    return cell or None
