"""Q-networks for many agents at once: agent i is slice i of every tensor.

A network holds no weights. It is a function of them, so the same object serves the evaluation
network, the target network and any run of agents.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from iabsim.arrays import Array
from iabsim.learning.isolation import isolated
from iabsim.learning.operations import affine, highest, relu

Weights = list[Tensor]
EXCLUDED = 1e6  # finite, so that a choice remains when every option is excluded
TERM_GAIN = 0.4  # the table learns first, since the layers' noise moves choices too


class TensorInputs(NamedTuple):
    features: Tensor
    categories: Tensor


class QNetwork(Protocol):
    widest: int  # the most values that one sample takes in any layer
    chooses_in_numpy: bool  # whether `best_actions` also takes arrays in place of all tensors

    def initial_weights(self, rng: np.random.Generator) -> list[Array]:
        """One agent's weights."""

    def best_actions(self, weights: Weights, inputs: TensorInputs) -> Tensor:
        """The action with the highest Q-value, by (agent, sample)."""

    def q_values(self, weights: Weights, inputs: TensorInputs, actions: Tensor) -> Tensor:
        """The Q-value of the given action, by (agent, sample)."""


class DenseNetwork:
    """ReLU layers, then one output for each action."""

    chooses_in_numpy = True

    def __init__(self, features: int, hidden: Sequence[int], actions: int) -> None:
        self._sizes = [features, *hidden, actions]
        self.widest = max(self._sizes)

    def initial_weights(self, rng: np.random.Generator) -> list[Array]:
        """Uniform within 1 / sqrt(fan-in), as torch.nn.Linear draws them."""
        return [
            rng.uniform(-(fan_in**-0.5), fan_in**-0.5, shape)
            for fan_in, fan_out in pairwise(self._sizes)
            for shape in ((fan_out, fan_in), (1, fan_out))
        ]

    def outputs(self, weights: Weights, features: Tensor) -> Tensor:
        return affine(weights[-2], weights[-1], self._hidden(weights, features))

    def best_actions(self, weights: Weights, inputs: TensorInputs) -> Tensor:
        return highest(self.outputs(weights, inputs.features))

    def q_values(self, weights: Weights, inputs: TensorInputs, actions: Tensor) -> Tensor:
        hidden = self._hidden(weights, inputs.features)
        rows = weights[-2].gather(1, actions[..., None].expand(hidden.shape))
        return (hidden * rows).sum(-1) + weights[-1][:, 0].gather(1, actions)

    def _hidden(self, weights: Weights, values: Tensor) -> Tensor:
        """In the features' precision. The last layer is always float32: Q-values lie close."""
        for layer in range(0, len(weights) - 2, 2):
            weight, bias = weights[layer], weights[layer + 1]
            if values.dtype != weight.dtype:
                weight, bias = weight.to(values.dtype), bias.to(values.dtype)
            values = relu(affine(weight, bias, values))
        return values if values.dtype == weights[-1].dtype else values.float()


