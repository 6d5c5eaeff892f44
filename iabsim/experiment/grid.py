"""The runs that a sweep asks for, with each point checked before any run begins."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from iabsim.catalog import system_type
from iabsim.errors import SignalingDoesNotFit, UsageError
from iabsim.experiment.folder import Legend
from iabsim.experiment.listing import listed_schemes
from iabsim.experiment.loading import Loaded, flatten, plain
from iabsim.experiment.monitor import Progress
from iabsim.experiment.no_effect import EffectCheck
from iabsim.experiment.plan import Plan
from iabsim.experiment.snapshot import Snapshot
from iabsim.system.contract import CONTROL_METRICS

MAX_RUNS = 10_000
QUIET_CHECKING_S = 1  # checking shows its progress only if it takes longer
NOT_TO_VARY = {
    "seed": "Give --seeds N instead. To choose the first seed, add --set seed=FIRST.",
    "system": "Run a sweep for each system.",
}


class Job(NamedTuple):
    """One run of a sweep: a point, which is one combination of values, with one seed."""

    point: int
    seed: int

    @property
    def folder_name(self) -> str:
        return f"point-{self.point}/seed-{self.seed}"


class Grid:
    """A sweep's points and seeds.

    Only the first seed of each point is checked beforehand, so many seeds do not delay the start.
    """

    def __init__(
        self,
        base: Loaded,
        overrides: Mapping[str, Any],
        vary: Mapping[str, Iterable[Any]],
        zipped: bool,
        seeds: int,
        scratch: Path,
    ) -> None:
        """`base` has the `overrides` already. `scratch` must last as long as the sweep."""
        if both := [key for key in vary if key in flatten(overrides)]:
            raise UsageError(f"{both[0]} is given to both --vary and --set. Keep one.")
        if seeds < 1:
            raise UsageError(f"--seeds is {seeds}. Give the number of seeds, 1 or more.")
        self.name, self.system = base.name, base.scenario.system
        self.varied, self.zipped = list(vary), zipped
        self.points = _points(vary, zipped, seeds)
        self.seeds = list(range(base.scenario.seed, base.scenario.seed + seeds))
        self.jobs = [Job(point, seed) for seed in self.seeds for point in range(len(self.points))]
        self._overrides = plain(overrides)
        self.snapshot = Snapshot(base, self.points, scratch)

        # The method `check` fills in the rest.
        self.effects = EffectCheck(self.varied)
        self.unfit: dict[Job, str] = {}  # with why the signaling does not fit
        self.legend: Legend = {"metrics": []}
        self.memory_bytes = self.threads = 1  # of the largest run
        self._training_keys: list[str | None] = []
        self._source_names: dict[int, list[str]] = {}  # by point
        self._remarked: dict[str, list[int]] = {}  # each remark, with the points that it is about

    def check(self, local: bool, progress: Progress) -> None:
        """Check every point. With `local`, each run must also fit in this machine's memory."""
        shown_from_s = time.monotonic() + QUIET_CHECKING_S
        for number in range(len(self.points)):
            job = Job(number, self.seeds[0])
            try:
                self._check_point(job, local)
            except UsageError as error:
                cause = self.snapshot.in_users_terms(str(error))
                raise UsageError(f"At {self.describe(job)}: {cause}") from None
            if time.monotonic() > shown_from_s:
                progress("Checking points", number + 1, len(self.points), self.describe(job))
        if len(self.unfit) == len(self.points):
            job, reason = next(iter(self.unfit.items()))
            raise SignalingDoesNotFit(
                f"The signaling fits at no point. At {self.describe(job)}: {reason}"
            )

    def loader(self, job: Job) -> Callable[[], Loaded]:
        """A function that loads the job's scenario, in this process or in another local one."""
        # The overrides are applied again, or else a varied recipe would reset those that equal a
        # default.
        changes = {**self._overrides, **self.points[job.point], "seed": job.seed}
        # Traces are most of a run's disk, so later seeds keep theirs only if asked to.
        if job.seed != self.seeds[0] and "trace.record" not in flatten(changes):
            changes["trace.record"] = "off"
        return partial(self.snapshot.base.changed, self.snapshot.redirected(changes))

    def sources(self, job: Job) -> dict[str, bytes]:
        """The code and data of the user's schemes that a job runs."""
        sources = self.snapshot.sources
        return {name: sources[name] for name in self._source_names.get(job.point, sources)}

    def training_key(self, job: Job) -> tuple[str, int] | None:
        """A key that is equal for jobs that would train the same agents; None if nothing learns."""
        key = self._training_keys[job.point]
        return None if key is None else (key, job.seed)

    def add_to_legend(self, legend: Legend) -> None:
        """Points may list different schemes, each with metrics of its own."""
        metrics = (*self.legend["metrics"][: -len(CONTROL_METRICS)], *legend["metrics"])
        self.legend["metrics"] = list({metric["key"]: metric for metric in metrics}.values())
        if "yardstick" in legend:
            self.legend["yardstick"] = legend["yardstick"]

    def describe(self, job: Job) -> str:
        return describe(self.points[job.point] | {"seed": job.seed})

    @property
    def remarks(self) -> list[str]:
        """The remarks that `run` would give at the points, each of them once."""
        remarks = []
        for remark, points in self._remarked.items():
            if len(points) == len(self.points):
                remarks.append(remark)
                continue
            some = f"{len(points):,} of {len(self.points):,} points, such as " if points[1:] else ""
            remarks.append(f"At {some}{describe(self.points[points[0]])}: {remark}")
        return remarks

    def _check_point(self, job: Job, local: bool) -> None:
        loaded, point = self.loader(job)(), self.points[job.point]
        scenario = loaded.scenario
        kind = system_type(self.system)
        schemes = list(listed_schemes(scenario, kind, self.snapshot.loader).values())
        try:
            plan = Plan(loaded)
        except SignalingDoesNotFit as error:
            self.unfit[job] = str(error)
            system = kind(scenario)
            learners = scenario.schemes  # with another seed it may fit, and learn
            remarks = loaded.remarks + system.remarks(schemes)
        else:
            if local:
                plan.require_this_machine()
            system, remarks = plan.system, plan.loaded.remarks
            learners = [name for name, trial in plan.trials.items() if trial.learns]
            self._source_names[job.point] = list(plan.sources)
            self.add_to_legend(plan.legend())
            self.memory_bytes = max(self.memory_bytes, plan.reserved_bytes)
            self.threads = max(self.threads, scenario.training.threads)
        for remark in dict.fromkeys(remarks):
            self._remarked.setdefault(remark, []).append(job.point)
        self.effects.note(point, loaded, system.idle_keys(schemes))
        self._training_keys.append(_training_key(point, loaded, learners) if learners else None)


