"""The baselines against plain references on the same draws, and `joint` against the optimum."""

from collections import Counter
from functools import partial
from math import dist, log2

import numpy as np
import pytest
import references
from support import (
    FRAGILE,
    STEADY,
    deployment_of,
    draws_of,
    dropping,
    episode_of,
    sized,
    throughputs_gbps,
    transcript,
)

from iabsim.iab.world.bound import bound_gbps

NETWORKS = [
    sized(ues, sbs, 200.0, seed) | {"access.max_ues_per_sbs": places}
    for seed, (ues, sbs, places) in enumerate(
        [(30, 20, 20), (30, 20, 3), (30, 20, 1), (12, 6, 2), (30, 5, 8), (4, 10, 1), (9, 2, 3)]
    )
]


def assert_matches(episode, associate, share_of):
    draws = episode.draws()
    for now, frame in enumerate(episode.superframes):
        sinr = draws.sinr[now].tolist()
        cells = associate(draws.snr[now].tolist(), sinr, episode.network.max_ues_per_sbs)
        assert frame.ue_cells == [cells.get(ue, -1) for ue in range(len(sinr))]
        shares = {ue: share_of(cells, ue) for ue in cells}
        expected = references.throughput_gbps(sinr, draws.backhaul_snr[now], cells, shares)
        assert frame.ue_gbps == pytest.approx(expected)


def by_load(cells, ue):
    return 1 / len(cells)


def by_snr(snr, sinr, places):
    return references.in_rounds(snr, places)


@pytest.mark.parametrize("keys", NETWORKS)
def test_hl_is_algorithm_2(keys):
    assert_matches(episode_of("hl", keys, 5), references.algorithm_2, by_load)


@pytest.mark.parametrize("keys", NETWORKS)
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"channel.blockage": "markov", "channel.blockage_hold_ms": 60_000.0},
        {"activity.mean_off_s": 60.0},
        {"mobility.model": "waypoint", "mobility.speed_m_s": 100.0},
    ],
    ids=["static", "slow blockage", "on and off", "moving"],
)
def test_sl_has_the_rounds_to_place_everyone_it_can(keys, changes):
    assert_matches(episode_of("sl", keys | changes | {"control.retries": 0}, 8), by_snr, by_load)


@pytest.mark.parametrize("keys", NETWORKS)
def test_da_takes_the_nearest_with_room(keys):
    episode = episode_of("da", keys, 3)
    deployment = episode.deployment
    nearness = [[1 / dist(ue, sbs) for sbs in deployment.sbs_xy_m] for ue in deployment.ue_xy_m]
    assert_matches(
        episode,
        lambda snr, sinr, places: references.in_rounds(nearness, places),
        lambda cells, ue: 1 / deployment.sbs_count / Counter(cells.values())[cells[ue]],
    )


def test_mbs_only_splits_the_access_band_equally_in_outage_too():
    episode = episode_of("mbs-only", {}, 5)
    snr = episode.draws().snr[..., 0].tolist()
    assert 0 in snr[0]
    for frame, row in zip(episode.superframes, snr, strict=True):
        assert frame.ue_gbps == pytest.approx([log2(1 + 30 * value) / 30 for value in row])


@pytest.mark.parametrize("scheme", ["da", "mbs-only"])
@pytest.mark.parametrize("keys", [NETWORKS[0], NETWORKS[1], NETWORKS[-1]])
def test_a_standing_scheme_is_silent_once_set_up(scheme, keys):
    episode = episode_of(scheme, keys, 12)
    assert episode.setup[0].transmissions
    assert not any(frame.transmissions for frame in episode.superframes)


def test_da_follows_a_moving_ue_and_frees_its_old_place():
    keys = {"topology.sbs": [[-50.0, 0.0], [50.0, 0.0]], "mobility.model": "tracks"}
    keys |= {"mobility.tracks": [[[0.0, -25.0, 5.0], [0.5, 25.0, 5.0]]]}
    episode = episode_of("da", STEADY | keys, 6)
    assert [frame.ue_cells for frame in episode.superframes] == [[0]] * 4 + [[1]] * 2
    assert [list(frame.cell_shares) for frame in episode.superframes] == [[0]] * 4 + [[1]] * 2
    kinds = [kind for _, _, kind, *_ in transcript(episode, 3)]
    assert kinds == ["access-request", "access-accept", "access-release"]