class FactoredNetwork:
    """For an action that picks an option and a level, numbered `option * levels + level`.

    Q = value(state) + term(state, option) + table(option, the option's category, level).
    ReLU layers give the first two. The table is a weighted sum of `basis`, of shape (categories,
    levels, functions), with one set of weights for all options and one for each; so what an agent
    learns of one level or option carries over to the others.

    An option in category 0 is chosen only if all are. The last weight is a cost for each level,
    which the caller sets and gradients leave alone; it counts when choosing.
    """

    chooses_in_numpy = False

    @isolated()
    def __init__(self, features: int, hidden: Sequence[int], options: int, basis: Array) -> None:
        self._dense = DenseNetwork(features, hidden, options + 1)
        self._options = options
        self._categories, self._levels, _ = basis.shape
        self._basis = torch.tensor(basis, dtype=torch.float32, device="cpu").flatten(0, 1).T
        self._frozen: tuple[Weights, Tensor, Tensor] | None = None
        self.widest = self._dense.widest

    def initial_weights(self, rng: np.random.Generator) -> list[Array]:
        *hidden, output, bias = self._dense.initial_weights(rng)
        functions = len(self._basis)
        shared, own = np.zeros((1, functions)), np.zeros((self._options, functions))
        return [*hidden, 0 * output, 0 * bias, shared, own, np.zeros((1, 1, self._levels))]

    def best_actions(self, weights: Weights, inputs: TensorInputs) -> Tensor:
        # The same list object means the same values: see Learner.best_actions.
        if self._frozen is None or self._frozen[0] is not weights:
            self._frozen = (weights, *self._best_levels(weights))
        _, values, actions = self._frozen
        categories = inputs.categories.mT
        terms = self._dense.outputs(weights[:-3], inputs.features)[..., 1:]
        option = (
            values.gather(2, categories)
            .mT.add(terms, alpha=TERM_GAIN)
            .max(-1, keepdim=True)
            .indices
        )
        entry = inputs.categories.gather(2, option).add_(option, alpha=self._categories)
        return actions.gather(1, entry[..., 0])

    def q_values(self, weights: Weights, inputs: TensorInputs, actions: Tensor) -> Tensor:
        option = (actions // self._levels)[..., None]
        outputs = self._dense.outputs(weights[:-3], inputs.features)
        row = (option * self._categories + inputs.categories.gather(2, option))[..., 0]
        entry = (
            self._table(weights).flatten(1).gather(1, row * self._levels + actions % self._levels)
        )
        return outputs[..., 0] + TERM_GAIN * outputs.gather(2, option + 1)[..., 0] + entry

    def _table(self, weights: Weights) -> Tensor:
        """By (agent, option, category, level)."""
        coefficients = weights[-3] + weights[-2]
        table = coefficients @ self._basis.to(coefficients.device)
        return table.view(*table.shape[:2], self._categories, self._levels)

    def _best_levels(self, weights: Weights) -> tuple[Tensor, Tensor]:
        """For each option and category: the best level's table entry, and its action number."""
        device = weights[-1].device
        values, levels = (self._table(weights) - weights[-1]).max(-1)
        values[..., 0] -= EXCLUDED
        first_actions = self._levels * torch.arange(self._options, device=device)[:, None]
        return values, (first_actions + levels).flatten(1)


class ScoringNetwork:
    """For an action numbered `option * levels + level`, from features by (..., option, feature).

    The same layers score each option from its own features, so what an agent learns of one holds
    for all. An option in category 0 is never chosen. One more action, the last, declines them all,
    and is known to be worth `declining`.
    """

    chooses_in_numpy = True

    def __init__(
        self, features: int, hidden: Sequence[int], options: int, levels: int, declining: float
    ) -> None:
        self._dense = DenseNetwork(features, hidden, levels)
        self._levels = levels
        self._last_action = options * levels
        self._declining = declining
        self.widest = options * self._dense.widest

    def initial_weights(self, rng: np.random.Generator) -> list[Array]:
        return self._dense.initial_weights(rng)

    def best_actions(self, weights: Weights, inputs: TensorInputs) -> Tensor:
        agents, samples, _, features = inputs.features.shape
        scores = self._dense.outputs(weights, inputs.features.reshape(agents, -1, features))
        scores[inputs.categories.reshape(agents, -1) == 0] = -EXCLUDED
        scores = scores.reshape(agents, samples, -1)
        actions = highest(scores)
        actions[(scores < self._declining).all(-1)] = self._last_action
        return actions

    def q_values(self, weights: Weights, inputs: TensorInputs, actions: Tensor) -> Tensor:
        declines, actions = actions == self._last_action, actions % self._last_action
        chosen = inputs.features.take_along_dim((actions // self._levels)[..., None, None], 2)
        own = TensorInputs(chosen[:, :, 0], inputs.categories)
        scores = self._dense.q_values(weights, own, actions % self._levels)
        return scores.masked_fill(declines, self._declining)
