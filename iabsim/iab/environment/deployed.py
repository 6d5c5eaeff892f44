"""A scheme for a policy that was trained in the environment."""

from typing import Any

import numpy as np

from iabsim.arrays import Floats
from iabsim.errors import UsageError
from iabsim.iab.environment.actions import Actions
from iabsim.iab.environment.observation import observation_vector
from iabsim.iab.nodes.roles import Ue
from iabsim.iab.scenario.sections import Auto
from iabsim.iab.schemes.maddqn.agent import Observation
from iabsim.iab.schemes.maddqn.scheme import PaperProtocol
from iabsim.system.sections import key


class DeployedPolicy(PaperProtocol):
    """A scheme that runs a policy from `IabEnv` in the emulator. You define only `act`."""

    class Options(PaperProtocol.Options):
        buffer_reports: bool | Auto = key("auto", "As in the environment that it was trained in.")

    def act(self, ue: Ue, observation: Floats) -> Any:
        """Return the action of `ue`: `[sbs, blocks]`, or the one number of `flat_actions`.
        `observation` is the array that `IabEnv` would give.
        """
        raise UsageError(f"{type(self).__name__} must define act(self, ue, observation).")

    def choose(self, ue: Ue, seen: Observation) -> tuple[int, int]:
        action, network = self.act(ue, observation_vector(seen)), self.network
        actions = Actions(network.sbs_count, network.max_blocks_per_ue, np.size(action) == 1)
        return actions.sbs_and_blocks(ue.name, action)
