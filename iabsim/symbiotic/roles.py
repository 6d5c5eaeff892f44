"""The symbiotic nodes as their programs see them: what each measures and commits to.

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
    """The base station, as its program sees it. It measures nothing, and learns only by message."""

    def _stream_key(self) -> tuple[str | int, ...]:
        return "choices", self._surroundings.stage, self._surroundings.episode


class ClairvoyantBs(Bs):
    """The base station of a scheme with `is_clairvoyant`, which knows every channel."""

    def true_snr(self) -> Floats:
        """Return every link's linear SNR now, in an array of shape (devices, users).

        No real node could know this, so use it only for an upper bound.
        """
        return self._world.snr.copy()


class User(Node[World]):
    """A cellular user, as its program sees it. It decodes the devices that reflect in its slot."""

    def listen(self, devices: Iterable[int]) -> None:
        """Commit to decoding the `devices` with these indices in this superframe.

        Call it before the data phase. A device is decoded only if it also reflects in this user's
        slot.
        """
        if self.is_on:
            self._world.listening[self.index] = list(devices)

    def decoded(self) -> list[Link]:
        """Return what the user measured of each device that it decoded, strongest first.

        The list is empty until `yield user.until(DATA)`.
        """
        return list(self._world.decoded.get(self.index, ()))


class Device(Node[World]):
    """A backscatter device, as its program sees it."""

    def reflect(self, user: int) -> None:
        """Commit to backscattering in the slot of the user with the index `user`.

        Call it before the data phase. It holds for this superframe only.
        """
        if not 0 <= user < self._world.deployment.users:
            raise UsageError(
                f"{self.name} reflected to user {user}. "
                f"Give an index from 0 to {self._world.deployment.users - 1}."
            )
        if self.is_on:
            self._world.reflecting[self.index] = user

    def _stream_key(self) -> tuple[str | int, ...]:
        return "choices", self._surroundings.stage, self._surroundings.episode, self.index
