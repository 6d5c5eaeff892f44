"""How `sweep` reads its values, and what it prints when it is done."""

import sys
from typing import Any

from iabsim.catalog import system_type
from iabsim.cli.results import print_remark
from iabsim.cli.tables import format_table
from iabsim.errors import UsageError
from iabsim.experiment.advice import command_line
from iabsim.experiment.grid import describe, for_a_table
from iabsim.experiment.loading import parse_values, split_assignments
from iabsim.experiment.sweep_folder import Sweep, seeds_text
from iabsim.report.statistics import mean_interval
from iabsim.report.sweep_labels import distinct_labels
from iabsim.tables import Row
from iabsim.trace.text import printable

FAILED_STATUS = 1
SHOWN_METRICS = 3  # besides the system's `closing` ones, the schemes' own, and the control bytes
VALUE_LETTERS = 40


def parse_varied(assignments: list[str]) -> dict[str, list[Any]]:
    varied = {}
    for key, text in split_assignments(assignments, "--vary"):
        if key in varied:
            raise UsageError(f"--vary has {key} twice. Give it once, as {key}=A,B,C.")
        varied[key] = parse_values(text)
    return varied


def close_sweep(sweep: Sweep) -> None:
    if table := _closing_table(sweep):
        has_intervals = len(sweep.summary["seeds"]) > 1
        legend = "with 95% confidence intervals across seeds" if has_intervals else "for one seed"
        print(f"\nMeans per superframe, {legend}:\n\n{table}", flush=True)
    for entry in sweep.unfit:
        place = describe(entry["point"] | {"seeds": seeds_text(entry["seeds"])})
        print(
            printable(f"The signaling does not fit at {place}: {entry['reason']}"), file=sys.stderr
        )
    if table:
        print(f"\nResults: {sweep.results_path}", file=sys.stderr)
        for remark in sweep.table_remarks:
            print_remark(remark)
        print(f"Next:\n  {command_line('iabsim', 'report', sweep.path)}", file=sys.stderr)
    exit_if_failed(sweep)


def _closing_table(sweep: Sweep) -> str:
    summary = sweep.summary
    presentation = system_type(summary["system"]).presentation
    caveat = presentation.caveat
    *others, control_bytes = summary["metrics"]
    shown = (
        metric
        for at, metric in enumerate(others)
        if at < SHOWN_METRICS or metric["key"] in presentation.closing or metric.get("own")
    )
    metrics = [*shown, control_bytes]
    groups: dict[int, dict[str, list[Row]]] = {}
    for row in sweep.results():
        groups.setdefault(row["point"], {}).setdefault(row["scheme"], []).append(row)
    if not groups:
        return ""
    texts = [{key: str(for_a_table(v)) for key, v in point.items()} for point in summary["points"]]
    labels = {
        key: distinct_labels((point[key] for point in texts), VALUE_LETTERS)
        for key in summary["varied"]
    }
    lines, unfit_points = [], [entry["point"] for entry in sweep.unfit]
    for number, point in enumerate(summary["points"]):
        values = [labels[key][text] for key, text in texts[number].items()]
        for scheme, rows in groups.get(number, {}).items():
            means = (
                f"{mean_interval(r.get(m['key']) for r in rows):{m['format']}}"
                + caveat.mark(m["key"], rows)
                for m in metrics
            )
            lines.append([scheme, *values, str(len(rows)), *means])
        if point in unfit_points:
            seeds = sweep.unfit[unfit_points.index(point)]["seeds"]
            lines.append(["-", *values, str(len(seeds)), "does not fit", *[""] * len(metrics[1:])])
    headings = ["Scheme", *summary["varied"], "Seeds", *(metric["label"] for metric in metrics)]
    keys = 1 + len(summary["varied"])
    footnote = caveat.footnote(text for line in lines for text in line[keys:])
    return f"{format_table(headings, lines, keys)}\n\n{footnote}".rstrip()


def exit_if_failed(sweep: Sweep) -> None:
    for failure in sweep.failures:
        place = describe(failure["point"] | {"seed": failure["seed"]})
        print(printable(f"Failed at {place}: {failure['error']}"), file=sys.stderr)
    if sweep.failures:
        print("Repeat the command with --resume to try the failed runs again.", file=sys.stderr)
        sys.exit(FAILED_STATUS)
