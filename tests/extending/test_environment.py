"""The PettingZoo environment, in both of its engines."""

import copy
import pickle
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
from iabsim.iab.world import channel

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
TIGHT = {"access.max_ues_per_sbs": 3, "backhaul.max_blocks_per_ue": 10}  # so that some are refused
FAULTY = {
    "control.loss": 0.2,
    "control.retries": 0,
    "control.jitter_ms": 1,
    "control.outages": [
        {"node": "sbs1", "start_superframe": 5, "superframes": 8},
        {"node": "mbs", "start_superframe": 20, "superframes": 3},
    ],
}
PER_EPISODE = {"training.topology": "per-episode"}
ENGINES = ["batched", "emulator"]
SETTINGS = [("batched", {}), ("batched", DYNAMIC), ("emulator", {}), ("emulator", DYNAMIC | FAULTY)]


def scenario_of(keys):
    return iabsim.load("tiny", {"training.superframes_per_episode": SUPERFRAMES} | keys).scenario


def environment(keys=None, stage="training", **choices):
    return IabEnv(scenario_of(keys or {}), stage, **choices)


def random_steps(env, count, seed=0):
    """All that `step` returns, and the state, under actions that the seed fixes."""
    rng, steps = np.random.default_rng(seed), []
    for _ in range(count):
        actions = {ue: rng.integers(env.action_space(ue).nvec) for ue in env.agents}
        steps.append((*env.step(actions), env.state()))
    return steps


def channel_of(env, **how):
    """Enough of a new episode to tell it from any other."""
    env.reset(**how)
    return np.array([step[-1] for step in random_steps(env, 5)]).tobytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("engine", "keys"), SETTINGS)
def test_pettingzoo_conformance(engine, keys):
    parallel_api_test(environment(keys, engine=engine), num_cycles=2 * SUPERFRAMES)
    parallel_seed_test(lambda: environment(keys, engine=engine))


@pytest.mark.parametrize(("engine", "keys"), SETTINGS)
def test_infos_keep_their_keys_and_types_and_the_state_holds_every_ue(engine, keys):
    types = dict.fromkeys(("is_on", "is_reward_known", "is_effective"), bool)
    types |= dict.fromkeys(("throughput_gbps", "network_throughput_gbps"), float)
    types |= {"control_bytes": int} if engine == "emulator" else {}
    env = environment(keys, engine=engine)
    with pytest.raises(iabsim.UsageError, match="reset"):
        env.state()
    steps = [(*env.reset(seed=1), env.state()), *random_steps(env, SUPERFRAMES)]
    for views, *_, infos, state in steps:
        assert state in env.state_space
        assert state.tolist() == [x for ue in views for x in (*views[ue], infos[ue]["is_on"])]
        total_gbps = sum(info["throughput_gbps"] for info in infos.values())
        for ue, info in infos.items():
            assert {name: type(value) for name, value in info.items()} == types
            assert info["throughput_gbps"] == pytest.approx(views[ue][-1])
            assert info["network_throughput_gbps"] == pytest.approx(total_gbps)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(("engine", "keys"), SETTINGS[1::2])
def test_a_copy_goes_on_as_the_original_does(engine, keys, duplicate, monkeypatch):
    monkeypatch.setattr(channel, "STRETCH_LINKS", 18 * 7)  # so that more is drawn after the copying
    env = duplicate(environment(keys | PER_EPISODE, engine=engine))
    for played in (0, 10, SUPERFRAMES):
        env.reset(seed=played)
        random_steps(env, played)
        twin, left = duplicate(duplicate(env)), SUPERFRAMES - played
        np.testing.assert_equal(twin.state(), env.state())
        np.testing.assert_equal(random_steps(twin, left, 1), random_steps(env, left, 1))
        assert not twin.agents and channel_of(twin) == channel_of(env)


@pytest.mark.parametrize("engine", ENGINES)
def test_unseeded_environments_and_their_copies_never_share_a_channel(engine):
    env, other = environment(engine=engine), environment(engine=engine)
    envs = [env, other, copy.deepcopy(env)]
    channels = [*map(channel_of, envs), *map(channel_of, [*envs, copy.deepcopy(env)])]
    assert len(set(channels)) == 7
    assert channel_of(other, options={"episode": env.episode}) == channels[3]


def test_unseeded_evaluations_share_only_their_first_episode():
    envs = [environment(stage="evaluation") for _ in range(2)]
    assert channel_of(envs[0]) == channel_of(envs[1])
    assert channel_of(envs[0]) != channel_of(envs[1])


@pytest.mark.parametrize(
    ("stage", "keys", "topologies"),
    [("training", {}, 1), ("training", PER_EPISODE, 3), ("evaluation", PER_EPISODE, 1)],
)
@pytest.mark.parametrize("engine", ENGINES)
def test_each_reset_can_bring_a_new_topology(engine, stage, keys, topologies):
    frozen = {"channel.blockage": "static", "topology.ues": 20}  # links follow from places alone
    env = environment(keys | frozen, stage, engine=engine)
    views = [env.reset(seed)[0] for seed in (1, None, None)]
    assert len({np.array([*view.values()]).tobytes() for view in views}) == topologies


