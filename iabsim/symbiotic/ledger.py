"""An evaluation's results device by device."""

from collections import Counter
from collections.abc import Callable

from iabsim.symbiotic.deployment import Deployment
from iabsim.symbiotic.rates import NO_USER
from iabsim.system.trial import Evaluated
from iabsim.tables import Row
from iabsim.trace.records import Note


class Ledger:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._rate_sums = [0.0] * deployment.devices
        self._served: Counter[int] = Counter()
        self._switches: Counter[int] = Counter()
        self._last_users: dict[int, int] = {}
        self._details: list[Row] = []

    def enter(
        self, superframe: int, served: dict[int, tuple[int, float]], why_dark: Callable[[int], Note]
    ) -> None:
        """`served` has each served device's user and rate."""
        for device, (user, rate_bps_hz) in served.items():
            self._rate_sums[device] += rate_bps_hz
            self._served[device] += 1
            self._switches[device] += self._last_users.get(device, user) != user
            self._last_users[device] = user
        if superframe < self._deployment.scenario.evaluation.detailed_superframes:
            for device, (x_m, y_m) in enumerate(self._deployment.device_xy_m.round(2).tolist()):
                user, rate_bps_hz = served.get(device, (NO_USER, 0.0))
                reason = why_dark(device).reason if user == NO_USER else None
                self._details.append(
                    {
                        "superframe": superframe,
                        "ue": f"device{device}",
                        "x_m": x_m,
                        "y_m": y_m,
                        "on": int(reason != "off"),
                        "cell": None if user == NO_USER else f"user{user}",
                        "rate_bps_hz": rate_bps_hz,
                        "reason": reason,
                    }
                )

    def evaluated(self) -> Evaluated:
        superframes = self._deployment.superframes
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
