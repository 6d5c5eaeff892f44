"""What a system provides, so that runs, checkpoints, sweeps and reports work on it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

from iabsim.arrays import Arrays
from iabsim.kernel.emulator import Emulator, Observer
from iabsim.kernel.settings import Roster
from iabsim.kernel.streams import stream
from iabsim.kernel.timetable import Phase, Timetable
from iabsim.system import idle
from iabsim.system.presentation import Presentation
from iabsim.system.sections import Scenario
from iabsim.tables import Row

SETUP, TRAINING, EVALUATION = "setup", "training", "evaluation"


class Metric(NamedTuple):
    """A summary figure that the closing table and the report show."""

    key: str
    label: str
    format: str = ".2f"
    own: bool = False  # declared by a scheme, so other schemes may lack it


CONTROL_METRICS = (
    Metric("control_messages", "Control messages", ".1f"),
    Metric("control_bytes", "Control bytes", ".0f"),
)


class Evaluated(NamedTuple):
    """What an evaluation yields besides each superframe's figures, whose means are taken for it."""

    figures: dict[str, Any]
    tables: dict[str, list[Row]]


class Trial(ABC):
    """One scheme on one network. Making one is cheap, and refuses what the scheme cannot do."""

    learns: bool = False
    emulates_training: bool = True  # False for an engine that sends no messages
    setup_superframes: int = 0  # emulated before superframe 0, with negative numbers

    @abstractmethod
    def timetable(self, stage: str) -> Timetable: ...

    @abstractmethod
    def memory_bytes(self) -> int:
        """An estimate of the arrays that the trial holds at its peak."""

    @abstractmethod
    def evaluate(self, observe: Observer) -> Evaluated: ...

    def train(self, episode: int, observe: Observer | None) -> Row:
        """Play and learn from one episode; return its point on the learning curve.

        The point holds the system's headline figure. `observe` is None unless `emulates_training`.
        """
        raise NotImplementedError

    def checkpoint_bytes(self) -> int:
        """An estimate of `state(to_resume=True)`."""
        return 0

    def shape(self) -> dict[str, Any]:
        """By scenario key, what a checkpoint must have been trained with to fit."""
        return {}

    def state(self, to_resume: bool) -> Arrays:
        """What evaluation needs of the training, and with `to_resume`, what more training does."""
        raise NotImplementedError

    def restore(self, state: Arrays) -> None:
        raise NotImplementedError


class System(ABC):
    """The network that a scenario describes."""

    scenario_type: ClassVar[type[Scenario]]
    scheme_type: ClassVar[type]  # what every scheme of the system derives from
    schemes: ClassVar[Mapping[str, str]]  # built-in names, each with its "module:Class"
    metrics: ClassVar[tuple[Metric, ...]]  # the first is the headline
    yardstick: Metric | None = None  # the most that the headline can be, if that can be known
    presentation: ClassVar[Presentation]
    hidden_by: ClassVar[Mapping[str, str]] = {}  # a key, and the key that takes its place if set
    file_keys: ClassVar[tuple[str, ...]] = ()  # the keys at which a string names a file
    needs: ClassVar[idle.Needs] = idle.SHARED_NEEDS  # what keys need to count, under any scheme
    built_in_needs: ClassVar[idle.Needs] = {}  # and what else, if only built-in schemes are listed

    def __init__(self, scenario: Any) -> None:
        self.scenario = scenario

    @abstractmethod
    def trial(self, scheme_type: Any) -> Trial: ...

    @abstractmethod
    def nodes(self) -> list[Row]:
        """A row for each node: `node`, `role`, `x_m` and `y_m`."""

    def derived(self) -> dict[str, Any]:
        """The numbers behind the scenario's "auto" values, and the network's size."""
        return {}

    def yardsticks(self) -> dict[str, float]:
        """Figures of the evaluation's draws that belong to no scheme."""
        return {}

    def remarks(self, scheme_types: Iterable[type]) -> list[str]:
        """On keys that are set and that nothing reads, besides what loading has remarked on."""
        needs, stages = self._needs_and_stages(scheme_types)
        in_vain = idle.set_in_vain(needs, list(stages.values()))
        remarked = self._remarked_on_loading()
        return [remark for key, remark in in_vain.items() if key not in remarked]

    def idle_keys(self, scheme_types: Iterable[type]) -> dict[str, str]:
        """Each key whose value makes no difference here, with the sentence that says why."""
        return idle.idle_keys(*self._needs_and_stages(scheme_types))

    def _remarked_on_loading(self) -> Iterable[str]:
        return ()

    def _needs_and_stages(self, scheme_types: Iterable[type]) -> tuple[idle.Needs, idle.Stages]:
        """A user's scheme may read any key of its own accord, so only `needs` hold for it."""
        needs, played = self.needs, [TRAINING, EVALUATION]
        if all(name in self.schemes for name in self.scenario.schemes):
            needs = idle.joined(needs, self.built_in_needs)
            if not any(self.trial(scheme_type).learns for scheme_type in scheme_types):
                played.remove(TRAINING)
        return needs, {stage: self.scenario.in_stage(stage) for stage in played}


def lay_out(phases: list[Phase], roster: Roster, scenario: Scenario) -> Timetable:
    """The timetable of these phases on the control channel of a stage's scenario."""
    return Timetable(phases, roster, scenario.control.channel_settings())


def new_emulator(timetable: Timetable, seed: int, stage: str, episode: int) -> Emulator:
    return Emulator(timetable, int(stream(seed, "control", stage, episode).integers(2**63)))