def test_seeds_start_their_own_series_of_episodes():
    env = environment({"topology.ues": 30})

    def series(seed):
        return [np.array([*env.reset(s)[0].values()]).tobytes() for s in (seed, None)]

    assert series(1) == series(1)
    assert len({*series(1), *series(2)}) == 4


@pytest.mark.parametrize("keys", [{}, DYNAMIC | PER_EPISODE])
def test_observations_and_rewards_equal_those_of_a_runs_training(keys, monkeypatch):
    monkeypatch.setattr(channel, "STRETCH_LINKS", 18 * 7)  # so that an episode spans several
    greedy = {"training.epsilon_start": 0, "training.epsilon_end": 0}
    env = environment(keys | TIGHT | greedy)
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

    trial = trial_of(Scripted, scenario_of(keys | TIGHT | greedy))
    for episode in range(2):
        emulated_rewards[:] = 0
        means = trial.train(episode, None)
        assert 0 < means["effective_fraction"] < 1

        (views, infos), total_gbps = env.reset(options=None if episode else {"episode": 0}), 0
        for superframe in range(SUPERFRAMES):
            for index, ue in enumerate(env.agents):
                assert views[ue] in env.observation_space(ue)
                if infos[ue]["is_on"]:
                    assert views[ue] == pytest.approx(emulated_views[superframe, index], rel=1e-5)
            joint = dict(zip(env.agents, actions[superframe], strict=True))
            views, rewards, _, truncations, infos = env.step(joint)
            assert [*rewards.values()] == pytest.approx(emulated_rewards[superframe], rel=1e-5)
            total_gbps += infos["ue0"]["network_throughput_gbps"]
        assert all(truncations.values()) and not env.agents
        assert (
            total_gbps == pytest.approx(SUPERFRAMES * means["throughput_gbps"]) and total_gbps > 0
        )


@pytest.mark.parametrize("link_states", ["on-change", "packed", "local"])
@pytest.mark.parametrize(
    ("stage", "keys"), [("evaluation", {}), ("training", DYNAMIC | PER_EPISODE)]
)
def test_the_engines_agree_on_a_lossless_channel(stage, keys, link_states):
    keys = (
        keys | TIGHT | {"control.link_states": link_states, "evaluation.superframes": SUPERFRAMES}
    )
    envs = [environment(keys, stage, engine=engine) for engine in ENGINES]
    np.testing.assert_equal(*(env.reset(seed=3)[0] for env in envs))
    batched, emulated = (random_steps(env, SUPERFRAMES) for env in envs)
    for (_, rewards, *ends, infos, state), other in zip(batched, emulated, strict=True):
        assert other[1] == pytest.approx(rewards, rel=1e-5) and [*other[2:4]] == ends
        assert other[5] == pytest.approx(state, rel=1e-5)
        for ue, info in other[4].items():
            assert info.pop("control_bytes") > 0 and info == pytest.approx(infos[ue], rel=1e-5)
    assert {step[4]["ue0"]["is_effective"] for step in batched} == {True, False}


@pytest.mark.parametrize(
    ("name", "value"), [("loss", 0.1), ("jitter_ms", 1), ("outages", [{"node": "sbs0"}])]
)
def test_faults_of_the_control_channel_call_for_the_emulator(name, value):
    keys = {f"evaluation.control.{name}": value}
    assert environment(keys).engine == "batched"
    assert environment(keys, "evaluation").engine == "emulator"
    with pytest.raises(iabsim.UsageError, match=f"would ignore control.{name}"):
        environment(keys, "evaluation", engine="batched")


DEPLOYED = """
from zlib import crc32
import numpy as np
from iabsim.iab.environment import DeployedPolicy

def policy(index, observation):
    return (index + crc32(observation)) % 33  # any bit that differs changes the action

class Flat(DeployedPolicy):
    def act(self, ue, observation):
        return policy(ue.index, observation)

class Paired(DeployedPolicy):
    def act(self, ue, observation):
        return np.array(divmod(policy(ue.index, observation), 11))
"""