@pytest.mark.parametrize(
    ("scheme", "victim"),
    [
        *(
            ("sl", ends)
            for ends in [("sbs0", "mbs", "backhaul-demand"), ("mbs", "sbs0", "backhaul-grant")]
        ),
        ("sl", ("ue0", "sbs0", "access-request")),
        ("sl", ("sbs0", "ue0", "access-accept")),
        ("matched", ("sbs0", "mbs", "backhaul-demand")),
        ("matched", ("mbs", "sbs0", "backhaul-grant")),
        ("hl", ("ue0", "mbs", "measurement-report")),
        ("hl", ("mbs", "ue0", "allocation")),
        ("joint", ("mbs", "sbs0", "allocation")),
    ],
    ids=str,
)
def test_a_lost_message_darkens_one_cell_for_one_superframe(scheme, victim):
    keys = {
        "topology.sbs": [[-50.0, 0.0], [50.0, 0.0]],
        "topology.ues": [[-60.0, 0.0], [60.0, 0.0]],
    }
    episode = dropping(partial(episode_of, scheme, STEADY | FRAGILE | keys, 2), (0, *victim))
    first, second = episode.superframes
    assert first.ue_gbps[0] == 0 < min(first.ue_gbps[1], *second.ue_gbps)
    assert sum(sum(shares.values()) for shares in first.cell_shares.values()) <= 1


@pytest.mark.parametrize("is_limited", [False, True])
def test_the_optimum_lies_between_joint_and_the_bound_and_joint_is_within_1_percent(is_limited):
    """The narrow backhaul bands make blocks scarce, as they are in a large network."""
    ratios = []
    for seed in range(48):
        ues, sbs, blocks = [(3, 2, 6), (4, 2, 6), (3, 3, 8), (2, 3, 20)][seed % 4]
        backhaul_ghz = [0.3, 1.2, 6.0][seed % 3]
        places = [20, 20, 20, 2, 1][seed % 5]
        keys = {"backhaul.blocks": blocks, "backhaul.bandwidth_ghz": backhaul_ghz}
        keys |= {"backhaul.limit_all_schemes": is_limited, "access.max_ues_per_sbs": places}
        episode = episode_of("joint", sized(ues, sbs, seed=seed) | keys, 2)
        deployment, draws = episode.deployment, episode.draws()
        limit = round(1.2 * blocks / ues) if is_limited else blocks
        for now, joint_gbps in enumerate(throughputs_gbps(episode)):
            channel = draws.sinr[now].tolist(), draws.backhaul_snr[now].tolist()
            best_gbps = references.optimum_gbps(*channel, blocks, limit, places, backhaul_ghz)
            assert joint_gbps - 1e-6 <= best_gbps <= bound_gbps(deployment, draws)[now] + 1e-6
            ratios.append(joint_gbps / best_gbps if best_gbps else 1)
    assert np.mean(ratios) >= 0.99


def test_joint_is_within_3_percent_of_the_bound_on_the_papers_network():
    for seed in (101, 102, 103):
        episode = episode_of("joint", {"seed": seed}, 10)
        most_gbps = bound_gbps(episode.deployment, episode.draws()).sum()
        assert 0.97 * most_gbps <= sum(throughputs_gbps(episode)) <= most_gbps


@pytest.mark.parametrize("power_dbm", [-40.0, -10.0, 10.0, 40.0, 90.0])
@pytest.mark.parametrize("backhaul_ghz", [0.1, 6.0, 73.0])
def test_the_bound_is_the_best_split_of_the_band_at_any_snr(power_dbm, backhaul_ghz):
    keys = {"backhaul.mbs_power_dbm": power_dbm, "backhaul.bandwidth_ghz": backhaul_ghz}
    deployment = deployment_of(sized(2, 2, 150.0) | keys | {"channel.shadowing": "per-superframe"})
    draws = draws_of(deployment, 40)
    edge = np.geomspace(1e-12, 0.5, 2000)
    shares = np.array([[*edge, *(1 - edge)], [*(1 - edge), *edge]])
    carried_gbps = backhaul_ghz * shares * np.log2(1 + draws.backhaul_snr[..., None] / shares)
    access_gbps = np.log2(1 + draws.sinr.max(1).astype(float))[..., None]
    searched_gbps = np.minimum(carried_gbps, access_gbps).sum(1).max(-1)
    assert (searched_gbps * (1 - 1e-6) <= bound_gbps(deployment, draws)).all()
    assert (bound_gbps(deployment, draws) <= searched_gbps * 1.01).all()


def test_matched_serves_everyone_it_can_within_l_max_when_held_to_it():
    episode = episode_of("matched", {"backhaul.limit_all_schemes": True}, 5)
    for frame, states in zip(episode.superframes, episode.draws().states, strict=True):
        shares = [share for cell in frame.cell_shares.values() for share in cell.values()]
        assert max(shares) == 12 / 300
        assert frame.figures["served_ues"] == states.any(1).sum()
