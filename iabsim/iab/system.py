"""The IAB system, as the rest of iabsim sees it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

from iabsim.errors import UsageError
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.routing import Routing
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.presentation import PRESENTATION
from iabsim.iab.routing import ROUTINGS
from iabsim.iab.scenario import inert
from iabsim.iab.scenario.scenario import Scenario
from iabsim.iab.scenario.sections import MAX_LINKS
from iabsim.iab.schemes.grants import Granter
from iabsim.iab.schemes.maddqn_plus.game import ScoringGame
from iabsim.iab.trial import IabTrial
from iabsim.iab.world.bound import bound_gbps
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.coverage import survey
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.traffic.ledger import DELAY_FIGURES
from iabsim.system.contract import Companions, Metric, System, roster_rows
from iabsim.system.idle import set_in_vain
from iabsim.system.presentation import Survey
from iabsim.system.scheme import Listed
from iabsim.system.stages import EVALUATION
from iabsim.tables import Row

TREE_METRICS = (
    Metric("mean_hops", "Hops"),
    Metric("connected_sbs", "SBSs with a path", ".1f"),
    Metric("route_changes", "Route changes", ".3f"),
)
HANDOVER_METRICS = (
    Metric("handovers", "Handovers", ".2f"),
    Metric("ping_pongs", "Ping-pongs", ".2f"),
)
TRAFFIC_METRICS = (
    Metric("throughput_gbps", "Delivered (Gbit/s)", ".1f"),
    Metric("delay_mean_ms", "Mean delay (ms)", ",.1f"),
    Metric("delay_p95_ms", "95th pct. delay (ms)", ",.1f"),
    Metric("offered_gbps", "Offered (Gbit/s)", ".1f"),
    Metric("dropped_fraction", "Dropped", ".1%"),
    Metric("unfinished_files", "Unfinished files", ",.0f"),
    Metric("user_throughput_mbps", "User throughput (Mbit/s)", ",.0f"),
    Metric("p5_user_throughput_mbps", "5th pct. user throughput (Mbit/s)", ",.0f"),
    Metric("overloaded_ues", "Overloaded UEs", ".0f"),
    *HANDOVER_METRICS,
)
UNFINISHED_FLOW = Metric("unfinished_mb", "Unfinished (MB)", ",.0f")


class Iab(System):
    scenario_type = Scenario
    scheme_type = Scheme
    schemes: ClassVar = {
        "maddqn": "iabsim.iab.schemes.maddqn.ddqn:Maddqn",
        "hl": "iabsim.iab.schemes.hl:Hl",
        "sl": "iabsim.iab.schemes.sl:Sl",
        "da": "iabsim.iab.schemes.da:Da",
        "mbs-only": "iabsim.iab.schemes.mbs_only:MbsOnly",
        "matched": "iabsim.iab.schemes.matched:Matched",
        "maddqn-plus": "iabsim.iab.schemes.maddqn_plus.scheme:MaddqnPlus",
        "joint": "iabsim.iab.schemes.joint:Joint",
        "max-weight": "iabsim.iab.schemes.max_weight:MaxWeight",
        "a3": "iabsim.iab.schemes.a3.scheme:A3",
    }
    companions = Companions("backhaul.routing", "routing.options", Routing, ROUTINGS)
    further_figures = (
        *(metric.key for metric in (*TREE_METRICS, *TRAFFIC_METRICS, UNFINISHED_FLOW)),
        *(*DELAY_FIGURES, "dropped_gbps", "queued_mb"),
    )
    metrics: tuple[Metric, ...] = (
        Metric("throughput_gbps", "Throughput (Gbit/s)", ".1f"),
        Metric("goodput_gbps", "Goodput (Gbit/s)", ".1f"),
        Metric("effective_fraction", "Effective", ".1%"),
        Metric("served_ues", "UEs served", ".1f"),
        Metric("jain_index", "Jain's index"),
        Metric("p5_ue_gbps", "5th pct. UE (Gbit/s)"),
        *HANDOVER_METRICS,
    )

    yardstick = Metric("bound_gbps", "Upper bound for schemes served by SBSs (Gbit/s)", ".1f")
    needs = inert.NEEDS
    built_in_needs = inert.BUILT_IN_NEEDS
    file_keys = ("topology.sbs", "topology.ues", "topology.buildings", "mobility.tracks")
    hidden_by: ClassVar = {"topology.ues": "mobility.tracks"}
    presentation = PRESENTATION

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        if scenario.traffic.has_queues:
            self.metrics = tuple(
                UNFINISHED_FLOW
                if metric.key == "unfinished_files" and scenario.traffic.model == "constant"
                else metric
                for metric in TRAFFIC_METRICS
            )
        if not scenario.is_star:
            self.metrics += TREE_METRICS
        self._deploy = cache(self._new_deployment)
        self._deployment, self._network = _, network = self._deploy(EVALUATION, "sbs")
        if network.ue_count * network.sbs_count > MAX_LINKS:
            raise UsageError(
                f"topology.ues times topology.sbs is {network.ue_count * network.sbs_count:,} "
                f"links, and the limit is {MAX_LINKS:,}. Use fewer of either."
            )

    def _new_deployment(self, stage: str, serving_role: str) -> tuple[Deployment, Network]:
        deployment = Deployment(self.scenario, stage, serving_role)
        return deployment, Network.of(deployment)

    def trial(self, listed: Listed) -> IabTrial:
        return IabTrial(listed, self._deploy)

    def nodes(self) -> list[Row]:
        deployment, roster = self._deployment, self._deployment.roster
        places = {"mbs": deployment.stations.xy_m[[deployment.mbs]], "sbs": deployment.sbs_xy_m}
        rows = roster_rows(roster, places | {"ue": deployment.ue_xy_m})
        if deployment.is_star:
            return rows
        donors = {deployment.stations.names[donor] for donor in deployment.relaying.donors}
        rows = [row | {"wired": int(row["node"] in donors)} for row in rows]
        if streets := deployment.streets:
            heights_m = streets.antennas.height_m.tolist()
            for station, at in enumerate(deployment.stations.addresses.tolist()):
                rows[at] |= {"height_m": heights_m[station], "mount": streets.mounts[station]}
        return rows

    def survey(self, step_m: float) -> Survey:
        role = "sbs" if inert.SMALL_CELLS.holds(self.scenario) else "mbs"
        return survey(self._deploy(EVALUATION, role)[0], self.nodes(), step_m)

    def derived(self) -> dict[str, Any]:
        network, training = self._network, self.scenario.training
        lanes = {"lanes": training.lane_count()}
        if "maddqn-plus" in self.scenario.used_schemes and training.engine == "batched":
            lanes["scoring_lanes"] = training.lane_count(ScoringGame.shortest_lane_superframes)
        return {
            "ues": network.ue_count,
            "sbs": self._deployment.sbs_count,
            "max_blocks_per_ue": network.max_blocks_per_ue,
            "floor_blocks": Granter(
                network, self.scenario.backhaul.floor_blocks, False
            ).floor_blocks,
        } | lanes

    def yardsticks(self) -> dict[str, float]:
        deployment, superframes = self._deployment, self.scenario.evaluation.superframes
        stretches = ChannelDraws(deployment, 0, superframes).stretches()
        total_gbps = sum(float(bound_gbps(deployment, draws).sum()) for draws in stretches)
        return {"bound_gbps": total_gbps / superframes}

    def remarks_on_results(self, figures: Mapping[str, Row]) -> list[str]:
        return [
            f"{scheme} is overloaded: {own['overloaded_ues']:,} of {self._network.ue_count:,} UEs "
            f"lost data or have queues that no longer empty. {own['dropped_fraction']:.1%} was "
            f"dropped, and {own['unfinished_mb']:,.0f} MB is still queued. So its delays depend on "
            "the length of the run and on traffic.buffer_mb."
            for scheme, own in figures.items()
            if own.get("overloaded_ues")
        ]

    def idle_keys(self, schemes: Sequence[Listed]) -> dict[str, str]:
        return super().idle_keys(schemes) | inert.unapplied_site_keys(self.scenario)

    def _remarked_on_loading(self) -> Iterable[str]:
        return set_in_vain(self.needs, [self.scenario, self.scenario.in_stage(EVALUATION)])
