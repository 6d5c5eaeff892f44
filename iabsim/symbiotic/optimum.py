"""Every way to give each device a user, and the best of them."""

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.errors import UsageError
from iabsim.symbiotic.network import Network

MAX_ASSOCIATIONS = 10_000


def is_enumerable(network: Network) -> bool:
    return network.users**network.devices <= MAX_ASSOCIATIONS


def require_enumerable(network: Network, scheme: str) -> None:
    if not is_enumerable(network):
        raise UsageError(
            f"`{scheme}` compares every way to give each device a user, and {network.users} users "
            f"with {network.devices} devices have {network.users}^{network.devices}; the limit is "
            f'{MAX_ASSOCIATIONS:,}. Use fewer of either, or set schemes = ["distributed", '
            '"random"].'
        )


class Associations:
    """All M^N associations. Number a gives device n the user that is a's n-th digit in base M."""

    def __init__(self, network: Network) -> None:
        users, devices = network.users, np.arange(network.devices)
        numbers = np.arange(users**network.devices)[:, None]
        self.users: Ints = numbers // users**devices % users  # by (association, device)
        self._links = (devices * users + self.users).ravel()
        self._slots = (numbers * users + self.users).ravel()
        self._shape = (len(numbers), users)
        self._spreading = network.spreading

    def sum_rates_bps_hz(self, snr: Floats) -> Floats:
        """Each association's sum rate, from `snr` by (device, user).

        With successive decoding, the rates of a user's devices add up to the rate of their total
        SNR.
        """
        totals = np.bincount(self._slots, snr.take(self._links), self._shape[0] * self._shape[1])
        return np.log2(1 + totals).reshape(self._shape).sum(1) / self._spreading
