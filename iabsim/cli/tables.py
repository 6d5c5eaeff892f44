"""Plain aligned tables, which never cut a figure short to fit a terminal."""

from collections.abc import Sequence
from itertools import zip_longest
from textwrap import wrap

from iabsim.cli.terminal import as_shown


def format_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left and the rest right. Long headings wrap."""
    headings, *rows = ([as_shown(cell) for cell in row] for row in (headings, *rows))
    cell_widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    wrapped = [
        wrap(heading, max(width, 8), break_long_words=False)
        for heading, width in zip(headings, cell_widths, strict=True)
    ]
    widths = [
        max(width, *map(len, lines), 0) for width, lines in zip(cell_widths, wrapped, strict=True)
    ]
    heading_rows = list(zip_longest(*(lines[::-1] for lines in wrapped), fillvalue=""))[::-1]
    lines = []
    for first, *rest in (*heading_rows, ["-" * width for width in widths], *rows):
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        lines.append("  ".join([first.ljust(widths[0]), *cells]).rstrip())
    return "\n".join(lines)
