"""The steps that Q-networks are built from. Each takes tensors, or else NumPy arrays.

For the single observation that an agent has in a superframe, PyTorch spends far longer on calling
an operation than on computing it. So a small network makes that one choice in NumPy.

Values are by (agent, sample, entry). A tensor may be laid out with each entry's samples side by
side. The steps keep that layout, in which PyTorch compares many options far faster.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor


def _is_by_entry(values: Tensor) -> bool:
    return values.stride(1) == 1 < values.stride(2)


def affine(weight: Any, bias: Any, values: Any) -> Any:
    if not isinstance(values, Tensor):
        return values @ weight.mT + bias
    if _is_by_entry(values):
        return torch.baddbmm(bias.mT, weight, values.mT).mT
    return torch.baddbmm(bias, values, weight.mT)


def relu(values: Any) -> Any:
    """In place, where that is quicker."""
    if not isinstance(values, Tensor):
        return np.maximum(values, 0, out=values)
    return values.relu() if _is_by_entry(values) else values.relu_()


def highest(values: Any) -> Any:
    """Its place on the last axis."""
    if not isinstance(values, Tensor):
        return values.argmax(-1)
    if not _is_by_entry(values):
        return values.max(-1).indices
    # These passes are vectorised, and together take a third as long as `max`.
    is_highest = (values - values.amax(-1, keepdim=True)).sign_().add_(1)
    last = values.shape[-1] - 1
    from_the_end = torch.arange(last, -1, -1, dtype=values.dtype, device=values.device)
    return (last - is_highest.mul_(from_the_end).amax(-1).long()).clamp_(0, last)


def add_scaled(base: Any, values: Any, scale: float) -> Any:
    return base.add(values, alpha=scale) if isinstance(base, Tensor) else base + scale * values


def look_up(table: Any, rows: Any) -> Any:
    """From a table by (agent, row, column), and the row to take by (agent, sample, column)."""
    if isinstance(table, Tensor):
        if _is_by_entry(rows):
            return table.mT.contiguous().gather(2, rows.mT).mT
        return table.gather(1, rows)
    return table.take(rows * table.shape[2] + _first_places(*table.shape))


@lru_cache(4)
def _first_places(agents: int, rows: int, columns: int) -> Any:
    return np.arange(agents)[:, None, None] * rows * columns + np.arange(columns)
