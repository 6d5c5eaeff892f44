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
    """The configuration, which every node can read as `self.network`.

    It is read-only, and the same for every node. It holds what an operator would configure, and no
    position, random draw or seed. Letters such as N and L are the paper's symbols.
    """

    ue_count: int  # the number of UEs, N
    # The number of cells, S. With `access.mbs_serves` the MBS is a cell too and is counted here,
    # since it then also runs an SBS's program.
    sbs_count: int
    max_ues_per_sbs: int  # the most UEs that one SBS can serve at once, N_s
    blocks: int  # the number of equal blocks into which the backhaul band is cut, L
    max_blocks_per_ue: int  # the most blocks that one UE may ask for, l_max
    access_ghz: float  # the bandwidth of the access band, W_ac
    backhaul_ghz: float  # the bandwidth of the backhaul band, W_bk
    superframe_ms: float  # the length of a superframe
    superframes: int  # the number of superframes in this episode
    is_training: bool  # True in a training episode, and False in the evaluation
    training: Training  # the scenario's `[training]` keys
    relaying: Relaying  # which stations have fibre, and the backhaul's rules
    routing: Routing  # the scenario's `[routing]` keys
    planning: Planning  # estimates for the whole network, for sizing a scheme's phases
    measurements: str  # `control.measurements`: "float", or "nr" if reports are rounded
    # Whether UEs contend for the control channel, so that their messages can collide even if
    # `control.loss` is 0.
    has_random_access: bool
    efficiency: Efficiency  # gives the bit/s/Hz that a link carries at a given SINR
    has_queues: bool  # True with traffic, and False with full buffers, which never empty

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
        """Return the array `values` as a receiver would get them in a field of the type `field`.

        They are rounded to the field's steps if `measurements` is "nr", and else unchanged.
        """
        return field.in_nr.rounded(values) if self.measurements == "nr" else values

    def superframes_in(self, duration_ms: float) -> int:
        """Return how many superframes `duration_ms` takes, rounded up, and at least 1."""
        return max(1, math.ceil(duration_ms / self.superframe_ms - 1e-9))

    @property
    def mbs_cell(self) -> int:
        """The index to give `ue.attach` for the MBS, if it serves UEs. It follows the SBSs'."""
        return self.relaying.mbs
