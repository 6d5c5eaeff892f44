"""Trains a steady network that has many options, of which each agent ever meets only a few.

An option that is in category 0 throughout an agent's replay gives the layers no input and has no
worth, so its weights have no gradient. Each update therefore works on a copy of the network without
those options. That gives the same weights, to within rounding, at a cost that does not grow with
the number of options.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any, Protocol, Self

import numpy as np

from iabsim.arrays import Array, Arrays
from iabsim.learning.replay import Replay
from iabsim.learning.settings import Inputs, LearnerSettings
from iabsim.learning.steady import SteadyLearner, SteadyNetwork

LEAST_SPARED_OPTIONS = 30  # with fewer, the copying costs more than it saves
AGENTS_AT_ONCE = 12


class Observations(Protocol):
    """How the replay's "links" and "scalars" become inputs. The inputs are `features_per_option`
    for each option in turn, and then the scalars."""

    features_per_option: int

    def unpack(self, packed: Array, options: Array) -> Array:
        """The categories of these options, on the last axis."""

    def encode(self, links: Array, scalars: Array) -> Inputs:
        """From the categories of any number of options."""

    def encode_packed(self, rows: Arrays) -> Inputs: ...


class NarrowingLearner(SteadyLearner):
    def __init__(
        self,
        network: SteadyNetwork,
        observations: Observations,
        replay: Replay,
        settings: LearnerSettings,
        rngs: Sequence["np.random.Generator"],
    ) -> None:
        super().__init__(network, observations.encode_packed, replay, settings, rngs)
        self._observations = observations

    def _descend(self, has_news: Sequence[bool], rows: Array, rate: float) -> Array:
        if self.network.options <= LEAST_SPARED_OPTIONS:
            return super()._descend(has_news, rows, rate)
        ever_met = np.bitwise_or.reduce(self.replay.state()["links"], 1)
        is_met = self._observations.unpack(ever_met, np.arange(self.network.options)) > 0
        counts, errors = is_met.sum(1), np.full(self.agents, np.nan)
        if counts.mean() > self.network.options - LEAST_SPARED_OPTIONS:
            return super()._descend(has_news, rows, rate)
        order = [agent for agent in counts.argsort(kind="stable") if has_news[agent]]
        for start in range(0, len(order), AGENTS_AT_ONCE):
            agents = np.array(order[start : start + AGENTS_AT_ONCE])
            # The last of them was never met, if any was not, and stands for all that are left out.
            options = np.argsort(~is_met[agents], kind="stable")[:, : counts[agents].max() + 1]
            errors[agents] = self._descend_narrowly(agents, options, rows[agents], rate)
        return errors

    def _descend_narrowly(self, agents: Array, options: Array, rows: Array, rate: float) -> Array:
        narrow, places = self._narrowed(agents, options)
        narrow.replay = self._narrowed_replay(agents, options, rows.reshape(len(agents), -1))
        first_rows = np.broadcast_to(2 * np.arange(rows[0].size).reshape(rows[0].shape), rows.shape)
        errors = SteadyLearner._descend(narrow, [True] * len(agents), first_rows, rate)
        for whole, part, place in zip(self._trained(), narrow._trained(), places, strict=True):
            whole[place] = part
        return errors

    def _narrowed(self, agents: Array, options: Array) -> tuple[Self, list[Any]]:
        """A learner for only these options, and where each of its `_trained` tensors belongs."""
        narrow, each = copy(self), self._observations.features_per_option
        narrow.network, kept = self.network.narrowed(options, each)
        narrow.agents = len(agents)
        narrow._encode = lambda rows: self._observations.encode(rows["links"], rows["scalars"])

        def place_in(tensor: Any, layer: int) -> Any:
            is_whole = tensor.shape != self.weights[layer].shape  # as the count of steps is
            indices = [agents[:, None, None], np.arange(tensor.shape[1])[None, :, None]]
            indices += [np.arange(tensor.shape[2])[None, None]]
            for axis, index in () if is_whole else kept[layer].items():
                indices[axis] = np.expand_dims(index, 3 - axis)
            return tuple(map(self._tensor, indices))

        trained = self._trained()
        places = [place_in(one, n % len(self.weights)) for n, one in enumerate(trained)]
        narrow.weights = [one[at] for one, at in zip(self.weights, places, strict=False)]
        narrow.target_weights = [t[at] for t, at in zip(self.target_weights, places, strict=False)]
        narrow._optimizer = type(self._optimizer)(narrow.weights)
        for whole, part, place in zip(trained, narrow._trained(), places, strict=True):
            part.copy_(whole[place])
        return narrow, places

    def _trained(self) -> list[Any]:
        return [*self.weights, *self._optimizer.tensors]

    def _narrowed_replay(self, agents: Array, options: Array, rows: Array) -> Replay:
        """Each of these rows, followed by its next one."""
        levels, width = self.network.levels, options.shape[1]
        rows = np.stack([rows, rows + 1], -1).reshape(len(agents), -1)
        columns = self.replay.take(agents, rows)
        packed = zip(columns["links"], options, strict=True)
        columns["links"] = np.array([self._observations.unpack(*one) for one in packed], order="C")
        places = np.full((len(agents), self.network.options), width - 1)
        np.put_along_axis(places, options, np.arange(width)[None], 1)
        option, level = np.divmod(columns["action"], levels)
        columns["action"] = np.take_along_axis(places, option, 1) * levels + level
        replay = Replay(rows.shape[1])
        replay.columns = columns
        return replay
