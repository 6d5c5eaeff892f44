"""Both engines, the environment and whole runs, over a backhaul of trees."""

import pickle
from collections import Counter

import numpy as np
import pytest
from fault_simulation import scripted_policy, trial_of
from support import (
    deployment_of,
    episode_of,
    lived,
    scoring_policy,
    sized,
    team_of,
    throughputs_gbps,
)

import iabsim
from iabsim.iab.environment import IabEnv
from iabsim.system.stages import TRAINING

SUPERFRAMES = 24
SMALL = sized(7, 4) | {"backhaul.blocks": 30, "backhaul.max_blocks_per_ue": 7}
SMALL |= {"backhaul.los_decay_m": 150.0, "backhaul.blocked_fraction": 0.1}
FIXED = {"backhaul.routing": "fixed", "backhaul.parents": ["mbs", "sbs0", "mbs", "sbs2"]}
IN_BAND = {"backhaul.band": "in-band"}
BATCHED = {"training.epsilon_start": 0.5, "training.engine": "batched", "training.lanes": 1}
BY_MESSAGES = ["best-snr", "wired-first", "widest-path", "central"]
DYNAMICS = {"mobility.model": "waypoint", "activity.mean_on_s": 1.0, "activity.mean_off_s": 0.5}
DYNAMICS |= {"channel.interference": "busy", "channel.shadowing": "per-superframe"}
BACKHAULS = {
    "relays": FIXED | {"backhaul.blockages": [{"between": ["sbs0", "sbs1"], "superframes": 9}]},
    "donors": {"topology.wired": 1, "backhaul.power": "shared", "access.mbs_serves": True},
    "in-band": FIXED | IN_BAND | {"topology.wired": [2], "access.mbs_serves": True},
    "in-band, changing": FIXED | IN_BAND | DYNAMICS | {"channel.model": "umi"},
    "capped, rounded": FIXED
    | {"topology.wired": [2], "channel.max_efficiency": 4.4, "control.measurements": "nr"},
    "per-episode": {"topology.wired": 2, "training.topology": "per-episode"},
}
GAMES = {
    "maddqn": ("maddqn", {}, scripted_policy(8)),
    "scoring": ("maddqn-plus", {"training.sit_out_penalty": 0.1}, scoring_policy),
    "by place": ("maddqn-plus", {"training.network": "factored"}, scripted_policy(1)),
}
BRIEF = {"training.episodes": 2, "training.superframes_per_episode": 10, "training.hidden": [4]}
BRIEF |= {"training.updates_per_episode": 1, "evaluation.superframes": 10}


