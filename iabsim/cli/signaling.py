"""The commands that show the signaling and what it cost."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from iabsim.cli.tables import format_table
from iabsim.experiment.folder import Run
from iabsim.trace.overhead import BYTE_PARTS, MEASURES
from iabsim.trace.tables import Row, write_rows

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Scheme = Annotated[str | None, Option(metavar="S", help="The scheme [default: the first].")]
Stage = Annotated[Literal["evaluation", "training", "setup"], Option(help="Which part of the run.")]


def trace(run: RunFolder, scheme: Scheme = None, stage: Stage = "evaluation") -> None:
    """Show the signaling."""
    for line in Run(run).trace(scheme, stage=stage):
        print(json.dumps(line))


def overhead(
    run: RunFolder,
    scheme: Scheme = None,
    stage: Stage = "evaluation",
    by: Annotated[
        Literal["kind", "node", "link", "superframe"], Option(help="A node counts what it sends.")
    ] = "kind",
    output_format: Annotated[Literal["table", "csv", "json"], Option("--format")] = "table",
) -> None:
    """Show the control overhead per superframe: mean, 95th percentile and maximum."""
    rows = Run(run).overhead(scheme, stage, by)
    if output_format == "json":
        print(json.dumps(rows, indent=1))
    elif output_format == "csv":
        write_rows(sys.stdout, rows, rows[0])
    else:
        print(_overhead_table(rows, by))


def _overhead_table(rows: list[Row], by: str) -> str:
    if by == "superframe":
        columns = {measure: ".3f" if measure == "airtime_ms" else "d" for measure in MEASURES}
    else:
        columns = {
            f"{measure}_{statistic}": style if statistic == "mean" else style.replace(".1", ".0")
            for measure, style in (("messages", ".1f"), ("bytes", ".1f"), ("airtime_ms", ".3f"))
            for statistic in ("mean", "p95", "max")
        }
        columns |= {f"{part}_mean": ".1f" for part in BYTE_PARTS}
        faults = ("lost_mean", "late_mean", "duplicates_mean")
        columns |= {name: ".3g" for name in faults if rows[-1][name]}
    headings = [name.replace("retransmission", "resent").replace("_", " ") for name in columns]
    cells = [
        [str(row[by]), *(format(row[c], style) for c, style in columns.items())] for row in rows
    ]
    return format_table([by, *headings], cells)
