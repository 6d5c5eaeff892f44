"""The physics of a backhaul of trees, against a worked example and a plain reference."""

from itertools import groupby, product

import numpy as np
import pytest
from support import STEADY, deployment_of, draws_of, episode_of, sized
from tree_references import Reference, linear, path_of, random_tree

import iabsim
from iabsim.iab.rules import NO_PARENT
from iabsim.iab.world.backhaul import configured_routes
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.links import Links
from iabsim.iab.world.rates import Allocation, Relayed, rates_of
from iabsim.radio.units import to_db

SBS_XY_M = [[80.0, 0.0], [160.0, 30.0], [0.0, 90.0], [70.0, 150.0]]
EXAMPLE = STEADY | {"topology.sbs": SBS_XY_M, "backhaul.routing": "fixed"}
EXAMPLE |= {"backhaul.parents": ["mbs", "sbs0", "mbs", "sbs2"]}
EXAMPLE |= {"topology.ues": [[x + 3, y + 4] for x, y in SBS_XY_M]}
SNR_DB = [38.4424, 17.8710, 37.4194, 17.2101]
WORKED = {
    "per-link": ([37.2752, 13.3373, 36.2521, 15.8714], [32.8910, 16.3908, 24.8036, 18.8727]),
    "shared": ([37.8197, 15.8769, 36.7967, 16.5498], [30.1528, 15.9330, 22.0030, 16.5879]),
}
RULES = [("out-of-band", "per-link"), ("out-of-band", "shared"), ("in-band", "per-link")]


def links_of(deployment):
    parents = np.array([configured_routes(deployment).parents])
    return Links(deployment.relaying, deployment.efficiency, deployment.mesh.bearings_rad, parents)


def rates_for(deployment, draws, cells, shares):
    ues = np.arange(len(cells))
    allocation = Allocation(0, ues, np.array(cells), np.array(shares), ues < 0)
    return rates_of(
        deployment, draws, allocation, Relayed(links_of(deployment), draws.mesh.snr_in(0), 0)
    )


@pytest.mark.parametrize("power", WORKED)
def test_the_worked_example(power):
    deployment = deployment_of(EXAMPLE | {"backhaul.power": power})
    links, snr = links_of(deployment), draws_of(deployment, 1).mesh.snr
    shares = np.array([[0.4, 0.5, 0.3, 0.5, 0]])
    noise = links.noise(snr, shares if power == "shared" else np.sign(shares))
    carried = links.carry(snr, shares, shares, noise)
    found = to_db(carried.snr[0, :4]), to_db(carried.sinr[0, :4]), carried.capacity_gbps[0, :4]
    np.testing.assert_allclose(found, [SNR_DB, *WORKED[power]], rtol=0, atol=5.1e-5)


def test_a_run_lists_the_worked_examples_links(tmp_path):
    """Under per-link power, the SINRs are the same whatever the shares."""
    keys = EXAMPLE | {"schemes": ["sl"], "evaluation.superframes": 1}
    rows = iabsim.run({}, keys, out=tmp_path / "run").table("links")
    assert [row["parent"] for row in rows] == EXAMPLE["backhaul.parents"]
    assert [row["snr_db"] for row in rows] == SNR_DB
    assert [row["sinr_db"] for row in rows] == WORKED["per-link"][0]
    for row in rows:
        gbps = 6 * row["share"] * np.log2(1 + linear(row["sinr_db"]) / row["share"])
        assert row["capacity_gbps"] == pytest.approx(gbps, rel=1e-4)


