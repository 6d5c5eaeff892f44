"""CSV files as spreadsheets and loggers save them."""

import re
import reprlib
from io import StringIO

from iabsim.places.cells import Cells
from iabsim.places.header import DEGREES, METRES, Header, find_header
from iabsim.places.rows import data_rows
from iabsim.places.source import Source

ANY_DATE = re.compile(r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{1,4}")


class Table(Cells):
    """The rows that have a position.

    `others` are the further columns to read. Of those, only the time must be there.
    `prefer_degrees` settles a file that has both kinds of position; None refuses such a file.
    """

    def __init__(self, source: Source, others: tuple[str, ...], prefer_degrees: bool | None):
        lines = StringIO(source.text()).readlines()
        self.header = header = find_header(source, lines, others)
        axes = _choose_axes(header, prefer_degrees)
        wanted = (name for name in others if name == "time" or name in header.names)
        columns = {name: header.column(name) for name in (*axes, *wanted)}
        rows, commented = data_rows(header, lines)
        self._rows: list[list[str]] = []
        places, blank = [], []
        for place, cells in rows:
            if not any(cells[columns[axis]] for axis in axes):
                blank.append(place)
                continue
            for name, column in columns.items():
                if not cells[column]:
                    source.refuse(f"{name} is empty. Fill it in, or delete the row.", place)
            self._rows.append(cells)
            places.append(place)
        left_out = {"without a position": blank, "commented out": commented}
        left_out["above the first row of numbers"] = header.passed_over
        texts = {name: self.column(column) for name, column in columns.items()}
        super().__init__(source, texts, places, left_out)
        self.usual_mark = "," if header.separator == ";" else "."
        self.says_metres = axes == METRES and header.says_metres()

    def column(self, column: int) -> list[str]:
        return [cells[column] for cells in self._rows]

    def dates(self) -> list[str] | None:
        return self.column(self.header.column("date")) if "date" in self.header.names else None

    def differing_dates(self) -> list[str] | None:
        """The rows' dates if they differ. Refuses dates under a heading that it does not know."""
        header = self.header
        if dates := self.dates():
            return dates if len(set(dates)) > 1 else None
        for column, heading in enumerate(header.headings):
            texts = self.column(column)
            if not header.names[column] and ANY_DATE.fullmatch(texts[0]) and len(set(texts)) > 1:
                header.refuse(
                    f"the column {reprlib.repr(heading)} holds several dates.",
                    f"If they belong to the times, name it as {self.source.columns_key}.date. "
                    "Otherwise delete it.",
                )
        return None


def _choose_axes(header: Header, prefer_degrees: bool | None) -> tuple[str, str]:
    if len(offered := header.offered_axes) == 1:
        return offered[0]
    if prefer_degrees is None:
        header.source.refuse(
            "it has both metres and degrees. Name the two columns to read in "
            f"{header.source.columns_key}.",
            f"line {header.first_line}",
        )
    return DEGREES if prefer_degrees else METRES
