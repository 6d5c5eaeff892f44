"""How many rows each table of a finished run has, so that one that was cut is noticed."""

from pathlib import Path
from typing import Any

from iabsim.tables import read_table


def row_counts(folder: Path, summary: dict[str, Any], scenario: dict[str, Any]) -> dict[str, int]:
    """By table. Version 0.1.0 did not record them, but they follow from the run's size."""
    if "tables" in summary:
        return summary["tables"]
    size, evaluation, schemes = summary["derived"], scenario["evaluation"], len(summary["schemes"])
    if summary["system"] == "iab":
        terminals, stations, cells = size["ues"], size["sbs"], folder / "cells.csv"
        # A scheme under which the MBS serves the UEs itself has that one cell.
        rows = read_table(cells) if cells.is_file() else ()
        direct = sum(row.get("cell") == "mbs" for row in rows)
        counts = {"ues": schemes * terminals, "cells": direct + (schemes - direct) * stations}
    else:
        terminals, stations = size["devices"], size["users"]
        counts = {"devices": schemes * terminals}
    if learners := sum("training_wall_s" in figures for figures in summary["schemes"].values()):
        counts["learning"] = learners * scenario["training"]["episodes"]
    detailed = min(evaluation["superframes"], evaluation["detailed_superframes"])
    return counts | {
        "nodes": 1 + stations + terminals,
        "superframes": schemes * evaluation["superframes"],
        "associations": schemes * detailed * terminals,
    }
