"""The routings in which each SBS picks its parent.

A beacon's fields are its path, its feed's SNR, the weakest SNR, its fewest hops and the hops below.
"""

import pytest
from faults import tree_checks
from multihop.routed import DIAMOND, blocked, down, excuse, routed, signaling, tree, unserved
from support import FRAGILE, dropping, episode_of

RULES = ["best-snr", "wired-first", "widest-path"]
CHAIN = {"mbs sbs0": 30, "sbs0 sbs1": 20}
# When its feed fails, the only other way up from sbs0 is through its own child.
TRIANGLE = {"mbs sbs0": 20, "sbs0 sbs1": 20, "mbs sbs1": 8}
MOVE = blocked("sbs0 sbs2")
REFRESH = {"routing.refresh_ms": 1000.0}  # in superframe 10
NO_REFRESH = {"routing.refresh_ms": 1e9}


def test_a_tree_forms_hop_by_hop_and_is_then_silent_until_the_refresh():
    episode = routed(CHAIN, "widest-path", 12, REFRESH)
    first = episode.setup[0].number
    said = signaling(episode, first)
    assert sorted(said.pop(10)) == [
        "mbs>all beacon [] 127 127 0 0",
        "sbs0>all beacon [2] 30 30 1 1",
        "sbs1>all beacon [0, 2] 20 20 2 0",
    ]
    assert said == {
        first: ["mbs>all beacon [] 127 127 0 0"],
        first + 1: [
            "sbs0>mbs join-request 0",
            "mbs>sbs0 join-answer True",
            "sbs0>all beacon [2] 30 30 1 0",
        ],
        first + 2: [
            "sbs1>sbs0 join-request 0",
            "sbs0>sbs1 join-answer True",
            "sbs1>all beacon [0, 2] 20 20 2 0",
        ],
        first + 3: ["sbs0>all beacon [2] 30 30 1 1"],
    }


def test_a_change_of_parent_takes_the_subtree_along():
    episode = routed(DIAMOND, "widest-path", 8, MOVE)
    said = signaling(episode)
    assert said.pop(3) == [
        "sbs2>sbs1 join-request 1",
        "sbs1>sbs2 join-answer True",
        "sbs2>all beacon [1, 4] 15 15 2 1",
    ]
    assert sorted(said.pop(4)) == [
        "sbs0>all beacon [4] 30 30 1 0",
        "sbs1>all beacon [4] 25 25 1 2",
        "sbs3>all beacon [2, 1, 4] 12 12 3 0",
    ]
    assert not said
    assert (tree(episode, 3), tree(episode, 4)) == ("mbs mbs sbs0 sbs2", "mbs mbs sbs1 sbs2")
    assert [frame.figures["route_changes"] for frame in episode.superframes] == [0] * 4 + [
        1,
        0,
        0,
        0,
    ]
    assert episode.superframes[4].relays.believed_parents == (4, 4, 1, 2, -1)


def test_a_failure_notice_sends_the_child_away_and_the_relay_follows_it():
    episode = routed(TRIANGLE, "best-snr", 9, blocked("mbs sbs0"))
    assert {now: sorted(lines) for now, lines in signaling(episode).items()} == {
        3: ["sbs0>all no-path False"],
        4: [
            "mbs>sbs1 join-answer True",
            "sbs0>all no-path True",
            "sbs1>all beacon [2] 8 8 1 0",
            "sbs1>mbs join-request 0",
        ],
        5: [
            "sbs0>all beacon [1, 2] 20 8 2 0",
            "sbs0>sbs1 join-request 0",
            "sbs1>sbs0 join-answer True",
        ],
        6: ["sbs1>all beacon [2] 8 8 1 1"],
    }
    assert unserved(episode) == [3, 4, 5]


def test_an_sbs_with_no_path_asks_ever_less_often():
    episode = routed(CHAIN, "best-snr", 45, blocked("sbs0 sbs1") | REFRESH)
    asking = [now for now, lines in signaling(episode).items() if "sbs1>all no-path True" in lines]
    assert asking == [4, 6, 10, 18, 28, 38]


# Lost messages


def moving_without(*victims):
    return dropping(lambda: routed(DIAMOND, "widest-path", 13, MOVE | FRAGILE | REFRESH), *victims)


@pytest.mark.parametrize(
    "victim", [(3, "sbs2", "sbs1", "join-request"), (3, "sbs1", "sbs2", "join-answer")]
)
def test_a_lost_request_or_answer_costs_one_superframe(victim):
    episode = moving_without(victim)
    assert signaling(episode)[3][-1] == "sbs2>all no-path False"
    assert "sbs2>sbs1 join-request 1" in signaling(episode)[4]
    assert (tree(episode, 4), tree(episode, 5)) == ("mbs mbs - sbs2", "mbs mbs sbs1 -")
    assert unserved(episode) == [3, 4, 5]  # and its child, which heard no-path, one more


def test_an_old_parent_that_misses_the_beacon_keeps_the_child_until_the_refresh():
    episode = moving_without((3, "sbs2", "sbs0", "beacon"))
    assert [2 in frame.relays.children[0] for frame in episode.superframes] == [True] * 11 + [
        False
    ] * 2
    assert unserved(episode) == [3]


