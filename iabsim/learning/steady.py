"""A Q-network whose best level does not depend on the state, and the learner that trains it.

It is for agents that draw on one budget, and are all refused when together they ask for too much.
A total that varied with their states would need a wide margin.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from iabsim.arrays import Array, Arrays
from iabsim.learning.dqn import Learner
from iabsim.learning.isolation import isolated
from iabsim.learning.networks import TERM_GAIN, DenseNetwork, TensorInputs, Weights
from iabsim.learning.operations import add_scaled, highest, look_up

RISK_SHARE = 1 / 8  # of a minibatch: the risk is one weight, and needs few rows
NO_WORTH = -30.0  # as a logarithm; finite, so that gradients are too


class SteadyNetwork:
    """For an action that picks an option and a level, numbered `option * levels + level`.

    Q = value(state) + (worth(state, option) - best worth(state)) * gain(level) + best worth(state)
        + usual worth * (gain(level) - 1) - risk * hazard(level)

    The second term is 0 for the best option and below 0 for the others. So the highest Q-value is
    that option's, at the level that is best for the last line, which has no state in it.

    `sizes` are the levels in fair shares of the budget. Gain is their square root: it is concave,
    and passes through 0, so what a level earns also says what one more would. Hazard is their
    exponential, so each step up adds the same share to the risk, wherever it starts.

    A worth is the exponential of a table by option and category, plus a term from ReLU layers. It
    is 0 in category 0. The last weight holds the logarithms of the usual worth and the risk.
    """

    chooses_in_numpy = True

    @isolated()
    def __init__(
        self, features: int, hidden: Sequence[int], options: int, categories: int, sizes: Array
    ) -> None:
        self._dense = DenseNetwork(features, hidden, options + 1)
        self._layout = features, hidden, categories, sizes
        self.options, self._categories = options, categories
        self.levels = len(sizes)
        shapes = np.array([np.sqrt(sizes), np.exp(sizes - 1)])
        self._shapes = torch.tensor(shapes, dtype=torch.float32, device="cpu")
        self._frozen: tuple[Any, ...] | None = None
        self.widest = self._dense.widest

    def initial_weights(self, rng: np.random.Generator) -> list[Array]:
        *hidden, output, bias = self._dense.initial_weights(rng)
        own = np.zeros((self.options, self._categories))
        return [*hidden, 0 * output, 0 * bias, own[:1], own, np.zeros((1, 2))]

    def narrowed(
        self, options: Array, features_each: int
    ) -> tuple[SteadyNetwork, list[dict[int, Array]]]:
        """The network for only these `options`, which are by (agent, place). Each option has
        `features_each` inputs, and all other inputs follow the options'.

        It also returns, for each weight and by axis, the entries that each agent keeps.
        """
        (features, hidden, categories, sizes), agents = self._layout, len(options)
        own = (options[..., None] * features_each + np.arange(features_each)).reshape(agents, -1)
        shared = np.tile(np.arange(self.options * features_each, features), (agents, 1))
        inputs, outputs = np.hstack([own, shared]), np.pad(options + 1, [(0, 0), (1, 0)])
        kept: list[dict[int, Array]] = [{} for _ in range(2 * len(hidden))]
        kept += [{1: outputs}, {2: outputs}, {}, {1: options}, {}]
        kept[0][2] = inputs
        return SteadyNetwork(inputs.shape[1], hidden, options.shape[1], categories, sizes), kept

    def best_actions(self, weights: Weights, inputs: TensorInputs) -> Tensor:
        # The same list object means the same values: see Learner.best_actions.
        if self._frozen is None or self._frozen[0] is not weights:
            self._frozen = (weights, *self.table_and_level(weights))
        _, table, level = self._frozen
        terms = self._dense.outputs(weights[:-3], inputs.features)[..., 1:]
        return add_scaled(level, highest(_log_worths(table, inputs, terms)), self.levels)

    def table_and_level(self, weights: Weights) -> list[Any]:
        """What a choice needs besides the layers, as tensors or as arrays, like the weights."""
        tensors = [torch.as_tensor(weight, device=weight.device) for weight in weights[-3:]]
        gains, risks = self._by_level(tensors).unbind(1)
        derived = [_table(tensors), (gains - risks).argmax(1, keepdim=True)]
        return derived if isinstance(weights[0], Tensor) else [one.numpy() for one in derived]

    def q_values(self, weights: Weights, inputs: TensorInputs, actions: Tensor) -> Tensor:
        if_granted, risk, _ = self.parts(weights, inputs, actions)
        return if_granted - risk

    def parts(
        self, weights: Weights, inputs: TensorInputs, actions: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Q if granted; what refusals take from that; and the usual worth less the best."""
        table, outputs = _table(weights), self._dense.outputs(weights[:-3], inputs.features)
        value, terms = outputs.split_with_sizes([1, self.options], -1)
        # Only the chosen option's worth has a gradient, so the others' are worked out apart.
        option = (actions // self.levels)[..., None]
        entry = (inputs.categories.gather(2, option) * self.options + option)[..., 0]
        own_term = outputs.gather(2, option + 1)[..., 0]
        worth = add_scaled(table.flatten(1).gather(1, entry), own_term, TERM_GAIN).exp()
        best = _log_worths(table.detach(), inputs, terms.detach()).amax(-1)
        surprise = weights[-1][..., 0].exp() - best.exp()
        level = actions % self.levels
        gain = self._shapes[0].to(level.device).take(level)
        risk = self._by_level(weights)[:, 1].gather(1, level)
        return value.squeeze(-1) + worth * gain + surprise * (gain - 1), risk, surprise

    def _by_level(self, weights: Weights) -> Tensor:
        """Usual worth times gain, and risk times hazard: by (agent, which of the two, level)."""
        return weights[-1].mT.exp() * self._shapes.to(weights[-1].device)


def _log_worths(table: Tensor, inputs: TensorInputs, terms: Tensor) -> Tensor:
    """By (agent, sample, option)."""
    return add_scaled(look_up(table, inputs.categories), terms, TERM_GAIN)


def _table(weights: Weights) -> Tensor:
    """By (agent, category, option): a part that all options share, and each one's own."""
    table = (weights[-3] + weights[-2]).mT.contiguous()
    table[:, 0] = NO_WORTH
    return table


class SteadyLearner(Learner):
    """Descends the error of (32) in two parts. Its replay also has "greedy" and "refused" columns.

    Granted rows train Q if granted. A refusal says nothing of the option, so it trains the risk
    only. So do the other greedy rows of the latest episode: exploration is never refused, and in
    older episodes the other agents asked for other levels.
    """

    network: SteadyNetwork

    def _draw(self, uniforms: Array) -> Array:
        replay, count = self.replay, self._risk_rows
        is_greedy = replay.columns["greedy"]
        recent = replay.draw(uniforms[..., :count], is_recent := is_greedy & replay.is_latest())
        has_none = ~is_recent.any(1)
        recent[has_none] = is_greedy[has_none].argmin(1)[:, None, None]  # never an old greedy row
        granted = replay.draw(uniforms[..., count:], ~replay.columns["refused"])
        return np.concatenate([recent, granted], -1)

    def _losses(
        self, weights: Weights, inputs: TensorInputs, rows: Arrays, targets: Tensor
    ) -> Tensor:
        actions, count = self._tensor(rows["action"]).long(), self._risk_rows
        if_granted, risk, surprise = self.network.parts(weights, inputs, actions)
        # An agent with no row of a kind was given another, which must not count.
        is_known = ~np.isnan(rows["reward"])
        is_greedy = self._tensor(is_known & rows["greedy"])[:, :count]
        is_granted = self._tensor(is_known & ~rows["refused"])[:, count:]
        errors = targets - if_granted
        # A constant changes no choice. Left in, it would leak into the worths while Q climbs.
        errors = errors - errors[:, count:].detach().where(is_granted, 0).mean(1, keepdim=True)
        residuals = [
            (errors.detach() + risk)[:, :count].where(is_greedy, 0),
            errors[:, count:].where(is_granted, 0),
            surprise,  # the usual worth is the mean of the best
        ]
        return torch.cat(residuals, 1).square().sum(1)

    @property
    def _risk_rows(self) -> int:
        return max(1, int(RISK_SHARE * self.settings.minibatch))
