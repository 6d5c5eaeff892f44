"""What a page is made of, whether it describes a run or a sweep."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from iabsim.report.style import Look
from iabsim.tables import Row


class Plate(NamedTuple):
    """A figure, with the words that go with it."""

    name: str  # of its files under figures/
    title: str
    caption: str
    figure: Figure


class Table(NamedTuple):
    title: str
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the rest hold numbers
    scheme_column: int | None = 0
    is_folded: bool = False
    name: str = ""  # of its LaTeX file under figures/, if it gets one


class Part(NamedTuple):
    """A headed part of the page. One with nothing in it is left out."""

    title: str
    plates: Sequence[Plate] = ()
    tables: Sequence[Table] = ()
    animation: dict[str, Any] | None = None


class Page(NamedTuple):
    title: str
    facts: Mapping[str, Any]
    remarks: Sequence[str]
    looks: Mapping[str, Look]
    parts: Sequence[Part]
    footer: str = ""
    scenario: str = ""
    intervals: Sequence[Row] = ()  # the numbers behind a sweep's figures
    geojson: bytes | None = None
    latex_tables: Sequence[Table] = ()  # saved like the named ones in `parts`, but not shown


def first_of(shown: int, total: int, what: str) -> str:
    """The sentence that a caption needs if a limit left something out."""
    return f" Only the first {shown:,} of {total:,} {what} are shown." if shown < total else ""
