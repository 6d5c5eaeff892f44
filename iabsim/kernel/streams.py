"""Random streams, keyed so that no use of randomness can disturb another."""

from zlib import crc32

import numpy as np


def stream(seed: int, *key: str | int) -> np.random.Generator:
    """The generator for one purpose, such as `stream(seed, "fading", stage, episode)`."""
    words = [crc32(part.encode()) if isinstance(part, str) else part for part in key]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=words))


def sealed_stream(seed: int, *key: str | int) -> np.random.Generator:
    """The same numbers, from a generator that cannot be asked for its seed: for nodes to hold."""
    bits = np.random.PCG64(0)
    bits.state = stream(seed, *key).bit_generator.state  # type: ignore[assignment]
    return np.random.Generator(bits)
