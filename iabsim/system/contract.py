"""What a system provides, so that runs, checkpoints, sweeps and reports work on it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from iabsim.arrays import Floats
from iabsim.errors import UsageError
from iabsim.kernel.settings import Roster
from iabsim.system import idle
from iabsim.system.presentation import Presentation, Survey
from iabsim.system.scheme import Listed, Scheme
from iabsim.system.sections import Scenario
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.system.trial import Trial
from iabsim.tables import Row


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


class Companions(NamedTuple):
    """Protocols that run beside a scheme, with their own programs and messages: IAB's routings."""

    key: str  # the scenario key that names it
    options_key: str
    base: type[Any]  # what every one derives from
    built_in: Mapping[str, str | None]  # each name's "module:Class"; None if it needs no program


class System(ABC):
    """The network that a scenario describes."""

    scenario_type: ClassVar[type[Scenario]]
    scheme_type: ClassVar[type[Scheme]]  # what every scheme of the system derives from
    schemes: ClassVar[Mapping[str, str]]  # built-in names, each with its "module:Class"
    companions: ClassVar[Companions | None] = None
    metrics: tuple[Metric, ...]  # the first is the headline
    further_figures: ClassVar[tuple[str, ...]] = ()  # in the summary, and not always in `metrics`
    yardstick: Metric | None = None  # the most that the headline can be, if that can be known
    presentation: ClassVar[Presentation]
    hidden_by: ClassVar[Mapping[str, str]] = {}  # a key, and the key that takes its place if set
    file_keys: ClassVar[tuple[str, ...]] = ()  # the keys at which a string names a file
    # By key, the conditions for it to have an effect under any scheme.
    needs: ClassVar[idle.Needs] = idle.SHARED_NEEDS
    # Further conditions, which hold if only built-in schemes are listed.
    built_in_needs: ClassVar[idle.Needs] = {}

    def __init__(self, scenario: Any) -> None:
        self.scenario = scenario

    @abstractmethod
    def trial(self, listed: Listed) -> Trial: ...

    @abstractmethod
    def nodes(self) -> list[Row]:
        """A row for each node: `node`, `role`, `x_m` and `y_m`."""

    def survey(self, step_m: float) -> Survey:
        """The signal on a grid of points, for `iabsim coverage`."""
        raise UsageError(f"The system '{self.scenario.system}' has no cells, and so no coverage.")

    def derived(self) -> dict[str, Any]:
        """The numbers behind the scenario's "auto" values, and the network's size."""
        return {}

    def yardsticks(self) -> dict[str, float]:
        """Figures that follow from the evaluation's draws and from no scheme, such as a bound."""
        return {}

    def remarks(self, schemes: Sequence[Listed]) -> list[str]:
        """Remarks on keys that are set but have no effect, except those that loading has made."""
        needs, stages = self._needs_and_stages(schemes)
        in_vain = idle.set_in_vain(needs, list(stages.values()))
        remarked = self._remarked_on_loading()
        remarks = [remark for key, remark in in_vain.items() if key not in remarked]
        return remarks + list(dict.fromkeys(self._options_of_unlisted().values()))

    def remarks_on_results(self, figures: Mapping[str, Row]) -> list[str]:
        """What a reader must know before trusting these figures, which are by scheme."""
        return []

    def idle_keys(self, schemes: Sequence[Listed]) -> dict[str, str]:
        """Each key whose value makes no difference here, with the sentence that says why."""
        return idle.idle_keys(*self._needs_and_stages(schemes)) | self._options_of_unlisted()

    def _options_of_unlisted(self) -> dict[str, str]:
        return {
            f"scheme.{name}.{option}": idle.no_effect(f"scheme.{name}", f"schemes lists {name}")
            for name, table in self.scenario.scheme.items()
            if name not in self.scenario.schemes
            for option in table
        }

    def _remarked_on_loading(self) -> Iterable[str]:
        return ()

    def _needs_and_stages(self, schemes: Sequence[Listed]) -> tuple[idle.Needs, idle.Stages]:
        """The conditions for each key to have an effect, and the stages that are played.

        A user's scheme may read any key, so `built_in_needs` hold only if all schemes are built in.
        """
        needs, played = self.needs, [TRAINING, EVALUATION]
        if self.scenario.used_schemes <= self.schemes.keys():
            learns_beside = any(part.type.agents for s in schemes for part in s.parts[1:])
            needs = idle.joined(needs, {} if learns_beside else self.built_in_needs)
            if not any(part.type.agents for scheme in schemes for part in scheme.parts):
                played.remove(TRAINING)
        shared = [(s, option, key) for s in schemes for option, key in s.shared_keys.items()]
        taken = {key for scheme, option, key in shared if option not in scheme.given}
        replaced = {
            key: [idle.Condition(f"scheme.{scheme.name}.{option} is left out", lambda _: False)]
            for scheme, option, key in shared
            if key not in taken
        }
        return {**needs, **replaced}, {stage: self.scenario.in_stage(stage) for stage in played}


def roster_rows(roster: Roster, xy_m_by_role: Mapping[str, Floats]) -> list[Row]:
    return [
        {"node": roster.names[address], "role": role, "x_m": x_m, "y_m": y_m}
        for role, addresses in roster.addresses.items()
        for address, (x_m, y_m) in zip(addresses, xy_m_by_role[role].tolist(), strict=True)
    ]