@pytest.mark.parametrize(
    ("rule", "mbs_serves", "interference"), list(product(RULES, [False, True], ["all", "busy"]))
)
def test_random_trees_carry_what_the_reference_does(rule, mbs_serves, interference):
    for seed in range(6):
        rng, sbs, ues = np.random.default_rng(seed), 7, 9
        keys, parents = random_tree(rng, sbs, wired=[2, 5][: seed % 3])
        keys |= {"backhaul.band": rule[0], "backhaul.power": rule[1]}
        keys |= {"access.mbs_serves": mbs_serves, "channel.interference": interference}
        deployment = deployment_of(sized(ues, sbs, seed=seed) | STEADY | keys)
        draws = draws_of(deployment, 1)
        cells = dict(enumerate(rng.integers(sbs + mbs_serves, size=ues).tolist()))
        shares = (rng.dirichlet(np.ones(ues)) * (np.arange(ues) > 0)).tolist()
        rates = rates_for(deployment, draws, list(cells.values()), shares)

        places = [complex(*xy) for xy in deployment.sbs_xy_m] + [0j]
        reference = Reference(places, parents, rates.carried.share[0].tolist(), *rule)
        assert min(map(reference.time_left, range(sbs + 1))) > -1e-9
        sending = set(cells.values()) if interference == "busy" else range(sbs + mbs_serves)
        for ue, cell in cells.items():
            if interference == "busy":
                stray = sum(draws.stray[0, ue, other] for other in sending if other != cell)
            else:
                stray = draws.snr[0, ue, cell] / draws.sinr[0, ue, cell] - 1
            place, load = complex(*deployment.ue_xy_m[ue]), list(cells.values()).count(cell)
            access_gbps = reference.access_gbps(place, cell, load, float(stray))
            gbps = min(access_gbps, reference.backhaul_gbps(ue, cells, shares, sending))
            assert rates.access_gbps[ue] == pytest.approx(access_gbps, rel=1e-5, abs=1e-9)
            assert rates.throughput_gbps[ue] == pytest.approx(gbps, rel=1e-5, abs=1e-9)
            assert (gbps > 0) == (shares[ue] > 0) or not path_of(parents, cell)


def test_an_mbs_that_serves_interferes_with_its_own_power_and_antenna():
    keys = STEADY | {"topology.sbs": [[100.0, 0.0]], "topology.ues": [[60.0, 0.0]]}
    deployment = deployment_of(keys | {"access.mbs_serves": True, "channel.interference": "busy"})
    isotropic = Reference([100, 0], {}, {}, *RULES[0]).at_ue(1, 60)
    gains_db = to_db(draws_of(deployment, 20_000).stray[:, 0, 1] / isotropic).round(2)
    levels_db, counts = np.unique(gains_db, return_counts=True)
    assert levels_db.tolist() == [-10, -5, 20, 25]
    chances = np.outer([330, 30], [310, 50]).ravel() / 360**2
    np.testing.assert_allclose(counts / 20_000, chances, rtol=0.2)


@pytest.mark.parametrize("band", ["out-of-band", "in-band"])
def test_a_blocked_link_takes_neither_its_parents_cell_nor_its_sibling_down(band):
    keys = EXAMPLE | {"backhaul.parents": ["mbs", "sbs0", "sbs0", "mbs"], "backhaul.band": band}
    blocked = {"backhaul.blockages": [{"between": ["sbs0", "sbs1"]}]}
    before, after = (
        rates_for(deployment, draws_of(deployment, 1), range(4), [0.25] * 4).throughput_gbps
        for deployment in map(
            deployment_of, [keys, keys | blocked | {"backhaul.blockage_loss_db": 80.0}]
        )
    )
    assert after[1] < before[1] / 100
    assert (after[[0, 2]] > before[[0, 2]] / 3).all()


def test_a_loop_and_a_path_past_max_hops_carry_nothing():
    deployment = deployment_of(sized(1, 7) | {"backhaul.routing": "best-snr"} | STEADY)
    parents = np.array([[7, 0, 1, 2, 3, 6, 5, NO_PARENT]])
    links = Links(deployment.relaying, deployment.efficiency, deployment.mesh.bearings_rad, parents)
    carried = links.serve(draws_of(deployment, 1).mesh.snr, links.sum_behind(np.full((1, 8), 0.1)))
    assert (carried.gbps_per_share[0, :7] > 0).tolist() == [True] * 4 + [False] * 3
    assert not carried.share[0, 4:].any()


OBSTRUCTED = sized(1, 150, 200.0) | {"backhaul.los_decay_m": 100.0}


def test_links_are_obstructed_by_their_length_and_shadowed_by_their_state():
    deployment = deployment_of(OBSTRUCTED)
    mesh, pairs = deployment.mesh, np.triu_indices(150, 1)
    places = deployment.sbs_xy_m @ [1, 1j]
    length_m, is_los = abs(places - places[:, None])[pairs], mesh.is_los[pairs]
    for low_m in (0, 100, 200):
        is_in = (low_m < length_m) & (length_m < low_m + 100)
        assert is_los[is_in].mean() == pytest.approx(
            np.exp(-length_m[is_in] / 100).mean(), abs=0.03
        )
    at_1_m_db = SNR_DB[1] + 20 * np.log10(np.hypot(80, 30))
    for state, exponent, sigma_db in ((is_los, 2, 4.2), (~is_los, 3.5, 7.9)):
        median_db = at_1_m_db - 10 * exponent * np.log10(length_m[state])
        shadowing_db = to_db(mesh.snr[pairs][state]) - median_db
        assert [shadowing_db.mean(), shadowing_db.std()] == pytest.approx([0, sigma_db], abs=0.3)


