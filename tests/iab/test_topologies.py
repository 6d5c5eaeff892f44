"""`topology.seed`, and training on a new topology in each episode."""

import numpy as np
import pytest
from fault_simulation import scripted_policy, trial_of
from support import deployment_of, draws_of, network_of, scoring_policy, sized

import iabsim
from iabsim.kernel.log import LATE
from iabsim.system.stages import EVALUATION, TRAINING

PER_EPISODE = {"training.topology": "per-episode"}
LASTING = {"channel.blockage": "static", "channel.shadowing": "per-link"}


def topology_of(deployment):
    """With LASTING, all that a topology fixes."""
    draws = draws_of(deployment, 1)
    parts = deployment.ue_xy_m, deployment.sbs_xy_m, draws.snr, draws.backhaul_snr
    return [part.tobytes() for part in parts]


def test_topology_seed_fixes_the_places_and_the_lasting_draws_and_seed_the_rest():
    def deployed(seed, keys):
        return deployment_of(sized(6, 4, seed=seed) | keys)

    third = topology_of(deployed(3, LASTING))
    assert topology_of(deployed(8, LASTING | {"topology.seed": 3})) == third
    assert not set(topology_of(deployed(3, LASTING | {"topology.seed": 8}))) & set(third)
    one, other = (draws_of(deployed(seed, {"topology.seed": 3}), 20) for seed in (3, 8))
    assert (one.states != other.states).any()


def test_each_episode_has_its_own_topology_and_evaluation_keeps_the_scenarios():
    keys = sized(6, 4) | LASTING
    fixed = topology_of(deployment_of(keys))
    assert topology_of(deployment_of(keys, TRAINING).in_episode(2)) == fixed
    assert topology_of(deployment_of(keys | PER_EPISODE, EVALUATION).in_episode(2)) == fixed
    training = deployment_of(keys | PER_EPISODE, TRAINING)
    met = [topology_of(training.in_episode(episode)) for episode in (0, 1, 2, 1)]
    assert len({part for topology in [fixed, *met] for part in topology}) == 4 * 4


def test_listed_sites_stay_while_the_random_nodes_are_drawn_again():
    sites = [[10.0, 0.0], [0.0, -30.0]]
    training = deployment_of({"topology.sbs": sites} | PER_EPISODE, TRAINING)
    first, second = training.in_episode(0), training.in_episode(1)
    assert first.sbs_xy_m.tolist() == second.sbs_xy_m.tolist() == sites
    assert (first.ue_xy_m != second.ue_xy_m).all()


def trial_with(scheme, keys):
    trial = trial_of(scheme, iabsim.load({}, keys | PER_EPISODE).scenario)
    team = trial.teams["ue"]
    team.policy = scripted_policy(team.game.levels) if scheme == "maddqn" else scoring_policy
    team.learn = lambda: None
    return trial


@pytest.mark.parametrize("scheme", ["maddqn", "maddqn-plus"])
def test_both_engines_meet_the_same_topologies(scheme):
    keys = sized(6, 4) | LASTING | {"training.superframes_per_episode": 12, "training.lanes": 1}
    keys |= {"training.epsilon_start": 0.0, "backhaul.max_blocks_per_ue": 50}
    emulated, batched = (
        [trial.train(episode, None)["throughput_gbps"] for episode in range(3)]
        for trial in (
            trial_with(scheme, keys | {"training.engine": name}) for name in ("emulator", "batched")
        )
    )
    assert batched == pytest.approx(emulated, rel=1e-5)
    assert np.abs(np.diff(emulated)).min() > 0.5


def test_the_planned_number_of_heard_links_covers_every_topology():
    """With one SBS, the count depends much on whether that stands near the edge."""
    keys = sized(600, 1, 300.0) | PER_EPISODE
    training = deployment_of(keys, TRAINING)
    heard = [np.count_nonzero(draws_of(training.in_episode(n), 1).states) for n in range(20)]
    assert max(heard) <= network_of(keys, TRAINING).planning.heard_links < 600


def test_nothing_is_late_on_any_topology():
    """With no retries and no latency, a window is no longer than the airtime of its load."""
    keys = sized(30, 20, 200.0) | {"control.retries": 0, "control.latency_ms": 0.0}
    trial, fates = trial_with("maddqn", keys | {"training.superframes_per_episode": 2}), set()
    for episode in range(40):
        trial.emulate(TRAINING, episode, lambda _, log, *rest: fates.update(log.column("fate")))
    assert fates and LATE not in fates
