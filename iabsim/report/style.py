"""The look that all figures share. Build and save a figure inside `with house_style():`."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter
from matplotlib.transforms import ScaledTranslation

from iabsim.experiment.files import write_bytes
from iabsim.report.statistics import Interval
from iabsim.system.presentation import Presentation

WIDTH_IN, HEIGHT_IN = 4.6, 3.1
VECTOR_SUFFIXES = (".svg", ".pdf")
MAX_PANELS = 12
LOGARITHMIC_SPAN = 20
INK, MUTED, FAINT = "#1a1a1a", "#666666", "#e3e3e3"
ALARM = "#c00000"
# Okabe and Ito's colours, then Tol's wine and indigo in place of a yellow too pale for lines.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00", "#555555"),
    *("#CC79A7", "#56B4E9", "#882255", "#332288", "#999933"),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "h", "*")
_SETTINGS: Any = {
    "text.parse_math": False,  # a "$" in a name is a dollar sign
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "errorbar.capsize": 2,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "iabsim",  # the same data gives the same file
}
_UNDATED: dict[str, Any] = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


class Look(NamedTuple):
    colour: str
    marker: str


def scheme_looks(schemes: Iterable[str], presentation: Presentation) -> dict[str, Look]:
    """A colour and a marker for each scheme. Past ten schemes, only the pair is unique.

    A built-in scheme keeps its look from one run to the next, so figures can stand side by side.
    """
    names = list(dict.fromkeys(schemes))
    slots = {name: slot for name, slot in presentation.colours.items() if name in names}
    free = (slot for slot in count() if slot not in slots.values())
    slots |= {name: next(free) for name in names if name not in slots}
    return {
        name: Look(COLOURS[slots[name] % len(COLOURS)], MARKERS[slots[name] % len(MARKERS)])
        for name in names
    }


@contextmanager
def house_style() -> Iterator[None]:
    """Sets the style aside from the user's own matplotlib settings, and restores those after."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS)
        yield


def new_figure(
    x_label: str, y_label: str, width_in: float = WIDTH_IN, height_in: float = HEIGHT_IN
) -> tuple[Figure, Axes]:
    figure = Figure((width_in, height_in), layout="constrained")
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def new_panels(
    titles: Sequence[str],
    x_label: str,
    y_label: str,
    panel_in: tuple[float, float],
    max_columns: int = 3,
) -> tuple[Figure, list[Axes]]:
    """A grid of titled panels with common scales, each about `panel_in` wide and high."""
    rows = math.ceil(len(titles) / max_columns)
    columns = math.ceil(len(titles) / rows)
    size_in = (max(WIDTH_IN, columns * panel_in[0] + 0.6), rows * panel_in[1] + 0.8)
    figure = Figure(size_in, layout="constrained")
    panels: list[Axes] = []
    for place, title in enumerate(titles):
        first = panels[0] if panels else None
        axes = figure.add_subplot(rows, columns, place + 1, sharex=first, sharey=first)
        axes.set_title(title)
        is_lowest, is_leftmost = place + columns >= len(titles), place % columns == 0
        axes.set(xlabel=x_label if is_lowest else "", ylabel=y_label if is_leftmost else "")
        axes.tick_params(labelbottom=is_lowest, labelleft=is_leftmost)
        panels.append(axes)
    return figure, panels


def start_at_zero(axes: Axes) -> None:
    """Shows zero on the vertical axis, so that heights compare as their values do."""
    limits = [each.dataLim for each in axes.get_shared_y_axes().get_siblings(axes)]
    low, high = min(0.0, *(box.y0 for box in limits)), max(0.0, *(box.y1 for box in limits))
    span = high - low or 1.0
    axes.set_ylim(low - 0.03 * span, low + 1.06 * span)


def spans_decades(values: Iterable[float]) -> bool:
    """Whether a logarithmic axis would show these better."""
    finite = [value for value in values if math.isfinite(value)]
    return bool(finite) and 0 < LOGARITHMIC_SPAN * min(finite) <= max(finite)


def make_logarithmic(axes: Axes, which: str) -> None:
    """Make an axis logarithmic. Its labels are plain numbers, since text here is never read as
    mathematics."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def whole_ticks() -> MaxNLocator:
    return MaxNLocator(6, steps=[1, 2, 5], integer=True, min_n_ticks=1)


def add_legend(figure: Figure, entries: dict[str, Artist] | None = None) -> None:
    """A legend above the plot, where it hides no data; by default, of all that is labelled."""
    if entries is None:
        entries = {
            str(label): handle
            for axes in figure.axes
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
    if not entries:
        return
    labels = [shorten(label) for label in entries]
    widths_in = [0.41 + 0.068 * len(label) for label in labels]
    columns = len(labels)
    while columns > 1 and _legend_width_in(widths_in, columns) > figure.get_figwidth():
        columns -= 1
    rows = math.ceil(len(labels) / columns)
    columns = math.ceil(len(labels) / rows)
    figure.set_figheight(figure.get_figheight() + 0.17 * (rows - 1))
    figure.legend(list(entries.values()), labels, loc="outside upper center", ncols=columns)


def _legend_width_in(widths_in: list[float], columns: int) -> float:
    return sum(column.max() for column in np.array_split(np.array(widths_in), columns))


def plot_intervals(
    axes: Axes,
    x: Sequence[float],
    intervals: Sequence[Interval],
    look: Look,
    nudge_pt: float = 0.0,
    **options: Any,
) -> Artist:
    """Means joined by a line, with their intervals as error bars. Returns the legend's handle.

    `nudge_pt` draws them that far to the right, so that bars at one x do not hide each other.
    """
    means, half_widths = [each.mean for each in intervals], [each.half_width for each in intervals]
    style: dict[str, Any] = {"color": look.colour, "marker": look.marker, "elinewidth": 0.9}
    drawn = axes.errorbar(x, means, half_widths, **style | options)
    nudge = ScaledTranslation(nudge_pt / 72, 0, axes.figure.dpi_scale_trans)
    for part in drawn.get_children():
        part.set_transform(axes.transData + nudge)
    return drawn.lines[0]


def one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def text_width_in(text: str, size_pt: float) -> float:
    font = FontProperties(size=size_pt)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def shorten(name: str, limit: int = 32) -> str:
    """A name as one printable line that fits a figure."""
    line = one_line(name)
    return line if len(line) <= limit else f"{line[: limit // 2 - 1]}…{line[-(limit // 2) :]}"


def render(figure: Figure, suffix: str) -> bytes:
    """The figure as the content of a file that ends in `suffix`."""
    fix_layout(figure)
    figure.savefig(content := BytesIO(), format=suffix[1:], metadata=_UNDATED.get(suffix))
    return content.getvalue()


def save_figure(figure: Figure, stem: Path, suffixes: Iterable[str] = VECTOR_SUFFIXES) -> None:
    """Writes STEM.svg and STEM.pdf, or the formats that `suffixes` names."""
    for suffix in suffixes:
        write_bytes(stem.with_name(stem.name + suffix), render(figure, suffix))


def fix_layout(figure: Figure) -> None:
    """Lays a figure out once, which matplotlib would otherwise repeat for each file or frame."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
