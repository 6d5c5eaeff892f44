"""The environment inside the wrappers that trainers put around it."""

import numpy as np
import pytest
import supersuit

import iabsim
from iabsim.iab.environment import IabEnv

SUPERFRAMES, UES = 8, 6
KEYS = {"training.superframes_per_episode": SUPERFRAMES, "training.topology": "per-episode"}

pytestmark = [
    pytest.mark.parametrize("flat", [False, True], ids=["pairs", "flat"]),
    pytest.mark.parametrize("loss", [0.0, 0.3], ids=["batched", "emulator"]),
]


def environment(loss, flat):
    return IabEnv(iabsim.load("tiny", KEYS | {"control.loss": loss}).scenario, flat_actions=flat)


@pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested")
def test_torchrl_checks_it_and_its_rollout_is_the_environments(loss, flat):
    from torchrl.envs import PettingZooWrapper, check_env_specs  # slow to import

    env, bare = environment(loss, flat), environment(loss, flat)
    wrapped = PettingZooWrapper(env, group_map={"ue": env.possible_agents}, return_state=True)
    check_env_specs(wrapped)
    wrapped.set_seed(1)
    rollout = wrapped.rollout(2 * SUPERFRAMES)
    assert rollout["next", "truncated"].ravel().tolist() == [False] * (SUPERFRAMES - 1) + [True]

    bare.reset(options={"episode": env.episode})
    for step in rollout:
        actions = dict(zip(bare.agents, step["ue", "action"], strict=True))
        _, rewards, _, _, infos = bare.step(actions)
        assert step["next", "ue", "reward"].ravel().tolist() == pytest.approx([*rewards.values()])
        assert step["next", "state"].tolist() == bare.state().tolist()
        for name, values in step["next", "ue", "info"].items():
            assert values.tolist() == pytest.approx([float(i[name]) for i in infos.values()])


@pytest.mark.parametrize("was_reset", [False, True])
def test_supersuit_makes_copies_that_differ_and_a_seed_repeats_them(loss, flat, was_reset):
    env = environment(loss, flat)
    if was_reset:
        env.reset()
    scaled = supersuit.normalize_obs_v0(env)  # which needs finite bounds
    copies = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(scaled), 3)
    actions = np.array([7 * sbs + 4 if flat else (sbs, 4) for sbs in (0, 1, 2)] * UES)

    def two_episodes(seed):
        copies.reset(seed=seed)
        steps = [copies.step(actions)[:4] for _ in range(2 * SUPERFRAMES)]
        views, _, _, truncations = map(np.array, zip(*steps, strict=True))
        assert views.shape == (2 * SUPERFRAMES, 3 * UES, 6) and 0 <= views.min() < views.max() <= 1
        assert np.flatnonzero(truncations.all(1)).tolist() == [SUPERFRAMES - 1, 2 * SUPERFRAMES - 1]
        return [part.tobytes() for half in np.split(views, 2) for part in np.split(half, 3, 1)]

    assert len(set(two_episodes(None))) == 6
    seeded = two_episodes(5)
    assert len(set(seeded)) == 6 and seeded == two_episodes(5)
