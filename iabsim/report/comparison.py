"""A run's schemes side by side, for its report and for the end of `iabsim run`."""

from iabsim.experiment.folder import Run
from iabsim.report.statistics import MISSING


def comparison(run: Run) -> tuple[list[str], list[list[str]], str]:
    """The headings, a row for each scheme, and the yardstick in words if there is one."""
    metrics, words = run.summary["metrics"], ""
    rows = [
        [name, *(_text(figures.get(metric["key"]), metric["format"]) for metric in metrics)]
        for name, figures in run.summary["schemes"].items()
    ]
    if metric := run.summary.get("yardstick"):
        words = f"{metric['label']}: {run.yardsticks()[metric['key']]:{metric['format']}}"
    return ["Scheme", *(metric["label"] for metric in metrics)], rows, words


def _text(value: float | None, spec: str) -> str:
    return MISSING if value is None else format(value, spec)
