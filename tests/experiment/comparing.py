"""Small scenarios, and the contents of folders without what the clock decides."""

import json
import resource
import shlex
from contextlib import contextmanager

import numpy as np

SMALL = {
    "training.episodes": 4,
    "training.superframes_per_episode": 20,
    "training.updates_per_episode": 2,
    "training.minibatch": 16,
    "evaluation.superframes": 10,
}
UNTRAINED = {"schemes": ["hl"], "evaluation.superframes": 10}
# A user's scheme, which does MISCHIEF whenever its MBS decides.
MISCHIEVOUS = """
import os, signal
from pathlib import Path
from iabsim.iab.schemes.hl import Hl

class Mine(Hl):
    def decide(self, mbs, reports):
        seed = mbs._surroundings.seed  # no public name has it
        MISCHIEF
        return super().decide(mbs, reports)
"""


def as_options(overrides):
    pairs = (("--set", f"{key}={json.dumps(value)}") for key, value in overrides.items())
    return [word for pair in pairs for word in pair]


def advised(message):
    """The arguments of the iabsim command with which a message ends."""
    return shlex.split(message.rpartition("iabsim ")[2])


@contextmanager
def files_limited_to(size_bytes):
    """A full disk, as far as any longer file is concerned."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def stop(*_):
    """As a `progress`, Ctrl-C at the first report."""
    raise KeyboardInterrupt


def untimed(figures):
    return {
        key: untimed(value) if isinstance(value, dict) else value
        for key, value in figures.items()
        if not key.endswith("wall_s")
    }


def contents(folder):
    """Every file of a run folder but its log and its lock."""
    found = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if path.name == "summary.json":
            found[name] = untimed(json.loads(path.read_text()))
        elif path.suffix == ".npz":
            with np.load(path) as arrays:
                found[name] = {key: arrays[key].tobytes() for key in arrays if key != "facts"}
        elif path.is_file() and path.name not in ("run.log", ".lock") and path.suffix != ".pyc":
            found[name] = path.read_bytes()
    return found


def events(folder, name):
    lines = (folder / "run.log").read_text().splitlines()
    return [event for event in map(json.loads, lines) if event["event"] == name]
