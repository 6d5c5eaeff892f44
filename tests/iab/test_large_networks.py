"""The shortcuts that large networks take, each against the plain way."""

import numpy as np
import pytest
from support import deployment_of, network_of, sized

from iabsim.iab.world import bound, planning
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.stations import spread_out

GRID_M = 50.0 * np.indices((9, 9)).reshape(2, -1).T - 200  # full of ties


@pytest.mark.parametrize("xy_m", [GRID_M, np.random.default_rng(1).uniform(-500, 500, (150, 2))])
def test_each_wired_sbs_is_the_one_that_shortens_the_distances_most(xy_m):
    apart_m, nearest_m = np.linalg.norm(xy_m[:, None] - xy_m, axis=2), np.hypot(*xy_m.T)
    picked = spread_out(xy_m, 40)
    assert len(set(picked)) == 40
    for sbs in picked:
        totals_m = np.minimum(apart_m, nearest_m).sum(1)
        assert totals_m[sbs] == pytest.approx(totals_m.min(), abs=1e-6)
        nearest_m = np.minimum(nearest_m, apart_m[sbs])


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"topology.wired": 3},
        {"topology.wired": 1, "backhaul.band": "in-band"},
        {"channel.max_efficiency": 5.5},
        {"access.bandwidth_ghz": 0.02},  # so that most cells get all that they can use
    ],
)
def test_the_bound_is_the_same_with_children_taken_together(monkeypatch, more):
    deployment = deployment_of(sized(40, 60, 400.0, 3) | more)
    draws = ChannelDraws(deployment, 0, 3).take(3)
    one_by_one_gbps = bound.bound_gbps(deployment, draws)
    monkeypatch.setattr(bound, "FIRST_CHILDREN_APART", 2)
    assert bound.bound_gbps(deployment, draws) == pytest.approx(one_by_one_gbps, rel=1e-9)


def test_planning_a_few_ues_at_a_time_changes_nothing(monkeypatch):
    keys = sized(25, 10, 300.0, 2) | {"mobility.model": "waypoint", "channel.blockage": "markov"}
    keys |= {"control.outages": [{"node": "ue17", "start_superframe": 3, "superframes": 2}]}
    figures = []
    for links_at_once in (10**9, 6000):
        monkeypatch.setattr(planning, "CHUNK_LINKS", links_at_once)
        planned = network_of(keys).planning
        figures.append((planned.heard_links, planned.link_changes))
    assert figures[0] == pytest.approx(figures[1], rel=1e-12)
