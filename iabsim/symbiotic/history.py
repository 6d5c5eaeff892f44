"""What a learner remembers of the reports that reached it, and the states made from that."""

from collections.abc import Mapping
from math import log10

import numpy as np

from iabsim.arrays import Arrays, Floats
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.rates import Link

Heard = Mapping[int, tuple[int, Link]]  # by device: the user that reported it, and what it said

MEAN_READINGS = 1000  # a link's mean covers about this many readings, so it can follow a change
GOLDEN_SECTION = (5**0.5 - 1) / 2  # its multiples spread evenly, however many devices there are


def link_features(network: Network) -> int:
    """The number of inputs that describe one device's links."""
    return network.users * (1 + network.training.age_input)


def device_features(network: Network) -> int:
    """The number of inputs for a device: its links, last user, users' loads, I, O and identity."""
    return link_features(network) + network.users * (1 + network.training.load_input) + 3


class History:
    """A row for each device, independent of the others. SNRs are scaled as network inputs."""

    def __init__(self, network: Network) -> None:
        self._training = network.training
        self._rho = network.rho
        shape = (network.devices, network.users)
        self.last = np.zeros(shape, np.float32)
        self.mean = np.zeros(shape, np.float32)
        self.readings = np.zeros(shape, np.int64)
        self._freshness = np.zeros(shape, np.float32)  # rho to the power of the reading's age
        self._last_user = np.zeros(shape, np.float32)
        self._loads = np.zeros(shape, np.float32)  # what the other devices put on each user
        self._scalars = np.zeros((network.devices, 3), np.float32)  # I, O and the identity
        self._scalars[:, 2] = 4 * (np.arange(network.devices) * GOLDEN_SECTION % 1) - 2

    def advance(self, heard: Heard, rows: slice = slice(None)) -> None:
        """End a superframe for these rows: every reading ages, and those heard are replaced."""
        self._freshness[rows] *= self._rho
        for device, (user, link) in heard.items():
            place = device, user
            self.last[place] = level = self._level(link.snr)
            self.readings[place] = readings = min(self.readings.item(place) + 1, MEAN_READINGS)
            mean = self.mean.item(place)
            self.mean[place] = mean + (level - mean) / readings
            self._freshness[place] = self._rho

    def note_interference(self, heard: Heard, load_snr: list[float]) -> None:
        """`load_snr` is each user's total. A device that was not heard keeps its last values."""
        load_levels = np.array([self._level(snr) for snr in load_snr], np.float32)
        for device, (user, link) in heard.items():
            self._last_user[device] = 0
            self._last_user[device, user] = 1
            self._loads[device] = load_levels
            self._loads[device, user] = self._level(link.weaker_snr + link.stronger_snr)
            self._scalars[device, 0] = self._level(link.weaker_snr)
            self._scalars[device, 1] = self._level(link.stronger_snr)

    def _level(self, snr: float) -> float:
        return (log10(1 + snr) - self._training.input_offset) / self._training.input_scale

    def _link_columns(self) -> list[Floats]:
        levels = self.last
        if self._training.fade_to_mean:  # powers are correlated as the square of amplitudes
            levels = self.mean + np.square(self._freshness) * (levels - self.mean)
        return [levels, self._freshness] if self._training.age_input else [levels]

    def joint_state(self) -> Floats:
        """The one state of `centralized`, as a row."""
        return np.concatenate(self._link_columns(), 1).reshape(1, -1)

    def device_states(self) -> Floats:
        """The state of `distributed` for each device."""
        loads = [self._loads] if self._training.load_input else []
        return np.concatenate([*self._link_columns(), self._last_user, *loads, self._scalars], 1)

    def state(self) -> Arrays:
        """What lasts beyond an episode. Freshness does not, since the next draws new fading."""
        return {"last": self.last, "mean": self.mean, "readings": self.readings}

    def restore(self, state: Arrays) -> None:
        """Devices beyond those in `state` start with no readings."""
        for name, values in self.state().items():
            if name in state:
                values[: len(state[name])] = state[name][: len(values)]
