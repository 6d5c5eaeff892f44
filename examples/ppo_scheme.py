"""The policy that ppo_train.py saves, as a scheme, and a random policy to compare it with."""

from functools import cached_property
from pathlib import Path

from stable_baselines3 import PPO

from iabsim.iab import key
from iabsim.iab.environment import DeployedPolicy


class Ppo(DeployedPolicy):
    data_files = ("ppo_policies",)

    class Options(DeployedPolicy.Options):
        policy: str = key("trained", "Which file of ppo_policies the UEs load.")

    @cached_property
    def model(self):
        """Each UE loads a copy of its own."""
        return PPO.load(Path(__file__).parent / "ppo_policies" / self.options.policy, device="cpu")

    def act(self, ue, observation):
        return self.model.predict(observation, deterministic=True)[0]


class Random(DeployedPolicy):
    def act(self, ue, observation):
        return ue.rng.integers([self.network.sbs_count, self.network.max_blocks_per_ue + 1])