def test_an_mbs_that_misses_the_beacon_believes_the_old_tree_for_one_more_superframe():
    episode = moving_without((3, "sbs2", "mbs", "beacon"))
    assert [frame.relays.believed_parents[2] for frame in episode.superframes] == [0] * 5 + [1] * 8
    assert all(episode.superframes[5].ue_gbps)


def test_a_child_that_misses_the_beacon_is_served_all_the_same():
    episode = moving_without((3, "sbs2", "sbs3", "beacon"))
    assert "sbs3>all beacon [2, 1, 4] 12 12 3 0" in signaling(episode)[11]
    assert unserved(episode) == [3]


def test_a_lost_failure_notice_costs_one_superframe():
    keys = blocked("mbs sbs0") | FRAGILE
    episode = dropping(
        lambda: routed(TRIANGLE, "best-snr", 9, keys), (3, "sbs0", "sbs1", "no-path")
    )
    assert unserved(episode) == [3, 4, 5, 6]


def test_a_parent_whose_answer_was_lost_does_not_keep_a_child_that_never_came():
    """The better link is clear in superframe 3 alone."""
    links = {"mbs sbs0": 30, "mbs sbs1": 25, "sbs0 sbs2": 10, "sbs1 sbs2": 15}
    keys = blocked("sbs1 sbs2", at=0, superframes=3) | FRAGILE | REFRESH
    keys["backhaul.blockages"] += blocked("sbs1 sbs2", at=4)["backhaul.blockages"]
    episode = dropping(
        lambda: routed(links, "best-snr", 13, keys), (3, "sbs1", "sbs2", "join-answer")
    )
    assert 2 in episode.superframes[4].relays.children[1]
    assert (tree(episode), episode.superframes[-1].relays.children[1]) == ("mbs mbs sbs0", set())


# The rules

# sbs2 hears the MBS weakly, sbs0 strongly though sbs0's feed is poor, and sbs1 fairly.
CHOICE = {"mbs sbs0": 10, "mbs sbs1": 30, "sbs0 sbs2": 9.5, "sbs1 sbs2": 9}


@pytest.mark.parametrize(
    ("rule", "links", "parent"),
    [
        ("best-snr", {"mbs sbs2": 6}, "sbs0"),
        ("best-snr", {"mbs sbs2": 10}, "mbs"),
        ("wired-first", {"mbs sbs2": 6}, "mbs"),
        ("wired-first", {"mbs sbs2": 4}, "sbs0"),
        ("widest-path", {"mbs sbs2": 4, "mbs sbs0": 8}, "sbs1"),
        ("widest-path", {"mbs sbs2": 4, "mbs sbs0": 20}, "sbs0"),
        ("widest-path", {"mbs sbs2": 4, "mbs sbs0": 8, "sbs1 sbs2": 4}, "sbs0"),
    ],
)
def test_each_rule_picks_its_parent(rule, links, parent):
    assert tree(routed(CHOICE | links, rule, 1)).split()[2] == parent


def test_of_paths_that_are_equally_wide_the_shorter_is_taken():
    links = {"mbs sbs0": 10, "sbs0 sbs1": 30, "sbs0 sbs2": 15, "sbs1 sbs2": 40}
    assert tree(routed(links, "widest-path", 1)) == "mbs sbs0 sbs0"
    assert tree(routed(links, "best-snr", 1)) == "mbs sbs0 sbs1"


def test_a_wired_sbs_is_a_donor_and_takes_no_parent():
    links = {"mbs sbs0": 40, "sbs0 sbs1": 7, "mbs sbs1": 6, "mbs sbs2": 30, "sbs1 sbs2": 20}
    assert tree(routed(links, "wired-first", 1, {"topology.wired": [0]})) == "- sbs0 mbs"


@pytest.mark.parametrize(("loss_db", "parent"), [(7.0, "sbs0"), (9.0, "sbs1")])
@pytest.mark.parametrize("rule", RULES)
def test_a_parent_must_be_better_by_the_hysteresis(rule, loss_db, parent):
    """The present link falls from 20 dB, and the other has 15."""
    episode = routed(DIAMOND, rule, 8, blocked("sbs0 sbs2", loss_db=loss_db))
    assert tree(episode).split()[2] == parent


def test_a_change_within_the_hysteresis_sends_nothing():
    assert not signaling(routed(DIAMOND, "widest-path", 8, blocked("sbs0 sbs2", loss_db=2.0)))


@pytest.mark.parametrize("routing", ["best-snr", "central"])
@pytest.mark.parametrize(("lasts", "moves_in"), [(3, []), (4, [7])])
def test_failure_ms_rides_out_a_shorter_blockage(routing, lasts, moves_in):
    keys = blocked("sbs0 sbs2", superframes=lasts) | {"routing.failure_ms": 400.0}
    episode = routed(DIAMOND | {"sbs1 sbs2": 0}, routing, 8, keys)
    assert [
        frame.number for frame in episode.superframes if frame.figures["route_changes"]
    ] == moves_in


