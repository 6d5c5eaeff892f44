"""The routing in which the MBS picks every parent."""

from itertools import product

import numpy as np
import pytest
from faults import tree_checks
from multihop.routed import DIAMOND, blocked, down, excuse, routed, signaling, tree, unserved
from support import FRAGILE, deployment_of, dropping, episode_of, network_of, sized

from iabsim.iab.routing.moves import Moves, PresentTree
from iabsim.iab.routing.planner import LEAST_GAIN, Planner
from iabsim.iab.world.links import Links

LOPSIDED = DIAMOND | {"sbs1 sbs2": 0}
MOVE = blocked("sbs0 sbs2")
OBSTRUCTED = {"backhaul.los_decay_m": 100.0, "backhaul.routing": "central"}


def test_every_sbs_reports_and_is_told_its_place():
    episode = routed({"mbs sbs0": 30, "sbs0 sbs1": 20}, "central", 9)
    assert {now: sorted(lines) for now, lines in signaling(episode, -2).items()} == {
        -2: [
            "mbs>sbs0 route-command 2 [1]",
            "mbs>sbs1 route-command 0 []",
            "sbs0>mbs link-report True [1, 2] [20, 30] [180, 180]",
            "sbs1>mbs link-report True [0] [20] [0]",
        ]
    }


def test_a_failed_link_is_reported_and_only_those_concerned_are_told():
    episode = routed(LOPSIDED, "central", 9, MOVE)
    assert {now: sorted(lines) for now, lines in signaling(episode).items()} == {
        3: [
            "mbs>sbs0 route-command 4 []",
            "mbs>sbs1 route-command 4 [2]",
            "mbs>sbs2 route-command 1 [3]",
            "sbs0>mbs link-report False [2] [-128] [180]",
            "sbs2>mbs link-report False [0] [-128] [0]",
        ]
    }
    assert unserved(episode) == [3]


def moving_without(*victims):
    return dropping(lambda: routed(LOPSIDED, "central", 12, MOVE | FRAGILE), *victims)


def test_a_lost_link_report_is_followed_by_a_whole_one():
    episode = moving_without((3, "sbs2", "mbs", "link-report"))
    assert "sbs2>mbs link-report True [1, 3] [0, 12] [45, 315]" in signaling(episode)[4]
    assert unserved(episode) == [3, 4]


def test_a_lost_command_is_sent_again_and_meanwhile_the_link_carries_nothing():
    episode = moving_without((3, "mbs", "sbs1", "route-command"))
    assert signaling(episode)[4] == ["mbs>sbs1 route-command 4 [2]"]
    assert unserved(episode) == [3, 4]
    assert excuse(episode, 4, 3).endswith("the link from sbs1 to sbs2 is unknown to sbs1")


def test_a_lost_load_report_waits_for_the_next():
    episode = moving_without((9, "sbs2", "mbs", "load-report"))
    assert (max(signaling(episode)), unserved(episode)) == (9, [3])


def test_nothing_is_sent_to_an_sbs_that_is_down():
    episode = routed(DIAMOND, "central", 9, down("sbs0"))
    assert list(signaling(episode)) == [3]
    assert not [line for line in signaling(episode)[3] if ">sbs0" in line]
    assert episode.superframes[-1].relays.believed_parents == (-1, 4, 1, 2, -1)


def test_a_weak_link_that_makes_room_for_an_sbs_with_no_path_is_used_at_once():
    links = {"mbs sbs0": 30, "sbs0 sbs1": 30, "mbs sbs1": 0, "sbs1 sbs2": 20}
    keys = blocked("mbs sbs1", at=0, superframes=3) | {"backhaul.max_hops": 2}
    episode = routed(links, "central", 5, keys)
    assert (tree(episode, 3), tree(episode, 4)) == ("mbs sbs0 -", "mbs mbs sbs1")


