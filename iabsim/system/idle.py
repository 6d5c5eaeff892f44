"""Finds the keys that have no effect, because some condition on other keys does not hold."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from iabsim.system.sections import Scenario

Stages = Mapping[str, Scenario]  # by name, the scenario of each stage that is played


class Condition(NamedTuple):
    wording: str
    holds: Callable[[Any], bool]  # of one stage's scenario


# By dotted key, all that must hold for it to have an effect.
Needs = Mapping[str, Sequence[Condition]]

LOSSY = Condition("control.loss is above 0", lambda s: s.control.loss > 0)
TRACED = Condition('trace.record is "all"', lambda s: s.trace.record == "all")
RANDOM = Condition('control.access is "random"', lambda s: s.control.is_random)
RETRIED = Condition("control.retries is above 0", lambda s: s.control.retries > 0)
SHARED_NEEDS: Needs = {
    "control.loss_burst_ms": [LOSSY],
    "control.preambles": [RANDOM],
    "control.opportunity_ms": [RANDOM],
    "control.backoff_ms": [RANDOM, RETRIED],
    "trace.every_episodes": [TRACED],
}


def lists(*schemes: str) -> Condition:
    wording = f"schemes lists {' or '.join(schemes)}"
    return Condition(wording, lambda s: not s.used_schemes.isdisjoint(schemes))


def messages_can_fail(can_be_off: Callable[[Any], bool]) -> Condition:
    """`can_be_off` tells whether the system has a way of its own to switch a node off."""

    def holds(stage: Any) -> bool:
        control = stage.control
        faults = (control.loss, control.jitter_ms, control.outages, control.ack == "explicit")
        return any(faults) or control.is_random or can_be_off(stage)

    return Condition("messages can go missing, as when control.loss is above 0", holds)


def no_effect(key: str, wording: str) -> str:
    return f"{key} has no effect unless {wording}."


def joined(*tables: Needs) -> Needs:
    keys = dict.fromkeys(key for table in tables for key in table)
    return {key: [need for table in tables for need in table.get(key, ())] for key in keys}


def idle_keys(needs: Needs, stages: Stages) -> dict[str, str]:
    """Each key that no stage reads, whatever its value, with the sentence that says why."""
    idle = {}
    for key, conditions in needs.items():
        if not _is_read(conditions, list(stages.values())):
            idle[key] = _why(key, conditions)
        is_staged = key.startswith(("control.", "channel."))
        if is_staged and not _is_read(conditions, [stages["evaluation"]]):
            idle[f"evaluation.{key}"] = _why(f"evaluation.{key}", conditions)
    return idle


def set_in_vain(needs: Needs, stages: Sequence[Scenario]) -> dict[str, str]:
    """Like `idle_keys`, for the keys that the user has changed only where nothing reads them."""
    model, synonyms, in_vain = type(stages[0]), stages[0].synonyms(), {}
    defaults, chosen = model.model_validate({}), stages[0].model_dump(include={"training"})
    for name in list(chosen["training"]):  # a recipe's defaults are not the user's choices
        model.forget_implied(chosen, f"training.{name}")
    for key, conditions in needs.items():
        section, _, name = key.partition(".")
        if section == "training" and name not in chosen["training"]:
            continue
        value_of = attrgetter(key)
        unchanged = (value_of(defaults), synonyms.get(key))
        changed = [stage for stage in stages if value_of(stage) not in unchanged]
        if changed and not _is_read(conditions, changed):
            in_vain[key] = _why(key, conditions)
    return in_vain


def _is_read(conditions: Sequence[Condition], stages: Sequence[Scenario]) -> bool:
    return any(all(condition.holds(stage) for condition in conditions) for stage in stages)


def _why(key: str, conditions: Sequence[Condition]) -> str:
    return no_effect(key, " and ".join(condition.wording for condition in conditions))
