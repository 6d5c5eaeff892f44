"""Picks an excerpt of a trace, and streams it in one of the views."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from iabsim.errors import UsageError
from iabsim.trace.reader import EVERY_SUPERFRAME, Trace
from iabsim.trace.records import Superframe
from iabsim.trace.views import View
from iabsim.trace.views.dissector import dissector
from iabsim.trace.views.excerpt import Excerpt
from iabsim.trace.views.jsonl import delays, jsonl, unserved
from iabsim.trace.views.ladder import ladder
from iabsim.trace.views.mermaid import mermaid
from iabsim.trace.views.pcapng import pcapng
from iabsim.trace.views.perfetto import perfetto
from iabsim.trace.views.summary import summary
from iabsim.trace.views.table import table

# Each yields a line, or several that are joined by line breaks.
TEXT_VIEWS = {
    view.__name__: view
    for view in (table, summary, jsonl, unserved, delays, ladder, mermaid, perfetto)
}
VIEWS_OF_NOTES = ("unserved", "delays")  # they show no transmissions


def excerpt_of(
    trace: Trace,
    span: range | None,
    nodes: Sequence[str],
    kinds: Sequence[str],
    warn: Callable[[str], None],
    view: View = "table",
) -> Excerpt:
    """Refuses a span with nothing stored in it, and warns of whatever else is missing."""
    superframes = trace.superframes(span, nodes, kinds)
    first = next(superframes, None)
    if not trace.is_complete:
        warn(f"{trace.path} is cut short, or still being written. {_extent(trace)}")
    if span is not None and first is None:
        raise UsageError(
            f"This trace holds nothing of {_span_text(span)}. {_extent(trace)}"
            + (
                " Only some training episodes are traced: see trace.every_episodes."
                if trace.header["stage"] == "training"
                else ""
            )
        )

    def watched_to_the_end() -> Iterator[Superframe]:
        if first is None:
            return
        has_matches = False
        for superframe in chain([first], superframes):
            has_matches |= bool(superframe.columns.id)
            yield superframe
        if span is not None and superframe.number < span[-1] < EVERY_SUPERFRAME[-1]:
            warn(f"Of {_span_text(span)}, the last that is stored is {superframe.number}.")
        if not has_matches and view not in VIEWS_OF_NOTES:
            warn("No transmission matches." if nodes or kinds else "Nothing was transmitted.")

    return Excerpt(trace.header, watched_to_the_end(), nodes, warn)


def render(excerpt: Excerpt, view: View) -> Iterator[bytes]:
    if view == "pcapng":
        return pcapng(excerpt)
    return (f"{lines}\n".encode() for lines in TEXT_VIEWS[view](excerpt))


def dissector_path(capture: Path) -> Path:
    return capture.with_suffix(".lua")


def save(excerpt: Excerpt, view: View, path: Path) -> None:
    """Write the view to `path`, with a dissector beside a capture. An error leaves neither file."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give --out the name of a new file.")
    contents: dict[Path, Iterable[bytes]] = {path: render(excerpt, view)}
    if view == "pcapng":
        if dissector_path(path) == path:
            raise UsageError(
                f"{path} is the name that the capture's Wireshark dissector gets. End the name in "
                ".pcapng."
            )
        contents[dissector_path(path)] = [dissector(excerpt.header).encode()]
    for target in contents:
        if target.exists():
            raise UsageError(f"{target} already exists. Give --out another name, or delete it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as undo:
        for target, chunks in contents.items():
            with target.open("xb") as file:
                undo.callback(target.unlink)
                file.writelines(chunks)
        undo.pop_all()


def _span_text(span: range) -> str:
    if span.stop == EVERY_SUPERFRAME.stop:
        return f"superframes {span.start} and later"
    return f"superframes {span.start} to {span[-1]}" if span[1:] else f"superframe {span.start}"


def _extent(trace: Trace) -> str:
    if trace.last_superframe is None:
        return "It holds no whole superframe."
    return f"It ends with superframe {trace.last_superframe}."
