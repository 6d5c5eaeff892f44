"""Follows the calls to one agent: so that no learning is skipped, and none happens in a test."""

import math
from collections.abc import Mapping
from typing import Any

from iabsim.errors import UsageError
from iabsim.system.agent import REMEMBERED_STEPS, Agent, Transition


def defines(agent_type: type[Agent], method: str) -> bool:
    return getattr(agent_type, method) is not getattr(Agent, method)


class Calls:
    """Wraps an agent's `choose`, `remember` and `learn`, to note each call to them, whether it
    comes from the node's program or from the agent itself."""

    def __init__(self, agent: Agent, is_training: bool) -> None:
        self.were_made = False
        self.are_vouched_for = False
        self.remembered_steps = 0
        self.figures: dict[str, list[float]] = {}  # all that `learn` has returned
        # Without a `remember` of its own, nothing shows whether it has anything new.
        self.owes_learning = not defines(type(agent), "remember")
        self._owner, self._is_training = type(agent).__name__, is_training
        self._choose, self._remember, self._learn = agent.choose, agent.remember, agent.learn
        vars(agent).update(choose=self.choose, remember=self.remember, learn=self.learn)

    def choose(self, observation: Any, *more: Any, **named: Any) -> Any:
        self.were_made = True
        return self._choose(observation, *more, **named)

    def remember(self, transition: Transition) -> None:
        if self._is_training:
            self.were_made = self.owes_learning = True
            self.remembered_steps += 1
            self._remember(transition)

    def learn(self) -> Any:
        if not self._is_training:
            return None
        self.owes_learning = False
        returned = self._learn()
        named = returned if isinstance(returned, Mapping) else {"loss": returned}
        for name, value in named.items():
            if value is not None:
                self.figures.setdefault(name, []).append(self._checked(name, value))
        return returned

    def _checked(self, name: Any, value: Any) -> float:
        if not (isinstance(name, str) and name.isidentifier() and name != REMEMBERED_STEPS):
            raise UsageError(
                f"{self._owner}.learn returned {name!r:.40} as a name. It will name a column, so "
                f"use letters, digits and underscores, and not {REMEMBERED_STEPS}."
            )
        is_single = getattr(value, "ndim", None) == 0  # as NumPy's and torch's losses are
        number = value.item() if is_single else value
        if not isinstance(number, int | float):
            raise UsageError(
                f"{self._owner}.learn returned {value!r:.40}. Return a number, a dictionary of "
                "numbers, or None."
            )
        if not math.isfinite(number):
            raise UsageError(
                f"{self._owner}.learn returned {number} as its {name}. If it has diverged, lower "
                "its step size. If it had nothing to learn from, return None."
            )
        return float(number)


def vouch_for(agent: Agent) -> None:
    """Mark the agent as used. A built-in program does this, since it is known to call the agent
    whenever enough of its messages arrive."""
    if isinstance(calls := getattr(agent.choose, "__self__", None), Calls):
        calls.were_made = calls.are_vouched_for = True
