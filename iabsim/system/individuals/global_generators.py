"""The generators that Python, NumPy and torch keep for everyone, which an agent may well use."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


@contextmanager
def seeded_globals(rng: np.random.Generator) -> Iterator[None]:
    """Seed the global generators from `rng`, and restore the caller's states afterwards."""
    python_seed, numpy_seed, torch_seed = rng.integers(2**32, size=3).tolist()
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        random.seed(python_seed)
        stack.callback(np.random.set_state, np.random.get_state())
        np.random.seed(numpy_seed)
        if torch := sys.modules.get("torch"):
            generators = [torch.default_generator]
            if torch.cuda.is_initialized():
                generators += torch.cuda.default_generators
            for generator in generators:
                stack.callback(generator.set_state, generator.get_state())
                generator.manual_seed(torch_seed)
        yield
