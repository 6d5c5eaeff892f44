"""An unfinished run's label: the first file written, with the facts that its scenario lacks."""

from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from iabsim.experiment.files import object_in, write_json
from iabsim.experiment.folder import LABEL_FILE

VERSION = version("iabsim")


class Label(NamedTuple):
    """The defaults stand for what version 0.1.0 did not record."""

    name: str
    remarks: list[str]
    version: str = "0.1.0"  # of the iabsim that last worked on the run
    own_files: list[str] | None = None  # the copies of the user's modules and data
    agents_from: str | None = None  # the run whose agents this one evaluates, in place of training
    agent_digests: dict[str, str] | None = None  # by scheme, the SHA-256 of its checkpoint there

    def save(self, folder: Path) -> None:
        write_json(folder / LABEL_FILE, self._asdict())


def read_label(folder: Path) -> Label | None:
    stored = object_in(folder / LABEL_FILE, "name", "remarks")
    return Label(**{key: stored[key] for key in Label._fields if key in stored}) if stored else None
