"""The symbiotic radio system, as the rest of iabsim sees it."""

from typing import Any, ClassVar

from iabsim.symbiotic import inert
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.optimum import Associations, is_enumerable
from iabsim.symbiotic.presentation import PRESENTATION
from iabsim.symbiotic.scenario import Scenario
from iabsim.symbiotic.scheme import Scheme
from iabsim.symbiotic.trial import SymbioticTrial
from iabsim.system.contract import EVALUATION, TRAINING, Metric, System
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
        self.networks = {stage: Network(scenario, stage) for stage in (TRAINING, EVALUATION)}
        self._network = self.networks[EVALUATION]
        if is_enumerable(self._network):
            self.yardstick = Metric("optimum_bps_hz", "Optimum (bit/s/Hz)", ".3f")

    def trial(self, scheme_type: type[Scheme]) -> SymbioticTrial:
        return SymbioticTrial(scheme_type, self.networks)

    def nodes(self) -> list[Row]:
        network, roster = self._network, self._network.roster
        places = [[0.0, 0.0], *network.user_xy_m.tolist(), *network.device_xy_m.tolist()]
        return [
            {"node": roster.names[at], "role": role, "x_m": places[at][0], "y_m": places[at][1]}
            for role, addresses in roster.addresses.items()
            for at in addresses
        ]

    def derived(self) -> dict[str, Any]:
        return {"users": self._network.users, "devices": self._network.devices}

    def yardsticks(self) -> dict[str, float]:
        network = self._network
        if not self.yardstick:
            return {}
        associations = Associations(network)
        total = sum(associations.sum_rates_bps_hz(snr).max() for snr in network.snr_draws(0))
        return {self.yardstick.key: float(total) / network.superframes}
