"""The computing units on the devices. Device n reads and writes only row n."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from iabsim.arrays import Array
from iabsim.learning.settings import Inputs
from iabsim.symbiotic.agent import new_learner
from iabsim.symbiotic.history import Heard, History
from iabsim.symbiotic.schemes.shared_network import SharedDqn
from iabsim.system.agent import Agent, Brief, Team
from iabsim.system.stages import EVALUATION

WIRE_TYPE = np.dtype("<f4")


def pack_weights(layers: list[Array]) -> bytes:
    return b"".join(layer.astype(WIRE_TYPE).tobytes() for layer in layers)


class Unit(Agent):
    """One device's history and its copy of the weights. It does not learn: it is sent them."""

    def __init__(self, units: Units, device: int) -> None:
        self._units, self._device = units, device

    @classmethod
    def team(cls, brief: Brief) -> Team:
        return Units(brief)

    def load_weights(self, packed_weights: bytes) -> None:
        self._units.weights[self._device] = np.frombuffer(packed_weights, WIRE_TYPE)
        self._units.has_new_weights = True

    def load_history(self, row: Sequence[Any]) -> None:
        for rows, values in zip(self._units.history.state().values(), row, strict=True):
            rows[self._device] = values

    def hear(self, heard: Heard, load_snr: list[float]) -> None:
        """End a superframe."""
        self._units.history.advance(heard, slice(self._device, self._device + 1))
        self._units.history.note_interference(heard, load_snr)
        self._units.best_users = []

    def choose(self, observation: None = None) -> int:
        """Choose a user from the device's history. The first call triggers one pass for all."""
        return (self._units.best_users or self._units.choose())[self._device]


class Units(Team):
    learns = False

    def __init__(self, brief: Brief) -> None:
        self._brief, network = brief, brief.network(EVALUATION, 0)
        self._design, self._devices = SharedDqn.design(network), network.devices

    def agents(self, stage: str, episode: int) -> list[Unit]:
        self.history = History(self._brief.network(stage, episode))
        self.weights = np.zeros((self._devices, self._design.weights), np.float32)
        self.has_new_weights, self.best_users = False, list[int]()
        self._learner = new_learner(self._design, self._brief, self._devices)
        self._edges = np.cumsum([layer[0].size for layer in self._learner.read_weights()])[:-1]
        return [Unit(self, device) for device in range(self._devices)]

    def choose(self) -> list[int]:
        if self.has_new_weights:
            for layer, values in enumerate(np.split(self.weights, self._edges, 1)):
                self._learner.write_weight(layer, np.ascontiguousarray(values))
            self.has_new_weights = False
        states = self.history.device_states()[:, None]
        self.best_users = self._learner.best_actions(Inputs(states)).ravel().tolist()
        return self.best_users

    def memory_bytes(self) -> int:
        return 32 * self._devices * self._design.weights
