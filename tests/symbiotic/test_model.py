import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from symbiotic.playing import deployment_of, play, trial_of

from iabsim.symbiotic import deployment as deploying
from iabsim.symbiotic.rates import contribution_bps_hz, decode

snr_lists = st.lists(st.floats(-3, 8).map(lambda decades: 10**decades), min_size=1, max_size=8)
spreadings = st.integers(1, 200)


def sum_rate(snrs, spreading, stray=0.0):
    """From the definition: each device against the noise and all that are decoded after it."""
    ranked = sorted(snrs, reverse=True)
    sinrs = (snr / (1 + stray + sum(ranked[place + 1 :])) for place, snr in enumerate(ranked))
    return sum(math.log2(1 + sinr) for sinr in sinrs) / spreading


@given(snr_lists, spreadings)
def test_a_users_devices_sum_to_the_rate_of_their_total(snrs, spreading):
    total = sum(link.rate_bps_hz for link in decode(dict(enumerate(snrs)), spreading))
    assert total == pytest.approx(math.log2(1 + sum(snrs)) / spreading, rel=1e-9)


@given(snr_lists, spreadings, st.sampled_from([0.0, 40.0]))
def test_the_distributed_reward_is_the_marginal_contribution(snrs, spreading, stray):
    for link in decode(dict(enumerate(snrs)), spreading, stray):
        others = snrs[: link.device] + snrs[link.device + 1 :]
        expected = sum_rate(snrs, spreading, stray) - sum_rate(others, spreading, stray)
        assert contribution_bps_hz(link, spreading) == pytest.approx(expected, abs=1e-12)


def test_the_strongest_is_decoded_first_against_the_weaker():
    assert decode({4: 3.0, 7: 12.0}, 2) == [
        (7, pytest.approx(1.0), 12.0, 3.0, 0.0),
        (4, pytest.approx(1.0), 3.0, 0.0, 12.0),
    ]


@pytest.mark.parametrize("rho", [0.0, 0.5, 0.9, 0.99])
def test_the_fading_has_unit_power_and_the_correlation_rho(rho):
    keys = {"channel.rho": rho, "topology.devices": 30, "evaluation.superframes": 4000}
    parts = np.concatenate(list(deployment_of(keys).fading(0)))
    fading = parts[..., 0] + 1j * parts[..., 1]
    power = np.mean(abs(fading) ** 2)
    assert power == pytest.approx(1, abs=0.05)
    for lag in (1, 5):
        correlation = np.mean(fading[lag:] * fading[:-lag].conj()).real / power
        assert correlation == pytest.approx(rho**lag, abs=0.005)


def test_the_link_budget_is_two_hops_of_friis():
    keys = {"topology.users": [[30, 40]], "topology.devices": [[30, 0]], "channel.rho": 0}
    deployment = deployment_of(keys | {"evaluation.superframes": 20_000})
    f, g = (10**0.5 * (299_792_458 / 2.4e9 / (4 * math.pi * d)) ** 2 for d in (30, 40))
    expected = 50 * 10_000 * 0.8**2 * f * g / 10**-11.4
    assert deployment.mean_snr().item() == pytest.approx(expected)
    assert np.mean(list(deployment.snr_draws(0))) == pytest.approx(expected, rel=0.04)


def test_fading_depends_on_seed_stage_and_episode_but_not_on_blocks(monkeypatch):
    def draws(seed=1, stage="training", episode=0):
        keys = {"seed": seed, "training.superframes_per_episode": 9, "evaluation.superframes": 9}
        return np.concatenate(list(deployment_of(keys, stage).fading(episode)))

    first = draws()
    for other in (draws(seed=2), draws(stage="evaluation"), draws(episode=1)):
        assert not np.isclose(first, other).any()
    monkeypatch.setattr(deploying, "STRETCH_LINKS", 20)
    assert np.array_equal(first, draws())


def test_all_schemes_meet_the_same_channels():
    first = [frame.snr for frame in play(trial_of("random", {"control.loss": 0.2}))]
    for scheme in ("optimal", "distributed", "centralized"):
        assert np.array_equal(first, [frame.snr for frame in play(trial_of(scheme))])


def test_random_nodes_keep_to_the_square_and_away_from_the_base_station():
    many = deployment_of({"topology.devices": 500, "topology.min_distance_m": 25}).device_xy_m
    assert 49 < abs(many).max() <= 50
    assert 25 <= np.hypot(*many.T).min() < 26
    assert np.array_equal(many[:3], deployment_of({"topology.min_distance_m": 25}).device_xy_m)


@pytest.mark.parametrize("users, devices", [(3, 3), (2, 5), (4, 2), (1, 3)])
def test_optimal_finds_the_best_of_all_associations(users, devices):
    for frame in play(trial_of("optimal", {"topology.users": users, "topology.devices": devices})):
        best = max(
            sum(sum_rate(frame.snr[np.equal(choice, m), m], 50) for m in range(users))
            for choice in product(range(users), repeat=devices)
        )
        assert frame.sum_rate == pytest.approx(best)
