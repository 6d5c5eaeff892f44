"""The rows below a CSV file's header, without those that hold no data."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from iabsim.places.header import Header, reader, tidy

COMMENT = re.compile(r"//|%|#(?!N/A$|[A-Z/0]+[!?]$|##+$)")  # not a spreadsheet's #N/A or #REF!
NUMBERED = re.compile(r"#\d")
NUMBER = re.compile(r"[-+.,]*\d")
SUMMARY_LABEL = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)


class Row(NamedTuple):
    place: str
    cells: list[str]


def data_rows(header: Header, lines: list[str]) -> tuple[list[Row], list[str]]:
    """The rows, padded to the header's width; and where rows are commented out."""
    rows = list(_rows(header, lines))
    plain_labels = [row.cells[0] for row in rows if not COMMENT.match(row.cells[0])]
    are_numbers = any(map(NUMBER.match, plain_labels))

    def is_comment(label: str) -> bool:
        """`#2` counts as a name, unless the other rows begin with plain numbers."""
        is_name = not plain_labels or (NUMBERED.match(label) and not are_numbers)
        return bool(COMMENT.match(label)) and not is_name

    width = len(header.headings)
    commented = [place for place, cells in rows if is_comment(cells[0]) and len(cells) >= width]
    rows = [row for row in rows if not is_comment(row.cells[0])]
    _check_shapes(header, rows)
    return [Row(place, cells + [""] * (width - len(cells))) for place, cells in rows], commented


def _rows(header: Header, lines: list[str]) -> Iterator[Row]:
    """Without blank rows, repeated headers, and comments of one cell."""
    rows = reader(islice(lines, header.last_line, None), header.separator, strict=True)
    place, count = f"line {header.last_line + 1}", 0
    try:
        for cells in map(tidy, rows):
            is_note = cells and COMMENT.match(cells[0]) and not any(cells[1:])
            if any(cells) and not is_note and cells != header.headings:
                header.source.check_count(count := count + 1)
                yield Row(place, cells)
            place = f"line {header.last_line + rows.line_num + 1}"
    except csv.Error as error:
        header.source.refuse(f"the row cannot be read ({error}). Check its quotes.", place)


def _check_shapes(header: Header, rows: list[Row]) -> None:
    width = len(header.headings)
    # A stray separator shifts a row. If its last cell was empty, only its length shows that.
    can_hide_a_shift = not header.names[-1] and any(len(row.cells) == width for row in rows)
    for place, cells in rows:
        if any(cells[width:]) or (can_hide_a_shift and len(cells) > width and cells[width - 1]):
            header.source.refuse(
                f"it has {len(cells)} values under {width} headings. If numbers have decimal "
                "commas, separate the columns with semicolons. Put quotes around text that holds "
                "the separator.",
                place,
            )
        if SUMMARY_LABEL.fullmatch(label := next(filter(None, cells))):
            header.source.refuse(
                f"'{label}' looks like a summary of other rows. Delete or rename it.", place
            )
