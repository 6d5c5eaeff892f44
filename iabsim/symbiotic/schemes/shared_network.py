"""The training of `distributed`, which is the same wherever its computing units are."""

from iabsim.symbiotic.agent import Design, Dqn, DqnTeam
from iabsim.symbiotic.history import device_features
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.rates import contribution_bps_hz
from iabsim.symbiotic.schemes.feedback import Feedback
from iabsim.system.agent import Brief, Transition


class SharedDqn(Dqn):
    """One network for all devices. `states` has the base station's view of each."""

    def __init__(self, team: DqnTeam, brief: Brief, stage: str, episode: int) -> None:
        super().__init__(team, brief, stage, episode)
        self.states = self.history.device_states()
        self.load_snr = [0.0] * self._network.users  # as each user last reported it

    @staticmethod
    def design(network: Network) -> Design:
        hidden, discount = (
            network.training.distributed_hidden,
            network.training.distributed_discount,
        )
        return Design(device_features(network), hidden, network.users, discount)

    def hear(self, feedback: Feedback) -> None:
        """A device that no report names has no reward, and adds no transition."""
        before, heard = self.states, feedback.heard
        for user, load_snr in feedback.load_snr.items():
            self.load_snr[user] = load_snr
        self.history.advance(heard)
        self.history.note_interference(heard, self.load_snr)
        self.states = self.history.device_states()
        if self._network.is_training and heard:
            devices, spreading = list(heard), self._network.spreading
            users = [user for user, _ in heard.values()]
            rewards = [contribution_bps_hz(link, spreading) for _, link in heard.values()]
            after = self.states.take(devices, 0)
            self.remember(Transition(before.take(devices, 0), users, rewards, False, after))
            self.learn()
