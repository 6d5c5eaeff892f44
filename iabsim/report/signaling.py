"""What the control messages cost, and what they buy."""

from collections.abc import Iterable, Iterator
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from iabsim.report import style
from iabsim.report.content import Plate, Table, first_of
from iabsim.report.source import Source
from iabsim.system.contract import Metric
from iabsim.tables import Row
from iabsim.trace.overhead import access_and_routing

MAX_BARS = 80
BYTES_LABEL = "Control bytes per superframe"
FILLS: tuple[dict[str, Any], ...] = ({}, {"facecolor": "white", "hatch": "//////"})
COLUMNS = {
    "messages_mean": ("Messages", ",.2f"),
    "bytes_mean": ("Bytes", ",.1f"),
    "payload_bytes_mean": ("Payload", ",.1f"),
    "header_bytes_mean": ("Header", ",.1f"),
    "ack_bytes_mean": ("Acks", ",.1f"),
    "retransmission_bytes_mean": ("Resent", ",.1f"),
    "bytes_p95": ("Bytes, 95th pct.", ",.0f"),
    "lost_mean": ("Lost messages", ",.2f"),
    "collided_mean": ("Collided", ",.2f"),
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
        x, figures = size + 0.015 * max(sizes), _figures(size)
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


def by_purpose(source: Source) -> Iterator[Plate]:
    if not source.tree:
        return
    splits = {
        name: access_and_routing(source.run.overhead(name, by="link")) for name in source.looks
    }
    if not (splits := {name: split for name, split in splits.items() if split}):
        return
    figure, axes = style.new_figure(BYTES_LABEL, "", height_in=1.1 + 0.42 * len(splits))
    most = max(part["bytes"] for split in splits.values() for part in split.values()) or 1.0
    for place, (scheme, split) in enumerate(splits.items()):
        colour = source.looks[scheme].colour
        for y, part, fill in zip((place - 0.2, place + 0.2), split.values(), FILLS, strict=True):
            axes.barh(y, part["bytes"], 0.34, **_bar_look(colour, fill))
            label = f"{_figures(part['bytes'])} ({part['share']:.1%})"
            axes.text(
                part["bytes"] + 0.015 * most, y, label, va="center", size=7, color=style.MUTED
            )
    axes.set_yticks(range(len(splits)), [style.shorten(name) for name in splits])
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    axes.set(ylim=(len(splits) - 0.45, -0.55), xlim=(0, 1.3 * most))
    keys = zip(next(iter(splits.values())), FILLS, strict=True)
    style.add_legend(figure, {word: Patch(**_bar_look(style.MUTED, fill)) for word, fill in keys})
    caption = (
        "Means over the evaluation, and each part's share. Access, the upper bar, is all that the "
        "scheme sends. Routing keeps the tree alive; its first forming is set-up, and is left out."
    )
    yield Plate("overhead-split", "Overhead of access and of routing", caption, figure)


def _bar_look(colour: str, fill: dict[str, Any]) -> dict[str, Any]:
    return {"facecolor": colour, "edgecolor": colour} | fill


def _figures(size: float) -> str:
    return f"{size:,.0f}" if size >= 10 else f"{size:.2g}"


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
            name="overhead-by-kind",
        )


def against_overhead(source: Source) -> Iterator[Plate]:
    caption = "Evaluation means. Higher and further left is better."
    bounds = source.run.yardsticks().values()
    caption += f" {source.presentation.yardstick_caption}" * bool(bounds)
    figure = _against_bytes(source, source.headline, bounds)
    yield Plate("against-overhead", "What the signaling buys", caption, figure)
    if cost := source.cost:
        caption = "Evaluation means. Lower and further left is better."
        if source.presentation.caveat.mark(cost.key, source.figures.values()):
            caption += f" Hollow markers: {source.presentation.caveat.text}"
        title = f"{cost.label} against overhead"
        yield Plate(f"{cost.key}-against-overhead", title, caption, _against_bytes(source, cost))


def _against_bytes(source: Source, metric: Metric, bounds: Iterable[float] = ()) -> Figure:
    figure, axes = style.new_figure(BYTES_LABEL, metric.label)
    entries: dict[str, Artist] = {}
    for scheme, (colour, marker) in source.looks.items():
        figures = source.figures[scheme]
        if (value := figures[metric.key]) is not None:
            fill = "white" if source.presentation.caveat.mark(metric.key, [figures]) else colour
            look: dict[str, Any] = {"color": colour, "marker": marker, "mfc": fill, "ms": 7}
            (entries[scheme],) = axes.plot(figures["control_bytes"], value, ls="", **look)
    for bound in bounds:
        entries["upper bound"] = axes.axhline(bound, color=style.INK, ls=(0, (4, 3)), linewidth=0.9)
    most = max(figures["control_bytes"] for figures in source.figures.values()) or 1.0
    axes.set_xlim(-0.04 * most, 1.06 * most)
    if metric.key in source.presentation.logarithmic and style.spans_decades(
        axes.dataLim.intervaly
    ):
        style.make_logarithmic(axes, "y")
    else:
        style.start_at_zero(axes)
    style.add_legend(figure, entries)
    return figure
