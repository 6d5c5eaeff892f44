"""Plain aligned tables, which never cut a figure short to fit a terminal."""

from collections.abc import Sequence

import tabulate

from iabsim.cli.terminal import as_shown
from iabsim.trace.text import printable

tabulate.MIN_PADDING = 0  # a column is no wider than its heading or its figures need


def format_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left and the rest right. Long headings wrap."""
    headings, *rows = ([as_shown(printable(cell)) for cell in row] for row in (headings, *rows))
    return tabulate.tabulate(
        rows,
        headings,
        disable_numparse=True,
        colalign=["left", *["right"] * len(headings[1:])],
        maxheadercolwidths=[max(8, *map(len, cells)) for cells in zip(*rows, strict=True)],
        break_long_words=False,
    )
