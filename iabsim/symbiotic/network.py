"""The configuration that every node is given, as `self.network`."""

from dataclasses import dataclass
from typing import Self

from iabsim.symbiotic.deployment import Deployment
from iabsim.symbiotic.scenario import Training
from iabsim.system.stages import TRAINING


@dataclass(frozen=True, slots=True)
class Network:
    """The configuration, which every node can read as `self.network`.

    It holds no position, random draw or seed, and no time at which a device will come or go.
    """

    users: int  # the number of users, M
    devices: int  # the number of devices, N, whether they are on or off
    registered_devices: int  # the devices with an index below this are on as the episode starts
    has_fixed_devices: bool  # whether `devices_on` leaves all the devices on throughout
    spreading: int  # how many of the base station's symbols one symbol of a device lasts, K
    rho: float  # the correlation of the fading from one superframe to the next
    is_training: bool  # True in a training episode, and False in the evaluation
    epsilon: float  # the built-in learners' chance of exploring in this episode
    training: Training  # the scenario's `[training]` keys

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
