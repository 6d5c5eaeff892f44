"""The steps that Q-networks are built from. Each takes tensors, or else NumPy arrays.

For the single observation that an agent has in a superframe, PyTorch spends far longer on calling
an operation than on computing it. So a small network makes that one choice in NumPy.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor


def affine(weight: Any, bias: Any, values: Any) -> Any:
    if isinstance(values, Tensor):
        return torch.baddbmm(bias, values, weight.mT)
    return values @ weight.mT + bias


def relu(values: Any) -> Any:
    """In place."""
    return values.relu_() if isinstance(values, Tensor) else np.maximum(values, 0, out=values)


def highest(values: Any) -> Any:
    """Its place on the last axis."""
    return values.max(-1).indices if isinstance(values, Tensor) else values.argmax(-1)


def add_scaled(base: Any, values: Any, scale: float) -> Any:
    return base.add(values, alpha=scale) if isinstance(base, Tensor) else base + scale * values


def look_up(table: Any, rows: Any) -> Any:
    """From a table by (agent, row, column), and the row to take by (agent, sample, column)."""
    if isinstance(table, Tensor):
        return table.gather(1, rows)
    return table.take(rows * table.shape[2] + _first_places(*table.shape))


@lru_cache(4)
def _first_places(agents: int, rows: int, columns: int) -> Any:
    return np.arange(agents)[:, None, None] * rows * columns + np.arange(columns)
