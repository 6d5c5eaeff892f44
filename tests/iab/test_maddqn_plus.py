"""The protocol of `maddqn-plus`: yielding, rewards, the broadcasts, and what a UE makes of them."""

from functools import partial
from math import ceil, log2, log10

import fault_simulation
import numpy as np
import pytest
import references
from support import (
    FRAGILE,
    STEADY,
    dropping,
    episode_of,
    lived,
    scoring_policy,
    sized,
    team_of,
    transcript,
)

from iabsim.iab.messages import Reason
from iabsim.system.stages import EVALUATION, TRAINING

STAY, YIELD, SIT_OUT = 0, 1, 8  # actions; the first two ask the strongest cell
DISTANCES_M = (10, 40, 100)
# One cell, 50 m from the MBS. Its backhaul is never short, so blocks have no price.
ONE_CELL = STEADY | {
    "topology.sbs": [[50.0, 0.0]],
    "topology.ues": [[50.0 + metres, 0.0] for metres in DISTANCES_M],
    "training.epsilon_start": 0.0,
    "training.epsilon_end": 0.0,
}
NEAR, MIDDLE, FAR = (log2(1 + references.access_snr(metres)) for metres in DISTANCES_M)
OWN, BUSY, CROWD, RIVAL, IS_KNOWN, MARGIN = range(6)


def play(actions, keys=None, superframes=1, stage=TRAINING):
    def policy(links, scalars):
        return np.array(actions)[:, None]

    return episode_of("maddqn-plus", ONE_CELL | (keys or {}), superframes, stage, policy)


def sent(episode, kind, superframe=0):
    """By receiver, the fields."""
    lines = transcript(episode, superframe)
    return {receiver: fields for _, receiver, each, *fields in lines if each == kind}


def seen(episode, superframe):
    """By UE, the features of its strongest cell, from 0 to 1."""
    return lived(episode).links[0, superframe, :, :6] / 255


def about(features):
    return pytest.approx(np.array(features), abs=1.01 / 255)


@pytest.mark.parametrize(
    ("actions", "places", "rates_gbps", "rejections"),
    [
        ([YIELD] * 3, 20, [NEAR, 0, 0], {"ue1": Reason.YIELDED, "ue2": Reason.YIELDED}),
        ([SIT_OUT, YIELD, YIELD], 20, [0, MIDDLE, 0], {"ue2": Reason.YIELDED}),
        ([YIELD, YIELD, STAY], 20, [NEAR / 2, 0, FAR / 2], {"ue1": Reason.YIELDED}),
        ([STAY] * 3, 2, [NEAR / 2, MIDDLE / 2, 0], {"ue2": Reason.CELL_FULL}),
    ],
)
def test_a_ue_that_yields_is_turned_away_only_by_a_stronger_one(
    actions, places, rates_gbps, rejections
):
    episode = play(actions, {"access.max_ues_per_sbs": places}, stage=EVALUATION)
    assert episode.superframes[0].ue_gbps == pytest.approx(rates_gbps, rel=1e-4)
    assert sent(episode, "access-reject") == {ue: [why] for ue, why in rejections.items()}
    assert not sent(episode, "contribution") and not sent(episode, "block-price")


@pytest.mark.parametrize(
    ("actions", "rewards_gbps"),
    [
        ([STAY, SIT_OUT, SIT_OUT], [NEAR, np.nan, np.nan]),
        ([STAY, YIELD, YIELD], [NEAR - MIDDLE, 0, 0]),
        ([STAY, STAY, SIT_OUT], [(NEAR - MIDDLE) / 2, (MIDDLE - NEAR) / 2, np.nan]),
        ([STAY, YIELD, STAY], [(NEAR - MIDDLE) / 2, 0, (FAR - NEAR) / 2]),
    ],
    ids=["alone", "with an heir", "sharing", "sharing, with an heir"],
)
def test_a_ue_earns_what_the_cell_would_lose_without_it(actions, rewards_gbps):
    np.testing.assert_allclose(lived(play(actions)).rewards_gbps[0, 0], rewards_gbps, 1e-4)


def test_a_ue_that_is_turned_away_pays_the_penalty():
    episode = play([STAY, YIELD, SIT_OUT], {"training.sit_out_penalty": 0.3})
    typical_gbps = 10 / 3  # one cell at 10 bit/s/Hz, among three UEs
    assert lived(episode).rewards_gbps[0, 0, 1] == pytest.approx(-0.3 * typical_gbps)


@pytest.mark.parametrize("stage", [TRAINING, EVALUATION])
def test_every_tenth_superframe_the_cell_broadcasts_who_asked(stage):
    episode = play([YIELD, SIT_OUT, YIELD], superframes=21, stage=stage)
    for kind in ("cell-history", "mean-price"):
        assert [now for now in range(21) if sent(episode, kind, now)] == [9, 19]
    snr_db, askers = sent(episode, "cell-history", 9)["all"]
    assert snr_db == pytest.approx(10 * log10(references.backhaul_snr(50)), abs=1e-3)
    assert list(askers) == [2, ceil(8 * NEAR), ceil(8 * FAR)] * 10


def test_the_mbs_broadcasts_the_mean_of_its_last_ten_prices():
    keys = sized(8, 4) | {"backhaul.bandwidth_ghz": 0.5}
    episode = episode_of("maddqn-plus", keys, 20, TRAINING, scoring_policy)
    prices_gbps = [sent(episode, "block-price", now)["all"][0] for now in range(10, 20)]
    assert len(set(prices_gbps)) > 5
    assert sent(episode, "mean-price", 19)["all"] == pytest.approx([np.mean(prices_gbps)])