# Hop limits


@pytest.mark.parametrize("rule", RULES)
def test_a_relay_moves_up_to_make_room_for_one_that_depends_on_it(rule):
    links = {"mbs sbs0": 30, "sbs0 sbs1": 30, "mbs sbs1": 0, "sbs1 sbs2": 20}
    assert tree(routed(links, rule, 1, {"backhaul.max_hops": 3})) == "mbs sbs0 sbs1"
    assert tree(routed(links, rule, 1, {"backhaul.max_hops": 2})) == "mbs mbs sbs1"


@pytest.mark.parametrize("rule", RULES)
def test_a_relay_whose_only_short_path_is_through_its_own_child_gets_it(rule):
    """sbs2 is three hops deep, with sbs3 below it. Once sbs4 and sbs5 can hang below it too, it
    needs sbs3's weak link to the MBS."""
    links = {"mbs sbs0": 30, "sbs0 sbs1": 30, "sbs1 sbs2": 30, "sbs2 sbs3": 30, "mbs sbs3": 0}
    links |= {"sbs2 sbs4": 20, "sbs4 sbs5": 20}
    keys = blocked("mbs sbs3", "sbs2 sbs4", at=0, superframes=3) | NO_REFRESH
    episode = routed(links, rule, 40, keys)
    assert tree(episode, 0) == "mbs sbs0 sbs1 sbs2 - -"
    assert tree(episode).split()[2:] == ["sbs3", "mbs", "sbs2", "sbs4"]
    assert max(signaling(episode)) < 25


def test_a_station_that_adopts_one_too_many_says_so_at_once():
    links = {"mbs sbs0": 30, "sbs0 sbs1": 30, "mbs sbs1": 0, "sbs1 sbs2": 20, "mbs sbs2": 25}
    episode = routed(links, "best-snr", 7, blocked("mbs sbs2") | {"backhaul.max_hops": 2})
    assert "sbs1>all beacon [0, 3] 30 30 1 1" in signaling(episode)[3]
    assert (unserved(episode), tree(episode)) == ([3, 4], "mbs mbs sbs1")


def test_an_sbs_past_max_hops_stays_without_a_parent():
    episode = routed(CHAIN, "best-snr", 1, {"backhaul.max_hops": 1})
    assert excuse(episode, 0, 1).endswith("has no path to a donor: sbs1 has found no parent")


@pytest.mark.parametrize("max_hops", [2, 3, 4])
@pytest.mark.parametrize("rule", RULES)
def test_a_sparse_network_of_twenty_settles(rule, max_hops):
    keys = {"topology.sbs": 20, "topology.ues": 1, "seed": max_hops, "backhaul.los_decay_m": 100.0}
    keys |= {"backhaul.routing": rule, "backhaul.max_hops": max_hops, "routing.min_snr_db": 15.0}
    episode = episode_of("sl", keys | NO_REFRESH | {"routing.hysteresis_db": 0.0}, 30)
    tree_checks.check_healing(episode, episode.draws(), 15)


# Stations that fail and return


@pytest.mark.parametrize("routing", [*RULES, "central"])
@pytest.mark.parametrize("failure_ms", [100.0, 1000.0])
@pytest.mark.parametrize("node", ["mbs", "sbs0", "sbs2"])
def test_a_station_that_returns_needs_no_refresh(routing, failure_ms, node):
    keys = down(node, superframes=2) | NO_REFRESH | {"routing.failure_ms": failure_ms}
    episode = routed(DIAMOND, routing, 16, keys)
    assert max(unserved(episode)) <= 8
    tree_checks.check_healing(episode, episode.draws(), 3)


def test_the_mbs_answers_an_sbs_that_it_hears_less_well_than_it_is_heard():
    keys = down("sbs0", superframes=2) | FRAGILE | NO_REFRESH
    episode = dropping(
        lambda: routed({"mbs sbs0": 0}, "best-snr", 12, keys), (5, "mbs", "sbs0", "beacon")
    )
    assert unserved(episode) == [3, 4, 5, 6, 7, 8]


def test_the_mbs_learns_that_no_sbs_has_a_path():
    assert routed({"mbs sbs0": -20}, "best-snr", 1).superframes[0].relays.believed_parents == (
        -1,
        -1,
    )


# What a dark UE is told


def test_a_dark_ue_names_the_blocked_link_two_hops_above_it():
    episode = routed(CHAIN, "best-snr", 8, blocked("mbs sbs0"))
    for now in (4, 7):  # before and after its cell has left sbs0
        assert excuse(episode, now, 1) == (
            "its cell, sbs1, has no path to a donor: the link from mbs to sbs0 is blocked"
        )


@pytest.mark.parametrize("routing", ["fixed", "widest-path", "central"])
def test_a_dark_ue_names_the_relay_that_is_down(routing):
    keys = down("sbs0") | ({"backhaul.parents": ["mbs", "sbs0"]} if routing == "fixed" else {})
    episode = routed(CHAIN, routing, 8, keys)
    for now in (3, 7):
        assert excuse(episode, now, 1).endswith("from sbs0 to sbs1 is broken, as sbs0 is down")