@pytest.mark.parametrize("shadowing", ["per-link", "per-superframe"])
def test_a_link_is_the_same_both_ways_but_for_the_mbss_power(shadowing):
    keys = OBSTRUCTED | {"topology.sbs": 6, "backhaul.blocked_fraction": 0.3}
    snr = draws_of(deployment_of(keys | {"channel.shadowing": shadowing}), 5).mesh.snr
    snr[..., -1] /= 10
    np.testing.assert_allclose(snr, snr.swapaxes(1, 2))


def test_links_stay_as_sbss_are_added():
    few, more = (deployment_of(OBSTRUCTED | {"topology.sbs": count}).mesh for count in (5, 9))
    np.testing.assert_allclose(more.snr[np.ix_(*[[*range(5), 9]] * 2)], few.snr)


def test_passing_blockage_has_its_share_of_the_time_its_mean_spell_and_its_loss():
    keys = {"backhaul.blocked_fraction": 0.2, "backhaul.blocked_ms": 1500.0}
    deployment = deployment_of(sized(1, 9) | keys | {"backhaul.blockage_loss_db": 20.0})
    mesh = draws_of(deployment, 4000).mesh
    by_link = mesh.is_blocked[:, *np.triu_indices(10, 1)].T
    spells = [len(list(run)) for link in by_link.tolist() for is_on, run in groupby(link) if is_on]
    assert by_link.mean() == pytest.approx(0.2, abs=0.015)
    assert np.mean(spells) == pytest.approx(15, rel=0.08)
    np.testing.assert_allclose(mesh.snr, deployment.mesh.snr / np.where(mesh.is_blocked, 100, 1))


def test_a_scripted_blockage_holds_its_link_and_its_superframes_across_stretches():
    script = [{"between": ["sbs1", "mbs"], "start_superframe": 2, "superframes": 3}]
    script.append({"between": ["sbs0", "sbs2"], "start_superframe": 6})
    channel = ChannelDraws(deployment_of(sized(1, 3) | {"backhaul.blockages": script}), 0, 8)
    is_blocked = np.concatenate([channel.take(count).mesh.is_blocked for count in (3, 5)])
    expected = [[2, 1, 3], [3, 1, 3], [4, 1, 3], [6, 0, 2], [7, 0, 2]]
    assert np.argwhere(np.triu(is_blocked)).tolist() == expected


@pytest.mark.parametrize("scheme", ["maddqn", "hl", "sl", "da", "matched", "joint"])
def test_with_a_vanishing_obstacle_the_tree_is_the_papers_star(scheme):
    keys = sized(9, 5, 150.0) | {"backhaul.bandwidth_ghz": 1.0}
    star, tree = (episode_of(scheme, keys | k, 6) for k in ({}, {"backhaul.los_decay_m": 1e15}))
    assert not tree.deployment.is_star
    for one, other in zip(star.superframes, tree.superframes, strict=True):
        assert other.ue_gbps == pytest.approx(one.ue_gbps, rel=1e-6)


def test_a_count_of_wired_sbss_goes_to_the_far_clusters():
    places = [[10.0, 0.0], [150.0, 0.0], [160.0, 0.0], [170.0, 0.0], [0.0, -180.0]]
    assert deployment_of({"topology.sbs": places, "topology.wired": 2}).relaying.donors == (2, 4, 5)


def test_every_episodes_topology_has_its_donors_where_the_nodes_were_told():
    keys = sized(2, 8) | {"training.topology": "per-episode"}
    usual = deployment_of(keys | {"topology.wired": 2}, "training")
    for episode in range(4):
        variant = usual.in_episode(episode)
        assert variant.relaying == usual.relaying
        drawn_xy_m = Deployment(deployment_of(keys).scenario, "training", variant=episode).sbs_xy_m
        listed = deployment_of({"topology.sbs": drawn_xy_m.tolist(), "topology.wired": 2})
        assert sorted(variant.sbs_xy_m.tolist()) == sorted(drawn_xy_m.tolist())
        wired = [sorted(d.stations.xy_m[d.relaying.is_donor()].tolist()) for d in (variant, listed)]
        assert wired[0] == wired[1]
