"""A finished run as its figures read it: in memory that does not grow with its length."""

import math
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from iabsim.catalog import system_type
from iabsim.experiment.folder import Run
from iabsim.report.style import scheme_looks
from iabsim.system.contract import Metric
from iabsim.tables import damaged, read_texts


class Curves(NamedTuple):
    """By scheme, the means of x and of y over each stretch of `width` steps."""

    points: dict[str, tuple[list[float], list[float]]]
    width: int


class Source:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.presentation = system_type(run.summary["system"]).presentation
        self.figures = run.summary["schemes"]
        self.headline = Metric(**run.summary["metrics"][0])
        metrics = {metric["key"]: Metric(**metric) for metric in run.summary["metrics"]}
        self.cost = metrics.get(self.presentation.cost or "")
        self.looks = scheme_looks(self.figures, self.presentation)
        self._table_paths = {name: run.table_path(name) for name in run.tables()}
        self.nodes = run.table("nodes")
        tree = self.presentation.tree
        self.tree = tree if tree and tree.root_column in self.nodes[0] else None
        self.scenery = self.presentation.scenery(run.scenario)
        self.superframes: int = run.scenario["evaluation"]["superframes"]

    def has(self, table: str, column: str) -> bool:
        return column in self.header(table)

    def header(self, table: str) -> list[str]:
        return next(read_texts(self._table_paths[table])) if table in self._table_paths else []

    def columns(self, table: str, *names: str) -> Iterator[tuple[str, ...]]:
        """Each row's scheme and these columns, as text; nothing if the run has no such table.

        Parsing every value, as `Run.rows` does, would take most of a long run's report.
        """
        if not (path := self._table_paths.get(table)):
            return
        rows = read_texts(path)
        header, wanted = next(rows), ("scheme", *names)
        if lacking := [name for name in wanted if name not in header]:
            raise damaged(path, f"has no column '{lacking[0]}'")
        yield from map(itemgetter(*map(header.index, wanted)), rows)

    def headline_curves(self, table: str, step: str, steps: int, max_points: int) -> Curves:
        return self.curves(table, self.headline.key, step, steps, max_points)

    def curves(self, table: str, column: str, step: str, steps: int, max_points: int) -> Curves:
        """One column against `step`, a column that counts from 0 up to `steps`."""
        width = math.ceil(steps / max_points)
        sums: dict[str, dict[int, list[float]]] = {name: defaultdict(_zeros) for name in self.looks}
        for scheme, x_text, y_text in self.columns(table, step, column):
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
