import subprocess
import sys

import numpy as np
import pytest
from fault_simulation import trial_of
from pettingzoo.test import parallel_api_test, parallel_seed_test

import iabsim
from iabsim.iab import PaperProtocol
from iabsim.iab.environment import IabEnv
from iabsim.iab.schemes.maddqn.agent import PolicyAgent
from iabsim.iab.schemes.maddqn.ue import run_ue
from iabsim.iab.world import draws

SUPERFRAMES = 40
DYNAMIC = {
    "mobility.model": "waypoint",
    "mobility.speed_m_s": 20,
    "mobility.handover_interruption_ms": 30,
    "activity.mean_on_s": 0.6,
    "activity.mean_off_s": 0.2,
    "channel.blockage": "markov",
    "channel.interference": "busy",
}


def scenario_of(keys):
    return iabsim.load("tiny", {"training.superframes_per_episode": SUPERFRAMES} | keys).scenario


def environment(keys=None, stage="training"):
    return IabEnv(scenario_of(keys or {}), stage)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("keys", [{}, DYNAMIC])
def test_pettingzoo_conformance(keys):
    parallel_api_test(environment(keys), num_cycles=2 * SUPERFRAMES)
    parallel_seed_test(lambda: environment(keys))


def test_seeds_start_their_own_series_of_episodes():
    env = environment({"topology.ues": 30})

    def series(seed):
        return [np.array([*env.reset(s)[0].values()]).tobytes() for s in (seed, None)]

    assert series(1) == series(1)
    assert len({*series(1), *series(2)}) == 4


@pytest.mark.parametrize("keys", [{}, DYNAMIC])
def test_observations_and_rewards_equal_the_emulators(keys, monkeypatch):
    monkeypatch.setattr(draws, "STRETCH_LINKS", 18 * 7)  # so that an episode spans several
    tight = {"access.max_ues_per_sbs": 3, "backhaul.max_blocks_per_ue": 10}
    greedy = {"training.epsilon_start": 0, "training.epsilon_end": 0}
    env = environment(keys | tight | greedy)
    actions = np.random.default_rng(0).integers([3, 11], size=(SUPERFRAMES, 6, 2))
    emulated_rewards, emulated_views = np.zeros((SUPERFRAMES, 6)), {}

    class Scripted(PaperProtocol):
        def ue(self, ue):
            def choose(seen):
                emulated_views[ue.superframe, ue.index] = [*seen.link_states, *seen[1:4]]
                return tuple(actions[ue.superframe, ue.index])

            class Recording(PolicyAgent):
                def take_in(self, *told):
                    superframes.append(ue.superframe)
                    return super().take_in(*told)

                def remember(self, transition):  # once it has the next observation
                    emulated_rewards[superframes[-2], ue.index] = transition.reward

            superframes = []
            return run_ue(ue, Recording(self.network, choose), self.network, self.options)

    trial = trial_of(Scripted, scenario_of(keys | tight | greedy))
    for episode in range(2):
        emulated_rewards[:] = 0
        means = trial.train(episode, None)
        assert 0 < means["effective_fraction"] < 1

        (views, infos), total_gbps = env.reset(), 0
        for superframe in range(SUPERFRAMES):
            for index, ue in enumerate(env.agents):
                assert views[ue] in env.observation_space(ue)
                if infos[ue]["is_on"]:
                    assert views[ue] == pytest.approx(emulated_views[superframe, index], rel=1e-5)
            joint = dict(zip(env.agents, actions[superframe], strict=True))
            views, rewards, _, truncations, infos = env.step(joint)
            assert [*rewards.values()] == pytest.approx(emulated_rewards[superframe], rel=1e-5)
            total_gbps += infos["ue0"]["throughput_gbps"]
        assert all(truncations.values()) and not env.agents
        assert (
            total_gbps == pytest.approx(SUPERFRAMES * means["throughput_gbps"]) and total_gbps > 0
        )


@pytest.mark.parametrize(
    ("name", "value"), [("loss", 0.1), ("jitter_ms", 1), ("outages", [{"node": "sbs0"}])]
)
def test_faults_of_the_control_channel_are_refused(name, value):
    keys = {f"evaluation.control.{name}": value}
    assert environment(keys).possible_agents
    with pytest.raises(iabsim.UsageError, match=f"would ignore control.{name}"):
        environment(keys, "evaluation")


@pytest.mark.parametrize("action", [None, 2, [3, 0], [-1, 0], [0, 7], [0.5, 1]])
def test_wrong_actions_are_refused(action):
    env = environment()
    with pytest.raises(iabsim.UsageError, match="reset"):
        env.step({})
    env.reset()
    with pytest.raises(iabsim.UsageError, match=r"action of ue4 .* l_max = 6"):
        env.step(dict.fromkeys(env.agents, (0, 0)) | {"ue4": action})


def test_without_the_extra_only_the_environment_is_missing():
    code = (
        "import sys; sys.modules['pettingzoo'] = None\n"
        "from iabsim.iab import Scheme\n"
        "print({'torch', 'pyproj', 'gymnasium'} & {*sys.modules})\n"
        "import iabsim.iab.environment"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "set()\n"
    assert "pip install '.[pettingzoo]'" in result.stderr.splitlines()[-1]


def test_the_first_evaluation_episode_is_the_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fixed.py").write_text(
        "from iabsim.iab import PaperProtocol\n"
        "class Fixed(PaperProtocol):\n"
        "    def choose(self, ue, seen): return ue.index % 20, 5\n"
    )
    loaded = iabsim.load({"schemes": ["fixed:Fixed"]}, DYNAMIC | {"evaluation.superframes": 10})
    emulated_gbps = [row["throughput_gbps"] for row in iabsim.run(loaded).table("superframes")]
    env = IabEnv(loaded.scenario, "evaluation")
    env.reset()
    actions = {ue: (index % 20, 5) for index, ue in enumerate(env.agents)}
    played_gbps = [env.step(actions)[4]["ue0"]["throughput_gbps"] for _ in range(10)]
    assert played_gbps == pytest.approx(emulated_gbps, rel=1e-5) and not env.agents
