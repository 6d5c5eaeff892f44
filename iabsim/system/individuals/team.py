"""The team of an agent that has none of its own: one object for each node.

Each episode's agents are made anew and restored from their states. So nothing but the state passes
from one episode to the next, and a run that was resumed cannot differ from one that never stopped.
"""

import inspect
from collections import defaultdict
from contextlib import AbstractContextManager
from statistics import fmean
from typing import Any

import numpy as np

from iabsim.arrays import Arrays
from iabsim.errors import UsageError
from iabsim.kernel.streams import sealed_stream, stream
from iabsim.system.agent import FIGURES_PREFIX, REMEMBERED_STEPS, Agent, Brief, Team
from iabsim.system.individuals.calls import Calls, defines
from iabsim.system.individuals.global_generators import seeded_globals
from iabsim.system.individuals.likeness import digest
from iabsim.system.individuals.packing import LAYOUT, pack, unpack
from iabsim.system.stages import TRAINING
from iabsim.tables import Row

COPIES_HELD = 3  # the agents, their last states, and their next
ABSENT = "an attribute that is not there"


def team_of(agent_type: type[Agent], brief: Brief) -> Team:
    return agent_type.team(brief) or Individuals(agent_type, brief)


class Individuals(Team):
    is_rehearsed = True

    def __init__(self, agent_type: type[Agent], brief: Brief) -> None:
        self._type, self._name, self._brief = agent_type, agent_type.__name__, brief
        self.learns = any(defines(agent_type, name) for name in ("remember", "learn", "state"))
        self._refuse_an_unfinished_class()
        self._prefix = f"agents/{brief.role}/"
        # Fixes what `__init__` draws. It is saved, so evaluating under another seed keeps that.
        self._birth_seed = int(stream(brief.seed, "birth", brief.role).integers(2**63))
        self._states: list[Arrays] = []
        self._agents: list[Agent] = []
        self._calls: list[Calls] = []
        self._first_state: Arrays = {}
        self._enter(TRAINING, 0)
        if self.learns:
            self._try_one_out()

    def running(self, stage: str, episode: int) -> AbstractContextManager[None]:
        return seeded_globals(stream(self._brief.seed, "globals", self._brief.role, stage, episode))

    def agents(self, stage: str, episode: int) -> list[Agent]:
        self._enter(stage, episode)
        states = self._states or [{}] * self._brief.nodes
        self._agents = [self._new_agent(index, state) for index, state in enumerate(states)]
        self._calls = [Calls(agent, stage == TRAINING) for agent in self._agents]
        if self.learns:
            self._before = self._shared_digests() if stage == TRAINING else self._state_digests()
        return list(self._agents)

    def was_called(self) -> bool:
        return any(calls.were_made for calls in self._calls)

    def finish_training(self) -> Row:
        if not self.learns:
            return {}
        is_fed = any(calls.remembered_steps or calls.are_vouched_for for calls in self._calls)
        if self._episode == 0 and defines(self._type, "remember") and not is_fed:
            raise UsageError(
                f"No {self._brief.role} called {self._name}.remember in the first episode, so it "
                f"has nothing to learn from. In the program, call {self._brief.role}.agent."
                "remember(Transition(...)) for each step whose reward is known."
            )
        for calls in self._calls:
            if calls.owes_learning:
                calls.learn()
        if name := _first_change(self._before, self._shared_digests()):
            raise UsageError(
                f"{self._name}.{name} changed in training, but it is one object for all the "
                "nodes, which may share nothing but messages. Make it anew in __init__, as "
                f"self.{name}."
            )
        self._states = [pack(agent.state(), self._name) for agent in self._agents]
        for index, agent in enumerate(self._agents):
            self._refuse_forgetting(agent, index, self._states[index])
        return self._figures()

    def finish_evaluation(self) -> None:
        if self.learns and (key := _first_change(self._before, self._state_digests())):
            raise UsageError(
                f"{self._name} changed '{key}' of its state in evaluation, which must test what "
                "was trained. Change it only `if self.is_training`."
            )

    def memory_bytes(self) -> int:
        return COPIES_HELD * self.checkpoint_bytes()

    def checkpoint_bytes(self) -> int:
        return self._brief.nodes * sum(array.nbytes for array in self._first_state.values())

    def shape(self) -> dict[str, Any]:
        if not self.learns:
            return {}
        role = self._brief.role
        return {f"the number of {role} agents": self._brief.nodes} | {
            f"the shape of '{name}' in a new {role} agent": list(array.shape)
            for name, array in self._first_state.items()
            if name != LAYOUT
        }

    def is_tied_to(self, option: str) -> bool:
        return self.learns and option not in self._type.evaluation_options

    def state(self, to_resume: bool) -> Arrays:
        if not self.learns:
            return {}
        states = self._states or [pack(a.state(), self._name) for a in self.agents(TRAINING, 0)]
        return {f"{self._prefix}birth": np.array(self._birth_seed)} | {
            f"{self._prefix}{index}/{name}": array
            for index, state in enumerate(states)
            for name, array in state.items()
        }

    def restore(self, state: Arrays) -> None:
        if not self.learns:
            return
        by_node: defaultdict[str, Arrays] = defaultdict(dict)
        for path, array in state.items():
            if path.startswith(self._prefix):
                node, _, name = path.removeprefix(self._prefix).partition("/")
                by_node[node][name] = array
        self._states = [by_node[str(index)] for index in range(self._brief.nodes)]
        try:
            self._birth_seed = int(state[f"{self._prefix}birth"])
            for own in self._states:
                unpack(own)
        except KeyError, TypeError, ValueError:
            raise UsageError(
                f"The checkpoint lacks part of the state of the {self._brief.role} agents. "
                "Restore the file, or delete it and train again."
            ) from None

    def _enter(self, stage: str, episode: int) -> None:
        network, is_training = self._brief.network(stage, episode), stage == TRAINING
        self._stage, self._episode = stage, episode
        evaluation_epsilon = getattr(network, "epsilon", 0.0)  # only some systems explore then
        self._given = {
            "network": network,
            "options": self._brief.options[stage],
            "is_training": is_training,
            "episode": episode,
            "epsilon": network.training.epsilon(episode) if is_training else evaluation_epsilon,
        }
        # What the agents are given, and so need not save. They are held, to keep their ids.
        self._not_saved = {id(given): given for given in (network, self._given["options"])}

    def _new_agent(self, index: int, state: Arrays) -> Agent:
        agent, rng = self._type.__new__(self._type), sealed_stream(self._birth_seed, "own", index)
        self._not_saved[id(rng)] = rng
        for name, value in (self._given | {"index": index, "rng": rng}).items():
            if not hasattr(self._type, name):  # a class's own `epsilon = 0.1` stands
                setattr(agent, name, value)
        with seeded_globals(stream(self._birth_seed, "globals", index)):
            agent.__init__()  # type: ignore[misc]
            if state:
                agent.restore(unpack(state))
        key = ("agent", self._brief.role, self._stage, self._episode, index)
        rng.bit_generator.state = stream(self._brief.seed, *key).bit_generator.state
        return agent

    def _figures(self) -> Row:
        means = defaultdict(list)
        for calls in self._calls:
            for name, values in calls.figures.items():
                means[name].append(fmean(values))
        if defines(self._type, "remember"):
            means[REMEMBERED_STEPS] = [calls.remembered_steps for calls in self._calls]
        return {f"{FIGURES_PREFIX}{self._brief.role}_{name}": fmean(means[name]) for name in means}

    def _refuse_an_unfinished_class(self) -> None:
        agent_type, name = self._type, self._name
        if inspect.isabstract(agent_type):
            missing = ", ".join(sorted(vars(agent_type)["__abstractmethods__"]))
            raise UsageError(f"{name} must also define: {missing}.")
        try:
            inspect.signature(agent_type).bind()
        except TypeError:
            raise UsageError(
                f"{name}.__init__ must need no arguments. It can already read self.network, "
                "self.options, self.index and self.rng."
            ) from None
        lacking = [method for method in ("state", "restore") if not defines(agent_type, method)]
        if self.learns and lacking:
            raise UsageError(
                f"{name} learns, but has no {' and no '.join(lacking)}, so what it learns would be "
                "lost. Define state(self), which returns a dictionary of arrays, and "
                "restore(self, state), which takes it back."
            )
        for listing in ("scratch", "evaluation_options"):
            if isinstance(names := getattr(agent_type, listing), str):
                raise UsageError(f'{name}.{listing} should list names, as in ("{names}",).')

    def _try_one_out(self) -> None:
        """Refuses what can be seen before anything is trained."""
        one, other = self._new_agent(0, {}), self._new_agent(0, {})
        self._first_state = pack(one.state(), self._name)
        if name := self._difference(one, other):
            raise UsageError(
                f"{self._name}.{name} comes out differently each time that the agent is made, so "
                "no run could be repeated. Draw from self.rng, and not from an unseeded generator "
                f'or the clock. If no result depends on it, set scratch = ("{name}",).'
            )
        self._refuse_forgetting(one, 0, self._first_state)
        bases = reversed([base for base in self._type.__mro__ if base not in Agent.__mro__])
        self._shared = {name: value for base in bases for name, value in vars(base).items()}
        self._shared |= {n: v for n, v in vars(one).items() if v is vars(other).get(n)}

    def _refuse_forgetting(self, agent: Agent, index: int, state: Arrays) -> None:
        if name := self._difference(agent, self._new_agent(index, state)):
            raise UsageError(
                f"{self._name}.{name} does not come back when a new agent is restored from "
                "state(), so it would be forgotten after each episode. Add it to `state` and to "
                f'`restore`. If it is meant to start afresh, set scratch = ("{name}",).'
            )

    def _difference(self, agent: Agent, other: Agent) -> str | None:
        """The first attribute of one agent that the other has not got, or has otherwise."""
        ignored = {*self._not_saved, id(agent), id(other)}
        for name in [*vars(agent), *getattr(agent, "__slots__", ())]:
            mine, theirs = getattr(agent, name, ABSENT), getattr(other, name, ABSENT)
            is_in_doubt = mine is not theirs and name not in self._type.scratch
            if is_in_doubt and digest(mine, ignored) != digest(theirs, ignored):
                return name
        return None

    def _shared_digests(self) -> dict[str, bytes]:
        """Of the class's attributes, and of the objects that every agent takes as its own."""
        shared = self._shared | {n: v for n, v in vars(self._type).items() if n in self._shared}
        return {
            name: digest(value, self._not_saved)
            for name, value in shared.items()
            if not name.startswith("__") and name not in self._type.scratch
        }

    def _state_digests(self) -> dict[str, bytes]:
        digests: defaultdict[str, bytes] = defaultdict(bytes)
        for agent in self._agents:
            for key, value in agent.state().items():
                digests[key] += digest(value)
        return digests


def _first_change(before: dict[str, bytes], after: dict[str, bytes]) -> str | None:
    return next((str(key) for key in before | after if before.get(key) != after.get(key)), None)
