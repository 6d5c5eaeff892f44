"""A sweep folder's results, gathered over seeds."""

import re
from collections.abc import Iterator
from typing import Any

from iabsim.catalog import system_type
from iabsim.experiment.grid import for_a_table
from iabsim.experiment.sweep_folder import Sweep
from iabsim.report.comparison import require_reference
from iabsim.report.statistics import Interval, mean_interval, paired_ratio
from iabsim.report.style import scheme_looks
from iabsim.system.contract import CONTROL_METRICS, Metric
from iabsim.tables import Row

SHAKY_MARK = "†"
SHAKY_TEXT = "the reference's own interval reaches zero, so the ratio's is unreliable. Add seeds."


def table_values(point: dict[str, Any]) -> dict[str, Any]:
    return {key: for_a_table(value) for key, value in point.items()}


class SweepResults:
    def __init__(self, sweep: Sweep, reference: str | None = None) -> None:
        self.description = sweep.summary
        self.remarks = sweep.remarks + sweep.table_remarks
        self.unfit = sweep.unfit
        self.varied = self.description["varied"]
        self.metrics = [Metric(**metric) for metric in self.description["metrics"]]
        self.points: dict[int, dict[str, Any]] = {}  # each with its values of the varied keys
        self._rows: dict[tuple[int, str], dict[int, Row]] = {}  # by point and scheme, then seed
        for row in sorted(sweep.results(), key=lambda row: row["point"]):
            self.points[row["point"]] = table_values(self.description["points"][row["point"]])
            self._rows.setdefault((row["point"], row["scheme"]), {})[row["seed"]] = row
        self.presentation = presentation = system_type(self.description["system"]).presentation
        self.looks = scheme_looks((scheme for _, scheme in self._rows), presentation)
        if reference is not None:
            require_reference(reference, self.looks)
        wanted = reference or presentation.reference_scheme
        self.reference = wanted if wanted in self.looks else next(iter(self.looks), "")

    def schemes_at(self, point: int) -> list[str]:
        return [scheme for scheme in self.looks if (point, scheme) in self._rows]

    def schemes_with(self, key: str) -> list[str]:
        having = {scheme for point, scheme in self._rows if self._by_seed(point, scheme, key)}
        return [scheme for scheme in self.looks if scheme in having]

    def named_metrics(self) -> Iterator[tuple[str, Metric, list[str]]]:
        """Each metric that has results, with a name for its files and the schemes that have it."""
        names = set[str]()
        for metric in self.metrics:
            if schemes := self.schemes_with(metric.key):
                name = re.sub(r"\W", "_", metric.key)
                while name.lower() in names:  # macOS and Windows ignore case
                    name += "_"
                names.add(name.lower())
                yield name, metric, schemes

    def label(self, metric: Metric) -> str:
        """For an axis or a table that stands alone."""
        counts = (*self.presentation.per_superframe, *(each.key for each in CONTROL_METRICS))
        return metric.label + " per superframe" * (metric.key in counts)

    def text(self, point: int, scheme: str, metric: Metric) -> str:
        mean = self.mean(point, scheme, metric.key)
        return format(mean, metric.format) + self.mark(point, scheme, metric.key)

    def mean(self, point: int, scheme: str, key: str) -> Interval:
        return mean_interval(self._by_seed(point, scheme, key).values())

    def mark(self, point: int, scheme: str, key: str) -> str:
        """The caveat's, if it holds for any seed."""
        return self.presentation.caveat.mark(key, self._rows.get((point, scheme), {}).values())

    def ratio(self, point: int, scheme: str, key: str) -> Interval:
        """A scheme's ratio to the reference scheme, over the seeds that both have."""
        own, base = (self._by_seed(point, name, key) for name in (scheme, self.reference))
        seeds = [seed for seed in own if seed in base]
        return paired_ratio([own[seed] for seed in seeds], [base[seed] for seed in seeds])

    def compared(self, metric: Metric, schemes: list[str]) -> list[str]:
        """Those of the schemes whose ratios are shown for this metric. Most metrics have none."""
        has_ratios = metric == self.metrics[0] or metric.key in self.presentation.with_ratios
        return [scheme for scheme in schemes if has_ratios and scheme != self.reference]

    def ratio_mark(self, point: int, scheme: str, key: str) -> str:
        """A ratio is marked if either of its two sides is."""
        return self.mark(point, scheme, key) or self.mark(point, self.reference, key)

    def ratio_text(self, point: int, scheme: str, key: str) -> str:
        marks = SHAKY_MARK * self.is_shaky(point, key) + self.ratio_mark(point, scheme, key)
        return f"{self.ratio(point, scheme, key):.3f}{marks}"

    def is_shaky(self, point: int, key: str) -> bool:
        """Whether the intervals of ratios cannot be trusted here."""
        mean, half_width, _ = self.mean(point, self.reference, key)
        return 0 < abs(mean) <= half_width

    def footnotes(self, texts: list[str]) -> str:
        """What the marks in these entries of a table mean, after a space."""
        shaky = f"{SHAKY_MARK} Here {SHAKY_TEXT}" * any(SHAKY_MARK in text for text in texts)
        return "".join(
            f" {note}" for note in (shaky, self.presentation.caveat.footnote(texts)) if note
        )

    def _by_seed(self, point: int, scheme: str, key: str) -> dict[int, float]:
        rows = self._rows.get((point, scheme), {})
        return {seed: row[key] for seed, row in rows.items() if row.get(key) is not None}
