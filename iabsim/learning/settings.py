"""A learner's settings. Importing this file does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from iabsim.arrays import Array

CPU_CHUNK_VALUES = 1_000_000  # agents are taken in runs whose activations stay in the cache
GPU_CHUNK_VALUES = 200_000_000


@dataclass(frozen=True)
class LearnerSettings:
    optimizer: Literal["adam", "rmsprop"]
    discount: float
    minibatch: int
    double: bool  # choose the next action with the evaluation network, as in (31)
    device: str = "cpu"
    dtype: str = "float32"
    centred: bool = False  # learn from rewards less their mean in the agent's replay


class Inputs(NamedTuple):
    """What a Q-network reads. Both arrays begin with the axes (agent, sample)."""

    features: Array
    categories: Array | None = None  # for a factored network: each option's category


def decayed_rate(rate: float, decay_share: float, progress: float) -> float:
    """A step size that falls linearly to zero over the last `decay_share` of training."""
    decayed = (progress - 1 + decay_share) / decay_share if decay_share else 0.0
    return rate - rate * min(max(decayed, 0.0), 1.0)


def dense_weight_count(sizes: Sequence[int]) -> int:
    return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))
