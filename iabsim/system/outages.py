"""Which nodes the scenario's timed failures switch off."""

from collections.abc import Sequence

import numpy as np

from iabsim.arrays import Bools, Ints
from iabsim.errors import UsageError, suggest
from iabsim.kernel.settings import Roster
from iabsim.system.sections import Outage


class Outages:
    def __init__(self, outages: Sequence[Outage], roster: Roster) -> None:
        addresses = {name: address for address, name in enumerate(roster.names)}
        for node in (outage.node for outage in outages if outage.node not in addresses):
            raise UsageError(f"control.outages: no node '{node}'. {suggest(node, addresses)}")
        self.spans = [(addresses[outage.node], outage.span) for outage in outages]
        self._nodes = len(addresses)

    def are_down(self, superframes: Ints) -> Bools:
        """Whether each node is down, by (superframe, address)."""
        is_down = np.zeros((len(superframes), self._nodes), bool)
        for address, span in self.spans:
            is_down[(superframes >= span.start) & (superframes < span.stop), address] = True
        return is_down
