"""The configuration that every node is given, as `self.network`."""

from dataclasses import dataclass
from typing import Self

from iabsim.symbiotic.deployment import Deployment
from iabsim.symbiotic.scenario import Training
from iabsim.system.stages import TRAINING


@dataclass(frozen=True, slots=True)
class Network:
    """The configuration, which every node can read as `self.network`.

    It has no position, no draw, no seed, and no time at which a device will come or go.
    """

    users: int  # M
    devices: int  # N
    registered_devices: int  # the first so many are on as the episode starts
    has_fixed_devices: bool  # whether all stay on
    spreading: int  # K
    rho: float
    is_training: bool
    epsilon: float  # the learners' chance of exploring in this episode
    training: Training  # the scenario's [training]

    @classmethod
    def of(cls, deployment: Deployment, episode: int) -> Self:
        scenario, is_training = deployment.scenario, deployment.stage == TRAINING
        return cls(
            deployment.users,
            deployment.devices,
            deployment.devices_on(episode, 0),
            all(count == deployment.devices for _, count in deployment.steps),
            scenario.channel.spreading,
            scenario.channel.rho,
            is_training,
            scenario.training.epsilon(episode) if is_training else scenario.evaluation.epsilon,
            scenario.training.model_copy(update={"devices_on": []}),
        )
