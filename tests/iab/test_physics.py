"""The channel and the rates, against values worked out apart from this code."""

import math

import numpy as np
import pytest
from support import STEADY, deployment_of, draws_of, episode_of, network_of, sized, team_of

import iabsim
from iabsim.iab.rules import NO_CELL
from iabsim.iab.schemes.maddqn.game import PaperLanes, draw_exploration
from iabsim.iab.schemes.maddqn.options import PaperOptions
from iabsim.iab.world.channel import ChannelDraws, exploration_streams
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import LOS, NLOS, OUTAGE
from iabsim.iab.world.rates import Allocation, rates_of

DISTANCES_M = [0.0, 0.5, 1.0, 10.0, 200.0]


def db(ratio):
    return 10 * np.log10(ratio)


def on_a_line(ues_m, sbs_m, keys=STEADY):
    places = {"topology.ues": ues_m, "topology.sbs": sbs_m}
    return deployment_of({role: [[x_m, 0.0] for x_m in places[role]] for role in places} | keys)


def allocation(cells, shares):
    ues = np.arange(len(cells))
    return Allocation(0, ues, np.array(cells), np.array(shares), np.zeros(len(ues), bool))


def exploration(keys, episode=0):
    return draw_exploration(network_of(keys, "training"), episode, exploration_streams(1, episode))


def test_link_budgets_at_100_m():
    """Noise over 1 GHz is -84 dBm; LOS loses 103.391 dB at 28 GHz, and 109.714 dB at 73 GHz."""
    deployment = on_a_line([200.0, -100.0], [100.0])
    draws = draws_of(deployment, 1)
    assert db(draws.snr[0, 0, 0]) == pytest.approx(30 + 15 - 103.391 + 84, abs=1e-3)
    assert db(draws.backhaul_snr[0, 0]) == pytest.approx(40 + 30 - 109.714 + 84 - db(6), abs=1e-3)
    direct = draws_of(deployment, 1, direct=True)
    assert db(direct.snr[0, 1, 0]) == pytest.approx(40 + 25 - 103.391 + 84, abs=1e-3)


def test_the_worked_superframe():
    deployment = deployment_of(
        {
            "topology.sbs": [[60.0, 0.0], [-30.0, 90.0]],
            "topology.ues": [[80.0, 15.0], [20.0, 40.0], [-50.0, 120.0]],
            "channel.shadowing": "off",
        }
    )
    cells, blocks = [0, 0, 1], [12, 4, 9]
    # Each UE's links come from a superframe with its states, and with the gain of its interferer
    # at the given rank among 15, 10, 5 and 0 dB.
    many, draws = draws_of(deployment, 3000), draws_of(deployment, 1)
    wanted = [([LOS, OUTAGE], 0), ([NLOS, LOS], 1), ([NLOS, LOS], 2)]
    for ue, (states, rank) in enumerate(wanted):
        matches = (many.states[:, ue] == states).all(1)
        _, firsts = np.unique(many.sinr[matches, ue, cells[ue]].round(6), return_index=True)
        draws.sinr[0, ue] = many.sinr[matches, ue][firsts[rank]]

    rates = rates_of(deployment, draws, allocation(cells, np.divide(blocks, 300)))
    outcome = PaperLanes(deployment, draws, 1, PaperOptions(link_states="local", selfishness=0.2))
    outcome.observe()
    rewards_gbps = outcome.step(np.array([cells]), np.array([blocks])).rewards_gbps[0]
    assert db(draws.sinr[0, range(3), cells]) == pytest.approx(
        [38.2523, -15.7666, 34.8376], abs=2e-4
    )
    assert rates.access_gbps == pytest.approx([6.35368, 0.01887, 11.57327], abs=2e-5)
    assert rates.backhaul_gbps == pytest.approx([4.27901, 1.42634, 3.12072], abs=2e-5)
    assert rewards_gbps == pytest.approx([2.83410, 1.98207, 2.60244], abs=2e-5)


@pytest.mark.parametrize("model", ["paper", "umi", "uma"])
def test_received_power_is_finite_and_never_rises_with_distance(model):
    deployment = on_a_line(DISTANCES_M, DISTANCES_M, STEADY | {"channel.model": model})
    draws, direct = draws_of(deployment, 1), draws_of(deployment, 1, direct=True)
    nlos_gain = 10 ** (-deployment.link_model.loss_db(np.array(DISTANCES_M))[1] / 10)
    for power in (draws.snr[0, :, 0], draws.backhaul_snr[0], direct.snr[0, :, 0], nlos_gain):
        assert np.isfinite(db(power)).all()
        assert (np.diff(power) <= 0).all()
        assert power[-1] < power[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("serving_role", "cell"), [("sbs", 0), ("mbs", 1)])
def test_zero_blocks_give_zero(serving_role, cell):
    deployment = Deployment(on_a_line([10.0, 20.0], [0.0]).scenario, "evaluation", serving_role)
    for shares in ([0.0, 0.0], [0.0, 0.5]):
        rates = rates_of(deployment, draws_of(deployment, 1), allocation([cell, cell], shares))
        assert rates.throughput_gbps[0] == 0
        assert (rates.throughput_gbps[1] > 0) == (shares[1] > 0)


@pytest.mark.parametrize("blockage", ["independent", "markov"])
def test_link_states_follow_equations_11_to_13(blockage):
    distances_m = [10.0, 80.0, 120.0, 200.0]
    keys = {"channel.blockage": blockage, "channel.blockage_hold_ms": 100.0}
    states = draws_of(on_a_line(distances_m, [0.0], keys), 40_000).states[..., 0]
    for ue, distance_m in enumerate(distances_m):
        outage = max(0, 1 - math.exp(-distance_m / 50 + 1.8))
        los = (1 - outage) * math.exp(-distance_m / 50)
        shares = [np.mean(states[:, ue] == state) for state in (LOS, NLOS, OUTAGE)]
        assert shares == pytest.approx([los, 1 - los - outage, outage], abs=0.012)


