"""The device, precision and threads that the learners compute with."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from iabsim.errors import UsageError


def require_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError(
            'training.device is "cuda", but this PyTorch finds no CUDA device. '
            'Set training.device = "cpu", or install a CUDA build of PyTorch on a GPU machine.'
        )


def fastest_dtype(device: str) -> str:
    """bfloat16 where the hardware computes it natively; emulated, it is slower than float32."""
    if device == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return "bfloat16" if is_native else "float32"


@contextmanager
def threads(count: int) -> Iterator[None]:
    """torch's thread count belongs to the process, so it is put back afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
