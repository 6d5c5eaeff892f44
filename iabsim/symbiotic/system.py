"""The symbiotic radio system, as the rest of iabsim sees it."""

from typing import Any, ClassVar

import numpy as np

from iabsim.symbiotic import inert
from iabsim.symbiotic.deployment import Deployment
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.optimum import Associations, is_enumerable
from iabsim.symbiotic.presentation import PRESENTATION
from iabsim.symbiotic.scenario import Scenario
from iabsim.symbiotic.scheme import Scheme
from iabsim.symbiotic.trial import SymbioticTrial
from iabsim.system.contract import Metric, System, roster_rows
from iabsim.system.scheme import Listed
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.tables import Row


class Symbiotic(System):
    scenario_type = Scenario
    scheme_type = Scheme
    schemes: ClassVar = {
        "centralized": "iabsim.symbiotic.schemes.centralized:Centralized",
        "distributed": "iabsim.symbiotic.schemes.distributed:Distributed",
        "optimal": "iabsim.symbiotic.schemes.yardsticks:Optimal",
        "random": "iabsim.symbiotic.schemes.yardsticks:Random",
    }
    metrics = (
        Metric("sum_rate_bps_hz", "Sum rate (bit/s/Hz)", ".3f"),
        Metric("served_devices", "Devices served"),
        Metric("switches", "Changes of user"),
    )
    presentation = PRESENTATION
    needs = inert.NEEDS
    built_in_needs = inert.BUILT_IN_NEEDS

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self._deployments = {stage: Deployment(scenario, stage) for stage in (TRAINING, EVALUATION)}
        self._deployment = self._deployments[EVALUATION]
        self._network = Network.of(self._deployment, 0)
        if is_enumerable(self._network):
            self.yardstick = Metric("optimum_bps_hz", "Optimum (bit/s/Hz)", ".3f")

    def trial(self, listed: Listed) -> SymbioticTrial:
        return SymbioticTrial(listed, self._deployments)

    def nodes(self) -> list[Row]:
        places = {"user": self._deployment.user_xy_m, "device": self._deployment.device_xy_m}
        return roster_rows(self._deployment.roster, places | {"bs": np.zeros((1, 2))})

    def derived(self) -> dict[str, Any]:
        return {"users": self._network.users, "devices": self._network.devices}

    def yardsticks(self) -> dict[str, float]:
        deployment = self._deployment
        if not self.yardstick:
            return {}
        associations = Associations(self._network)
        total = sum(associations.sum_rates_bps_hz(snr).max() for snr in deployment.snr_draws(0))
        return {self.yardstick.key: float(total) / deployment.superframes}
