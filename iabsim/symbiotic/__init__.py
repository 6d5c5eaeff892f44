"""Symbiotic radio: Zhang, Liang and Poor, arXiv 1905.04041.

All that a user's scheme needs can be imported from here. Each name loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iabsim.symbiotic.toolkit import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Submodules have lower-case names, and are left to the import system.
    if name[:1].isupper() or name in ("__all__", "key"):
        return getattr(import_module("iabsim.symbiotic.toolkit"), name)
    raise AttributeError(f"module 'iabsim.symbiotic' has no attribute '{name}'")
