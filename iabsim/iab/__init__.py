"""Integrated access and backhaul: Guo et al., arXiv 2308.08707.

All that a user's scheme needs can be imported from here. Each name loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iabsim.iab.toolkit import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Submodules have lower-case names, and are left to the import system.
    if name[:1].isupper() or name in ("__all__", "key"):
        toolkit = import_module("iabsim.iab.toolkit")
        if hasattr(toolkit, name):
            return getattr(toolkit, name)
    raise AttributeError(f"module 'iabsim.iab' has no attribute '{name}'")