def play_batched(scheme, keys, policy):
    keys = keys | {"training.superframes_per_episode": SUPERFRAMES}
    team = team_of(scheme, keys)
    team.policy = policy
    total_gbps, is_effective = team.play_in_lanes(deployment_of(keys, TRAINING).in_episode(0), 0)
    return team.lived, total_gbps, is_effective


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("backhaul", BACKHAULS)
def test_one_lane_gives_what_the_emulator_does(game, backhaul):
    scheme, keys, policy = GAMES[game]
    keys = keys | SMALL | BATCHED | BACKHAULS[backhaul]
    episode = episode_of(scheme, keys, SUPERFRAMES, TRAINING, policy)
    emulated, (batched, total_gbps, is_effective) = (
        lived(episode),
        play_batched(scheme, keys, policy),
    )
    assert total_gbps.any()
    assert total_gbps == pytest.approx(throughputs_gbps(episode), rel=1e-5)
    assert is_effective.tolist() == [f.figures["effective_fraction"] for f in episode.superframes]
    np.testing.assert_array_equal(batched.actions, emulated.actions)
    np.testing.assert_allclose(batched.rewards_gbps, emulated.rewards_gbps, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(batched.scalars, emulated.scalars, rtol=1e-5)


def test_lanes_play_the_same_superframes_as_one_lane():
    keys = SMALL | BATCHED | BACKHAULS["in-band"]
    one, four = (
        play_batched("maddqn", keys | {"training.lanes": lanes}, scripted_policy(8))[0]
        for lanes in (1, 4)
    )
    np.testing.assert_allclose(four.rewards_gbps[:, :-1].ravel(), one.rewards_gbps[:, :-1].ravel())


@pytest.mark.parametrize("routing", BY_MESSAGES)
def test_the_batched_engine_refuses_a_routing_that_sends_messages(routing):
    scenario = iabsim.load({}, SMALL | BATCHED | {"backhaul.routing": routing}).scenario
    with pytest.raises(iabsim.UsageError, match=f"cannot run the routing '{routing}'"):
        trial_of("maddqn", scenario)
    with pytest.raises(iabsim.UsageError, match=r"would ignore backhaul\.routing"):
        IabEnv(scenario, engine="batched")


@pytest.mark.parametrize("scheme", ["maddqn", "maddqn-plus"])
def test_agents_trained_in_batches_are_evaluated_over_a_routing_by_messages(scheme, tmp_path):
    keys = {"schemes": [scheme], "training.engine": "batched", "training.episodes": 2}
    keys |= {"training.superframes_per_episode": 20, "evaluation.superframes": 25}
    trained = iabsim.run({}, SMALL | keys, out=tmp_path / "trained")
    routed = iabsim.evaluate(trained, {"backhaul.routing": "widest-path"}, out=tmp_path / "routed")
    assert "beacon" in {row["kind"] for row in routed.overhead(by="kind")}
    assert routed.table("learning") == trained.table("learning")
    assert routed.summary["schemes"][scheme]["training_control_bytes"] is None
    back = iabsim.evaluate(routed, {"backhaul.routing": "direct"}, out=tmp_path / "back")
    assert back.table("superframes") == trained.table("superframes")


def steps(env, rng, count):
    """Each step's observations and rewards, under random actions."""
    for _ in range(count):
        actions = {ue: rng.integers(env.action_space(ue).nvec) for ue in env.agents}
        observations, rewards, *_ = env.step(actions)
        assert all(env.observation_space(ue).contains(seen) for ue, seen in observations.items())
        yield [*np.ravel(list(observations.values())), *rewards.values()]


@pytest.mark.parametrize("routing", BY_MESSAGES)
def test_the_environment_runs_a_routing_and_can_be_pickled_on_the_way(routing):
    keys = SMALL | BRIEF | {"backhaul.routing": routing, "topology.wired": 1}
    env = IabEnv(iabsim.load({}, keys).scenario)
    env.reset(seed=1)
    list(steps(env, np.random.default_rng(0), 4))
    copy = pickle.loads(pickle.dumps(env))
    played, replayed = (list(steps(one, np.random.default_rng(1), 6)) for one in (env, copy))
    assert (env.engine, env.agents) == ("emulator", [])
    assert played == replayed
    assert any(step[-1] > 0 for step in played)


@pytest.mark.parametrize("backhaul", ["relays", "donors", "in-band", "per-episode"])
def test_the_environments_engines_agree(backhaul):
    scenario, played = iabsim.load({}, SMALL | BRIEF | BACKHAULS[backhaul]).scenario, []
    for engine in ("batched", "emulator"):
        env = IabEnv(scenario, engine=engine)
        env.reset(seed=1)
        played.append(list(steps(env, np.random.default_rng(0), 10)))
    np.testing.assert_allclose(*played, rtol=1e-5)


ROUTED = SMALL | BRIEF | {"backhaul.routing": "widest-path", "topology.wired": 1}
ROUTED |= {"backhaul.mbs_power_dbm": 10.0}
ROUTED |= {"schemes": ["maddqn", "sl"], "trace.record": "all", "trace.every_episodes": 1}


@pytest.fixture(scope="module")
def routed(tmp_path_factory):
    return iabsim.run({}, ROUTED, out=tmp_path_factory.mktemp("routed") / "run")


def test_the_links_agree_with_the_associations_and_the_superframes(routed):
    for frame in routed.table("superframes"):
        links, ues = (
            [
                r
                for r in routed.table(name)
                if all(r[k] == frame[k] for k in ("scheme", "superframe"))
            ]
            for name in ("links", "associations")
        )
        parents, gbps, hops = {row["child"]: row["parent"] for row in links}, Counter(), []
        for ue in (ue for ue in ues if ue["hops"] is not None):
            path = [ue["cell"]]
            while path[-1] in parents:
                gbps[path[-1]] += ue["throughput_gbps"]
                path.append(parents[path[-1]])
            hops.append(len(path) - 1)
            assert ue["hops"] == hops[-1]
        assert frame["mean_hops"] == (pytest.approx(np.mean(hops)) if hops else None)
        assert frame["connected_sbs"] == len(links) + 1
        for link in links:
            assert link["throughput_gbps"] == pytest.approx(gbps[link["child"]], abs=1e-5)
            assert link["throughput_gbps"] <= link["capacity_gbps"] + 1e-6
    assert max(ue["hops"] or 0 for ue in routed.table("associations")) > 1


def test_a_trace_of_training_has_each_episodes_superframes_and_no_prelude(routed):
    lines = list(routed.trace(scheme="maddqn", stage="training"))
    assert {line["superframe"] for line in lines} == set(range(20))


def test_a_resumed_run_ends_as_an_unbroken_one(routed, tmp_path):
    def stop(*progress):
        calls.append(progress)
        if len(calls) == 2:
            raise KeyboardInterrupt

    calls, keys = [], ROUTED | {"training.checkpoint_every_s": 0.0}
    with pytest.raises(KeyboardInterrupt):
        iabsim.run({}, keys, out=tmp_path / "run", progress=stop)
    resumed = iabsim.run({}, keys, out=tmp_path / "run", resume=True)
    for table in ("links", "associations"):
        assert resumed.table(table) == routed.table(table)


def test_trained_agents_are_evaluated_over_another_routing(routed, tmp_path):
    direct = iabsim.evaluate(routed, {"backhaul.routing": "direct"}, out=tmp_path / "run")
    assert {row["hops"] for row in direct.table("associations")} <= {None, 0, 1}
    assert set(direct.summary["schemes"]) == {"maddqn", "sl"}


def test_a_sweep_may_go_from_the_star_to_a_routing(tmp_path):
    keys = sized(7, 4) | {"schemes": ["sl"], "evaluation.superframes": 3}
    keys |= {"backhaul.mbs_power_dbm": 10.0}
    vary = {"backhaul.routing": ["direct", "widest-path"]}
    sweep = iabsim.sweep({}, vary, keys, jobs=1, out=tmp_path / "sweep")
    direct, relayed = (row["mean_hops"] for row in sweep.results())
    assert direct == 1 < relayed
