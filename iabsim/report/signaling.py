"""What the control messages cost, and what they buy."""

from collections.abc import Iterator

from matplotlib.artist import Artist
from matplotlib.patches import Patch

from iabsim.report import style
from iabsim.report.content import Plate, Table, first_of
from iabsim.report.source import Source
from iabsim.tables import Row

MAX_BARS = 80
BYTES_LABEL = "Control bytes per superframe"
COLUMNS = {
    "messages_mean": ("Messages", ",.2f"),
    "bytes_mean": ("Bytes", ",.1f"),
    "payload_bytes_mean": ("Payload", ",.1f"),
    "header_bytes_mean": ("Header", ",.1f"),
    "ack_bytes_mean": ("Acks", ",.1f"),
    "retransmission_bytes_mean": ("Resent", ",.1f"),
    "bytes_p95": ("Bytes, 95th pct.", ",.0f"),
    "lost_mean": ("Lost messages", ",.2f"),
}


def kinds_sent(source: Source) -> list[tuple[str, Row]]:
    """Each scheme with the overhead of each kind of message that it sent, in protocol order."""
    return [
        (scheme, row)
        for scheme in source.looks
        for row in source.run.overhead(scheme)[:-1]  # the last is the total
        if row["messages_total"]
    ]


def by_kind(source: Source, sent: list[tuple[str, Row]]) -> Iterator[Plate]:
    if not sent:
        return
    shown = sent[:MAX_BARS]
    schemes = list(dict.fromkeys(scheme for scheme, _ in shown))
    places = [at + 0.6 * schemes.index(scheme) for at, (scheme, _) in enumerate(shown)]
    figure, axes = style.new_figure(BYTES_LABEL, "", height_in=1.1 + 0.15 * (places[-1] + 1))
    sizes = [row["bytes_mean"] for _, row in shown]
    colours = [source.looks[scheme].colour for scheme, _ in shown]
    axes.barh(places, sizes, color=colours, in_layout=False)
    for place, size in zip(places, sizes, strict=True):
        figures = f"{size:,.0f}" if size >= 10 else f"{size:.2g}"
        x = size + 0.015 * max(sizes)
        axes.text(x, place, figures, va="center", size=7, color=style.MUTED, in_layout=False)
    axes.set_yticks(places, [style.shorten(row["kind"]) for _, row in shown])
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    axes.set(ylim=(places[-1] + 0.8, -0.8), xlim=(0, 1.14 * max(sizes)))
    style.add_legend(figure, {name: Patch(color=source.looks[name].colour) for name in schemes})
    caption = "Means over the evaluation, with headers and every retransmission."
    senders = {scheme for scheme, _ in sent}
    if silent := [scheme for scheme in source.looks if scheme not in senders]:
        caption += f" No messages after set-up: {', '.join(silent)}."
    caption += first_of(len(shown), len(sent), "bars")
    yield Plate("overhead-by-kind", "Overhead by message kind", caption, figure)


def kind_table(sent: list[tuple[str, Row]]) -> Iterator[Table]:
    if sent:
        yield Table(
            "Overhead in figures",
            "Means per superframe. Payload, header, acks and resent add up to the bytes.",
            ["Scheme", "Kind", *(heading for heading, _ in COLUMNS.values())],
            [
                [scheme, row["kind"], *(format(row[key], c[1]) for key, c in COLUMNS.items())]
                for scheme, row in sent
            ],
            text_columns=2,
            is_folded=True,
        )


def against_overhead(source: Source) -> Iterator[Plate]:
    figure, axes = style.new_figure(BYTES_LABEL, source.headline.label)
    entries: dict[str, Artist] = {}
    for scheme, (colour, marker) in source.looks.items():
        figures = source.figures[scheme]
        point = (figures["control_bytes"], figures[source.headline.key])
        (entries[scheme],) = axes.plot(*point, color=colour, marker=marker, markersize=7, ls="")
    caption = "Evaluation means. Higher and further left is better."
    for bound in source.run.yardsticks().values():
        entries["upper bound"] = axes.axhline(bound, color=style.INK, ls=(0, (4, 3)), linewidth=0.9)
        caption += f" {source.presentation.yardstick_caption}"
    most = max(figures["control_bytes"] for figures in source.figures.values()) or 1.0
    axes.set_xlim(-0.04 * most, 1.06 * most)
    style.start_at_zero(axes)
    style.add_legend(figure, entries)
    yield Plate("against-overhead", "What the signaling buys", caption, figure)
