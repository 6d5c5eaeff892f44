"""What `check` prints: the scenario, then comments. So the output is a valid scenario too."""

import json

from iabsim.cli.tables import format_table
from iabsim.experiment.plan import Plan
from iabsim.kernel.settings import NS_PER_MS
from iabsim.trace.text import printable


def print_plan(plan: Plan) -> None:
    derived = ", ".join(f"{name} = {value}" for name, value in plan.system.derived().items())
    notes = [*plan.loaded.remarks, f"Derived: {derived}"]
    for scheme, options in plan.options().items():
        if listed := ", ".join(f"{name} = {json.dumps(v)}" for name, v in options.items()):
            notes.append(f"Options of {scheme}: {listed}")
    for (scheme, stage), timetable in plan.timetables.items():
        rows = [
            [phase.name, f"{start_ns / NS_PER_MS:.3f}", f"{end_ns / NS_PER_MS:.3f}"]
            for phase, start_ns, end_ns in timetable.windows
        ]
        kinds = [", ".join(load.message.kind for load in w.phase.loads) for w in timetable.windows]
        lines = format_table(["Phase", "From ms", "To ms"], rows).splitlines()
        notes += ["", f"Timeline of {scheme} in {stage}"]
        notes += [f"  {line}  {kind}" for line, kind in zip(lines, ["", "", *kinds], strict=True)]
        if timetable.opening is not timetable.usual:
            opening_ms = timetable.opening.setup_ns / NS_PER_MS
            notes.append(
                f"  In an episode's first superframe, data flows from {opening_ms:.3f} ms."
            )
    notes += ["", f"Memory: about {plan.memory_bytes / 1e6:,.0f} MB"]
    notes += [f"Disk: up to about {plan.disk_bytes / 1e6:,.0f} MB", "The scenario is valid."]
    print(plan.loaded.toml())
    print(
        "\n".join(
            f"# {printable(line)}".rstrip() for note in notes for line in note.splitlines() or [""]
        )
    )
