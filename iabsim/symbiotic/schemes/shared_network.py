"""The training of `distributed`, which is the same wherever its computing units are."""

from iabsim.kernel.emulator import Emulator
from iabsim.symbiotic.agent import Design
from iabsim.symbiotic.history import Heard, device_features
from iabsim.symbiotic.rates import contribution_bps_hz
from iabsim.symbiotic.scheme import Scheme


class SharedNetwork(Scheme):
    """`states` is the base station's view of each device, from the users' reports."""

    def design(self) -> Design:
        network = self.network
        hidden = network.scenario.training.distributed_hidden
        return Design(device_features(network), hidden, network.users)

    def prepare(self, emulator: Emulator) -> None:
        self.states = self.agent.history.device_states()

    def learn_from(self, heard: Heard) -> None:
        """A device that no report names has no reward, and adds no transition."""
        agent, before = self.agent, self.states
        agent.history.advance(heard)
        self.states = agent.history.device_states()
        if agent.is_training and heard:
            devices, spreading = list(heard), self.network.scenario.channel.spreading
            users = [user for user, _ in heard.values()]
            rewards = [contribution_bps_hz(link, spreading) for _, link in heard.values()]
            agent.learn(before.take(devices, 0), users, rewards, self.states.take(devices, 0))
