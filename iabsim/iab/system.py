"""The IAB system, as the rest of iabsim sees it."""

from collections.abc import Iterable
from typing import Any, ClassVar

from iabsim.errors import UsageError
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.presentation import PRESENTATION
from iabsim.iab.scenario import inert
from iabsim.iab.scenario.scenario import MAX_LINKS, Scenario
from iabsim.iab.trial import IabTrial
from iabsim.iab.world.bound import bound_gbps
from iabsim.iab.world.deployment import Network
from iabsim.iab.world.draws import ChannelDraws
from iabsim.system.contract import EVALUATION, TRAINING, Metric, System
from iabsim.system.idle import no_effect, set_in_vain
from iabsim.tables import Row


class Iab(System):
    scenario_type = Scenario
    scheme_type = Scheme
    schemes: ClassVar = {
        "maddqn": "iabsim.iab.schemes.maddqn.scheme:Maddqn",
        "hl": "iabsim.iab.schemes.hl:Hl",
        "sl": "iabsim.iab.schemes.sl:Sl",
        "da": "iabsim.iab.schemes.da:Da",
        "mbs-only": "iabsim.iab.schemes.mbs_only:MbsOnly",
        "matched": "iabsim.iab.schemes.matched:Matched",
        "maddqn-plus": "iabsim.iab.schemes.maddqn_plus.scheme:MaddqnPlus",
        "joint": "iabsim.iab.schemes.joint:Joint",
    }
    metrics = (
        Metric("throughput_gbps", "Throughput (Gbit/s)", ".1f"),
        Metric("goodput_gbps", "Goodput (Gbit/s)", ".1f"),
        Metric("effective_fraction", "Effective", ".1%"),
        Metric("served_ues", "UEs served", ".1f"),
        Metric("jain_index", "Jain's index"),
        Metric("p5_ue_gbps", "5th pct. UE (Gbit/s)"),
        Metric("handovers", "Handovers", ".1f"),
    )

    yardstick = Metric("bound_gbps", "Upper bound for schemes served by SBSs (Gbit/s)", ".1f")
    needs = inert.NEEDS
    built_in_needs = inert.BUILT_IN_NEEDS
    file_keys = ("topology.sbs", "topology.ues", "mobility.tracks")
    hidden_by: ClassVar = {"topology.ues": "mobility.tracks"}
    presentation = PRESENTATION

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.networks = {stage: Network(scenario, stage) for stage in (TRAINING, EVALUATION)}
        self._network = network = self.networks[EVALUATION]
        if network.ue_count * network.sbs_count > MAX_LINKS:
            raise UsageError(
                f"topology.ues times topology.sbs is {network.ue_count * network.sbs_count:,} "
                f"links, and the limit is {MAX_LINKS:,}. Use fewer of either."
            )

    def trial(self, scheme_type: type[Scheme]) -> IabTrial:
        return IabTrial(scheme_type, self.networks)

    def nodes(self) -> list[Row]:
        network = self._network
        roles = ["mbs"] + ["sbs"] * network.sbs_count + ["ue"] * network.ue_count
        places = [[0.0, 0.0], *network.sbs_xy_m.tolist(), *network.ue_xy_m.tolist()]
        return [
            {"node": name, "role": role, "x_m": x_m, "y_m": y_m}
            for name, role, (x_m, y_m) in zip(network.roster.names, roles, places, strict=True)
        ]

    def derived(self) -> dict[str, Any]:
        network = self._network
        return {
            "ues": network.ue_count,
            "sbs": network.sbs_count,
            "max_blocks_per_ue": network.max_blocks_per_ue,
            "floor_blocks": network.floor_blocks,
            "lanes": self.scenario.training.lane_count,
        }

    def yardsticks(self) -> dict[str, float]:
        superframes = self.scenario.evaluation.superframes
        blocks = ChannelDraws(self._network, 0, superframes).blocks()
        total_gbps = sum(float(bound_gbps(self._network, draws).sum()) for draws in blocks)
        return {"bound_gbps": total_gbps / superframes}

    def idle_keys(self, scheme_types: Iterable[type]) -> dict[str, str]:
        return super().idle_keys(scheme_types) | {
            f"topology.{name}": no_effect(f"topology.{name}", wording)
            for name, wording in inert.SITE_KEYS.items()
            if getattr(self.scenario.topology, name) is not None
        }

    def _remarked_on_loading(self) -> Iterable[str]:
        return set_in_vain(self.needs, [self.scenario, self.scenario.in_stage(EVALUATION)])
