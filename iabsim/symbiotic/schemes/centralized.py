"""One DQN at the base station picks among all M^N associations. Its reward is the sum rate."""

from iabsim.errors import UsageError
from iabsim.kernel.emulator import Emulator
from iabsim.symbiotic.agent import Design
from iabsim.symbiotic.history import link_features
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.optimum import Associations, require_enumerable
from iabsim.symbiotic.rates import NO_USER
from iabsim.symbiotic.roles import Bs
from iabsim.symbiotic.schemes.bs_chooses import BsChooses
from iabsim.symbiotic.schemes.feedback import Feedback


class Centralized(BsChooses):
    depends_on_devices = True

    def __init__(self, network: Network, episode: int = 0) -> None:
        super().__init__(network, episode)
        if any(count != network.devices for _, count in network.steps):
            raise UsageError(
                f"`centralized` cannot follow {network.stage}.devices_on: its network has an "
                "input for each link and an output for each association of a fixed set of "
                "devices. Leave it out of schemes; `distributed` can."
            )
        require_enumerable(network, "centralized")

    def design(self) -> Design:
        network = self.network
        return Design(
            network.devices * link_features(network),
            network.scenario.training.centralized_hidden,
            network.users**network.devices,
            network.scenario.training.centralized_discount,
        )

    def prepare(self, emulator: Emulator) -> None:
        self._associations = Associations(self.network)
        self._state = self.agent.history.joint_state()

    def decide(self, bs: Bs, devices: list[int]) -> list[int]:
        self._action = int(self.agent.choose(self._state, self.rng)[0])
        users = self._associations.users[self._action].tolist()
        return [users[device] for device in devices]

    def hear(self, users: list[int], feedback: Feedback) -> None:
        agent, before = self.agent, self._state
        agent.history.advance(feedback.heard)
        self._state = agent.history.joint_state()
        # A sum that lacks a report is not the reward, so such a superframe teaches nothing.
        is_whole = feedback.heard and feedback.load_snr.keys() >= set(users) - {NO_USER}
        if agent.is_training and is_whole:
            sum_rate_bps_hz = sum(link.rate_bps_hz for _, link in feedback.heard.values())
            agent.learn(before, [self._action], [sum_rate_bps_hz], self._state)
