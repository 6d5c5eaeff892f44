"""One IAB scheme on one network."""

from collections.abc import Callable

from iabsim.errors import UsageError
from iabsim.iab.agents.ddqn import DdqnTeam
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.nodes.routing import Router
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.schemes.footprint import library_bytes, scheme_bytes
from iabsim.iab.world.backhaul import configured_routes
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.deployment import STATION, Deployment
from iabsim.iab.world.footprint import batched_bytes, lasting_bytes, link_counts, world_bytes
from iabsim.iab.world.ledger import curve_point
from iabsim.iab.world.world import World
from iabsim.kernel.timetable import Timetable
from iabsim.system.scheme import Listed
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.system.trial import Observer, Trial
from iabsim.tables import Row


class IabTrial(Trial):
    def __init__(self, listed: Listed, deploy: Callable[[str, str], tuple[Deployment, Network]]):
        """`deploy` takes a stage and the role that serves UEs."""
        assert issubclass(listed.type, Scheme)
        self.node_types = {"mbs": Mbs, "sbs": Sbs, "ue": Ue, STATION: Router}
        self._deployed = {s: deploy(s, listed.type.serving_role) for s in (TRAINING, EVALUATION)}
        scenarios = {stage: deployed[0].scenario for stage, deployed in self._deployed.items()}
        for deployment, _ in self._deployed.values():
            if deployment.scenario.backhaul.routing == "fixed":
                configured_routes(deployment)  # refuses parents that lead nowhere
        if listed.type.serving_role == "mbs":  # with no backhaul, there is nothing to route
            listed = listed._replace(companion=None)
        super().__init__(listed, scenarios, self._deployed[TRAINING][0].roster)
        self.emulates_training = scenarios[TRAINING].training.engine == "emulator"
        if self.learns and not self.emulates_training:
            self._refuse_what_batching_ignores()
            self._setup_for_queues()  # refuses signaling that does not fit

    def _setup_for_queues(self) -> Timetable | None:
        """With traffic, the timetable: in the batched engine, data still waits for the set-up."""
        return self.timetable(TRAINING) if self.network(TRAINING).has_queues else None

    def _refuse_what_batching_ignores(self) -> None:
        scenario = self._deployed[TRAINING][0].scenario
        if fault := scenario.control.first_fault():
            raise UsageError(
                f"The batched engine sends no messages, so it would ignore control.{fault}. Set "
                f'training.engine = "emulator", or move {fault} to [evaluation.control], where it '
                "applies only after training."
            )
        if self.listed.companion:
            raise UsageError(
                f"The batched engine sends no messages, so it cannot run the routing "
                f"'{self.listed.companion.name}'. Set training.engine = \"emulator\", or train "
                "over `direct` or `fixed`, and give `iabsim evaluate` the other routing."
            )
        if scenario.trace.record == "all":
            raise UsageError(
                "The batched engine sends no messages, so training cannot be traced. Set "
                'training.engine = "emulator", or trace.record = "evaluation".'
            )
        if not vars(self.listed.type).get("plays_in_lanes"):
            raise UsageError(
                f"The batched engine would ignore the programs of {self.listed.type.__name__}. "
                'Set training.engine = "emulator".'
            )

    def network(self, stage: str, episode: int = 0) -> Network:
        return self._deployed[stage][1]

    def world(self, stage: str, episode: int) -> World:
        deployment, network = self._deployed[stage]
        deployment = deployment.in_episode(episode)
        draws = ChannelDraws(deployment, episode, network.superframes)
        return World(deployment, draws.stretches(), self.timetable(stage), episode)

    def train(self, episode: int, observe: Observer | None) -> Row:
        if self.emulates_training:
            return super().train(episode, observe)
        team = self.teams["ue"]
        assert isinstance(team, DdqnTeam)
        deployment = self._deployed[TRAINING][0].in_episode(episode)
        gbps, is_effective = team.play_in_lanes(deployment, episode, self._setup_for_queues())
        sums = float(gbps.sum()), float(gbps[is_effective].sum()), float(is_effective.sum())
        return curve_point(*sums, len(gbps)) | team.finish_training()

    def library_bytes(self) -> int:
        return library_bytes(self.listed.type)

    def world_bytes(self) -> int:
        deployed = [self._deployed[stage] for stage in [TRAINING] * self.learns + [EVALUATION]]
        episodes_bytes = []
        for deployment, network in deployed:
            links = link_counts(deployment)
            working_bytes = scheme_bytes(self.listed.type, network, links)
            episodes_bytes.append(world_bytes(deployment, links) + working_bytes)
        if self.learns and not self.emulates_training:
            episodes_bytes[0] += batched_bytes(self._deployed[TRAINING][0])
        return max(episodes_bytes) + sum(lasting_bytes(deployment) for deployment, _ in deployed)