def test_stray_gains_follow_table_2():
    draws = draws_of(on_a_line([0.0], [30.0, -30.0]), 40_000)
    snr, sinr = draws.snr[:, 0, 0], draws.sinr[:, 0, 0]
    gains_db = db((snr / sinr - 1) / snr) + 15
    sbs, ue = 40 / 360, 50 / 360
    shares = [np.mean(abs(gains_db - gain_db) < 0.01) for gain_db in (15, 10, 5, 0)]
    expected = [sbs * ue, sbs * (1 - ue), (1 - sbs) * ue, (1 - sbs) * (1 - ue)]
    assert shares == pytest.approx(expected, rel=0.12)
    assert sum(shares) == pytest.approx(1)


def test_shadowing_has_the_deviation_of_its_link_state():
    deployment = on_a_line([0.0], [50.0], {"channel.shadowing": "per-superframe"})
    draws = draws_of(deployment, 10_000)
    deviations_db = [db(draws.snr[draws.states == state]).std() for state in (LOS, NLOS)]
    assert [*deviations_db, db(draws.backhaul_snr).std()] == pytest.approx(
        [3.6, 9.7, 4.2], rel=0.04
    )


def test_draws_do_not_depend_on_how_many_are_taken_at_once():
    keys = {"channel.blockage": "markov", "mobility.model": "waypoint", "activity.mean_off_s": 1.0}
    deployment = deployment_of(sized(5, 3) | keys | {"activity.mean_on_s": 1.0})
    whole, source = draws_of(deployment, 30), ChannelDraws(deployment, 0, 30)
    parts = [source.take(count) for count in (1, 12, 17)]
    for name in ("states", "sinr", "backhaul_snr", "ue_xy_m", "ue_is_on", "station_is_on"):
        joined = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_allclose(joined, getattr(whole, name), rtol=1e-6)


def test_the_seed_fixes_the_draws_and_loss_leaves_them_alone():
    def states_seen(seed, loss):
        keys = sized(6, 3, seed=seed) | {"control.loss": loss, "control.link_states": "local"}
        return [frame.beliefs.tolist() for frame in episode_of("maddqn", keys, 10).superframes]

    assert states_seen(1, 0.0) == states_seen(1, 0.5) != states_seen(2, 0.0)


def test_other_schemes_their_order_and_tracing_leave_results_alone(tmp_path):
    def rows(name, schemes, record):
        keys = sized(6, 3) | {"evaluation.superframes": 10, "control.loss": 0.2}
        iabsim.run({}, keys | {"schemes": schemes, "trace.record": record}, out=tmp_path / name)
        lines = (tmp_path / name / "superframes.csv").read_text().splitlines()
        return [line for line in lines if line.startswith("sl,")]

    alone = rows("alone", ["sl"], "off")
    assert len(alone) == 10
    assert alone == rows("second", ["hl", "sl"], "evaluation") == rows("first", ["sl", "da"], "off")


@pytest.mark.parametrize(("ues", "places", "limit"), [(8, 2, 9), (8, 20, 2), (11, 2, 9)])
def test_exploration_is_uniform_and_within_the_constraints(ues, places, limit):
    keys = {"access.max_ues_per_sbs": places, "backhaul.max_blocks_per_ue": limit}
    keys |= {"backhaul.blocks": 40, "training.epsilon_start": 0.7}
    keys |= {"training.superframes_per_episode": 1500}
    explores, cells, blocks = exploration(sized(ues, 4) | keys)
    cells, blocks = cells[explores], blocks[explores]
    assert explores.mean() == pytest.approx(0.7, abs=0.04)
    assert ((cells[..., None] == range(4)).sum(1) <= places).all()
    assert ((cells != NO_CELL).sum(1) == min(ues, 4 * places)).all()
    shares = (cells[..., None] == range(4)).mean(0)
    assert shares == pytest.approx(shares.mean(), abs=0.05)
    assert blocks.max() <= limit
    if ues <= 4 * places:
        assert (blocks.sum(1) == min(40, ues * limit)).all()
        assert blocks.mean(0) == pytest.approx(min(40 / ues, limit), rel=0.05)


def test_a_ue_that_finds_its_cell_full_explores_the_others_alike():
    keys = {"access.max_ues_per_sbs": 1, "training.superframes_per_episode": 3000}
    _, cells, _ = exploration(sized(3, 4) | keys)
    assert (cells[..., None] == range(4)).mean(0) == pytest.approx(1 / 4, abs=0.03)


def test_each_episode_and_each_ue_explores_afresh():
    keys = {"training.epsilon_start": 0.5, "training.epsilon_end": 0.5}
    first, second = (exploration(sized(6, 4) | keys, episode) for episode in (0, 1))
    assert np.mean(first.explores == second.explores) == pytest.approx(0.5, abs=0.06)
    for name in ("sbs", "blocks"):
        one, other = (getattr(each, name)[each.explores][:400] for each in (first, second))
        assert np.mean(one == other) < 0.3

    game = team_of("maddqn-plus", sized(6, 4) | keys).game
    own = np.array(
        [game.own_exploration(1, episode)[:, ue] for episode, ue in [(0, 0), (0, 1), (1, 0)]]
    )
    assert np.corrcoef(own) == pytest.approx(np.eye(3), abs=0.1)
    assert np.histogram(own, [0, 0.5, 1])[0] / own.size == pytest.approx(0.25, abs=0.03)
