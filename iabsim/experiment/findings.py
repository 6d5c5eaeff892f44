"""Remarks on results that point to a mistake in a scheme, whatever the system."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from iabsim.experiment.folder import scheme_folder
from iabsim.experiment.plan import Plan
from iabsim.system.agent import REMEMBERED_STEPS
from iabsim.system.stages import EVALUATION
from iabsim.tables import Row, read_table

NOTABLE_LATE_SHARE = 0.01


def remarks_on_results(plan: Plan, figures: Mapping[str, Row], run: Path) -> list[str]:
    """`figures` are by scheme. Each scheme's own tables must still be in its folder."""
    remarks = plan.system.remarks_on_results(figures)
    for scheme, own in figures.items():
        remarks += _on_late_messages(plan, scheme, own)
        remarks += _on_empty_memories(scheme, scheme_folder(run, scheme) / "learning.csv")
    return remarks


def _on_late_messages(plan: Plan, scheme: str, own: Row) -> Iterator[str]:
    control = plan.scenario.in_stage(EVALUATION).control
    if control.jitter_ms or control.is_random:  # these make messages late in any scheme
        return
    if own["late_messages"] > NOTABLE_LATE_SHARE * own["control_messages"]:
        yield (
            f"{scheme}: {own['late_messages'] / own['control_messages']:.0%} of its messages "
            "arrived too late to be used. Check that `phases` gives each kind of message a large "
            "enough load, in the phase in which it is sent. `iabsim overhead` shows the late kinds."
        )


def _on_empty_memories(scheme: str, curve_path: Path) -> Iterator[str]:
    curve = list(read_table(curve_path)) if curve_path.is_file() else [{}]
    for column in curve[0]:
        if column.endswith(REMEMBERED_STEPS) and not any(point[column] for point in curve):
            yield (
                f"{scheme} learned nothing, as its agents had no step to remember in all of the "
                "training. Either the messages that a reward needs never arrived, or `reward` "
                "always returned None. A reward from the queue needs the option buffer_reports."
            )
