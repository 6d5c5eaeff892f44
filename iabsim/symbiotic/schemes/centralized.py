"""One DQN at the base station picks among all M^N associations. Its reward is the sum rate."""

from functools import cached_property
from typing import ClassVar

from iabsim.errors import UsageError
from iabsim.symbiotic.agent import Design, Dqn
from iabsim.symbiotic.history import link_features
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.optimum import Associations, require_enumerable
from iabsim.symbiotic.rates import NO_USER
from iabsim.symbiotic.roles import Bs
from iabsim.symbiotic.schemes.bs_chooses import BsChooses
from iabsim.symbiotic.schemes.feedback import Feedback
from iabsim.system.agent import Transition


class JointDqn(Dqn):
    depends_on_devices = True

    @staticmethod
    def design(network: Network) -> Design:
        return Design(
            network.devices * link_features(network),
            network.training.centralized_hidden,
            network.users**network.devices,
            network.training.centralized_discount,
        )


class Centralized(BsChooses):
    agents: ClassVar = {"bs": JointDqn}

    def __init__(self, network: Network, episode: int = 0) -> None:
        super().__init__(network, episode)
        if not network.has_fixed_devices:
            stage = "training" if network.is_training else "evaluation"
            raise UsageError(
                f"`centralized` cannot follow {stage}.devices_on: its network has an input for "
                "each link and an output for each association of a fixed set of devices. Leave it "
                "out of schemes, and use `distributed`, which can."
            )
        require_enumerable(network, "centralized")
        self._state = None

    @cached_property
    def _associations(self) -> Associations:
        return Associations(self.network)

    def decide(self, bs: Bs, devices: list[int]) -> list[int]:
        if self._state is None:
            self._state = bs.agent.history.joint_state()
        self._action = int(bs.agent.choose(self._state)[0])
        users = self._associations.users[self._action].tolist()
        return [users[device] for device in devices]

    def hear(self, bs: Bs, users: list[int], feedback: Feedback) -> None:
        agent, before = bs.agent, self._state
        agent.history.advance(feedback.heard)
        self._state = agent.history.joint_state()
        # A sum that lacks a report is not the reward, so such a superframe teaches nothing.
        is_whole = feedback.heard and feedback.load_snr.keys() >= set(users) - {NO_USER}
        if self.network.is_training and is_whole:
            sum_rate_bps_hz = sum(link.rate_bps_hz for _, link in feedback.heard.values())
            agent.remember(
                Transition(before, [self._action], [sum_rate_bps_hz], False, self._state)
            )
            agent.learn()
