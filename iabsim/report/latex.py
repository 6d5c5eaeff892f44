"""A table as a LaTeX `tabular`, in which every name is text and never a command."""

import re

from iabsim.report.content import Table
from iabsim.report.style import one_line

_ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    # At the start of a row, [ and * would be options of the \\ before them; `` is a ligature.
    | {letter: f"{{{letter}}}" for letter in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "†": r"$^\dagger$",
    }
)


def latex_bytes(table: Table) -> bytes:
    texts = table.text_columns
    rows = [[*map(_text, row[:texts]), *map(_number, row[texts:])] for row in table.rows]
    lines = [
        f"% {one_line(table.caption)}",
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{'l' * texts}{'r' * (len(table.headings) - texts)}}}",
        r"\toprule",
        _row([*map(_text, table.headings)]),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def _row(entries: list[str]) -> str:
    return " & ".join(entries) + r" \\"


def _text(text: str) -> str:
    """Also parts the pairs that a font would join into a dash or a quotation mark."""
    return re.sub(r"([-',])(?=\1)", r"\1{}", one_line(text).translate(_ESCAPES))


def _number(text: str) -> str:
    return re.sub("^-", "$-$", _text(text))
