"""What a routing of one's own may commit to, and what the world makes of it."""

import numpy as np
import pytest
from multihop.routed import DIAMOND, excuse, routed

from iabsim.errors import UsageError
from iabsim.iab import Routing, SbsChooses

MBS = 4


def doing(act):
    class Once(Routing):
        prelude_superframes = 1

        def phases(self):
            return []

        def station(self, station):
            act(station)
            yield from ()

    return Once


def holding(parents, unheld=()):
    def act(station):
        if not station.is_mbs:
            station.attach(parents[station.index])
        children = [sbs for sbs, parent in enumerate(parents) if parent == station.index]
        station.adopt(set(children) - set(unheld))

    return doing(act)


@pytest.mark.parametrize(
    ("index", "act", "complaint"),
    [
        (0, lambda s: s.attach(0), "sbs0 committed to a link with 0. Give another"),
        (0, lambda s: s.attach(5), "link with 5.*from 0 to 4"),
        (0, lambda s: s.attach(-2), "link with -2"),
        (0, lambda s: s.attach("mbs"), "link with 'mbs'"),
        (0, lambda s: s.attach(None), "link with None"),
        (MBS, lambda s: s.attach(0), "mbs took a parent, but it has fibre"),
        (1, lambda s: s.adopt([0, 1]), "sbs1 committed to a link with 1"),
        (1, lambda s: s.adopt([0.5]), "link with 0.5"),
        (1, lambda s: s.adopt(0), "sbs1 adopted 0. Give a list"),
        (0, lambda s: s.publish([MBS] * 5, [0] * 5), "sbs0 published routes. Only the MBS"),
        (MBS, lambda s: s.publish([MBS] * 4, [0] * 4), "each of the 5 stations"),
        (MBS, lambda s: s.publish([5] * 5, [0] * 5), "a parent or NO_PARENT"),
        (MBS, lambda s: s.publish([None] * 5, [0] * 5), "a parent or NO_PARENT"),
        (MBS, lambda s: s.publish([MBS] * 5, [np.nan] * 5), "an SNR in dB"),
        (0, lambda s: s.until_news(), "no phases"),
    ],
)
def test_misuse_is_refused_by_name(index, act, complaint):
    with pytest.raises(UsageError, match=complaint):
        routed(DIAMOND, doing(lambda station: station.index == index and act(station)), 1)


def test_choose_must_return_a_candidate():
    class ByNumber(SbsChooses):
        def choose(self, station, candidates):
            return candidates[0].station

    with pytest.raises(UsageError, match=r"ByNumber\.choose returned 4\. Return one of"):
        routed(DIAMOND, ByNumber, 1)


@pytest.mark.parametrize(
    ("parents", "unheld", "keys", "why"),
    [
        ([MBS, MBS, 3, 2], (), {}, "its parents run in a circle through sbs3"),
        ([MBS, MBS, 0, 2], [2], {}, "the link from sbs0 to sbs2 is unknown to sbs0"),
        ([MBS, MBS, -1, 2], (), {}, "sbs2 has found no parent"),
        ([MBS, MBS, 0, 2], (), {"backhaul.max_hops": 2}, "mbs is 3 hops away, more than max_hops"),
    ],
)
def test_a_path_that_is_not_whole_carries_nothing(parents, unheld, keys, why):
    episode = routed(DIAMOND, holding(parents, unheld), 1, keys)
    assert all(episode.superframes[0].ue_gbps[:2])
    assert excuse(episode, 0, 3) == f"its cell, sbs3, has no path to a donor: {why}"


def test_a_station_measures_its_own_links():
    heard = {}
    routed(DIAMOND, doing(lambda s: heard.setdefault(s.name, s.snr_db())), 1)
    assert heard["sbs2"] == pytest.approx([20, 15, -np.inf, 12, -60])
    assert heard["mbs"] == pytest.approx([20, 15, -70, -70, -np.inf])
