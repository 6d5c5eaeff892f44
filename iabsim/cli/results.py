"""What `run` and `evaluate` print when they are done."""

import json
import sys

from iabsim import api
from iabsim.cli.tables import format_table
from iabsim.experiment.advice import command_line
from iabsim.experiment.folder import Run
from iabsim.report.comparison import comparison
from iabsim.trace.text import printable


def print_remark(remark: str) -> None:
    print(printable(remark), file=sys.stderr)


def close_run(run: Run, as_json: bool, with_report: bool) -> None:
    if as_json:
        print(json.dumps(run.summary, indent=1))
    else:
        headings, rows, notes = comparison(run)
        superframes = run.scenario["evaluation"]["superframes"]
        print(f"\nMeans per superframe, over {superframes:,} superframes:\n")
        print(format_table(headings, rows), *notes, sep="\n\n")
    sys.stdout.flush()

    steps = [["overhead"], ["evaluate", "--set", "control.loss=0.05"]]
    if run.scenario["trace"]["record"] != "off":
        steps.insert(0, ["trace", "--superframe", "0"])
    if with_report:
        print(f"\nReport: {api.write_report(run)}", file=sys.stderr, end="")
    else:
        steps.append(["report"])
    commands = [command_line("iabsim", verb, run.path, *options) for verb, *options in steps]
    print(f"\nResults: {run.path}\nNext:", *commands, sep="\n  ", file=sys.stderr)
