"""A node's contact with the radio world: its own measurements, and what it commits to.

A commitment holds for one superframe, and must be made before the data phase ends.
"""

from collections.abc import Iterable

from iabsim.arrays import Floats
from iabsim.errors import UsageError
from iabsim.kernel.emulator import Emulator
from iabsim.kernel.node import Node
from iabsim.symbiotic.rates import Link
from iabsim.symbiotic.world import World

BS = 0  # the base station's index, for `send`


class SymbioticNode(Node):
    def __init__(self, emulator: Emulator, role: str, index: int, world: World) -> None:
        super().__init__(emulator, role, index)
        self._world = world


class Bs(SymbioticNode):
    def true_snr(self) -> Floats:
        """Every link's current SNR by (device, user). No real node knows it: for yardsticks."""
        return self._world.snr.copy()


class User(SymbioticNode):
    def listen(self, devices: Iterable[int]) -> None:
        """Decode these devices, if they reflect in this user's slot."""
        if self.is_on:
            self._world.listening[self.index] = list(devices)

    def decoded(self) -> list[Link]:
        """What it measured in this superframe's data phase, strongest first."""
        return list(self._world.decoded.get(self.index, ()))


class Device(SymbioticNode):
    def reflect(self, user: int) -> None:
        """Backscatter in that user's slot."""
        if not 0 <= user < self._world.network.users:
            raise UsageError(
                f"{self.name} reflected to user {user}. "
                f"Give an index from 0 to {self._world.network.users - 1}."
            )
        if self.is_on:
            self._world.reflecting[self.index] = user
