"""Trains one PPO policy that all UEs share, on the network of ppo.toml.

It needs: pip install '.[pettingzoo]' supersuit stable-baselines3
"""

import argparse
from pathlib import Path

import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecNormalize

import iabsim
from iabsim.iab.environment import IabEnv

HERE = Path(__file__).parent


class Compressed(FlattenExtractor):
    """Brings throughputs near 1. It is part of the policy, so it is deployed with it."""

    def forward(self, observations):
        return torch.log1p(observations)


def train(seed: int, steps: int) -> None:
    torch.set_num_threads(1)
    set_random_seed(seed)
    env = IabEnv(iabsim.load(HERE / "ppo.toml", {"seed": seed}).scenario)
    copies = supersuit.concat_vec_envs_v1(
        supersuit.pettingzoo_env_to_vec_env_v1(env), 8, base_class="stable_baselines3"
    )
    copies.venv.reset(seed=seed)  # gives each copy a series of episodes of its own
    model = PPO(
        "MlpPolicy",
        VecNormalize(copies, norm_obs=False, gamma=0.0),
        gamma=0.0,  # here an action has no effect on the rewards of later superframes
        learning_rate=1e-3,
        n_steps=100,
        batch_size=600,
        n_epochs=4,
        policy_kwargs={"features_extractor_class": Compressed},
        device="cpu",
    )
    (HERE / "ppo_policies").mkdir(exist_ok=True)
    model.save(HERE / "ppo_policies/untrained")
    model.learn(steps)
    model.save(HERE / "ppo_policies/trained")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes the network and the training")
    parser.add_argument("--steps", type=int, default=480_000, help="decisions, of all UEs together")
    train(**vars(parser.parse_args()))
