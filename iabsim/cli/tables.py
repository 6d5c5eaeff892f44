"""Plain aligned tables, which never cut a figure short to fit a terminal."""

import shutil
from collections.abc import Sequence

import tabulate

from iabsim.cli.terminal import as_shown
from iabsim.trace.text import UNBOUNDED, printable

GAP = 2  # between columns
tabulate.MIN_PADDING = 0  # a column is no wider than its heading or its figures need


def format_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], key_columns: int = 1
) -> str:
    """The first column is aligned left and the rest right. Long headings wrap.

    Columns that the terminal has no room for continue below, beside the key columns again.
    """
    lines = [[as_shown(printable(cell)) for cell in row] for row in (headings, *rows)]
    whole, room = _aligned(*lines), shutil.get_terminal_size(UNBOUNDED).columns
    rule = next(line for line in whole.splitlines() if not line.strip("- "))
    if len(rule) <= room:
        return whole
    widths = [len(dashes) + GAP for dashes in rule.split()]
    room += GAP - sum(widths[:key_columns])
    if room < min(widths[key_columns:]):
        return whole
    blocks: list[list[int]] = [[]]
    for column in range(key_columns, len(widths)):
        if blocks[-1] and sum(widths[blocks[-1][0] : column + 1]) > room:
            blocks.append([])
        blocks[-1].append(column)
    return "\n\n".join(
        _aligned(*([*line[:key_columns], *(line[at] for at in block)] for line in lines))
        for block in blocks
    )


def _aligned(headings: Sequence[str], *rows: Sequence[str]) -> str:
    return tabulate.tabulate(
        rows,
        headings,
        disable_numparse=True,
        colalign=["left", *["right"] * len(headings[1:])],
        maxheadercolwidths=[max(8, *map(len, cells)) for cells in zip(*rows, strict=True)],
        break_long_words=False,
    )
