"""Writes folders.zip into an empty working folder. Run it where `import iabsim` gives 0.1.0."""

import os
import resource
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import iabsim

NEAREST = """from iabsim.iab import NO_CELL, MbsChooses
from ranking import first


class Nearest(MbsChooses):
    def decide(self, mbs, reports):
        cells = [NO_CELL] * self.network.ue_count
        for ue, heard, _ in reports:
            cells[ue] = first(heard, NO_CELL)
        return cells, []
"""
RANKING = "def first(choices, default):\n    return choices[0] if choices else default\n"
BUILT_IN = ["maddqn", "hl", "sl", "da", "mbs-only", "matched", "maddqn-plus", "joint"]
BRIEF = {
    "training.episodes": 4,
    "training.superframes_per_episode": 10,
    "training.minibatch": 8,
    "training.replay": 40,
    "training.checkpoint_every_s": 0,
    "evaluation.superframes": 5,
    "trace.record": "all",
    "trace.every_episodes": 1,
}
IAB = BRIEF | {"training.updates_per_episode": 2, "training.hidden": [8]}
SYMBIOTIC = BRIEF | {"training.centralized_hidden": [8], "training.distributed_hidden": [8]}
LOSSY = IAB | {"schemes": ["maddqn"], "control.loss": 0.2, "control.ack": "explicit"}
BATCHED = IAB | {"training.engine": "batched", "trace.record": "off", "trace.every_episodes": 10}


def signal_after(episodes, number):
    def progress(task, done, total, remark):
        if task.startswith("Training") and done == episodes:
            os.kill(os.getpid(), number)

    return progress


def interrupted(out, scenario, keys):
    with suppress(KeyboardInterrupt):
        iabsim.run(scenario, keys, out=out, progress=signal_after(2, signal.SIGINT))


def main():
    assert version("iabsim") == "0.1.0"
    signal.signal(signal.SIGINT, signal.default_int_handler)
    Path("nearest.py").write_text(NEAREST)
    Path("ranking.py").write_text(RANKING)
    iabsim.run("tiny", IAB | {"schemes": [*BUILT_IN, "nearest:Nearest"]}, out="iab")
    iabsim.run("symbiotic", SYMBIOTIC, out="symbiotic")
    iabsim.evaluate("iab", {"schemes": ["maddqn", "hl"], "control.loss": 0.2}, out="evaluated")
    swept = {"schemes": ["hl", "sl"], "evaluation.superframes": 5}
    iabsim.sweep("tiny", {"backhaul.blocks": [30, 60]}, swept, seeds=2, jobs=1, out="sweep")

    interrupted("stopped", "tiny", IAB | {"schemes": ["hl", "nearest:Nearest", "maddqn"]})
    interrupted("stopped-batched", "tiny", BATCHED)
    interrupted("stopped-plus", "tiny", IAB | {"schemes": ["maddqn-plus"]})
    interrupted("stopped-symbiotic", "symbiotic", SYMBIOTIC | {"schemes": ["centralized"]})
    subprocess.run([sys.executable, __file__, "be-killed"])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    with suppress(iabsim.UsageError):
        iabsim.evaluate("iab", {"schemes": ["maddqn"], "seed": 2}, out="evaluated-without-agents")
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with zipfile.ZipFile("folders.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for path in sorted(Path().glob("*/**/*")):
            if path.is_file() and "__pycache__" not in path.parts:
                archive.write(path)


if sys.argv[1:] == ["be-killed"]:
    iabsim.run("tiny", LOSSY, out="killed-lossy", progress=signal_after(3, signal.SIGKILL))
else:
    main()
