"""How `sweep` reads its values, and what it prints when it is done."""

import sys
from shlex import quote
from typing import Any

from iabsim.cli.tables import format_table
from iabsim.errors import UsageError
from iabsim.experiment.grid import as_cell, describe
from iabsim.experiment.loading import parse_values, split_assignments
from iabsim.experiment.sweep_folder import RESULTS_FILE, Sweep
from iabsim.report.statistics import mean_interval
from iabsim.trace.tables import Row
from iabsim.trace.text import printable

FAILED_STATUS = 1
SHOWN_METRICS = 3  # and the control bytes; results.csv has them all


def parse_varied(assignments: list[str]) -> dict[str, list[Any]]:
    varied = {}
    for key, text in split_assignments(assignments, "--vary"):
        if key in varied:
            raise UsageError(f"--vary has {key} twice. Give it once, as {key}=A,B,C.")
        varied[key] = parse_values(text)
    return varied


def close_sweep(sweep: Sweep) -> None:
    summary = sweep.summary
    metrics = [*summary["metrics"][:-1][:SHOWN_METRICS], summary["metrics"][-1]]
    styles = [(metric["key"], metric["format"]) for metric in metrics]
    groups: dict[tuple[int, str], list[Row]] = {}
    for row in sweep.results():
        groups.setdefault((row["point"], row["scheme"]), []).append(row)
    lines = [
        [
            scheme,
            *(printable(f"{as_cell(value)!s:.40}") for value in summary["points"][point].values()),
            str(len(rows)),
            *(format(mean_interval(row[key] for row in rows), style) for key, style in styles),
        ]
        for (point, scheme), rows in groups.items()
    ]
    if lines:
        has_intervals = len(summary["seeds"]) > 1
        legend = "with 95% intervals across seeds" if has_intervals else "for one seed"
        print(f"\nMeans per superframe, {legend}:\n")
        labels = (metric["label"] for metric in metrics)
        print(format_table(["Scheme", *summary["varied"], "Seeds", *labels], lines), flush=True)
        print(f"\nResults: {sweep.path / RESULTS_FILE}", file=sys.stderr)
        print(f"Next:\n  iabsim report {quote(str(sweep.path))}", file=sys.stderr)
    exit_if_failed(sweep)


def exit_if_failed(sweep: Sweep) -> None:
    for failure in sweep.failures:
        place = describe(failure["point"], failure["seed"])
        print(printable(f"Failed at {place}: {failure['error']}"), file=sys.stderr)
    if sweep.failures:
        print("Repeat the command with --resume to try the failed runs again.", file=sys.stderr)
        sys.exit(FAILED_STATUS)
