"""The configuration that every node is given, as `self.network`."""

import math
from dataclasses import dataclass
from typing import Self

from iabsim.arrays import Floats
from iabsim.iab.scenario.recipes import Training
from iabsim.iab.scenario.sections import Routing
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.efficiency import Efficiency
from iabsim.iab.world.planning import Planning
from iabsim.iab.world.relaying import Relaying
from iabsim.kernel.quantized import Measurement
from iabsim.system.stages import TRAINING


@dataclass(frozen=True, slots=True)
class Network:
    """What an operator would configure. It has no position, no draw and no seed."""

    ue_count: int  # N
    sbs_count: int  # S; with access.mbs_serves one more, as the MBS then runs an SBS's program too
    max_ues_per_sbs: int  # N_s
    blocks: int  # L
    max_blocks_per_ue: int  # l_max
    access_ghz: float  # W_ac
    backhaul_ghz: float  # W_bk
    superframe_ms: float
    superframes: int  # in an episode
    is_training: bool
    training: Training  # the scenario's [training]
    relaying: Relaying  # the donors, and the backhaul's rules
    routing: Routing  # the scenario's [routing]
    planning: Planning  # figures for the network as a whole, worked out before the run
    measurements: str  # control.measurements: "float" or "nr"
    has_random_access: bool  # so that a message can fail although nothing is lost
    efficiency: Efficiency  # the bit/s/Hz that a link carries at a given SINR
    has_queues: bool  # False while every UE has an endless backlog

    @classmethod
    def of(cls, deployment: Deployment) -> Self:
        scenario = deployment.scenario
        return cls(
            deployment.ue_count,
            deployment.cell_count,
            scenario.access.max_ues_per_sbs,
            scenario.backhaul.blocks,
            deployment.max_blocks_per_ue,
            scenario.access.bandwidth_ghz,
            deployment.relaying.bandwidth_ghz,
            scenario.control.superframe_ms,
            scenario.superframes(deployment.stage),
            deployment.stage == TRAINING,
            scenario.training,
            deployment.relaying,
            scenario.routing,
            Planning(deployment),
            scenario.control.measurements,
            scenario.control.is_random,
            deployment.efficiency,
            scenario.traffic.has_queues,
        )

    def as_reported(self, values: Floats, field: Measurement) -> Floats:
        """What a receiver would get of these measurements, but for a float's rounding."""
        return field.in_nr.rounded(values) if self.measurements == "nr" else values

    def superframes_in(self, duration_ms: float) -> int:
        """Rounded up, and at least one."""
        return max(1, math.ceil(duration_ms / self.superframe_ms - 1e-9))

    @property
    def mbs_cell(self) -> int:
        """The number by which a UE attaches to the MBS, where that serves. It follows the SBSs'."""
        return self.relaying.mbs