def test_an_sbs_that_is_in_no_other_report_still_gets_a_path():
    """Each of the others has 32 neighbours that are stronger than sbs0."""
    links = {f"sbs{one} sbs{other}": 20 for one in range(1, 35) for other in range(one + 1, 35)}
    links |= {f"mbs sbs{sbs}": 30 for sbs in range(1, 35)} | {"sbs0 sbs7": 5}
    assert tree(routed(links, "central", 1)).split()[0] == "sbs7"


def test_plans_for_twenty_give_every_sbs_a_path_and_on_average_beat_widest_path():
    def mean_log_rate(routing, seed):
        keys = sized(30, 20, 200.0, seed) | OBSTRUCTED | {"backhaul.routing": routing}
        episode = episode_of("sl", keys, 40)
        tree_checks.check_healing(episode, episode.draws(), 2)
        return np.log(np.mean([frame.ue_gbps for frame in episode.superframes[10:]], 0)).mean()

    gains = [mean_log_rate("central", n) - mean_log_rate("widest-path", n) for n in range(1, 6)]
    assert np.mean(gains) > 0.1


def searched(seed, sbs=4):
    """The planner's worth of the tree that it starts from, of its own, and of the best of all."""
    keys = sized(2 * sbs, sbs, 200.0, seed) | OBSTRUCTED
    mesh, planner = deployment_of(keys).mesh, Planner(network_of(keys))
    for one in range(sbs):
        heard = np.flatnonzero(mesh.snr[one] >= 10**-0.6)
        snr_db = 10 * np.log10(mesh.snr[one, heard])
        planner.note_links(one, True, heard.tolist(), snr_db, mesh.bearings_rad[one, heard])
    start = planner._grown(np.full(sbs + 1, -1))
    planned = planner.plan()
    options = [
        np.flatnonzero(mesh.snr[one] >= 10**-0.6) if planned[one] >= 0 else [-1]
        for one in range(sbs)
    ]
    every = np.array([[*parents, -1] for parents in product(*options)])
    worths = worths_of(planner, np.array([start, planned, *every]))
    return *worths[:2], worths[2:].max()


def worths_of(planner, trees):
    """With each tree's interference worked out in full."""
    links = Links(planner._relaying, planner._efficiency, planner._bearings_rad, trees)
    return planner._worths(links)


def test_the_search_beats_its_start_and_seldom_misses_the_best_of_all_trees():
    start, planned, best = np.transpose([searched(seed) for seed in range(1, 31)])
    assert (planned >= start).all() and (planned > start + 1).any()
    assert (best >= planned - 1e-9).all()
    assert (best - planned <= LEAST_GAIN).mean() >= 0.9


@pytest.mark.parametrize("more", [{}, {"backhaul.power": "shared"}, {"backhaul.band": "in-band"}])
def test_a_move_is_worth_what_its_whole_tree_is(more):
    keys = sized(20, 12, 200.0, 4) | OBSTRUCTED | {"topology.wired": 1} | more
    mesh, planner = deployment_of(keys).mesh, Planner(network_of(keys))
    for one in range(12):
        heard = np.flatnonzero(mesh.snr[one])
        snr_db = 10 * np.log10(mesh.snr[one, heard])
        planner.note_links(one, True, heard.tolist(), snr_db, mesh.bearings_rad[one, heard])
    planner.plan()
    network = planner._relaying, planner._efficiency, planner._bearings_rad
    present, rng = PresentTree(*network, planner._snr, planner._parents), np.random.default_rng(0)
    fed = np.flatnonzero(present.parents >= 0)
    for _ in range(10):
        movers = rng.choice(fed, 30)
        new_parents = (movers + rng.integers(1, 13, 30)) % 13
        trees = np.tile(present.parents, (30, 1))
        trees[range(30), movers] = new_parents
        moves = Moves(present, movers, new_parents)
        worths = planner._worths(moves)
        assert worths == pytest.approx(worths_of(planner, trees), rel=1e-10)
        present.move(moves, rng.choice(np.flatnonzero(np.isfinite(worths))))
