"""The systems, by the name that a scenario gives. Each is imported when it is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from iabsim.errors import UsageError, suggest

if TYPE_CHECKING:
    from iabsim.system.contract import System

SYSTEMS = {"iab": "iabsim.iab.system:Iab", "symbiotic": "iabsim.symbiotic.system:Symbiotic"}
DEFAULT_SYSTEM = "iab"


def system_type(name: object) -> type[System]:
    if not isinstance(name, str) or name not in SYSTEMS:
        raise UsageError(f"system: there is no system '{name}'. {suggest(str(name), SYSTEMS)}")
    module, _, attribute = SYSTEMS[name].partition(":")
    return getattr(import_module(module), attribute)
