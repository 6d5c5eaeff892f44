"""In a large network, only each UE's nearest cells are drawn."""

import numpy as np
import pytest
from support import deployment_of, draws_of, episode_of, sized

import iabsim
from iabsim.iab.world import near_cells
from iabsim.iab.world.bound import bound_gbps
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.draws import OUTAGE
from iabsim.iab.world.meters import Meters, Weak

CUT_OFF_M = 30 * (5.2 + np.log(200))  # where exp(5.2 - d / 30) is 0.5%
WIDE = sized(14, 40, radius_m=600.0)
DRIVING = {"mobility.model": "waypoint", "mobility.speed_m_s": 150.0, "channel.blockage": "markov"}
FAILING = {"control.outages": [{"node": "sbs3", "start_superframe": 4, "superframes": 9}]}
DONORS = {"topology.wired": 3, "access.mbs_serves": True}


@pytest.fixture
def any_saving_counts(monkeypatch):
    monkeypatch.setattr(near_cells, "LEAST_SPARED_LINKS", 1)


def lengths_m(deployment, draws):
    cell_xy_m = deployment.stations.xy_m[deployment.cells]
    return np.linalg.norm(draws.ue_xy_m[:, :, None] - cell_xy_m, axis=-1)


def is_drawn(draws):
    return draws.by_cell(np.ones(draws.states.shape, bool))


@pytest.mark.parametrize(
    ("keys", "spares"),
    [
        (sized(30, 20, 2000.0), False),
        (sized(300, 200, 100.0), False),
        (sized(300, 200, 632.0), True),
        (sized(300, 200, 632.0) | {"channel.model": "umi"}, False),
        (sized(300, 200, 632.0) | {"channel.blockage": "off"}, False),
    ],
)
def test_links_are_left_out_only_where_many_are_surely_in_outage(keys, spares):
    draws = draws_of(deployment := deployment_of(keys), 1)
    assert is_drawn(draws).all() != spares
    assert is_drawn(draws)[lengths_m(deployment, draws) < CUT_OFF_M].all()


@pytest.mark.parametrize("more", [{}, DONORS, FAILING], ids=["star", "donors", "outage"])
def test_a_drawn_link_is_what_it_would_be_among_all(more, monkeypatch):
    keys = WIDE | more | {"channel.blockage": "static"}
    whole = draws_of(deployment_of(keys), 6)
    monkeypatch.setattr(near_cells, "LEAST_SPARED_LINKS", 1)
    drawn = is_drawn(near := draws_of(deployment_of(keys), 6))
    assert drawn.mean() < 0.6 and (whole.states != OUTAGE).sum() > 100
    assert (near.spread().states == whole.states * drawn).all()
    assert near.spread().snr == pytest.approx(whole.snr * drawn)


@pytest.mark.usefixtures("any_saving_counts")
def test_the_drawn_cells_follow_a_ue_whatever_the_stretches():
    deployment = deployment_of(WIDE | DRIVING | DONORS)
    draws, pieces = draws_of(deployment, 60), ChannelDraws(deployment, 0, 60)
    drawn, apart_m = is_drawn(draws), lengths_m(deployment, draws)[..., :-1]
    assert drawn[..., -1].all() and (drawn.sum(-1) == draws.states.shape[-1]).all()
    farthest_drawn_m = np.where(drawn[..., :-1], apart_m, 0).max(-1)
    nearest_left_m = np.where(drawn[..., :-1], np.inf, apart_m).min(-1)
    assert (farthest_drawn_m < nearest_left_m + 2 * near_cells.LOOK_AGAIN_M).all()
    is_new = draws.columns[1:] != draws.columns[:-1]
    assert is_new.sum() > 50 and (draws.states[1:][is_new] == OUTAGE).all()
    sinr = np.concatenate([pieces.take(count).spread().sinr for count in (1, 20, 39)])
    assert (sinr == draws.spread().sinr).all()
    assert bound_gbps(deployment, draws) == pytest.approx(bound_gbps(deployment, draws.spread()))


@pytest.mark.usefixtures("any_saving_counts")
@pytest.mark.parametrize(
    ("scheme", "more"),
    [
        ("a3", {"scheme.a3.time_to_trigger_ms": 200, "scheme.a3.t310_ms": 300}),
        ("a3", DONORS | {"channel.interference": "busy", "scheme.a3.filter_k": 0}),
        ("maddqn", FAILING | {"backhaul.max_blocks_per_ue": 2}),
        ("maddqn-plus", {}),
        ("hl", {"channel.interference": "busy"}),
        ("da", {"backhaul.band": "in-band", "topology.wired": 3}),
    ],
)
def test_a_scheme_cannot_tell_slots_from_a_column_for_every_cell(scheme, more, monkeypatch):
    def played():
        frames = episode_of(scheme, WIDE | DRIVING | more, 40).superframes
        reasons = [[note.reason for note in frame.notes] for frame in frames]
        sent = [[one.payload for one in frame.transmissions] for frame in frames]
        return np.array([frame.ue_gbps for frame in frames]), reasons, sent

    gbps, *rest = played()
    take = ChannelDraws.take
    monkeypatch.setattr(ChannelDraws, "take", lambda self, count: take(self, count).spread())
    spread_gbps, *spread_rest = played()
    assert gbps.any() and gbps == pytest.approx(spread_gbps, rel=1e-5)
    assert rest == spread_rest


@pytest.mark.usefixtures("any_saving_counts")
def test_both_learners_train_in_lanes(tmp_path):
    keys = WIDE | DRIVING | {"training.engine": "batched", "training.episodes": 1}
    keys |= {"training.superframes_per_episode": 20, "training.updates_per_episode": 1}
    keys |= {"schemes": ["maddqn", "maddqn-plus"], "evaluation.superframes": 2}
    run = iabsim.run({}, keys, out=tmp_path / "run")
    assert all(row["throughput_gbps"] > 0 for row in run.table("learning"))


@pytest.mark.usefixtures("any_saving_counts")
def test_a_link_that_is_not_drawn_is_in_outage_and_its_meter_says_so():
    draws = draws_of(deployment_of(WIDE), 2)
    assert (draws.link(*np.indices((2, 14, 40))).of(draws.snr) == draws.spread().snr).all()
    meters, far_cells = Meters(1.0, draws, 0), is_drawn(draws)[0].argmin(1).tolist()
    for ue, cell in enumerate(far_cells):
        meters.watch(ue, Weak, cell, -300.0, 1)
    meters.advance(1, None)
    assert meters.fired == {ue: {Weak: [cell]} for ue, cell in enumerate(far_cells)}
