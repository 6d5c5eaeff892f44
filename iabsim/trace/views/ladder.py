"""A ladder diagram in plain text.

A role's nodes share a lane, and each arrow names its own ends, so the width does not grow with the
network. A node that was asked for gets a lane to itself.
"""

import shutil
from collections.abc import Iterator
from textwrap import wrap

from iabsim.trace.records import BROADCAST_NAME, Transmission
from iabsim.trace.text import UNBOUNDED, printable
from iabsim.trace.views.excerpt import Excerpt

TIME_WIDTH = 9
SHAFT_WIDTH = 7
MIN_LABEL_WIDTH = 36


def ladder(excerpt: Excerpt) -> Iterator[str]:
    lanes = Lanes(excerpt)
    margin = f"{'':{TIME_WIDTH}}  {lanes.idle}  "
    label_width = max(shutil.get_terminal_size(UNBOUNDED).columns - len(margin), MIN_LABEL_WIDTH)
    gap: list[str] = []
    for superframe in excerpt.superframes:
        if not (superframe.transmissions or superframe.notes or superframe.delays):
            continue
        yield from gap
        gap, phase = [""], None
        yield f"superframe {superframe.number}"
        yield f"{'ms':>{TIME_WIDTH}}  {lanes.heading}".rstrip()
        for line, details in excerpt.described(superframe):
            if phase != (phase := superframe.phase_of(line)):
                yield f"{margin}== {printable(phase)} =="
            label = f"{printable(line['kind'])} {details}".rstrip()
            first, *rest = wrap(label, label_width, break_on_hyphens=False) or [""]
            yield f"{excerpt.offset_ms(line):{TIME_WIDTH}.3f}  {lanes.arrow(line)}  {first}"
            yield from (margin + text for text in rest)
        yield from (f"{'note':>{TIME_WIDTH}}  {note}" for note in excerpt.notes(superframe))


class Lanes:
    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        self._name_width = max(len(printable(name)) for name in (BROADCAST_NAME, *excerpt.nodes))
        self._pitch = self._name_width + SHAFT_WIDTH
        self._lane_of: dict[str, int] = {}
        titles: list[str] = []
        for role, names in excerpt.roles.items():
            others = [name for name in names if name not in excerpt.watched]
            groups = [[name] for name in names if name in excerpt.watched] + [others]
            for group in filter(None, groups):
                self._lane_of |= dict.fromkeys(group, len(titles))
                titles.append(printable(f"{role}*" if group[1:] else group[0]))
        self._width = self._pitch * (len(titles) - 1) + self._name_width
        self.heading = "".join(title.ljust(self._pitch) for title in titles)
        self.idle = "".join("|".ljust(self._pitch) for _ in titles)[: self._width]

    def arrow(self, line: Transmission) -> str:
        """The arrow of one transmission.

        Its shaft is `-`, or `=` for a broadcast. Its head is `x` if it was lost, `!` if it was late
        and `#` if it collided.
        """
        is_broadcast = line["dst"] == BROADCAST_NAME
        by_lane: dict[int, list[str]] = {}
        for name in self._excerpt.receivers(line):
            by_lane.setdefault(self._lane_of[name], []).append(name)
        home, letters = self._lane_of[line["src"]], list(self.idle)
        reach = (home, *by_lane)
        for column in range(min(reach) * self._pitch, max(reach) * self._pitch):
            letters[column] = "=" if is_broadcast else "-"

        def put(column: int, text: str) -> None:
            letters[column : column + len(text)] = text

        for lane, names in by_lane.items():
            name, column = printable(BROADCAST_NAME if names[1:] else names[0]), lane * self._pitch
            mark = {"lost": "x", "late": "!", "collided": "#"}.get(line["outcome"])
            if set(names).issubset(line["missed"]):
                mark = mark or "x"
            if lane < home:
                put(column, name + (mark or "<"))
            elif lane > home:
                put(column - 1, (mark or ">") + name)
            else:  # within a lane, the receiver stands beside the sender
                put(column + len(printable(line["src"])), (mark or ">") + name)
        put(home * self._pitch, printable(line["src"]))
        return "".join(letters)
