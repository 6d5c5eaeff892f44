"""A whole IAB scenario: what its keys must satisfy together, and reading its files in."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import model_validator

from iabsim.iab.scenario.buildings import check_buildings, read_in_buildings
from iabsim.iab.scenario.inert import RANDOM_TOPOLOGY, remarks_on_inert_keys, unapplied_site_keys
from iabsim.iab.scenario.plausibility import refuse_impossible
from iabsim.iab.scenario.recipes import RECIPES
from iabsim.iab.scenario.sections import (
    MAX_SBS,
    MAX_UES,
    PAPER_DECORRELATION_M,
    STANDING_ROUTINGS,
    Channel,
    Keys,
)
from iabsim.iab.scenario.stations import refuse_wrong_stations, remarks_on_late_blockages
from iabsim.iab.scenario.traffic import refuse_wrong_traffic
from iabsim.kernel.streams import stream
from iabsim.places.resolve import Resolver, remarks_on_absent_ues, starts_m
from iabsim.places.selection import Thinning
from iabsim.system import sections
from iabsim.system.stages import EVALUATION, TRAINING

MAX_RANDOM_WAYPOINTS = 10_000_000  # of all UEs in one episode


class Scenario(Keys):
    labels: ClassVar = ("topology.origin_deg", "topology.origin_m")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name in ("max_blocks_per_ue", "floor_blocks"):
            blocks = getattr(self.backhaul, name)
            if blocks != "auto" and blocks > self.backhaul.blocks:
                raise ValueError(
                    f"backhaul.{name} is {blocks}. "
                    f"Lower it to backhaul.blocks ({self.backhaul.blocks}) or less."
                )
        if self.mobility.handover_interruption_ms > self.control.superframe_ms:
            raise ValueError(
                "mobility.handover_interruption_ms must fit in control.superframe_ms. Lower it."
            )
        return self

    @model_validator(mode="after")
    def _check_waypoints(self) -> Self:
        mobility, ues = self.mobility, self.topology.ues
        if mobility.model == "waypoint" and not isinstance(ues, str):
            superframes = max(self.training.superframes_per_episode, self.evaluation.superframes)
            leg_s = self.topology.typical_leg_m / mobility.speed_m_s + mobility.pause_s
            legs_each = superframes * self.control.superframe_ms / 1000 / leg_s
            if legs_each * (ues if isinstance(ues, int) else len(ues)) > MAX_RANDOM_WAYPOINTS:
                raise ValueError(
                    f"The UEs would pass over {MAX_RANDOM_WAYPOINTS:,} waypoints in one episode. "
                    "Lower mobility.speed_m_s or the superframes, or raise topology.radius_m."
                )
        return self

    @classmethod
    def forget_implied(cls, keys: dict[str, Any], changed_key: str) -> None:
        training, topology = keys.get("training"), keys.get("topology")
        if changed_key == "topology.buildings" and isinstance(topology, dict):
            topology.pop("buildings_within_m", None)
        if changed_key == "training.recipe" and isinstance(training, dict):
            for name, implied in RECIPES.get(str(training.get("recipe", "tuned")), {}).items():
                if training.get(name) == implied:
                    del training[name]

    def topology_keys(self) -> dict[str, Any]:
        """The MBS's position and the thinning are left out, as the lists of sites reflect them."""
        topology = self.topology
        is_random = isinstance(topology.sbs, int) or isinstance(topology.ues, int)
        keys: dict[str, Any] = {"topology.sbs": topology.sbs, "topology.ues": topology.ues}
        keys["topology.buildings"] = topology.buildings
        if topology.buildings:
            heights = (f"{role}_height_m" for role in ("mbs", "sbs", "ue"))
            keys |= {f"topology.{name}": getattr(topology, name) for name in heights}
        keys |= {"topology.radius_m": topology.radius_m} if is_random else {}
        return keys | {"topology.seed": self.topology_seed if RANDOM_TOPOLOGY.holds(self) else None}

    def keys_to_stay_trainable(self) -> dict[str, Any]:
        is_batched = self.training.engine == "batched"
        needs_messages = self.backhaul.routing not in STANDING_ROUTINGS
        return {"training.engine": "emulator"} if is_batched and needs_messages else {}

    def remarks_on_topology(self, first: sections.Scenario) -> list[str]:
        then, remarks = first.topology_keys(), super().remarks_on_topology(first)
        is_same_but_for_seed = (
            self.topology_keys() | {"topology.seed": then["topology.seed"]} == then
        )
        if remarks and is_same_but_for_seed and self.topology.seed is None:
            return [
                "This is another topology than the first run's, since seed fixes it too. For new "
                f"draws on the same topology, add --set topology.seed={then['topology.seed']}."
            ]
        return remarks

    def synonyms(self) -> dict[str, Any]:
        stages = (self, self.in_stage(EVALUATION))
        if any(stage.channel.model != "paper" for stage in stages):
            return {}
        return {
            "channel.blockage": Channel().blockage_in_force,
            "mobility.decorrelation_m": PAPER_DECORRELATION_M,
        }

    def resolved(self, folder: Path) -> tuple[Self, list[str]]:
        """Read the files in. Keys that were applied to them are cleared, so none applies twice."""
        keys = self.model_dump(exclude_none=True)
        topology, resolver = keys["topology"], Resolver(folder, self.topology.area(), keys)
        ue_rng = stream(self.topology_seed, "thinning") if self.topology.keep_ues else None
        thinnings = {
            "sbs": Thinning("topology.keep_sbs", self.topology.keep_sbs, MAX_SBS, None),
            "ues": Thinning("topology.keep_ues", self.topology.keep_ues, MAX_UES, ue_rng),
        }
        remarks = resolver.remarks
        if self.mobility.tracks is not None:
            self._follow_tracks(keys, resolver, thinnings.pop("ues"))
        for role, thinning in thinnings.items():
            if not isinstance(topology[role], int):
                topology[role] = resolver.sites(f"topology.{role}", topology[role], thinning)
                topology.pop(f"keep_{role}", None)
        read_in_buildings(keys, resolver)
        resolver.record_origin()
        scenario = self.model_validate(keys)
        remarks += unapplied_site_keys(scenario).values()
        stages = [scenario, scenario.in_stage(EVALUATION)]
        for stage in stages:
            refuse_impossible(stage)
        refuse_wrong_stations(scenario)
        remarks += check_buildings(scenario)
        ues = topology["ues"] if isinstance(topology["ues"], int) else len(topology["ues"])
        refuse_wrong_traffic(
            scenario.traffic, ues, dict(zip((TRAINING, EVALUATION), stages, strict=True))
        )
        remarks += remarks_on_inert_keys(stages) + scenario.remarks_on_late_outages()
        return scenario, remarks + remarks_on_late_blockages(scenario)

    def _follow_tracks(self, keys: dict[str, Any], resolver: Resolver, thinning: Thinning) -> None:
        """Take the UEs from the tracks under any mobility model, so models can be compared."""
        topology, mobility = keys["topology"], keys["mobility"]
        paths = resolver.tracks("mobility.tracks", mobility.pop("tracks"), thinning)
        topology["ues"] = starts_m(paths).tolist()
        topology.pop("keep_ues", None)
        if "ues" in self.topology.model_fields_set and self.topology.ues != topology["ues"]:
            resolver.remarks.append("topology.ues has no effect: mobility.tracks sets the UEs.")
        if self.mobility.model == "tracks":
            mobility["tracks"] = [path.tolist() for path in paths]
            superframe_s = self.in_stage(EVALUATION).control.superframe_ms / 1000
            last_s = (self.evaluation.superframes - 1) * superframe_s
            resolver.remarks += remarks_on_absent_ues(paths, last_s)
        else:
            resolver.remarks.append(
                'mobility.tracks only sets where the UEs start, as mobility.model is not "tracks".'
            )
