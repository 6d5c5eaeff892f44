"""TR 38.901's channels change with the distance that a UE moves, and not with time."""

from math import exp

import numpy as np
import pytest
from support import deployment_of, draws_of, sized

import iabsim
from iabsim.iab.environment import IabEnv
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.draws import LOS, NLOS

UMI = {"channel.model": "umi"}


def circling(step_m, superframes, ues=20, sbs=100):
    """UEs that stay 60 m from every SBS, so that only the random draws change."""
    angles = 2 * np.arcsin(step_m / 120) * np.arange(superframes)
    track = np.column_stack([np.arange(superframes) / 10, 60 * np.cos(angles), 60 * np.sin(angles)])
    places = {"mobility.tracks": [track] * ues, "topology.sbs": [[0, 0]] * sbs}
    return {"mobility.model": "tracks"} | places


def shadowing_db(keys, superframes):
    """With the links' states."""
    shadowed, plain = (
        draws_of(deployment_of(keys | {"channel.shadowing": mode}), superframes)
        for mode in ("per-link", "off")
    )
    return 10 * np.log10(shadowed.snr / plain.snr), shadowed.states


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.mark.parametrize("model", ["umi", "uma"])
def test_a_still_link_keeps_its_state_in_every_episode_and_as_nodes_are_added(model):
    keys = {"channel.model": model}
    states = draws_of(deployment_of(keys | sized(9, 5)), 1).states[0]
    assert set(states.ravel()) == {LOS, NLOS}
    larger = deployment_of(keys | sized(12, 8), "training")
    assert (ChannelDraws(larger, 7, 30).take(30).states[:, :9, :5] == states).all()
    walking = deployment_of(keys | sized(9, 5) | {"mobility.model": "waypoint"})
    assert (draws_of(walking, 1).states[0] == states).all()


@pytest.mark.parametrize("step_m", [2, 10])
def test_a_moving_link_forgets_its_state_over_50_m(step_m):
    is_los = draws_of(deployment_of(UMI | circling(step_m, 60)), 60).states == LOS
    assert is_los.mean() == pytest.approx(0.3 + 0.7 * exp(-60 / 36), abs=0.025)
    for lag in (1, 5):
        expected = exp(-lag * step_m / 50)
        assert correlation(is_los[:-lag], is_los[lag:]) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("model", "given", "los_m", "nlos_m"),
    [("umi", "auto", 10, 13), ("uma", "auto", 37, 50), ("uma", 20, 20, 20)],
)
def test_los_and_nlos_have_shadowing_of_their_own(model, given, los_m, nlos_m):
    keys = {"channel.model": model, "mobility.decorrelation_m": given} | circling(8, 60)
    levels_db, states = shadowing_db(keys, 60)

    def over_a_step(before, after):
        chosen = (states[:-1] == before) & (states[1:] == after)
        return correlation(levels_db[:-1][chosen], levels_db[1:][chosen])

    assert -8 / np.log(over_a_step(LOS, LOS)) == pytest.approx(los_m, rel=0.06)
    assert -8 / np.log(over_a_step(NLOS, NLOS)) == pytest.approx(nlos_m, rel=0.06)
    assert abs(over_a_step(LOS, NLOS)) < 0.06


@pytest.mark.parametrize(
    ("blockage", "chances"),
    [
        ("independent", [1, 1]),
        ("markov", [1 - exp(-1 / 3)] * 2),
        ("static", [0, 1 - exp(-1 / 10)]),
        ("off", [0, 0]),
    ],
)
def test_the_chance_of_a_new_state(blockage, chances):
    deployment = deployment_of({"channel.blockage": blockage})
    assert deployment.renewal_probability(np.array([0, 5])) == pytest.approx(chances)
    assert float(deployment.renewal_probability(5.0)) == pytest.approx(chances[1])


def test_auto_follows_the_model_of_the_stage():
    scenario = iabsim.load("dense", {"evaluation.channel.model": "umi"}).scenario

    def states_change(stage):
        env = IabEnv(scenario, stage)
        first, _ = env.reset()
        second, *_ = env.step(dict.fromkeys(env.agents, (0, 0)))
        return any((first[ue][:20] != second[ue][:20]).any() for ue in first)

    assert states_change("training") and not states_change("evaluation")


def test_auto_follows_a_model_given_to_evaluate(cli, tmp_path):
    short = ("--set", "schemes=[sl]", "--set", "evaluation.superframes=20", "--no-report")
    cli("run", "tiny", *short, "--out", "run")
    cli("evaluate", "run", "--set", "channel.model=umi", "--out", "umi", "--no-report")

    def states_by_link(folder):
        found = {}
        for row in iabsim.Run(tmp_path / folder).table("associations"):
            found.setdefault((row["ue"], row["cell"]), set()).add(row["link"])
        return max(map(len, found.values()))

    assert (states_by_link("run"), states_by_link("umi")) == (2, 1)


# The sums are those of version 0.1.0, whose run folders name these two values.
@pytest.mark.parametrize(
    ("model", "states", "levels"), [("paper", 436, 456.40366), ("uma", 814, 926.22725)]
)
def test_independent_states_and_10_m_keep_their_draws(model, states, levels):
    keys = {"channel.model": model, "mobility.model": "waypoint"} | sized(4, 3, 200.0)
    named = {"channel.blockage": "independent", "mobility.decorrelation_m": 10.0}
    assert iabsim.load({}, keys).scenario.synonyms() == (named if model == "paper" else {})
    for given in [named, {}] if model == "paper" else [named]:
        draws = draws_of(deployment_of(keys | given), 50)
        assert draws.states.sum() == states
        assert np.log10(1 + draws.snr.astype(float)).sum() == pytest.approx(levels, abs=1e-4)
