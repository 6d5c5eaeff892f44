"""What the schemes of every system have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field

from iabsim.errors import UsageError
from iabsim.kernel.timetable import Phase
from iabsim.system.agent import Agent
from iabsim.system.own_metrics import Mean
from iabsim.system.sections import Scenario, Section


def shared(scenario_key: str) -> Any:
    """Declare an option whose default is the value of this dotted scenario key."""
    return Field(
        description=f"The same as the scenario's `{scenario_key}`, but for this scheme alone.",
        json_schema_extra={"of": scenario_key},
    )


class Scheme(ABC):
    """What every scheme and every routing has.

    Each node gets a scheme object of its own, made anew for each episode. So a program may keep its
    memory in local variables or on `self`, and nodes share nothing but their messages.

    To declare options, give your class an inner class `Options` that derives from the `Options` of
    your base class, and declare each field with `key`.
    """

    class Options(Section):
        """The keys of the scheme's table, `[scheme.NAME]`. A subclass declares its own."""

    group: ClassVar[str] = ""  # for a scheme's companion, the one group of roles that it runs in
    # Set it to the `Mean` and `Total` metrics that your programs `record`.
    metrics: ClassVar[Sequence[Mean]] = ()
    # Set it to give each node of a role a learner, as in `{"ue": MyAgent}`.
    agents: ClassVar[Mapping[str, type[Agent]]] = {}
    # Set it to the files that your scheme reads, as paths or globs relative to its module. Run
    # folders and cluster workers get a copy of each.
    data_files: ClassVar[Sequence[str]] = ()

    options: Any  # the values of the `Options`, as attributes; `__init__` can already read them
    network: Any  # the configuration: the `Network` of the scheme's system
    episode: int  # the number of the training episode, from 0; it is 0 in the evaluation

    def __init__(self, network: Any, episode: int = 0) -> None:
        self.network = network
        self.episode = episode

    @classmethod
    def new(cls, network: Any, options: Any, episode: int = 0) -> Self:
        """Make a scheme, setting its options first so that its `__init__` can read them."""
        scheme = cls.__new__(cls)
        scheme.options = options
        scheme.__init__(network, episode)  # type: ignore[misc]
        if scheme.options is not options:
            raise UsageError(
                f"{cls.__name__} sets self.options, which holds the scheme's table from the "
                "scenario. Give your attribute another name."
            )
        return scheme

    @classmethod
    def variant(cls, options: Any) -> type[Scheme]:
        """Return the class whose programs run under these `options`. By default it is this class.

        Define this class method if an option is to switch to another protocol altogether.
        """
        return cls

    def check(self) -> None:
        """Called once, before anything runs. Raise `UsageError` here to refuse a scenario."""
        return

    @property
    def prelude_superframes(self) -> int:
        """The number of extra superframes in which the scheme sets itself up; 0 by default.

        They come before superframe 0, and count towards no throughput. Their messages are counted
        apart, as the stage "setup".
        """
        return 0

    @abstractmethod
    def phases(self) -> list[Phase]:
        """Return the phases of a superframe, in order. A scheme must include one `Phase(DATA)`.

        A message can be sent only if one of the phases has a load for it.
        """


class Listed(NamedTuple):
    """A scheme as a scenario lists it."""

    name: str
    type: type[Scheme]
    given: Mapping[str, Any]  # the options in its table
    # What runs beside the scheme with programs of its own: its routing.
    companion: Listed | None = None
    options_key: str = ""  # the dotted key of its table of options, if that is not [scheme.NAME]

    @property
    def prefix(self) -> str:
        """What the dotted keys of its options begin with."""
        return f"{self.options_key or f'scheme.{self.name}'}."

    @property
    def parts(self) -> list[Listed]:
        return [self, self.companion] if self.companion else [self]

    @property
    def shared_keys(self) -> dict[str, str]:
        """By option, the scenario key that is its default."""
        fields = self.type.Options.model_fields.items()
        extras = {name: field.json_schema_extra for name, field in fields}
        return {
            name: str(x["of"]) for name, x in extras.items() if isinstance(x, dict) and "of" in x
        }

    def options(self, scenario: Scenario) -> Any:
        """Its checked options, in one stage's scenario. Raises pydantic's ValidationError."""
        defaults = {name: attrgetter(key)(scenario) for name, key in self.shared_keys.items()}
        return self.type.Options.model_validate(defaults | dict(self.given))
