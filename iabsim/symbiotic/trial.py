"""One symbiotic scheme on one network."""

from collections.abc import Mapping

from iabsim.symbiotic.deployment import STRETCH_LINKS, Deployment
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.roles import Bs, ClairvoyantBs, Device, User
from iabsim.symbiotic.scheme import Scheme
from iabsim.symbiotic.world import World
from iabsim.system.footprint import detail_bytes
from iabsim.system.scheme import Listed
from iabsim.system.stages import EVALUATION
from iabsim.system.trial import Trial


class SymbioticTrial(Trial):
    def __init__(self, listed: Listed, deployments: Mapping[str, Deployment]) -> None:
        assert issubclass(listed.type, Scheme)
        base_station = ClairvoyantBs if listed.type.is_clairvoyant else Bs
        self.node_types = {"bs": base_station, "user": User, "device": Device}
        self._deployments = deployments
        scenarios = {stage: deployment.scenario for stage, deployment in deployments.items()}
        super().__init__(listed, scenarios, deployments[EVALUATION].roster)

    def network(self, stage: str, episode: int = 0) -> Network:
        return Network.of(self._deployments[stage], episode)

    def world(self, stage: str, episode: int) -> World:
        return World(self._deployments[stage], episode)

    def world_bytes(self) -> int:
        deployment = self._deployments[EVALUATION]
        link_bytes = 200 * max(deployment.users * deployment.devices, STRETCH_LINKS)
        return link_bytes + detail_bytes(deployment.scenario, deployment.devices)
