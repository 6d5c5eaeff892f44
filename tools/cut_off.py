"""Measure what the links beyond the cut-off are worth, at 300 UEs and 200 SBSs.

Each topology is run twice on the same draws: with every link, and with all of those beyond the
cut-off in outage. A real run leaves out fewer, since it fills up each UE's slots.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from bench import TEN_TIMES
from harness import Keys, print_tables

import iabsim
from iabsim.iab.world import near_cells
from iabsim.radio.pathloss import ThreeStateModel

SCHEMES = ["hl", "sl", "da", "matched", "joint", "a3"]
FIGURES = ("throughput_gbps", "control_bytes")
whole_model = ThreeStateModel.probabilities


def cut_model(model: ThreeStateModel, distance_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    los, reach = whole_model(model, distance_m)
    is_near = reach >= near_cells.LEAST_REACH
    return los * is_near, reach * is_near


def figures(keys: Keys, seeds: int) -> np.ndarray:
    """By (seed, scheme, figure)."""
    with TemporaryDirectory() as folder, patch.object(near_cells, "LEAST_SPARED_LINKS", np.inf):
        runs = (iabsim.run(keys, {"seed": n + 1}, out=Path(folder, str(n))) for n in range(seeds))
        return np.array([[[row[key] for key in FIGURES] for row in run.results()] for run in runs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--superframes", type=int, default=100)
    arguments = parser.parse_args()
    evaluation = {"superframes": arguments.superframes, "detailed_superframes": 1}
    keys = {"schemes": SCHEMES, "evaluation": evaluation, "trace": {"record": "off"}}
    keys = iabsim.load(keys, TEN_TIMES).given
    whole = figures(keys, arguments.seeds)
    with patch.object(ThreeStateModel, "probabilities", cut_model):
        cut = figures(keys, arguments.seeds)
    changes = (cut - whole) / np.maximum(whole, 1e-9)
    rows = [["Scheme", "Throughput", "Its largest change", "Control bytes"]]
    for scheme, own in zip(SCHEMES, changes.swapaxes(0, 1), strict=True):
        (gbps, size), largest = own.mean(0), abs(own[:, 0]).max()
        rows.append([f"`{scheme}`", f"{gbps:+.4%}", f"{largest:.4%}", f"{size:+.2%}"])
    print_tables([rows])


if __name__ == "__main__":
    main()
