"""The standard handover: where it happens, what is sent, and what follows when that is lost."""

import math

import pytest
from support import FRAGILE, STEADY, dropping, episode_of, transcript

import iabsim

# From 100 m to 200 m along the line between two cells, a metre in each superframe.
DRIVE = STEADY | {"topology.sbs": [[0, 0], [200, 0]], "mobility.model": "tracks"}
DRIVE |= {"mobility.tracks": [[[0, 90, 0], [10, 190, 0]]]}
UNSMOOTHED = {"scheme.a3.hysteresis_db": 6, "scheme.a3.filter_k": 0}
CROSSING = 42  # the first superframe beyond 131.7 m, where the distances' ratio is 10^(6/21)
PROCEDURE = [
    ("ue0", "sbs0", "measurement-report"),
    ("sbs0", "sbs1", "handover-request"),
    ("sbs1", "sbs0", "handover-answer"),
    ("sbs0", "ue0", "handover-command"),
    ("ue0", "sbs1", "random-access"),
    ("sbs1", "ue0", "access-response"),
    ("ue0", "sbs1", "handover-complete"),
    ("sbs1", "sbs0", "context-release"),
    ("sbs1", "mbs", "backhaul-demand"),
    ("sbs0", "mbs", "backhaul-demand"),
    ("mbs", "sbs0", "backhaul-grant"),
    ("mbs", "sbs1", "backhaul-grant"),
]


def cells(episode, ue=0):
    return [frame.ue_cells[ue] for frame in episode.superframes]


def total(episode, figure):
    return sum(frame.figures[figure] for frame in episode.superframes)


def dark(episode):
    return [frame.number for frame in episode.superframes if not frame.ue_gbps[0]]


def talking(episode):
    return [frame.number for frame in episode.superframes if frame.transmissions]


@pytest.mark.parametrize("margin_db", [0, 3, 6, 15])
@pytest.mark.parametrize(("trigger_ms", "waited"), [(0, 0), (100, 1), (160, 2), (1280, 13)])
def test_a_driving_ue_hands_over_once_where_the_closed_form_says(margin_db, trigger_ms, waited):
    keys = {"scheme.a3.hysteresis_db": margin_db, "scheme.a3.time_to_trigger_ms": trigger_ms}
    episode = episode_of("a3", DRIVE | UNSMOOTHED | keys, 100)
    ratio = 10 ** (margin_db / 21)
    moved_at = math.floor(200 * ratio / (1 + ratio)) + 1 - 90 + waited
    assert cells(episode) == [0] * moved_at + [1] * (100 - moved_at)
    assert talking(episode) == [moved_at]
    assert (total(episode, "handovers"), total(episode, "ping_pongs"), dark(episode)) == (1, 0, [])


@pytest.mark.parametrize(("k", "lag"), [(4, 1), (8, 3), (12, 7)])
def test_the_filter_lags_a_ramp_as_its_weight_says(k, lag):
    """By (1 - a) / a samples."""
    episode = episode_of("a3", DRIVE | UNSMOOTHED | {"scheme.a3.filter_k": k}, 60)
    assert talking(episode) == [CROSSING + lag]


def test_a_trigger_runs_across_the_stretches_in_which_the_channel_is_drawn(monkeypatch):
    keys = DRIVE | {"scheme.a3.hysteresis_db": 6, "scheme.a3.time_to_trigger_ms": 1000}
    monkeypatch.setattr("iabsim.iab.world.channel.STRETCH_SUPERFRAMES", 3)
    assert talking(episode_of("a3", keys, 60)) == [CROSSING + 1 + 10]


def test_the_procedure_has_this_sequence_and_only_the_moving_ue_waits_for_it():
    keys = DRIVE | UNSMOOTHED | {"control.measurements": "nr"}
    episode = episode_of("a3", keys, 45)
    sent = transcript(episode, CROSSING)
    assert [line[:3] for line in sent] == PROCEDURE
    # 105.9 dB of loss at 132 m and 99.9 dB at 68 m, from 129 dB; levels count from -33 dB.
    assert sent[0][3:] == ([0, 1], [33 + 23, 33 + 29])
    assert [line[3:] for line in sent[-2:]] == [(0, 0), (1, 1)]
    flowing = [
        f.figures["goodput_gbps"] / f.figures["throughput_gbps"] for f in episode.superframes
    ]
    assert flowing.pop(CROSSING) == pytest.approx(1 - episode.timetable.setup_ns / 1e8)
    assert set(flowing) == {1}


# By message: the superframes after the crossing in which the UE gets nothing, and the first in
# which the target serves it. The interval between reports is three superframes.
OUTCOMES = [([], 3)] * 4 + [([0], 1)] * 3 + [([], 0), ([0], 1), ([], 0), ([], 0), ([0], 1)]


@pytest.mark.parametrize(("message", "outcome"), [*zip(PROCEDURE, OUTCOMES, strict=True)], ids=str)
def test_each_message_can_be_lost(message, outcome):
    keys, (unserved, delay) = DRIVE | UNSMOOTHED | FRAGILE, outcome
    episode = dropping(lambda: episode_of("a3", keys, 52), (CROSSING, *message))
    assert dark(episode) == [CROSSING + late for late in unserved]
    at_target = [f.number for f in episode.superframes if f.ue_cells == [1] and f.ue_gbps[0]]
    assert at_target[0] == CROSSING + delay
    last = episode.superframes[-1]
    assert (last.cell_shares, last.granted_shares) == ({0: {}, 1: {0: 1.0}}, {1: 1.0})
    assert talking(episode)[-1] <= CROSSING + 3
    assert total(episode, "handover_failures") == 0


