"""The configuration that every node is given, as `self.network`."""

from dataclasses import dataclass
from typing import Self

from iabsim.iab.scenario.recipes import Training
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.planning import Planning
from iabsim.system.stages import TRAINING


@dataclass(frozen=True, slots=True)
class Network:
    """What an operator would configure. It has no position, no draw and no seed."""

    ue_count: int  # N
    sbs_count: int  # S
    max_ues_per_sbs: int  # N_s
    blocks: int  # L
    max_blocks_per_ue: int  # l_max
    access_ghz: float  # W_ac
    backhaul_ghz: float  # W_bk
    superframe_ms: float
    superframes: int  # in an episode
    is_training: bool
    training: Training  # the scenario's [training]
    planning: Planning  # figures for the network as a whole, worked out before the run

    @classmethod
    def of(cls, deployment: Deployment) -> Self:
        scenario = deployment.scenario
        return cls(
            deployment.ue_count,
            deployment.sbs_count,
            scenario.access.max_ues_per_sbs,
            scenario.backhaul.blocks,
            deployment.max_blocks_per_ue,
            scenario.access.bandwidth_ghz,
            scenario.backhaul.bandwidth_ghz,
            scenario.control.superframe_ms,
            scenario.superframes(deployment.stage),
            deployment.stage == TRAINING,
            scenario.training,
            Planning(deployment),
        )

    @property
    def mbs_cell(self) -> int:
        """The number by which a UE attaches to the MBS, where that serves. It follows the SBSs'."""
        return self.sbs_count