def for_a_table(value: Any) -> Any:
    """A varied value for a table: numbers and words as they are, and the rest as JSON."""
    if isinstance(value, str):  # a file's name may hold bytes that are no text
        return value.encode(errors="backslashreplace").decode()
    return json.dumps(value) if isinstance(value, bool | list | dict) else value


def describe(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={for_a_table(value)}" for key, value in point.items())


def _training_key(point: Mapping[str, Any], loaded: Loaded, learners: list[str]) -> str:
    """The learners, and those of the point's values that can change how they are trained."""
    idle = ["evaluation.", "scheme.", *["trace."] * (loaded.scenario.trace.record != "all")]
    options = tuple(f"scheme.{name}." for name in learners)
    values = {
        key: value
        for key, value in flatten(point).items()
        if key.startswith(options) or not key.startswith(tuple(idle))
    }
    return json.dumps([learners, values])


def _points(vary: Mapping[str, Iterable[Any]], zipped: bool, seeds: int) -> list[dict[str, Any]]:
    columns = []
    for key, values in vary.items():
        if key in NOT_TO_VARY:
            raise UsageError(f"--vary cannot take {key}. {NOT_TO_VARY[key]}")
        is_list = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        columns.append([plain(value) for value in values] if is_list else [])
        if not columns[-1] or "" in columns[-1]:
            raise UsageError(f"--vary {key} lacks a value. List them, as in {key}=A,B,C.")
    lengths = [len(column) for column in columns]
    if zipped and len(set(lengths)) > 1:
        counts = ", ".join(f"{key} has {length}" for key, length in zip(vary, lengths, strict=True))
        raise UsageError(
            f"--zip pairs values, but {counts}. Give each key the same number of values."
        )
    runs = seeds * (max(lengths, default=1) if zipped else prod(lengths))
    if runs > MAX_RUNS:
        raise UsageError(
            f"This sweep has {runs:,} runs, and the limit is {MAX_RUNS:,}. "
            "Give fewer values or seeds."
        )
    rows = zip(*columns, strict=True) if zipped and columns else product(*columns)
    points: dict[str, dict[str, Any]] = {}
    for row in rows:
        point = dict(zip(vary, row, strict=True))
        if points.setdefault(repr(point), point) is not point:
            raise UsageError(f"--vary gives the point {point} twice. Remove one.")
    return list(points.values())