@pytest.mark.parametrize("message", [PROCEDURE[4], PROCEDURE[6]], ids=str)
def test_a_handover_fails_after_t304_and_the_ue_starts_again(message):
    keys = DRIVE | UNSMOOTHED | FRAGILE | {"scheme.a3.t304_ms": 300}
    losses = [(CROSSING + late, *message) for late in range(3)]
    episode = dropping(lambda: episode_of("a3", keys, 50), *losses)
    assert dark(episode) == [CROSSING, CROSSING + 1, CROSSING + 2]
    assert total(episode, "handover_failures") == 1
    assert episode.superframes[-1].cell_shares == {0: {}, 1: {0: 1.0}}


def test_a_ue_whose_cell_dies_waits_for_t310_and_the_cell_learns_of_it_on_returning():
    outage = [{"node": "sbs0", "start_superframe": 5, "superframes": 20}]
    episode = episode_of("a3", DRIVE | UNSMOOTHED | {"control.outages": outage}, 32)
    assert dark(episode) == list(range(5, 15))
    assert total(episode, "link_failures") == 1
    assert episode.superframes[20].granted_shares == {1: 1.0}  # the dead cell's share has passed on
    last = episode.superframes[-1]
    assert (last.cell_shares, last.granted_shares) == ({0: {}, 1: {0: 1.0}}, {1: 1.0})
    assert talking(episode)[-1] < 30


def test_a_full_target_refuses_and_the_source_tries_the_next():
    keys = DRIVE | UNSMOOTHED | {"access.max_ues_per_sbs": 1}
    keys["topology.sbs"] = [[0, 0], [200, 0], [200, 3]]
    keys["mobility.tracks"] = [*DRIVE["mobility.tracks"], [[0, 200, -5]]]
    episode = episode_of("a3", keys, 50)
    assert transcript(episode, CROSSING)[-1] == ("sbs1", "sbs0", "handover-answer", 0, False)
    assert cells(episode) == [0] * (CROSSING + 3) + [2] * (50 - CROSSING - 3)


def test_the_band_follows_a_ue_that_switches_off_and_on():
    keys = STEADY | {"topology.sbs": [[0, 0], [200, 0]], "topology.ues": [[9, 0], [190, 0]]}
    outage = [{"node": "ue1", "start_superframe": 3, "superframes": 4}]
    episode = episode_of("a3", keys | {"control.outages": outage}, 12)
    assert [frame.cell_shares[0][0] for frame in episode.superframes] == [0.5] * 3 + [1] * 4 + [
        0.5
    ] * 5
    assert talking(episode) == [3, 7]


def test_the_band_follows_the_routes():
    keys = STEADY | {"topology.sbs": [[60, 0], [300, 0], [180, 0]], "topology.wired": [1]}
    keys |= {"topology.ues": [[61, 0], [181, 0]], "backhaul.routing": "best-snr"}
    cut = [{"between": ["sbs2", other], "start_superframe": 3} for other in ("sbs0", "mbs")]
    episode = episode_of(
        "a3", keys | {"backhaul.blockages": cut, "backhaul.blockage_loss_db": 99}, 15
    )
    assert episode.superframes[0].granted_shares == {0: 0.5, 2: 0.5}
    assert episode.superframes[-1].granted_shares == {0: 1, 2: 1}  # one for each donor


def test_patience_gives_fewer_handovers_and_ping_pongs(tmp_path):
    tables = {f"m{db}": {"use": "a3", "hysteresis_db": db} for db in (0, 3, 9)}
    tables |= {f"t{ms}": {"use": "a3", "time_to_trigger_ms": ms} for ms in (160, 640)}
    keys = {"schemes": ["sl", *tables], "scheme": tables, "evaluation.superframes": 200}
    keys |= {"channel.blockage": "markov", "channel.blockage_hold_ms": 3000, "trace.record": "off"}
    run = iabsim.run({"mobility": {"model": "waypoint"}}, keys, out=tmp_path / "run")
    found = run.summary["schemes"]
    for order in (["sl", "m0", "m3", "m9"], ["m3", "t160", "t640"]):
        for figure in ("handovers", "ping_pongs"):
            counts = [found[name][figure] for name in order]
            assert counts == sorted(set(counts), reverse=True)
    assert found["m3"]["throughput_gbps"] > 0.95 * found["sl"]["throughput_gbps"]
    assert found["m3"]["control_bytes"] < 0.25 * found["sl"]["control_bytes"]


@pytest.mark.parametrize("scheme", ["sl", "hl", "a3"])
@pytest.mark.parametrize(("away_s", "ping_pongs"), [(1.0, 1), (1.1, 0)])
def test_a_ping_pong_is_a_return_within_a_second(scheme, away_s, ping_pongs):
    there, back = [[0, 50, 0], [0.4, 50, 0], [0.5, 150, 0]], 0.5 + away_s
    track = [*there, [back - 0.1, 150, 0], [back, 50, 0], [9, 50, 0]]
    episode = episode_of(scheme, DRIVE | UNSMOOTHED | {"mobility.tracks": [track]}, 20)
    assert (total(episode, "handovers"), total(episode, "ping_pongs")) == (2, ping_pongs)


def test_with_traffic_only_a_handover_delays_a_flow(tmp_path):
    keys = DRIVE | UNSMOOTHED | {"schemes": ["a3"], "evaluation.superframes": 50}
    keys |= {"traffic.model": "constant", "traffic.rate_mbps": 1, "traffic.hop_latency_ms": 0}
    (found,) = iabsim.run({}, keys, out=tmp_path / "run").results()
    assert found["delay_mean_ms"] == pytest.approx(found["setup_ms"] ** 2 / 2 / 5000, rel=1e-3)
