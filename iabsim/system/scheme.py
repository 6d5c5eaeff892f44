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
    """Declare an option that takes the value of this dotted key, unless the scheme has its own."""
    return Field(
        description=f"By default, `{scenario_key}`.", json_schema_extra={"of": scenario_key}
    )


class Scheme(ABC):
    """A protocol. Each system's scheme adds a method for each role: those nodes' program.

    Each node gets a scheme object of its own in each episode, so nodes share nothing but bytes.
    `self.network` is the configuration and `self.episode` the episode's number. To declare options,
    give your class an inner class `Options(Scheme.Options)` whose fields use `key`, and read them
    from `self.options`.
    """

    class Options(Section):
        """The keys of the scheme's table, `[scheme.NAME]`. A subclass declares its own."""

    group: ClassVar[str] = ""  # for a scheme's companion, the one group of roles that it runs in
    metrics: ClassVar[Sequence[Mean]] = ()  # what its programs record
    agents: ClassVar[Mapping[str, type[Agent]]] = {}  # by role, what each node hosts
    # Paths or globs, relative to the class's module. Run folders and clusters get a copy of each.
    data_files: ClassVar[Sequence[str]] = ()

    options: Any

    def __init__(self, network: Any, episode: int = 0) -> None:
        self.network = network
        self.episode = episode

    @classmethod
    def new(cls, network: Any, options: Any, episode: int = 0) -> Self:
        """The options come first, so that a subclass's `__init__` can read them."""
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
    def variant(cls, options: Any) -> "type[Scheme]":
        """The class whose programs run under these options. By default it is this class."""
        return cls

    def check(self) -> None:
        """Called once, before anything runs, to refuse a subclass that cannot work as written."""
        return

    @property
    def prelude_superframes(self) -> int:
        """How many superframes the scheme takes to set itself up, before superframe 0."""
        return 0

    @abstractmethod
    def phases(self) -> list[Phase]:
        """The phases of a superframe, in order. Only messages in their loads can be sent."""


class Listed(NamedTuple):
    """A scheme as a scenario lists it."""

    name: str
    type: type[Scheme]
    given: Mapping[str, Any]  # the options in its table
    companion: "Listed | None" = None  # what runs beside it, in programs of its own
    options_key: str = ""  # that of its table, if that is not [scheme.NAME]

    @property
    def prefix(self) -> str:
        """Of its options' dotted keys."""
        return f"{self.options_key or f'scheme.{self.name}'}."

    @property
    def parts(self) -> "list[Listed]":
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
        """In one stage's scenario. Raises pydantic's ValidationError."""
        defaults = {name: attrgetter(key)(scenario) for name, key in self.shared_keys.items()}
        return self.type.Options.model_validate(defaults | dict(self.given))
