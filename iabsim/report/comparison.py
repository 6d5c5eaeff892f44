"""A run's schemes side by side, for its report and for the end of `iabsim run`."""

from collections.abc import Collection

from iabsim.catalog import system_type
from iabsim.errors import UsageError, suggest
from iabsim.experiment.folder import Run
from iabsim.report.statistics import MISSING, paired_ratio


def comparison(
    run: Run, reference: str | None = None
) -> tuple[list[str], list[list[str]], list[str]]:
    """The headings, a row for each scheme, and the yardstick and any footnote in words.

    With a reference scheme, the headline is followed by its ratio to that scheme's.
    """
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
    notes = [caveat.footnote(text for row in rows for text in row[1:])]
    if metric := run.summary.get("yardstick"):
        notes.append(f"{metric['label']}: {run.yardsticks()[metric['key']]:{metric['format']}}")
    headings = ["Scheme", *(metric["label"] for metric in metrics)]
    if reference is not None:
        headlines = {name: own[metrics[0]["key"]] for name, own in run.summary["schemes"].items()}
        require_reference(reference, headlines)
        headings.insert(2, f"Ratio to {reference}")
        for row, headline in zip(rows, headlines.values(), strict=True):
            row.insert(2, f"{paired_ratio([headline], [headlines[reference]]):.3f}")
    return headings, rows, list(filter(None, notes))


def require_reference(reference: str, schemes: Collection[str]) -> None:
    if reference not in schemes:
        advice = suggest(reference, schemes) if schemes else "No run has finished."
        raise UsageError(
            f"Ratios cannot refer to '{reference}': this folder has no results of a scheme with "
            f"that name. {advice}"
        )


def _text(value: float | None, spec: str) -> str:
    return MISSING if value is None else format(value, spec)
