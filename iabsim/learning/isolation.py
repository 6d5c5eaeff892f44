"""Keeps the calling program's PyTorch modes out of the learners, and PyTorch's errors in them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

# PyTorch has no error type for these, only a RuntimeError with one of these phrases.
ALLOCATION_FAILURES = ("DefaultCPUAllocator", "bad_alloc", "out of memory", "ALLOC_FAILED")
MATRIX_BACKENDS = (torch.backends.mkldnn.matmul, torch.backends.cuda.matmul)  # type: ignore[attr-defined]

_is_in_full_precision = ContextVar("is_in_full_precision", default=False)


@contextmanager
def isolated(inference: bool = False) -> Iterator[None]:
    """Compute in full precision, with gradients unless for `inference`, and raise MemoryError.

    The default dtype and device need no care here, since the learners name both for every tensor.
    """
    try:
        with torch.inference_mode(inference):  # False also undoes no_grad
            if _is_in_full_precision.get():
                yield
            else:
                with full_precision():
                    yield
    except RuntimeError as error:
        if any(phrase in str(error) for phrase in ALLOCATION_FAILURES):
            raise MemoryError(str(error)) from error
        raise


@contextmanager
def full_precision() -> Iterator[None]:
    """Hold it around many small calls, which then need not each look at PyTorch's settings."""
    lowered = [
        (backend, precision)
        for backend in MATRIX_BACKENDS
        if (precision := backend.fp32_precision) not in ("none", "ieee")
    ]
    autocast = [device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device)]
    token = _is_in_full_precision.set(True)
    try:
        for backend, _ in lowered:
            backend.fp32_precision = "ieee"
        for device in autocast:
            torch.set_autocast_enabled(device, False)
        yield
    finally:
        _is_in_full_precision.reset(token)
        for backend, precision in lowered:
            backend.fp32_precision = precision
        for device in autocast:
            torch.set_autocast_enabled(device, True)
