"""A node's contact with the radio world: its own measurements, and what it commits to.

A commitment holds for one superframe.
"""

from collections.abc import Iterable

from iabsim.arrays import Floats
from iabsim.errors import UsageError
from iabsim.symbiotic.rates import Link
from iabsim.symbiotic.world import World
from iabsim.system.node import Node

BS = 0  # the base station's index, for `send`


class Bs(Node[World]):
    """The base station, as its program sees it. All that it learns comes by message."""

    def _stream_key(self) -> tuple[str | int, ...]:
        return "choices", self._surroundings.stage, self._surroundings.episode


class ClairvoyantBs(Bs):
    def true_snr(self) -> Floats:
        """Every link's current SNR by (device, user). No real node knows it: for yardsticks."""
        return self._world.snr.copy()


class User(Node[World]):
    """A cellular user, as its program sees it. It decodes the devices that reflect in its slot."""

    def listen(self, devices: Iterable[int]) -> None:
        """Decode these devices, if they reflect in this user's slot."""
        if self.is_on:
            self._world.listening[self.index] = list(devices)

    def decoded(self) -> list[Link]:
        """What it measured in this superframe's data phase, strongest first."""
        return list(self._world.decoded.get(self.index, ()))


class Device(Node[World]):
    """A backscatter device, as its program sees it."""

    def reflect(self, user: int) -> None:
        """Backscatter in that user's slot."""
        if not 0 <= user < self._world.deployment.users:
            raise UsageError(
                f"{self.name} reflected to user {user}. "
                f"Give an index from 0 to {self._world.deployment.users - 1}."
            )
        if self.is_on:
            self._world.reflecting[self.index] = user

    def _stream_key(self) -> tuple[str | int, ...]:
        return "choices", self._surroundings.stage, self._surroundings.episode, self.index
