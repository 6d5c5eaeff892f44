"""One superframe's signaling: all of it by role, and one node's share message by message."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from iabsim.experiment.folder import stage_path
from iabsim.report import style
from iabsim.report.content import Plate, first_of
from iabsim.report.source import Source
from iabsim.trace.header import Header
from iabsim.trace.records import BROADCAST_NAME, Superframe, Transmission

MAX_RUNGS, MAX_LIFELINES = 30, 4
RUNG_IN, WIDTH_IN, MARGIN_IN = 0.3, 5.6, 1.05
LABEL_LETTERS = 72
LABELS_FROM_IN, LABELS_TO_IN, HEADING_IN = 0.75, WIDTH_IN - 0.12, 0.8


class Rung(NamedTuple):
    sent_ms: float
    src: str
    dsts: list[str]
    label: str
    has_failed: bool


def ladders(source: Source, superframe: int) -> Iterator[Plate]:
    """The ladder diagrams of the first scheme that sent anything in this superframe, if traced."""
    for scheme, look in source.looks.items():
        if not stage_path(source.run.path, scheme, "evaluation", "trace.msgpack").is_file():
            continue
        if not any(source.run.trace(scheme, superframe)):
            continue
        trace = source.run.open_trace(scheme)
        exchange = Exchange(trace.header, *trace.superframes(range(superframe, superframe + 1)))
        where = f"{scheme}, superframe {superframe:,}."
        lifelines, rungs = exchange.by_role()
        caption = (
            f"{where} An arrow is a phase's transmissions of one kind, timed by the first."
            + _key(rungs, "none arrived in time")
        )
        yield Plate("ladder", "One superframe", caption, _draw(lifelines, rungs, look.colour))
        node, lifelines, rungs = exchange.around_one_node()
        caption = f"{where} The messages among {', '.join(lifelines)}." + _key(
            rungs, "not delivered"
        )
        title = f"The same, around {node}"
        yield Plate("ladder-node", title, caption, _draw(lifelines, rungs, look.colour))
        return


def _key(rungs: list[Rung], failure: str) -> str:
    dashes = f" Dashed: {failure}." if any(rung.has_failed for rung in rungs) else ""
    return dashes + first_of(MAX_RUNGS, len(rungs), "arrows")


class Exchange:
    """A superframe's transmissions, as the lifelines and rungs of a ladder."""

    def __init__(self, header: Header, superframe: Superframe) -> None:
        self._sent = sorted(superframe.transmissions, key=lambda line: line["sent_ns"])
        self._superframe = superframe
        self._names = {role: header["nodes"][slice(*at)] for role, at in header["roles"].items()}
        self._roles = {name: role for role, names in self._names.items() for name in names}
        self._audiences = {
            message["kind"]: message["receivers"]
            for message in header["messages"]
            if message["broadcast"]
        }

    def by_role(self) -> tuple[dict[str, str], list[Rung]]:
        groups: dict[tuple[str, str, str, tuple[str, ...]], list[Transmission]] = {}
        for line in self._sent:
            route = (line["kind"], self._roles[line["src"]], tuple(self._receiving_roles(line)))
            phase = self._superframe.phase_of(line)
            groups.setdefault((phase, *route), []).append(line)
        rungs = []
        for (_, kind, sender, receivers), lines in groups.items():
            outcomes = Counter(line["outcome"] for line in lines)
            counts = {fate: outcomes[fate] for fate in ("lost", "collided", "late")}
            counts["missed"] = sum(len(line["missed"]) for line in lines)
            parts = [
                f"{len(lines):,} \N{MULTIPLICATION SIGN} {kind}",
                *(["broadcast"] if lines[0]["dst"] == BROADCAST_NAME else []),
                f"{sum(line['bytes'] for line in lines):,} B",
                *(f"{count:,} {fate}" for fate, count in counts.items() if count),
            ]
            has_failed = not outcomes["delivered"]
            rungs.append(
                Rung(self._ms(lines[0]), sender, list(receivers), ", ".join(parts), has_failed)
            )
        lifelines = {
            role: f"{len(names):,} \N{MULTIPLICATION SIGN} {role}" if len(names) > 1 else role
            for role, names in reversed(self._names.items())
        }
        return lifelines, rungs

    def around_one_node(self) -> tuple[str, dict[str, str], list[Rung]]:
        """A node of the outermost role, the node it talks to most, that node's own, and so on."""
        order = {role: place for place, role in enumerate(self._names)}
        unicasts = [(line["src"], line["dst"]) for line in self._sent if line["dst"] in self._roles]
        speakers = [line["src"] for line in self._sent] + [dst for _, dst in unicasts]
        chain = [max(speakers, key=lambda name: order[self._roles[name]])]
        while len(chain) < MAX_LIFELINES:
            inward = Counter(
                other
                for pair in unicasts
                for one, other in (pair, pair[::-1])
                if one == chain[-1] and order[self._roles[other]] < order[self._roles[one]]
            )
            if not inward:
                break
            chain.append(inward.most_common(1)[0][0])
        only_ones = [names[0] for names in reversed(self._names.values()) if len(names) == 1]
        shown = list(dict.fromkeys(chain + only_ones))

        rungs = []
        for line in self._sent:
            roles = self._receiving_roles(line)
            dsts = [
                name
                for name in shown
                if line["dst"] in (name, BROADCAST_NAME) and self._roles[name] in roles
                if name != line["src"]
            ]
            if line["src"] in shown and dsts:
                is_missed = set(dsts) <= set(line["missed"])
                has_failed = is_missed or line["outcome"] != "delivered"
                rungs.append(Rung(self._ms(line), line["src"], dsts, _label(line), has_failed))
        return chain[0], {name: name for name in shown}, rungs

    def _receiving_roles(self, line: Transmission) -> list[str]:
        if line["dst"] == BROADCAST_NAME:
            roles = self._audiences[line["kind"]]
            return [role for role in roles if self._names[role] != [line["src"]]]
        return [self._roles[line["dst"]]]

    def _ms(self, line: Transmission) -> float:
        return (line["sent_ns"] - self._superframe.origin_ns) / 1e6


