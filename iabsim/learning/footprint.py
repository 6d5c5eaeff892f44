"""Estimates of a learner's memory. Importing this file does not import torch."""

from collections.abc import Sequence

from iabsim.learning.settings import CPU_CHUNK_VALUES, dense_weight_count

STATE_BYTES_PER_WEIGHT = 16  # four float32 copies: both networks, and the optimiser's two
COPY_BYTES_PER_WEIGHT = 4  # a fifth, while the weights are read out or come from a checkpoint


def agents_at_once(agents: int, sizes: Sequence[int], samples: int) -> int:
    """`sizes` are a network's inputs, hidden layers and outputs."""
    return min(agents, max(1, CPU_CHUNK_VALUES // (samples * max(sizes))))


def update_bytes(agents: int, sizes: Sequence[int], minibatch: int) -> int:
    """Two minibatches as they are decoded, each layer's values, and the gradients."""
    sample_bytes = 100 + 48 * sizes[0] + 20 * sum(sizes[1:])
    agent_bytes = minibatch * sample_bytes + 24 * dense_weight_count(sizes)
    return agents_at_once(agents, sizes, minibatch) * agent_bytes
