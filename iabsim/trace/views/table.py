"""A line for each transmission. The header fixes the columns' widths, so that it can stream."""

from collections.abc import Iterator

from iabsim.trace.text import printable
from iabsim.trace.views.excerpt import Excerpt


def table(excerpt: Excerpt) -> Iterator[str]:
    node_width = max(len(printable(name)) for name in ("src", *excerpt.nodes))
    kinds = ["kind", *(message["kind"] for message in excerpt.header["messages"])]
    kind_width = max(len(printable(kind)) for kind in kinds)
    name_columns = f"{{:{node_width}}}  {{:{node_width}}}  {{:{kind_width}}}"
    row = "{:>10} {:>9}  " + name_columns + " {:>5}  {:9}  {}"
    yield row.format("superframe", "sent_ms", "src", "dst", "kind", "bytes", "outcome", "details")
    for superframe in excerpt.superframes:
        for line, details in excerpt.described(superframe):
            names = map(printable, (line["src"], line["dst"], line["kind"]))
            when = (superframe.number, f"{excerpt.offset_ms(line):.3f}")
            yield row.format(*when, *names, line["bytes"], line["outcome"], details).rstrip()
        for note in excerpt.notes(superframe):
            yield f"{superframe.number:>10} {'note':>9}  {note}"
