"""Refuses a scheme whose learner would never be called, trained or saved."""

from collections.abc import Mapping, Sequence

from iabsim.errors import UsageError, suggest
from iabsim.system.agent import Agent
from iabsim.system.scheme import Scheme


def check_hosting(scheme: Scheme, roles: Sequence[str]) -> None:
    kind = type(scheme)
    name, example = kind.__name__, f'agents = {{"{roles[-1]}": Mine}}'
    if not isinstance(kind.agents, Mapping):
        raise UsageError(f"{name}.agents should give a class for each role, as in {example}.")
    for role, agent_type in kind.agents.items():
        if role not in roles:
            raise UsageError(
                f"{name}.agents: there is no role {role!r:.40}. {suggest(str(role), roles)}"
            )
        if not _is_agent_class(agent_type):
            raise UsageError(
                f"{name}.agents['{role}'] should be a class that derives from Agent, and not an "
                f"object made from one. Write {example}."
            )
        _refuse_replacing_a_built_in(kind, role)

    held = {key: value for base in kind.__mro__ for key, value in vars(base).items()} | vars(scheme)
    for key, value in held.items():
        suggests_learning = key in ("learn", "remember") or _is_agent_class(value)
        if isinstance(value, Agent) or (suggests_learning and callable(value) and not kind.agents):
            raise UsageError(
                f"{name}.{key} would never be trained or saved, since a scheme lasts only one "
                "episode. Move the learning into a class that derives from Agent, and name that "
                f"in the scheme, as in {example}. If it needs no training, make it a plain object "
                "or a method with another name."
            )


def _is_agent_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Agent)


def _refuse_replacing_a_built_in(kind: type[Scheme], role: str) -> None:
    """A built-in scheme's program calls methods of its own agent that a plain Agent lacks."""
    for base in kind.__mro__[1:]:
        built_in = vars(base).get("agents", {}).get(role)
        if built_in and _has_own_team(built_in) and not _has_own_team(kind.agents[role]):
            raise UsageError(
                f"{kind.__name__} derives from {base.__name__}, which is written for its own "
                f"{built_in.__name__} and cannot host {kind.agents[role].__name__}. Derive from "
                f"{base.__mro__[1].__name__} instead."
            )


def _has_own_team(agent_type: type[Agent]) -> bool:
    return any("team" in vars(base) for base in agent_type.__mro__ if base is not Agent)
