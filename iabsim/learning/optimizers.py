"""Adam and RMSProp over stacked agents, with torch.optim's default constants.

torch.optim cannot serve here: it counts steps once for a whole tensor, and its momentum would keep
moving an agent that has no new data.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from iabsim.learning.networks import Weights

EPSILON = 1e-8


class RmsProp:
    SQUARE_DECAY = 0.99

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._squares = [torch.zeros_like(weight) for weight in weights]
        self.tensors = self._squares

    def step(self, agents: slice, gradients: Sequence[Tensor | None], rate: float) -> None:
        for weight, square, gradient in zip(self._weights, self._squares, gradients, strict=True):
            if gradient is not None:
                mean_square = square[agents].lerp_(gradient.square(), 1 - self.SQUARE_DECAY)
                weight[agents].addcdiv_(gradient, mean_square.sqrt().add_(EPSILON), value=-rate)


class Adam:
    MEAN_DECAY = 0.9
    SQUARE_DECAY = 0.999

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._means = [torch.zeros_like(weight) for weight in weights]
        self._squares = [torch.zeros_like(weight) for weight in weights]
        self._steps = weights[0].new_zeros((len(weights[0]), 1, 1))
        self.tensors = [*self._means, *self._squares, self._steps]

    def step(self, agents: slice, gradients: Sequence[Tensor | None], rate: float) -> None:
        steps = self._steps[agents].add_(1)
        square_scale = (1 - self.SQUARE_DECAY**steps).sqrt()
        step_size = rate * square_scale / (1 - self.MEAN_DECAY**steps)
        floor = EPSILON * square_scale
        state = zip(self._weights, self._means, self._squares, gradients, strict=True)
        for weight, mean, square, gradient in state:
            if gradient is not None:
                mean_square = square[agents].lerp_(gradient.square(), 1 - self.SQUARE_DECAY)
                direction = mean[agents].lerp_(gradient, 1 - self.MEAN_DECAY)
                weight[agents].addcdiv_(
                    direction * step_size, mean_square.sqrt().add_(floor), value=-1
                )
