"""Chooses with a steady network from only the options that are open to each agent just now.

An option in category 0 gives the layers no input and is never the best. In a large network most
options are in it, so most of the first and the last layer need not be read. The choice is that of
the whole network, to within rounding.
"""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from iabsim.arrays import Array
from iabsim.learning.networks import TERM_GAIN
from iabsim.learning.operations import affine, relu
from iabsim.learning.steady import SteadyNetwork


class SparseChooser:
    """For one set of weights. Each option has `features_each` inputs, which are one-hot."""

    def __init__(self, network: SteadyNetwork, weights: list[Any], features_each: int) -> None:
        first, *self._later = weights[:-3]
        self._table, self._level = network.table_and_level(weights)
        self._each, self._levels = features_each, network.levels
        link_inputs = network.options * features_each
        # A row for each link input of each agent, so that those in use are quick to fetch.
        self._rows = torch.from_numpy(first[..., :link_inputs].mT.reshape(-1, first.shape[1]))
        self._of_scalars = first[..., link_inputs:].copy()

    def best_actions(self, links: Array, scalar_inputs: Array) -> Array:
        """`links` has the categories by (agent, option). The result is by (agent, 1)."""
        is_open = links > 0
        is_open[~is_open.any(1)] = True  # with none, the terms alone decide
        agent, option = np.divmod(place := np.flatnonzero(is_open), links.shape[1])
        category = links[agent, option]

        is_input = category > 0
        rows = (place * self._each + category - 1)[is_input]
        starts = agent[is_input].searchsorted(np.arange(len(links)))
        of_links = embedding_bag(
            torch.from_numpy(rows), self._rows, torch.from_numpy(starts), mode="sum"
        )
        first_bias, *between, last, last_bias = self._later
        of_scalars = affine(self._of_scalars, first_bias, scalar_inputs)
        hidden = relu(of_scalars + of_links.numpy()[:, None])
        for weight, bias in zip(between[::2], between[1::2], strict=True):
            hidden = relu(affine(weight, bias, hidden))

        output = place + agent + 1  # each agent's first output is the state's value
        last_rows, own_hidden = last.reshape(-1, last.shape[2]).take(output, 0), hidden[agent, 0]
        terms = np.einsum("ij,ij->i", last_rows, own_hidden) + last_bias.take(output)
        log_worths = np.full(links.shape, -np.inf, np.float32)
        log_worths.put(place, self._table[agent, category, option] + TERM_GAIN * terms)
        return self._level + self._levels * log_worths.argmax(1)[:, None]
