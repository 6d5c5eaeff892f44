"""Trains a steady network that has many options, of which each agent ever meets only a few.

An option that is in category 0 throughout an agent's replay gives the layers no input and has no
worth, so its weights have no gradient. Each update therefore works on a copy of the network without
those options. That gives the same weights, to within rounding, at a cost that does not grow with
the number of options. `sparse_choice.py` does the like for choosing.
"""

from collections.abc import Container, Sequence
from copy import copy
from typing import Any, Protocol, Self

import numpy as np

from iabsim.arrays import Array, Arrays
from iabsim.learning.replay import Replay
from iabsim.learning.settings import Inputs, LearnerSettings
from iabsim.learning.sparse_choice import SparseChooser
from iabsim.learning.steady import SteadyLearner, SteadyNetwork

LEAST_SPARED_OPTIONS = 30  # with fewer, the copying costs more than it saves
AGENTS_AT_ONCE = 20
LEAST_SPARSE_LINKS = 10_000  # of all agents together; with fewer, choosing densely is quicker
MOST_SPARSE_SHARE = 0.2  # and so it is if more of the options are open


class Observations(Protocol):
    """How the replay's "links" and "scalars" become inputs. The inputs are `features_per_option`
    for each option in turn, and then the scalars."""

    features_per_option: int
    is_one_hot: bool  # whether category n sets an option's n-th input to 1, and 0 sets none

    def scalar_inputs(self, scalars: Array) -> Array: ...

    def unpack(self, packed: Array, options: Array) -> Array:
        """The categories of each agent's `options`, by (agent, place, sample)."""

    def encode(self, links: Array, scalars: Array) -> Inputs:
        """From the categories of any number of options."""

    def encode_packed(self, rows: Arrays) -> Inputs: ...


class NarrowedReplay(Replay):
    """Some agents' rows, with only their `options`. The "links" are as `unpack` gives them."""

    def __init__(
        self,
        whole: Replay,
        observations: Observations,
        network: SteadyNetwork,
        agents: Array,
        options: Array,
    ) -> None:
        self._whole, self._unpack, self._levels = whole, observations.unpack, network.levels
        self._agents, self._options = agents, options
        self._places = np.full((len(agents), network.options), options.shape[1] - 1)
        np.put_along_axis(self._places, options, np.arange(options.shape[1])[None], 1)

    def take(self, agents: slice | Array, rows: Array, without: Container[str] = ()) -> Arrays:
        columns = self._whole.take(self._agents[agents], rows, without)
        columns["links"] = self._unpack(columns["links"], self._options[agents])
        if "action" in columns:
            option, level = np.divmod(columns["action"], self._levels)
            place = np.take_along_axis(self._places[agents], option, 1)
            columns["action"] = place * self._levels + level
        return columns


class NarrowingLearner(SteadyLearner):
    def __init__(
        self,
        network: SteadyNetwork,
        observations: Observations,
        replay: Replay,
        settings: LearnerSettings,
        rngs: Sequence[np.random.Generator],
    ) -> None:
        super().__init__(network, observations.encode_packed, replay, settings, rngs)
        self._observations = observations

    def _note_new_weights(self) -> None:
        super()._note_new_weights()
        self._chooser: SparseChooser | None = None

    def choose(self, links: Array, scalars: Array) -> Array:
        """`best_actions` for observations by (agent, sample)."""
        observations = self._observations
        if links.size < LEAST_SPARSE_LINKS or not self._is_sparse(links):
            return self.best_actions(observations.encode(links, scalars))
        if not self._chooser:
            weights = [weight.numpy() for weight in self.weights]
            self._chooser = SparseChooser(self.network, weights, observations.features_per_option)
        return self._chooser.best_actions(links[:, 0], observations.scalar_inputs(scalars))

    def _is_sparse(self, links: Array) -> bool:
        if self._converts or links.shape[1] > 1 or not self._observations.is_one_hot:
            return False
        return int(np.count_nonzero(links)) <= MOST_SPARSE_SHARE * links.size

    def _descend(self, has_news: Sequence[bool], rows: Array, rate: float) -> Array:
        if self.network.options <= LEAST_SPARED_OPTIONS or not self._observations.is_one_hot:
            return super()._descend(has_news, rows, rate)
        ever_met = np.bitwise_or.reduce(self.replay.state()["links"], 1, keepdims=True)
        every_option = np.arange(self.network.options)[None]
        is_met = self._observations.unpack(ever_met, every_option)[..., 0] > 0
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
        narrow.replay = NarrowedReplay(
            self.replay, self._observations, self.network, agents, options
        )
        errors = SteadyLearner._descend(narrow, [True] * len(agents), rows, rate)
        for whole, part, place in zip(self._trained(), narrow._trained(), places, strict=True):
            whole[place] = part
        return errors

    def _narrowed(self, agents: Array, options: Array) -> tuple[Self, list[Any]]:
        """A learner for only these options, and where each of its `_trained` tensors belongs."""
        narrow, each = copy(self), self._observations.features_per_option
        narrow.network, kept = self.network.narrowed(options, each)
        narrow.agents = len(agents)
        narrow._encode = self._encode_by_entry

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

    def _encode_by_entry(self, rows: Arrays) -> Inputs:
        """What `encode` gives, in the layout that suits many options: see operations.py."""
        links, scalar_inputs = rows["links"], self._observations.scalar_inputs(rows["scalars"]).mT
        (agents, options, samples), each = links.shape, self._observations.features_per_option
        inputs = np.empty((agents, options * each + scalar_inputs.shape[1], samples), np.float32)
        for place in range(each):
            np.equal(links, place + 1, out=inputs[:, place : options * each : each])
        inputs[:, options * each :] = scalar_inputs
        return Inputs(inputs.mT, links.astype(np.intp).mT)

    def _trained(self) -> list[Any]:
        return [*self.weights, *self._optimizer.tensors]
