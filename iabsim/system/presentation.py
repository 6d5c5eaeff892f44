"""What a system declares about its tables, so that a report can draw them without knowing it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from iabsim.arrays import Array
from iabsim.tables import Row

MARK = "*"


class Distribution(NamedTuple):
    """A figure: each scheme's cumulative distribution of a column, without its empty entries."""

    name: str  # of its files under figures/
    title: str
    caption: str
    table: str
    column: str
    x_label: str
    y_label: str
    step: float | None = None  # values round up to this; give it if the table grows with the run
    is_logarithmic: bool = False  # its axis, if the values span enough for that


class OverTime(NamedTuple):
    """A figure: a column of superframes.csv, through the evaluation."""

    name: str
    title: str
    caption: str
    column: str
    y_label: str


class Lead(NamedTuple):
    """A section that comes first in the report, if the run has the columns that it needs."""

    title: str
    distributions: tuple[Distribution, ...]
    over_time: tuple[OverTime, ...]


class Caveat(NamedTuple):
    """Puts a mark on the `marked` figures of a run in which `figure` is above 0."""

    figure: str
    marked: tuple[str, ...]
    text: str  # what the mark means

    def mark(self, key: str, runs: Iterable[Mapping[str, Any]]) -> str:
        return MARK * (key in self.marked and any(run.get(self.figure) for run in runs))

    def footnote(self, texts: Iterable[str]) -> str:
        return f"{MARK} {self.text}" if any(text.endswith(MARK) for text in texts) else ""


class PairedBars(NamedTuple):
    """A figure: two bars for each node of a role, in a panel for each scheme.

    Other nodes that the table lists beside those of the role stand to their right, by name.
    """

    name: str
    title: str
    caption: str
    table: str
    node_column: str
    role: str
    bars: Mapping[str, str]  # the two columns, each with its word in the legend
    x_label: str
    y_label: str
    tree_caption: str = ""  # is added in a run that has a Tree


class Breakdown(NamedTuple):
    """A table: each scheme's share of the rows of associations.csv, by the word in a column."""

    title: str
    caption: str
    column: str
    empty_label: str  # stands for the rows that have no word


class ByDepth(NamedTuple):
    """A figure: the mean of a column of associations.csv, by a node's distance from its root."""

    name: str
    title: str
    caption: str
    depth_column: str  # rows in which it is empty are left out
    column: str
    x_label: str
    y_label: str
    share_label: str  # of the lower panel, which has the share of the rows at each depth


class Tree(NamedTuple):
    """Links that join stations to roots, for the maps. Only a run with `root_column` has them."""

    table: str  # with scheme, superframe, parent and child: each link on a path to a root
    state_column: str
    states: Mapping[str, str]  # each with its word for readers: a solid, a dashed, a dotted line
    role: str  # of the nodes that need a parent, unless they are roots
    root_column: str  # in nodes.csv: 1 for a root
    root_label: str
    by_depth: ByDepth


class Scenery(NamedTuple):
    """What lies under a map, and where on Earth or on the user's own grid its origin is."""

    buildings: Sequence[Sequence[Any]] = ()  # for each, its outline and then its courtyards
    origin_deg: Sequence[float] | None = None  # longitude, latitude
    origin_m: Sequence[float] | None = None


class Survey(NamedTuple):
    """The signal on a grid of points, and the stations that send it."""

    step_m: float
    columns: Mapping[str, Array]  # of its table, with x_m and y_m; NaN is an empty entry
    maps: Mapping[str, str]  # the columns to draw, each with its label
    nodes: list[Row]  # as in nodes.csv
    links: list[Row]  # each with its parent and child
    depth_column: str  # if the nodes have it: 0 for a root, and None for one with no path
    labels: tuple[str, str, str]  # of a point with no signal, a link, and a node with no path
    findings: list[str]  # sentences for the terminal


class Presentation(NamedTuple):
    tables: tuple[str, ...]  # besides nodes, superframes, learning and associations
    terminal_column: str  # in associations.csv: the node that a row is about,
    station_column: str  # and the node that it is attached to
    colours: Mapping[str, int]  # by built-in scheme, a place in the report's list of colours
    distributions: tuple[Distribution, ...] = ()
    paired_bars: tuple[PairedBars, ...] = ()
    breakdowns: tuple[Breakdown, ...] = ()
    tree: Tree | None = None
    scenery: Callable[[Mapping[str, Any]], Scenery] = lambda _: Scenery()  # from a scenario's keys
    lead: Lead | None = None
    caveat: Caveat = Caveat("", (), "")
    logarithmic: tuple[str, ...] = ()  # figures that a sweep draws so, if they span enough
    with_ratios: tuple[str, ...] = ()  # figures that a sweep also gives as ratios, as its first
    # A figure for which less is better. If a run has it, it is drawn wherever the first one is.
    cost: str | None = None
    per_superframe: tuple[str, ...] = ()  # figures that count events, and whose axes say so
    closing: tuple[str, ...] = ()  # figures that a sweep prints besides the first few
    reference_scheme: str | None = None  # what a sweep's ratios refer to, if it has that scheme
    yardstick_caption: str = "No scheme can exceed the dashed line."
    # Version 0.1.0 recorded no row counts. From such a run's folder, its derived numbers and its
    # number of schemes, this gives the number of stations, of terminals, and of rows in `tables`.
    first_version_sizes: (
        Callable[[Path, Mapping[str, int], int], tuple[int, int, dict[str, int]]] | None
    ) = None
