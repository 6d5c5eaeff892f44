"""A finished run as its figures read it: in memory that does not grow with its length."""

import math
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from iabsim.experiment.folder import Run
from iabsim.report.style import scheme_looks
from iabsim.system.contract import Metric
from iabsim.tables import damaged, read_cells


class Curves(NamedTuple):
    """By scheme, the means of x and of y over each stretch of `width` steps."""

    points: dict[str, tuple[list[float], list[float]]]
    width: int


class Source:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.figures: dict[str, dict[str, Any]] = run.summary["schemes"]
        self.metrics = [Metric(**metric) for metric in run.summary["metrics"]]
        self.headline = self.metrics[0]
        yardstick = run.summary.get("yardstick")
        self.yardstick = Metric(**yardstick) if yardstick else None
        self.bound: float | None = run.summary[yardstick["key"]] if yardstick else None
        self.looks = scheme_looks(self.figures)
        self._table_paths = {name: run.table_path(name) for name in run.tables()}
        self.nodes = run.table("nodes")
        self.superframes: int = run.scenario["evaluation"]["superframes"]

    def columns(self, table: str, *names: str) -> Iterator[tuple[str, ...]]:
        """Each row's scheme and these cells, as text; nothing if the run has no such table.

        Parsing every cell, as `Run.rows` does, would take most of a long run's report.
        """
        if not (path := self._table_paths.get(table)):
            return
        rows = read_cells(path)
        header, wanted = next(rows), ("scheme", *names)
        if lacking := [name for name in wanted if name not in header]:
            raise damaged(path, f"has no column '{lacking[0]}'")
        yield from map(itemgetter(*map(header.index, wanted)), rows)

    def headline_curves(self, table: str, step: str, steps: int, max_points: int) -> Curves:
        """The headline figure against `step`, a column that counts from 0 up to `steps`."""
        width = math.ceil(steps / max_points)
        sums: dict[str, dict[int, list[float]]] = {name: defaultdict(_zeros) for name in self.looks}
        for scheme, x_text, y_text in self.columns(table, step, self.headline.key):
            if y_text:
                x = int(x_text)
                stretch = sums[scheme][x // width]
                stretch[0] += x
                stretch[1] += float(y_text)
                stretch[2] += 1
        points = {
            scheme: ([x / n for x, _, n in own.values()], [y / n for _, y, n in own.values()])
            for scheme, own in sums.items()
            if own
        }
        return Curves(points, width)


def _zeros() -> list[float]:
    return [0.0, 0.0, 0.0]
