"""A run's schemes side by side, for its report and for the end of `iabsim run`."""

from iabsim.catalog import system_type
from iabsim.experiment.folder import Run
from iabsim.report.statistics import MISSING


def comparison(run: Run) -> tuple[list[str], list[list[str]], list[str]]:
    """The headings, a row for each scheme, and the yardstick and any footnote in words."""
    metrics, caveat = run.summary["metrics"], system_type(run.summary["system"]).presentation.caveat
    rows = [
        [
            name,
            *(
                _text(own.get(m["key"]), m["format"]) + caveat.mark(m["key"], [own])
                for m in metrics
            ),
        ]
        for name, own in run.summary["schemes"].items()
    ]
    notes = [caveat.footnote(cell for row in rows for cell in row[1:])]
    if metric := run.summary.get("yardstick"):
        notes.append(f"{metric['label']}: {run.yardsticks()[metric['key']]:{metric['format']}}")
    return ["Scheme", *(metric["label"] for metric in metrics)], rows, list(filter(None, notes))


def _text(value: float | None, spec: str) -> str:
    return MISSING if value is None else format(value, spec)
