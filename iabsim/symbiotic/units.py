"""The computing units on the devices. Device n reads and writes only row n."""

import numpy as np

from iabsim.arrays import Array
from iabsim.kernel.emulator import Batch, Emulator
from iabsim.learning.settings import Inputs
from iabsim.symbiotic.agent import Design, new_learner
from iabsim.symbiotic.history import History
from iabsim.symbiotic.network import Network

WIRE_TYPE = np.dtype("<f4")


def pack_weights(layers: list[Array]) -> bytes:
    return b"".join(layer.astype(WIRE_TYPE).tobytes() for layer in layers)


class Units:
    """Each device's own history and copy of the weights, side by side: one pass decides for all."""

    def __init__(self, design: Design, network: Network, emulator: Emulator) -> None:
        self.history = History(network)
        self.batch = Batch(emulator, self._decide)
        self.best_users: list[int] = []
        self._learner = new_learner(design, network.scenario, network.devices)
        self._edges = np.cumsum([layer[0].size for layer in self._learner.read_weights()])[:-1]
        self._weights = np.zeros((network.devices, design.weights), np.float32)
        self._has_news = False

    def load(self, device: int, packed_weights: bytes) -> None:
        self._weights[device] = np.frombuffer(packed_weights, WIRE_TYPE)
        self._has_news = True

    def _decide(self) -> None:
        if self._has_news:
            for layer, values in enumerate(np.split(self._weights, self._edges, 1)):
                self._learner.write_weight(layer, np.ascontiguousarray(values))
            self._has_news = False
        states = self.history.device_states()[:, None]
        self.best_users = self._learner.best_actions(Inputs(states)).ravel().tolist()
