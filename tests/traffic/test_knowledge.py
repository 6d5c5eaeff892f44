"""Who knows of a queue, and what that costs: programs, agents and the environment."""

import pickle
from typing import ClassVar

import numpy as np
import pytest
from fault_simulation import trial_of
from support import FRAGILE, STEADY, dropping, episode_of, sized, transcript

import iabsim
from iabsim.errors import UsageError
from iabsim.iab import Agent, PaperProtocol, key
from iabsim.iab.environment import DeployedPolicy, IabEnv
from iabsim.system.stages import TRAINING

# A UE that asks for no blocks lets 1 Gbit/s pile up: 12.5 MB in each superframe.
FLOW = STEADY | sized(1, 1) | {"traffic.model": "constant", "traffic.rate_mbps": 1000}
BUSY = sized(6, 3) | {"traffic.model": "files", "traffic.rate_mbps": 1500}
BUSY |= {
    "training.superframes_per_episode": 15,
    "activity.mean_on_s": 1,
    "activity.mean_off_s": 0.3,
}


def with_an_agent(seen, outcomes):
    class Waits(Agent):
        explores_alone = True

        def choose(self, observation):
            seen.append((observation.queue_mb, observation.wait_ms))
            return 0, 300 * (len(seen) == 3)

        def reward(self, ue, outcome):
            outcomes.append(outcome)

        def remember(self, transition):
            pass

        def state(self):
            return {"steps": 0}

        def restore(self, state):
            pass

    class Reported(PaperProtocol):
        class Options(PaperProtocol.Options):
            buffer_reports: bool = key(True, "")

        agents: ClassVar = {"ue": Waits}

    return Reported


def emulate(scheme, keys, superframes):
    keys = keys | {"training.superframes_per_episode": superframes}
    trial_of(scheme, iabsim.load({}, keys).scenario).emulate(TRAINING, 0, None)


def test_an_agent_sees_its_reported_queue_and_the_delay_that_it_met():
    seen, outcomes = [], []
    emulate(with_an_agent(seen, outcomes), FLOW, 4)
    assert seen == [(0, 0), (12.5, 100), (25, 200), (0, 0)]
    assert [outcome.queue_mb for outcome in outcomes] == [12.5, 25, 0, 12.5]
    assert outcomes[1].worst_delay_ms == 200
    assert 200.5 < outcomes[2].worst_delay_ms == outcomes[2].delays_ms[0] < 204


def test_a_lost_buffer_report_leaves_the_old_belief_and_reports_count():
    seen = []

    class Idle(DeployedPolicy):
        def act(self, ue, observation):
            seen.append(observation[-2:].tolist())
            return 0, 0

    episode = dropping(
        lambda: episode_of(Idle, FLOW | FRAGILE, 4), (1, "mbs", "ue0", "buffer-report")
    )
    assert seen[-4:] == [[0, 0], [12.5, 100], [12.5, 100], [37.5, 300]]
    assert transcript(episode)[-1] == ("mbs", "ue0", "buffer-report", 12.5, 100)


def test_without_reports_a_ue_knows_no_queue():
    class Guesses(PaperProtocol):
        def choose(self, ue, seen):
            return 0, int(seen.queue_mb)

    with pytest.raises(AttributeError, match="Set the scheme's option buffer_reports"):
        episode_of(Guesses, FLOW, 1)
    with pytest.raises(UsageError, match="with full buffers there is nothing to report"):
        emulate(with_an_agent([], []), sized(1, 1), 1)


@pytest.mark.parametrize("reward", ["paper", "delay"])
def test_the_environments_engines_agree_on_queues_and_rewards(reward):
    scenario, rng = iabsim.load({}, BUSY).scenario, np.random.default_rng(0)
    envs = [IabEnv(scenario, engine=engine, reward=reward) for engine in ("batched", "emulator")]
    for env in envs:
        env.reset(seed=1)
    longest_mb, rewards = 0, []
    while envs[0].agents:
        actions = {ue: [rng.integers(3), rng.integers(40)] for ue in envs[0].agents}
        batched, emulated = (env.step(actions) for env in envs)
        envs = pickle.loads(pickle.dumps(envs)) if len(rewards) == 30 else envs
        for ue, observation in batched[0].items():
            np.testing.assert_allclose(observation, emulated[0][ue], 1e-4, 1e-5)
            assert envs[0].observation_space(ue).contains(observation)
            assert batched[1][ue] == pytest.approx(emulated[1][ue], 1e-4)
            longest_mb = max(longest_mb, observation[-2])
            rewards.append(batched[1][ue])
    assert longest_mb > 10
    assert min(rewards) < -100 if reward == "delay" else min(rewards) >= 0


def test_the_environment_refuses_a_delay_that_does_not_exist():
    with pytest.raises(UsageError, match="Full buffers have no queue"):
        IabEnv(iabsim.load("tiny").scenario, reward="delay")
    with pytest.raises(UsageError, match="needs buffer reports"):
        IabEnv(iabsim.load({}, BUSY).scenario, reward="delay", buffer_reports=False)
    assert IabEnv(iabsim.load({}, BUSY).scenario, buffer_reports=False).state_space.shape == (42,)
