"""Everything that can be known, and refused, before a run writes anything."""

import gc
import os
import sys
from importlib.metadata import version
from typing import Any

from iabsim.catalog import system_type
from iabsim.errors import UsageError
from iabsim.experiment.folder import Legend
from iabsim.experiment.listing import listed_schemes
from iabsim.experiment.loading import Loaded
from iabsim.experiment.registry import SchemeLoader
from iabsim.kernel.timetable import Timetable
from iabsim.system.contract import CONTROL_METRICS, Metric
from iabsim.system.footprint import attempts, episode_bytes, team_bytes
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.system.trial import Trial

PROGRAM_BYTES = 92_000_000  # Python, with iabsim and its libraries
# matplotlib and the report, which come once the emulation is freed
DRAWING_BYTES, DRAWN_SCHEME_BYTES, DRAWN_NODE_BYTES = 46_000_000, 6_000_000, 15_000
CPU_TORCH_BYTES, GPU_TORCH_BYTES = 230_000_000, 680_000_000  # by the build that is installed
LARGE_EPISODE_BYTES = 40_000_000
MAX_MEMORY_BYTES = 512_000_000_000
TRACE_BYTES_PER_TRANSMISSION = 17  # besides the payload
TABLE_BYTES_PER_SUPERFRAME = 200
REPORT_BYTES = 2_000_000


def installed_memory_bytes() -> int:
    if not hasattr(os, "sysconf"):
        return MAX_MEMORY_BYTES
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _torch_bytes() -> int:
    """The memory of PyTorch itself. A build for GPUs loads large libraries even if it uses none. On
    Linux, that is the build whose version has no tag such as "+cpu"."""
    _, _, tag = version("torch").partition("+")
    is_for_cpu = tag == "cpu" or not (tag or sys.platform == "linux")
    return CPU_TORCH_BYTES if is_for_cpu else GPU_TORCH_BYTES


class Plan:
    def __init__(self, loaded: Loaded) -> None:
        self.scenario = scenario = loaded.scenario
        system = system_type(scenario.system)
        loader = SchemeLoader(system, loaded.folder)
        self.schemes = listed_schemes(scenario, system, loader)
        self.running = loader.running
        self.system = system(scenario)
        with self.running():
            self._lay_out_trials()
            remarks = loaded.remarks + self.system.remarks(list(self.schemes.values()))
        remarks += self._remarks_on_overload()
        self.loaded = loaded._replace(remarks=list(dict.fromkeys(remarks)))
        self.sources = loader.sources  # the user's code and data, by path within `loaded.folder`

    def _lay_out_trials(self) -> None:
        self.trials = {name: self.new_trial(name) for name in self.scenario.schemes}
        self.learns = any(trial.learns for trial in self.trials.values())
        trials = self.trials.values()
        program_bytes = PROGRAM_BYTES + (_torch_bytes() if self.learns else 0)
        program_bytes += max(trial.library_bytes() for trial in trials)
        nodes = max(len(trial.roster.names) for trial in trials)
        drawing_bytes = DRAWING_BYTES + DRAWN_SCHEME_BYTES * len(trials) + DRAWN_NODE_BYTES * nodes
        self._episode_bytes = {name: episode_bytes(trial) for name, trial in self.trials.items()}
        by_scheme = [self._episode_bytes[n] + team_bytes(trial) for n, trial in self.trials.items()]
        self.memory_bytes = program_bytes + max(drawing_bytes, *by_scheme)
        # A run that resumes holds its agents twice for a moment: as saved, and as restored.
        resuming_bytes = program_bytes + 2 * max(trial.checkpoint_bytes() for trial in trials)
        self.reserved_bytes = max(self.memory_bytes, resuming_bytes)
        if self.reserved_bytes > MAX_MEMORY_BYTES:
            self._refuse_memory(MAX_MEMORY_BYTES, "the limit is")
        self.timetables: dict[tuple[str, str], Timetable] = {}
        for name, trial in self.trials.items():
            for stage in [TRAINING] * (trial.learns and trial.emulates_training) + [EVALUATION]:
                try:
                    self.timetables[name, stage] = trial.timetable(stage)
                except UsageError as error:
                    raise type(error)(f"{name}, in {stage}: {error}") from None

    def _remarks_on_overload(self) -> list[str]:
        return [
            f"The signaling of {name} overloads the control channel, so its windows were cut. "
            "More of its messages will collide or be late."
            for (name, _), timetable in self.timetables.items()
            if timetable.is_overloaded
        ]

    def free_episode(self, scheme: str) -> None:
        """Free a large episode that has ended, before the next one is built beside it.

        Its nodes and its world refer to each other, so only Python's collector can free them, and
        that may not run for many episodes. For a small episode it would cost more than it saves.
        """
        if self._episode_bytes[scheme] > LARGE_EPISODE_BYTES:
            gc.collect()

    def new_trial(self, scheme: str) -> Trial:
        return self.system.trial(self.schemes[scheme])

    def options(self) -> dict[str, dict[str, Any]]:
        """By scheme, every option with the value that it has in the evaluation."""
        return {n: t.options[EVALUATION].model_dump(mode="json") for n, t in self.trials.items()}

    def require_this_machine(self) -> None:
        if self.reserved_bytes > installed_memory_bytes():
            self._refuse_memory(installed_memory_bytes(), "this machine has")
        if self.learns and self.scenario.training.device != "cpu":
            from iabsim.learning.hardware import require_device  # imports torch

            require_device(self.scenario.training.device)

    def legend(self) -> Legend:
        """Which figures to show and how, so that a folder can be read without its system."""
        own = {
            metric.key: Metric(metric.key, metric.label or metric.key, metric.format, own=True)
            for scheme in self.schemes.values()
            for part in scheme.parts
            for metric in part.type.metrics
        }
        shown = (*self.system.metrics, *own.values(), *CONTROL_METRICS)
        metrics: Any = [metric._asdict() for metric in shown]
        yardstick: Any = self.system.yardstick and self.system.yardstick._asdict()
        return {"metrics": metrics, "yardstick": yardstick} if yardstick else {"metrics": metrics}

    def _refuse_memory(self, limit_bytes: int, wording: str) -> None:
        raise UsageError(
            f"This scenario needs about {self.reserved_bytes / 1e9:,.0f} GB of memory, and "
            f"{wording} {limit_bytes / 1e9:,.0f} GB. Lower training.replay, training.hidden, "
            "training.superframes_per_episode or the size of the topology."
        )

    @property
    def disk_bytes(self) -> int:
        """An upper estimate: every window full, and two checkpoints as one replaces another."""
        scenario, training = self.scenario, self.scenario.training
        total = REPORT_BYTES + 2.0 * max(trial.checkpoint_bytes() for trial in self.trials.values())
        for (_, stage), timetable in self.timetables.items():
            episodes, length = 1, scenario.evaluation.superframes
            traced = int(scenario.trace.record != "off")
            if stage == TRAINING:
                episodes, length = training.episodes, training.superframes_per_episode
                traced = (scenario.trace.record == "all") * -(
                    -episodes // scenario.trace.every_episodes
                )
            trace_bytes = sum(
                load.messages
                * attempts(load, window, timetable)
                * (load.payload_bytes + TRACE_BYTES_PER_TRANSMISSION)
                for window in timetable.windows
                for load in window.phase.loads
            )
            total += length * (episodes * TABLE_BYTES_PER_SUPERFRAME + traced * trace_bytes)
        return int(total)
