"""Keys that only count when another key is set. They get a remark rather than a refusal, so that
one scenario can be swept over that other key."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple


class Condition(NamedTuple):
    wording: str
    holds: Callable[[Any], bool]  # of one stage's scenario


WAYPOINT = Condition('mobility.model is "waypoint"', lambda s: s.mobility.model == "waypoint")
MOVING = Condition('mobility.model is not "static"', lambda s: s.mobility.model != "static")
PER_LINK = Condition('channel.shadowing is "per-link"', lambda s: s.channel.shadowing == "per-link")
SHADOWED = Condition('channel.shadowing is not "off"', lambda s: s.channel.shadowing != "off")
MARKOV = Condition('channel.blockage is "markov"', lambda s: s.channel.blockage == "markov")
BLOCKED = Condition('channel.blockage is not "off"', lambda s: s.channel.blockage != "off")
PAPER = Condition('channel.model is "paper"', lambda s: s.channel.model == "paper")
SWITCHING = Condition("activity.mean_off_s is above 0", lambda s: s.activity.mean_off_s > 0)
LOSSY = Condition("control.loss is above 0", lambda s: s.control.loss > 0)
BATCHED = Condition('training.engine is "batched"', lambda s: s.training.engine == "batched")
TRACED = Condition('trace.record is "all"', lambda s: s.trace.record == "all")

NEEDS = {
    "mobility.speed_m_s": [WAYPOINT],
    "mobility.pause_s": [WAYPOINT],
    "mobility.decorrelation_m": [MOVING, PER_LINK],
    "activity.mean_on_s": [SWITCHING],
    "channel.blockage_hold_ms": [MARKOV],
    "access.los_exponent": [PAPER],
    "access.nlos_exponent": [PAPER, BLOCKED],
    "access.los_shadowing_db": [PAPER, SHADOWED],
    "access.nlos_shadowing_db": [PAPER, SHADOWED, BLOCKED],
    "access.los_decay_m": [PAPER, BLOCKED],
    "access.outage_decay_m": [PAPER, BLOCKED],
    "access.outage_offset": [PAPER, BLOCKED],
    "backhaul.shadowing_db": [SHADOWED],
    "control.loss_burst_ms": [LOSSY],
    "training.lanes": [BATCHED],
    "trace.every_episodes": [TRACED],
}


def no_effect(key: str, wording: str) -> str:
    return f"{key} has no effect unless {wording}."


def remarks_on_inert_keys(stages: list[Any]) -> list[str]:
    """One for each key that differs from its default only in stages that do not read it."""
    remarks = []
    for key, conditions in NEEDS.items():
        section, name = key.split(".")
        default = type(getattr(stages[0], section)).model_fields[name].default
        changed = [stage for stage in stages if attrgetter(key)(stage) != default]
        if changed and not any(all(c.holds(stage) for c in conditions) for stage in changed):
            remarks.append(no_effect(key, " and ".join(c.wording for c in conditions)))
    return remarks
