"""The schemes that do not learn: the best possible choice, and a random one."""

from functools import cached_property

import numpy as np

from iabsim.symbiotic.network import Network
from iabsim.symbiotic.optimum import Associations, require_enumerable
from iabsim.symbiotic.roles import Bs, ClairvoyantBs
from iabsim.symbiotic.schemes.bs_chooses import BsChooses


class Optimal(BsChooses):
    """Its base station knows every channel at no cost. Its decision still travels as a message."""

    is_clairvoyant = True

    def __init__(self, network: Network, episode: int = 0) -> None:
        super().__init__(network, episode)
        require_enumerable(network, "optimal")

    @cached_property
    def _associations(self) -> Associations:
        return Associations(self.network)

    def decide(self, bs: Bs, devices: list[int]) -> list[int]:
        assert isinstance(bs, ClairvoyantBs)
        snr = np.zeros((self.network.devices, self.network.users))
        snr[devices] = bs.true_snr()[devices]
        best = self._associations.sum_rates_bps_hz(snr).argmax()
        return self._associations.users[best, devices].tolist()


class Random(BsChooses):
    """A uniformly random user for each device, in each superframe."""

    def decide(self, bs: Bs, devices: list[int]) -> list[int]:
        return bs.rng.integers(self.network.users, size=len(devices)).tolist()
