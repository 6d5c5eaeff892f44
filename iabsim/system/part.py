"""One part of a trial: the scheme, or the routing that runs beside it."""

from collections.abc import Callable, Mapping
from typing import Any

from iabsim.errors import UsageError
from iabsim.kernel.settings import Roster
from iabsim.kernel.timetable import Phase
from iabsim.system.agent import Brief, Team
from iabsim.system.hosting import check_hosting
from iabsim.system.individuals.team import team_of
from iabsim.system.scheme import Listed, Scheme
from iabsim.system.sections import Scenario
from iabsim.system.stages import EVALUATION, TRAINING


class Part:
    def __init__(
        self,
        listed: Listed,
        scenarios: Mapping[str, Scenario],
        roster: Roster,
        network: Callable[[str, int], Any],
    ) -> None:
        """`scenarios` is by stage, and `network` takes a stage and an episode."""
        self.listed, self._network = listed, network
        self.options = {stage: listed.options(scenarios[stage]) for stage in scenarios}
        self.types = {stage: listed.type.variant(self.options[stage]) for stage in scenarios}
        self.roles = [listed.type.group] if listed.type.group else list(roster.roles)
        scheme = self.new(EVALUATION)
        check_hosting(scheme, self.roles)
        scheme.check()
        self.prelude_superframes = scheme.prelude_superframes
        self.teams: dict[str, Team] = {}
        hosted = {**self.types[TRAINING].agents, **self.types[EVALUATION].agents}
        for role, agent_type in hosted.items():
            nodes, seed = len(roster.members[role]), scenarios[TRAINING].seed
            self.teams[role] = team_of(agent_type, Brief(role, nodes, network, self.options, seed))

    def new(self, stage: str, episode: int = 0) -> Scheme:
        return self.types[stage].new(self._network(stage, episode), self.options[stage], episode)

    def phases(self, stage: str) -> list[Phase]:
        phases = self.new(stage).phases()
        for message in (load.message for phase in phases for load in phase.loads):
            if self.listed.type.group and message.sender not in self.roles:
                raise UsageError(
                    f"The message '{message.kind}' of {self.listed.type.__name__} must go from "
                    f"'{self.roles[0]}' to '{self.roles[0]}'."
                )
        return phases

    def shape(self) -> dict[str, Any]:
        """By scenario key, the options that its agents must have been trained with."""
        listed, options = self.listed, self.options[TRAINING].model_dump(mode="json")
        trained = (o for o, key in listed.shared_keys.items() if key.startswith("training."))
        shape = {listed.prefix + key: listed.given[key] for key in trained if key in listed.given}
        own = [option for option in options if option not in listed.shared_keys]
        for team in self.teams.values():
            shape |= {listed.prefix + key: options[key] for key in own if team.is_tied_to(key)}
            shape |= team.shape()
        return shape
