"""Checkpoints: plain arrays and one JSON string in a NumPy archive, so loading one runs no code."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict
from zipfile import BadZipFile

import numpy as np

from iabsim.arrays import Arrays
from iabsim.errors import UsageError
from iabsim.experiment.files import replacing
from iabsim.tables import Row

FORMAT = 1


class Facts(TypedDict):
    shape: dict[str, Any]  # by scenario key, what the agents were trained with
    curve: list[Row]  # the learning curve: a row for each episode so far
    wall_s: float
    sizes: dict[str, int]  # of the files that grow in training, in bytes
    finished: NotRequired[bool]
    control_bytes: NotRequired[float | None]  # once finished; None if no message was emulated


class Checkpoint(NamedTuple):
    facts: Facts
    trial: Arrays
    tally: Arrays

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {f"trial/{name}": values for name, values in self.trial.items()}
        arrays |= {f"tally/{name}": values for name, values in self.tally.items()}
        facts = json.dumps({"format": FORMAT, **self.facts}).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            np.savez(file, facts=np.frombuffer(facts, np.uint8), **arrays)


def load_checkpoint(path: Path, shape: dict[str, Any]) -> Checkpoint:
    """Refuses a checkpoint that was not trained with the scenario keys in `shape`."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            facts = json.loads(archive["facts"].tobytes())
            trial, tally = (
                {
                    name.removeprefix(group): archive[name]
                    for name in archive
                    if name.startswith(group)
                }
                for group in ("trial/", "tally/")
            )
        version = facts["format"]
    except FileNotFoundError:
        raise UsageError(
            f"There is no {path}: that run did not train this scheme, or the file was removed. "
            "Restore it, or train with `iabsim run`."
        ) from None
    except ValueError, TypeError, KeyError, EOFError, BadZipFile, zlib.error:
        raise UsageError(
            f"{path} is damaged, or holds more than plain arrays (iabsim never loads a pickle, "
            "which could run code). Restore the file, or delete it and train again."
        ) from None
    if version != FORMAT:
        raise UsageError(
            f"{path} has format {version}, which this version cannot read. Upgrade iabsim to read "
            "it."
        )
    differences = [
        f"{key} is {value} here and was {facts['shape'].get(key)} in training"
        for key, value in shape.items()
        if facts["shape"].get(key) != value
    ]
    if differences:
        raise UsageError(
            f"The agents in {path} do not fit this scenario: {'; '.join(differences)}. "
            "Keep the trained value, or train again with `iabsim run`."
        )
    return Checkpoint(facts, trial, tally)