def _label(line: Transmission) -> str:
    """The kind, and as many whole fields as fit."""
    label = line["kind"] + (f" (retry {line['attempt']})" if line["attempt"] else "")
    for place, (name, value) in enumerate(line["fields"].items()):
        label += ", " if place else ": "
        field = f"{name}={_brief(value)}"
        if len(label + field) > LABEL_LETTERS - len(", …"):
            return label + "…"
        label += field
    return label


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value[:4]))}{', …' if len(value) > 4 else ''}]"
    if isinstance(value, bytes):
        return value[:6].hex() + ("…" if len(value) > 6 else "")
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _fitting_pt(text: str, size_pt: float, room_in: float) -> float:
    """This font size, or the smaller one at which the text is no wider than the room."""
    return size_pt * room_in / max(room_in, style.text_width_in(text, size_pt))


def _draw(lifelines: dict[str, str], rungs: list[Rung], colour: str) -> Figure:
    """Rungs are evenly spaced, in order: to scale, the data phase would crush all the others."""
    rungs = rungs[:MAX_RUNGS]
    height_in = 0.6 + RUNG_IN * len(rungs)
    figure = Figure((WIDTH_IN, height_in))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH_IN), ylim=(height_in, 0))
    axes.set_axis_off()
    right_in = WIDTH_IN - 0.5
    gap_in = (right_in - MARGIN_IN) / max(1, len(lifelines) - 1)
    x_in = {name: MARGIN_IN + place * gap_in for place, name in enumerate(lifelines)}
    axes.vlines(list(x_in.values()), 0.3, height_in - 0.1, color="#bbbbbb", linewidth=1.2)
    for name, heading in lifelines.items():
        label = style.shorten(heading, 14)
        axes.text(x_in[name], 0.22, label, ha="center", size=_fitting_pt(label, 9, HEADING_IN))
    axes.text(0.62, 0.22, "Sent (ms)", ha="right", color=style.MUTED, size=8)

    shafts = []
    heads: dict[str, list[tuple[float, float]]] = {">": [], "<": []}
    for place, rung in enumerate(rungs):
        y_in, start_in = 0.6 + RUNG_IN * place, x_in[rung.src]
        # A message within one role has nowhere to go, and gets a stub.
        ends_in = [x_in[name] if name != rung.src else start_in + 0.3 for name in rung.dsts]
        low_in, high_in = min(start_in, *ends_in), max(start_in, *ends_in)
        shafts.append([(low_in, y_in), (high_in, y_in)])
        for end_in in ends_in:
            marker, inset_in = (">", -0.035) if end_in > start_in else ("<", 0.035)
            heads[marker].append((end_in + inset_in, y_in))
        label = style.shorten(rung.label, LABEL_LETTERS)
        size_pt = _fitting_pt(label, 8, LABELS_TO_IN - LABELS_FROM_IN)
        half_in = style.text_width_in(label, size_pt) / 2
        middle_in = max((low_in + high_in) / 2, LABELS_FROM_IN + half_in)
        middle_in = min(middle_in, LABELS_TO_IN - half_in)
        backing = {"facecolor": "white", "linewidth": 0, "pad": 0.6}
        axes.text(middle_in, y_in - 0.075, label, ha="center", size=size_pt, bbox=backing)
        axes.text(0.62, y_in, f"{rung.sent_ms:.2f}", ha="right", color=style.MUTED, size=8)
    dashes = ["--" if rung.has_failed else "-" for rung in rungs]
    axes.add_collection(LineCollection(shafts, color=colour, linestyles=dashes, linewidth=1.2))
    for marker, points in heads.items():
        axes.plot(*zip(*points, strict=True), marker=marker, color=colour, ls="")
    return figure
