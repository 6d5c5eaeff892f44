"""A learner's settings. Importing this file does not import torch."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


@dataclass(frozen=True)
class LearnerSettings:
    optimizer: Literal["adam", "rmsprop"]
    discount: float
    minibatch: int
    double: bool  # choose the next action with the evaluation network, as in (31)
    device: str = "cpu"
    dtype: str = "float32"


class Inputs(NamedTuple):
    """What a Q-network reads. Both arrays begin with the axes (agent, sample)."""

    features: Array
    categories: Array | None = None  # for a factored network: each option's category


def linear_decay(start: float, end: float, progress: float) -> float:
    """From `start` to `end` as `progress` goes from 0 to 1, and `end` from then on."""
    return start + (end - start) * min(max(progress, 0.0), 1.0)