def test_a_ue_observes_what_the_others_do_at_a_cell_and_leaves_itself_out():
    episode = play([YIELD, YIELD, SIT_OUT], superframes=11)
    assert seen(episode, 9) == about([[own / 16, 0, 0, 0, 0, 0] for own in (NEAR, MIDDLE, FAR)])
    near, middle = (ceil(8 * efficiency) / 8 / 16 for efficiency in (NEAR, MIDDLE))
    assert seen(episode, 10)[:, BUSY:MARGIN] == about(
        [[1, 1 / 2, middle, 1], [1, 1 / 2, near, 1], [1, 2 / 3, near, 1]]
    )
    alone = play([YIELD, SIT_OUT, SIT_OUT], superframes=11)
    assert seen(alone, 10)[0, BUSY:MARGIN] == about([0, 0, 0, 1])


def test_a_ue_observes_by_how_much_the_cells_backhaul_beats_the_price():
    keys = {"backhaul.mbs_power_dbm": 0.0, "backhaul.bandwidth_ghz": 1.0}
    episode = play([STAY] * 3, keys, superframes=11)
    (price_gbps,) = sent(episode, "mean-price", 9)["all"]
    margin = log2(references.backhaul_snr(50, 1.0) / 1e4) - 300 * price_gbps
    assert price_gbps > 0 and -8 < margin < 2
    assert seen(episode, 10)[:, MARGIN] == about([(margin + 8) / 10] * 3)


def test_a_ue_that_misses_a_history_goes_on_with_what_it_knew():
    run = partial(play, [YIELD, YIELD, SIT_OUT], FRAGILE, 21)
    episode = dropping(run, (9, "sbs0", "ue1", "cell-history"), (19, "sbs0", "ue2", "cell-history"))
    assert seen(episode, 10)[:, IS_KNOWN].tolist() == [1, 0, 1]
    np.testing.assert_array_equal(seen(episode, 20), seen(run(), 20))


@pytest.mark.parametrize(
    ("victim", "learns"),
    [
        (("ue0", "sbs0", "access-request"), [False, True]),
        (("sbs0", "ue1", "access-reject"), [True, False]),
        (("mbs", "sbs0", "block-price"), [False, True]),
        (("sbs0", "ue0", "contribution"), [False, True]),
    ],
    ids=str,
)
def test_a_reward_that_a_ue_cannot_know_is_left_out(victim, learns):
    episode = dropping(partial(play, [STAY, YIELD, SIT_OUT], FRAGILE, 2), (0, *victim))
    is_known = ~np.isnan(lived(episode).rewards_gbps[0, :2, :2])
    assert is_known.tolist() == [learns, [True, True]]


def test_exploration_is_uniform_over_the_heard_cells_and_yielding():
    game, links = team_of("maddqn-plus", sized(4, 5)).game, np.zeros((600, 24), np.uint8)
    picks = (np.arange(600) + 0.5) / 600
    assert set(game.random_actions(links, picks)) == {SIT_OUT}
    links[:, [0, 6, 12]] = 9
    assert np.bincount(game.random_actions(links, picks)).tolist() == [100] * 6


@pytest.mark.parametrize(("ues", "sbs"), [(2, 9), (7, 2)])
def test_in_another_network_ue_i_has_the_weights_of_agent_i_mod_n(ues, sbs):
    trained = team_of("maddqn-plus", sized(3, 5))
    other = team_of("maddqn-plus", sized(ues, sbs, seed=2))
    other.restore(trained.state(to_resume=True))
    for then, now in zip(trained.learner.read_weights(), other.learner.read_weights(), strict=True):
        np.testing.assert_array_equal(now, [then[ue % 3] for ue in range(ues)])


@pytest.mark.parametrize("network", ["auto", "factored"])
@pytest.mark.parametrize("stage", [TRAINING, EVALUATION])
def test_random_faults_across_several_broadcasts_break_no_invariant(network, stage):
    """The fault simulation's own cases end before the first broadcast."""
    policy = scoring_policy if network == "auto" else None
    for number in range(12):
        keys = fault_simulation.draw_case(number).keys
        keys["training"] |= {"network": network, "superframes_per_episode": 23}
        keys["evaluation"]["superframes"] = 23
        scenario = fault_simulation.Scenario.model_validate(keys)
        trial = fault_simulation.trial_of("maddqn-plus", scenario)
        episode = fault_simulation.play(trial, stage, policy)
        for name in ("capacity", "throughput", "transmissions", "reasons"):
            getattr(fault_simulation, f"check_{name}")(episode, episode.draws())


@pytest.mark.parametrize("stage", [TRAINING, EVALUATION])
@pytest.mark.parametrize("ack", ["ideal", "explicit"])
def test_the_broadcasts_fit_their_window(stage, ack):
    keys = {"control.retries": 0, "control.latency_ms": 0.0, "control.ack": ack}
    episode = episode_of("maddqn-plus", keys, 10, stage, scoring_policy)
    last = episode.superframes[-1].transmissions
    assert sum(each.kind == "cell-history" for each in last) == 20
    assert fault_simulation.logs.LATE not in {each.fate for each in last}
