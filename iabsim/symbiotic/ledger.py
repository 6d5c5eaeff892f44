"""An evaluation's results device by device."""

from collections import Counter

from iabsim.symbiotic.network import Network
from iabsim.symbiotic.rates import NO_USER
from iabsim.symbiotic.world import World
from iabsim.system.contract import Evaluated
from iabsim.tables import Row


class Ledger:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._rate_sums = [0.0] * network.devices
        self._served: Counter[int] = Counter()
        self._switches: Counter[int] = Counter()
        self._last_users: dict[int, int] = {}
        self._details: list[Row] = []

    def enter(self, superframe: int, world: World) -> None:
        served = world.served()
        for device, (user, rate_bps_hz) in served.items():
            self._rate_sums[device] += rate_bps_hz
            self._served[device] += 1
            self._switches[device] += self._last_users.get(device, user) != user
            self._last_users[device] = user
        if superframe < self._network.scenario.evaluation.detailed_superframes:
            for device, (x_m, y_m) in enumerate(self._network.device_xy_m.round(2).tolist()):
                user, rate_bps_hz = served.get(device, (NO_USER, 0.0))
                self._details.append(
                    {
                        "superframe": superframe,
                        "ue": f"device{device}",
                        "x_m": x_m,
                        "y_m": y_m,
                        "on": int(world.is_device_on(device)),
                        "cell": None if user == NO_USER else f"user{user}",
                        "rate_bps_hz": rate_bps_hz,
                    }
                )

    def evaluated(self) -> Evaluated:
        superframes = self._network.superframes
        devices = [
            {
                "device": f"device{device}",
                "rate_bps_hz": rate_sum / superframes,
                "served_fraction": self._served[device] / superframes,
                "switches": self._switches[device] / superframes,
            }
            for device, rate_sum in enumerate(self._rate_sums)
        ]
        figures = {"switches": self._switches.total() / superframes}
        return Evaluated(figures, {"devices": devices, "associations": self._details})
