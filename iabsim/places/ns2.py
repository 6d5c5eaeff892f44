"""ns-2's movement files, as setdest, BonnMotion and SUMO's traceExporter write them."""

import math
import re
import reprlib
from collections import defaultdict
from io import StringIO
from typing import NamedTuple

import numpy as np

from iabsim.places.source import MAX_POSITIONS, Positions, Source
from iabsim.places.tracks import Fixes

NUMBER = r"[-+]?(?:\d{1,11}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE](?:-\d{1,3}|\+?0*\d))?"
LONGEST_LEG_S = 1e9  # at a speed of almost 0, a node would never arrive
SIGN = re.compile(r"\$node_? ?\(\d+\)\s+set")
COMMAND = re.compile(
    rf'(?:\$\w+ at (?P<time>{NUMBER}) ")? ?\\?\$node_? ?\((?P<node>\d{{1,9}})\) '
    rf"(?:set (?P<axis>[XYZ])_ (?P<value>{NUMBER})"
    rf'|setdest (?P<x>{NUMBER}) (?P<y>{NUMBER}) (?P<speed>{NUMBER})) ?"? ?(?:;.*)?'
)


class Command(NamedTuple):
    time_s: float  # minus infinity for a node's first place
    place: str
    axis: str  # "X" or "Y" to set that, and empty for setdest
    values: tuple[float, ...]


class Waypoint(NamedTuple):
    time_s: float
    at_m: complex
    place: str


def read_movements(source: Source, text: str) -> Fixes:
    by_node = _commands(source, text)
    paths = {node: _follow(source, node, commands) for node, commands in by_node.items()}
    # SUMO begins each vehicle with an order to go to where it stands, as it enters the road.
    first_orders = (next((c for c in by_node[node] if not c.axis), None) for node in paths)
    come_and_go = all(
        order and complex(*order.values[:2]) == path[0].at_m
        for order, path in zip(first_orders, paths.values(), strict=True)
    )
    notes = ["each on from its first order to its last, as SUMO exports them"] * come_and_go
    if not come_and_go:
        end_s = max(path[-1].time_s for path in paths.values())
        for path in (path for path in paths.values() if len(path) > 1):
            path[:] = [path[0]._replace(time_s=0.0), *path, path[-1]._replace(time_s=end_s)]
    names = [node for node, path in paths.items() for _ in path]
    source.check_count(len(names), 2 * MAX_POSITIONS)
    times_s, at_m, places = zip(*(point for path in paths.values() for point in path), strict=True)
    xy_m = np.column_stack([np.real(at_m), np.imag(at_m)])
    positions = Positions(source, xy_m, False, list(places), {}, says_metres=True)
    return Fixes(positions, names, np.array(times_s), notes)


def _commands(source: Source, text: str) -> dict[str, list[Command]]:
    """By node, in the order of time."""
    by_node, count = defaultdict(list), 0
    for number, line in enumerate(StringIO(text), 1):
        line, place = " ".join(line.split()), f"line {number}"
        if not line or line.startswith("#") or "$god_" in line:
            continue
        found = COMMAND.fullmatch(line)
        if not found or min(float(found[name] or 0) for name in ("time", "speed")) < 0:
            source.refuse(
                f"it seems to be an ns-2 movement file, but {reprlib.repr(line)} neither sets X_, "
                "Y_ or Z_, nor is a setdest with a time and a speed of 0 or more. Correct or "
                "delete the line.",
                place,
            )
        if found["axis"] != "Z":
            values = map(float, filter(None, found.group("value", "x", "y", "speed")))
            time_s = float(found["time"] or ("-inf" if found["axis"] else 0))
            by_node[found["node"]].append(Command(time_s, place, found["axis"] or "", (*values,)))
            source.check_count(count := count + 1)
    if not by_node:
        source.refuse("it seems to be an ns-2 movement file, but places no node. Export it again.")
    return {node: sorted(own, key=lambda one: one.time_s) for node, own in by_node.items()}


def _follow(source: Source, node: str, commands: list[Command]) -> list[Waypoint]:
    """A new order takes over from wherever the last one has brought the node."""
    start: dict[str, float] = {}
    while commands and commands[0].axis and (len(start) < 2 or commands[0].time_s == -math.inf):
        first, *commands = commands
        start[first.axis] = first.values[0]
    if len(start) < 2:
        source.refuse(
            f"node {node} has no first place. Set its X_ and Y_ before it moves.",
            (commands[0] if commands else first).place,
        )
    is_timed = first.time_s > -math.inf or not commands
    start_s = max(first.time_s, 0.0) if is_timed else commands[0].time_s
    path = [Waypoint(start_s, complex(start["X"], start["Y"]), first.place)]
    for time_s, place, axis, values in commands:
        here_m = path[-1].at_m
        if path[-1].time_s > time_s:  # it has not arrived yet
            goal, before = path.pop(), path[-1]
            share = (time_s - before.time_s) / (goal.time_s - before.time_s)
            here_m = before.at_m + share * (goal.at_m - before.at_m)
        if axis:
            here_m = (
                complex(values[0], here_m.imag) if axis == "X" else complex(here_m.real, values[0])
            )
        if path[-1].time_s == time_s:
            path.pop()
        path.append(Waypoint(time_s, here_m, place))
        if not axis and values[2] and (goal_m := complex(*values[:2])) != here_m:
            lasts_s = abs(goal_m - here_m) / values[2]
            share = min(1.0, LONGEST_LEG_S / lasts_s)
            path.append(
                Waypoint(time_s + share * lasts_s, here_m + share * (goal_m - here_m), place)
            )
    return path
