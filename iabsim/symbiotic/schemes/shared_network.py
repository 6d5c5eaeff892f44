"""The training of `distributed`, which is the same wherever its computing units are."""

from iabsim.kernel.emulator import Emulator
from iabsim.symbiotic.agent import Design
from iabsim.symbiotic.history import device_features
from iabsim.symbiotic.rates import contribution_bps_hz
from iabsim.symbiotic.scheme import Scheme
from iabsim.symbiotic.schemes.feedback import Feedback


class SharedNetwork(Scheme):
    """`states` is the base station's view of each device, from the users' reports."""

    def design(self) -> Design:
        network, training = self.network, self.network.scenario.training
        hidden, discount = training.distributed_hidden, training.distributed_discount
        return Design(device_features(network), hidden, network.users, discount)

    def prepare(self, emulator: Emulator) -> None:
        self.states = self.agent.history.device_states()
        self.load_snr = [0.0] * self.network.users  # as each user last reported it

    def learn_from(self, feedback: Feedback) -> None:
        """A device that no report names has no reward, and adds no transition."""
        agent, before, heard = self.agent, self.states, feedback.heard
        for user, load_snr in feedback.load_snr.items():
            self.load_snr[user] = load_snr
        agent.history.advance(heard)
        agent.history.note_interference(heard, self.load_snr)
        self.states = agent.history.device_states()
        if agent.is_training and heard:
            devices, spreading = list(heard), self.network.scenario.channel.spreading
            users = [user for user, _ in heard.values()]
            rewards = [contribution_bps_hz(link, spreading) for _, link in heard.values()]
            agent.learn(before.take(devices, 0), users, rewards, self.states.take(devices, 0))
