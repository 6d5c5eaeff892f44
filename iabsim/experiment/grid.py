"""The runs that a sweep asks for, each of them checked before any begins."""

import json
from collections.abc import Iterable, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

from iabsim.errors import UsageError
from iabsim.experiment.loading import Loaded, flatten, plain
from iabsim.experiment.plan import Plan

MAX_RUNS = 10_000
NOT_TO_VARY = {
    "seed": "Give --seeds N, and --set seed=FIRST to start elsewhere.",
    "system": "Run a sweep for each system.",
}


class Job(NamedTuple):
    """One point under one seed."""

    point: int
    loaded: Loaded
    sources: dict[str, bytes]  # the user's schemes
    learners: list[str]

    @property
    def seed(self) -> int:
        return self.loaded.scenario.seed

    @property
    def folder_name(self) -> str:
        return f"point-{self.point}/seed-{self.seed}"

    @property
    def training_key(self) -> str:
        """Equal for the jobs that would train the same agents."""
        keys = self.loaded.resolved_keys()
        del keys["evaluation"]
        if keys["trace"]["record"] != "all":
            del keys["trace"]
        return json.dumps(keys)


class Grid:
    def __init__(
        self,
        base: Loaded,
        overrides: Mapping[str, Any],
        vary: Mapping[str, Iterable[Any]],
        zipped: bool,
        seeds: int,
        local: bool,
    ) -> None:
        """`base` has the `overrides` already. With `local`, each run must fit this machine."""
        if both := [key for key in vary if key in flatten(overrides)]:
            raise UsageError(f"{both[0]} is given to both --vary and --set. Keep one.")
        if seeds < 1:
            raise UsageError(f"--seeds is {seeds}. Give the number of seeds, 1 or more.")
        self.name, self.system = base.name, base.scenario.system
        self.varied, self.zipped = list(vary), zipped
        self.points = _points(vary, zipped, seeds)
        self.seeds = list(range(base.scenario.seed, base.scenario.seed + seeds))
        self.jobs: list[Job] = []
        self.memory_bytes = 0  # of the largest run
        for seed, (number, point) in product(self.seeds, enumerate(self.points)):
            # The overrides go in again, or a varied recipe would reset those equal to a default.
            changes = {**overrides, **point, "seed": seed}
            # Traces are most of a run's disk, so later seeds keep theirs only if asked to.
            if seed != self.seeds[0] and "trace.record" not in flatten(changes):
                changes["trace.record"] = "off"
            try:
                plan = Plan(base.changed(changes))
                if local:
                    plan.require_this_machine()
            except UsageError as error:
                raise UsageError(f"At {describe(point, seed)}: {error}") from None
            learners = [name for name, trial in plan.trials.items() if trial.learns]
            self.jobs.append(Job(number, plan.loaded, plan.sources, learners))
            self.memory_bytes = max(self.memory_bytes, plan.memory_bytes)
        self.legend = plan.legend()


def as_cell(value: Any) -> Any:
    """A varied value for a table: numbers and words as they are, and the rest as JSON."""
    return json.dumps(value) if isinstance(value, bool | list | dict) else value


def describe(point: Mapping[str, Any], seed: int) -> str:
    return ", ".join(f"{key}={as_cell(value)}" for key, value in {**point, "seed": seed}.items())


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
        raise UsageError(f"--zip pairs values, but {counts}. Give each key equally many.")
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