def test_under_faults_an_episode_is_that_of_the_deployed_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "deployed.py").write_text(DEPLOYED)
    exec(DEPLOYED, module := {})
    sizes = {"topology.sbs": 3, "topology.ues": 6, "topology.radius_m": 80, "backhaul.blocks": 30}
    keys = DYNAMIC | FAULTY | TIGHT | sizes | {"evaluation.superframes": SUPERFRAMES}
    loaded = iabsim.load({"schemes": ["deployed:Flat", "deployed:Paired"]}, keys)
    run = iabsim.run(loaded)
    env, steps = IabEnv(loaded.scenario, "evaluation", flat_actions=True), []
    views, _ = env.reset()
    while env.agents:
        actions = {ue: module["policy"](i, views[ue]) for i, ue in enumerate(env.agents)}
        views, rewards, _, _, infos = env.step(actions)
        steps.append((rewards, infos))
    for row in run.table("superframes"):
        info = steps[row["superframe"]][1]["ue0"]
        assert info["network_throughput_gbps"] == pytest.approx(row["throughput_gbps"], rel=1e-5)
        assert info["control_bytes"] == row["control_bytes"]
        assert info["is_effective"] == row["effective_fraction"]

    cases = set()
    for superframe, (rewards, infos) in enumerate(steps):
        trace = list(run.trace(superframes=superframe))
        for ue, info in infos.items():
            heard = {
                sent["kind"]: sent["fields"]
                for sent in trace
                if sent["outcome"] == "delivered" and ue not in sent["missed"]
                if sent["dst"] in (ue, "all")
            }
            total, own_gbps = heard.get("throughput-feedback", {}), info["throughput_gbps"]
            is_whole = "access-accept" in heard and total.get("complete", False)
            reward = 0.2 * own_gbps + 0.8 * total["total_gbps"] / 6 if is_whole else 0
            assert rewards[ue] == pytest.approx(reward, rel=1e-5)
            assert info["is_reward_known"] == (is_whole or "access-reject" in heard)
            cases.add((info["is_reward_known"], is_whole, own_gbps > 0))
    assert cases >= {(True, True, True), (True, False, False), (False, False, True)}


@pytest.mark.parametrize(
    "keys",
    [
        {"access.los_shadowing_db": 0, "access.nlos_shadowing_db": 0},
        {"backhaul.shadowing_db": 0, "backhaul.bandwidth_ghz": 0.01},
    ],
    ids=["access limits", "backhaul limits"],
)
def test_the_bounds_are_finite_and_the_best_network_comes_close_to_them(keys):
    best = {"topology.sbs": [[0, 0]], "topology.ues": [[0, 0]], "channel.shadowing": "off"}
    env = environment(keys | best)
    env.reset()
    view, highest = env.step({"ue0": (0, 30)})[0]["ue0"], env.observation_space("ue0").high
    assert (view <= highest).all() and view == pytest.approx(highest, rel=0.02)


@pytest.mark.parametrize("model", ["paper", "umi"])
def test_the_bounds_hold_under_shadowing_and_for_any_topology(model):
    keys = {"channel.model": model, "channel.shadowing": "per-superframe"}
    env = environment(keys | {"topology.radius_m": 2})
    assert env.state_space == environment(keys | {"seed": 2}).state_space
    env.reset(seed=0)
    assert all(step[-1] in env.state_space for step in random_steps(env, SUPERFRAMES))


def test_a_flat_action_counts_blocks_within_cells():
    flat, paired = environment(flat_actions=True), environment()
    assert flat.action_space("ue0").n == 3 * 7
    flat.reset(seed=1), paired.reset(seed=1)
    numbers = (0, 6, np.int64(7), np.array(10), np.array([15]), 20)
    pairs = ((0, 0), (0, 6), (1, 0), (1, 3), (2, 1), (2, 6))
    steps = [
        env.step(dict(zip(env.agents, actions, strict=True)))
        for env, actions in ((flat, numbers), (paired, pairs))
    ]
    np.testing.assert_equal(*steps)
    assert steps[0][4]["ue5"]["throughput_gbps"] > 0


@pytest.mark.parametrize(
    ("flat", "action"),
    [(False, action) for action in (None, 2, [3, 0], [-1, 0], [0, 7], [0.5, 1], [[0], 1], "ab")]
    + [(True, action) for action in (None, -1, 21, 0.5, [0, 1])],
)
def test_wrong_actions_are_refused(flat, action):
    env = environment(flat_actions=flat)
    with pytest.raises(iabsim.UsageError, match="reset"):
        env.step({})
    env.reset()
    with pytest.raises(iabsim.UsageError, match=r"action of ue4 .* l_max = 6"):
        env.step(dict.fromkeys(env.agents, 0 if flat else (0, 0)) | {"ue4": action})


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: environment(engine="emulated"), "Did you mean 'emulator'"),
        (lambda: environment(stage="test"), "no stage 'test'"),
        (lambda: environment({"control.superframe_ms": 1}, engine="emulator"), "superframe_ms"),
        (lambda: environment().reset(seed=-1), "The seed is -1"),
        (lambda: environment().reset(options={"episode": 0.5}), "The episode is 0.5"),
        (lambda: environment().reset(1, {"episode": 0}), "only one"),
    ],
)
def test_other_mistakes_are_named(mistake, cause):
    with pytest.raises(iabsim.UsageError, match=cause):
        mistake()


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
    played_gbps = [env.step(actions)[4]["ue0"]["network_throughput_gbps"] for _ in range(10)]
    assert played_gbps == pytest.approx(emulated_gbps, rel=1e-5) and not env.agents
