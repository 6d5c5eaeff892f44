"""A message-level emulator of learning wireless networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iabsim.api import (
        Loaded,
        Run,
        Sweep,
        UsageError,
        coverage,
        evaluate,
        load,
        run,
        sweep,
        write_report,
    )

__all__ = [
    "Loaded",
    "Run",
    "Sweep",
    "UsageError",
    "coverage",
    "evaluate",
    "load",
    "run",
    "sweep",
    "write_report",
]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that commands which need none of it start quickly."""
    if name in __all__:
        return getattr(import_module("iabsim.api"), name)
    raise AttributeError(f"module 'iabsim' has no attribute '{name}'")
