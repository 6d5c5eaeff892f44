from math import exp, log2

import numpy as np
import pytest
from support import STEADY, deployment_of, draws_of

import iabsim
from iabsim.iab.system import Iab
from iabsim.iab.world import channel as drawing
from iabsim.iab.world.channel import ChannelDraws
from iabsim.iab.world.draws import LOS, NLOS, OUTAGE
from iabsim.iab.world.rates import Allocation, rates_of
from iabsim.radio.tr38901 import URBAN, UrbanModel

TINY = {"topology.ues": 4, "topology.sbs": 3, "topology.radius_m": 80, "backhaul.blocks": 20}
TRACKS = [[[0, -60, y_m], [2, 60, y_m]] for y_m in (-30, 0, 10, 40)]
SPANS = [
    [[0, 9, 0], [0.3, 9, 5]],
    [[0.7, 0, 9], [1.05, 5, 9]],
    [[0.5, 7, 7]],
    [[60, 1, 9], [70, 9, 1]],
]
OPTIONS = {
    "waypoint": {"mobility.model": "waypoint", "mobility.speed_m_s": 40, "mobility.pause_s": 0.2},
    "tracks": {"mobility.model": "tracks", "mobility.tracks": TRACKS},
    "spans": {"mobility.model": "tracks", "mobility.tracks": [*SPANS[:2], SPANS[3]]},
    "interruption": {"mobility.handover_interruption_ms": 20},
    "activity": {"activity.mean_on_s": 0.5, "activity.mean_off_s": 0.3},
    "markov": {"channel.blockage": "markov"},
    "umi": {"channel.model": "umi"},
    "uma": {"channel.model": "uma", "mobility.model": "waypoint", "mobility.speed_m_s": 40},
    "busy": {"channel.interference": "busy"},
}
TOGETHER = {
    key: value
    for name in ("waypoint", "interruption", "activity", "markov", "umi", "busy")
    for key, value in OPTIONS[name].items()
}


def one_sbs(ue_xy_m, ues):
    return {"topology.sbs": [[0, 0]], "topology.ues": [ue_xy_m] * ues}


def snr_db(keys, superframes):
    return 10 * np.log10(draws_of(deployment_of(keys), superframes).snr[..., 0])


@pytest.fixture
def run(tmp_path_factory):
    def run(scheme, superframes, keys):
        keys = {"schemes": [scheme], "evaluation.superframes": superframes} | keys
        return iabsim.run({}, keys, out=tmp_path_factory.mktemp("dynamics") / "run")

    return run


# The check values of ns-3's propagation tests, at 5 GHz.
@pytest.mark.parametrize(
    ("model", "distance_m", "los_db", "nlos_db"),
    [
        ("umi", 10, 69.8591, 76.7563),
        ("umi", 1000, 119.3114, 143.1886),
        ("uma", 10, 72.9380, 82.5131),
        ("uma", 1000, 109.7252, 144.7641),
    ],
)
def test_38901_path_loss(model, distance_m, los_db, nlos_db):
    losses_db = UrbanModel(URBAN[model], 5.0).loss_db(np.array([distance_m]))
    assert np.ravel(losses_db) == pytest.approx([los_db, nlos_db], abs=0.05)

    # 30 dBm and 10 + 5 dB of gain, against -84 dBm of noise in 1 GHz.
    keys = {"channel.model": model, "access.frequency_ghz": 5} | one_sbs([distance_m, 0], 1)
    assert snr_db(keys | STEADY, 1).item() == pytest.approx(129 - los_db, abs=0.05)


@pytest.mark.parametrize(
    ("model", "at_50_m", "at_100_m"), [("umi", 0.5196, 0.2310), ("uma", 0.6494, 0.3477)]
)
def test_38901_los_probability(model, at_50_m, at_100_m):
    los, _ = UrbanModel(URBAN[model], 28.0).probabilities(np.array([0, 18, 50, 100]))
    assert los == pytest.approx([1, 1, at_50_m, at_100_m], abs=1e-4)
    crowd = {"topology.sbs": [[0, 0]] * 100, "topology.ues": [[100, 0]] * 300}
    states = draws_of(deployment_of({"channel.model": model} | crowd), 1).states
    assert (states == LOS).mean() == pytest.approx(at_100_m, abs=0.012)
    assert OUTAGE not in states


@pytest.mark.parametrize(("model", "nlos_sigma_db"), [("umi", 7.82), ("uma", 6.0)])
def test_38901_shadowing(model, nlos_sigma_db):
    keys = {"channel.model": model, "channel.shadowing": "per-superframe"} | one_sbs([60, 0], 100)
    draws = draws_of(deployment_of(keys), 300)
    sigmas_db = [np.std(10 * np.log10(draws.snr[draws.states == state])) for state in (LOS, NLOS)]
    assert sigmas_db == pytest.approx([4, nlos_sigma_db], rel=0.03)


@pytest.mark.parametrize("model", URBAN)
def test_38901_loss_is_finite_and_never_falls(model):
    losses_db = np.array(UrbanModel(URBAN[model], 28.0).loss_db(np.arange(0, 5000, 0.5)))
    assert np.isfinite(losses_db).all() and (np.diff(losses_db) >= 0).all()


@pytest.mark.parametrize(("hold_ms", "superframe_ms"), [(300, 100), (300, 20), (1000, 100)])
def test_markov_blockage_keeps_the_shares_and_holds_for_its_time(hold_ms, superframe_ms):
    keys = {"channel.blockage_hold_ms": hold_ms, "control.superframe_ms": superframe_ms}
    deployment = deployment_of(keys | OPTIONS["markov"] | one_sbs([120, 0], 300))
    states = draws_of(deployment, 2000).states
    reach = exp(1.8 - 120 / 50)
    shares = [1 - reach, reach * (1 - exp(-120 / 50)), reach * exp(-120 / 50)]
    assert np.bincount(states.ravel()) / states.size == pytest.approx(shares, abs=0.015)
    is_out, lag = states == OUTAGE, hold_ms // superframe_ms
    correlation = np.corrcoef(is_out[:-lag].ravel(), is_out[lag:].ravel())[0, 1]
    assert correlation == pytest.approx(exp(-1), abs=0.025)


def test_markov_blockage_cuts_the_link_state_reports(run):
    def reports(keys):
        learning = {"training.episodes": 1, "training.superframes_per_episode": 1}
        trace = run("maddqn", 150, keys | learning | {"topology.ues": 10}).trace
        return len(list(trace(superframes=range(1, 150), kinds="link-state")))

    assert reports(OPTIONS["markov"]) / reports({}) == pytest.approx(1 - exp(-100 / 300), rel=0.12)


@pytest.mark.parametrize("pause_s", [0, 4])
def test_waypoints_keep_the_speed_and_the_disc(pause_s):
    keys = {"mobility.model": "waypoint", "mobility.speed_m_s": 10, "mobility.pause_s": pause_s}
    deployment = deployment_of(keys | {"topology.radius_m": 50, "topology.sbs": 1})
    xy_m = draws_of(deployment, 4000).ue_xy_m
    np.testing.assert_allclose(xy_m[0], deployment.ue_xy_m)
    assert 48 < np.linalg.norm(xy_m, axis=-1).max() <= 50
    speeds_m_s = np.linalg.norm(np.diff(xy_m, axis=0), axis=-1) / 0.1
    assert speeds_m_s.max() == pytest.approx(10)
    leg_s = 128 * 50 / (45 * np.pi) / 10  # the mean distance between two points of a disc
    assert speeds_m_s.mean() == pytest.approx(10 * leg_s / (leg_s + pause_s), rel=0.03)


def test_tracks_are_followed_and_the_signal_follows_them():
    track = [[0, 10, 0], [0.1, 10, 0], [0.4, 100, 0], [0.5, 100, 0]]
    keys = {"mobility.model": "tracks", "mobility.tracks": [track], "topology.sbs": [[0, 0]]}
    x_m = [10, 10, 40, 70, 100, 100]
    assert draws_of(deployment_of(keys), 6).ue_xy_m[:, 0, 0] == pytest.approx(x_m)
    levels_db = snr_db(keys | STEADY, 6)[:, 0]
    assert levels_db[0] - levels_db == pytest.approx(21 * np.log10(np.divide(x_m, 10)), abs=1e-3)


def test_a_ue_is_on_only_within_its_track_and_a_single_point_always():
    keys = {"mobility.model": "tracks", "mobility.tracks": SPANS}
    is_on = draws_of(deployment_of(keys), 12).ue_is_on
    spans = [[0, 1, 2, 3], [7, 8, 9, 10], list(range(12)), []]
    assert [np.flatnonzero(column).tolist() for column in is_on.T] == spans
    switching = draws_of(deployment_of(OPTIONS["activity"] | {"topology.ues": 4}), 12).ue_is_on
    both = draws_of(deployment_of(OPTIONS["activity"] | keys), 12).ue_is_on
    np.testing.assert_array_equal(both, is_on & switching)


def test_vehicles_that_have_not_yet_appeared_take_nothing(run):
    def with_tracks(*starts_s):
        tracks = [[[start_s, 20, 0], [start_s + 10, 0, 20]] for start_s in starts_s]
        keys = {"mobility.model": "tracks", "mobility.tracks": tracks, "topology.sbs": [[0, 0]]}
        return run("sl", 20, keys | STEADY).summary

    alone, crowd = with_tracks(0), with_tracks(0, 500, 900)
    assert crowd["schemes"]["sl"]["served_ues"] == 1
    assert crowd["schemes"]["sl"]["throughput_gbps"] == alone["schemes"]["sl"]["throughput_gbps"]
    assert alone["remarks"] == []
    assert "2 of the 3 tracks begin after" in crowd["remarks"][0]


@pytest.mark.parametrize("step_m", [0, 1, 5])
def test_shadowing_decorrelates_with_the_distance_moved(step_m):
    tracks = [[[0, 20, 0], [10, 20, 100 * step_m]]] * 400
    keys = {
        "mobility.model": "tracks",
        "mobility.tracks": tracks,
        "topology.sbs": [[0, 0]],
    } | STEADY
    shadowed = keys | {"channel.shadowing": "per-link", "mobility.decorrelation_m": 8}
    shadow_db = snr_db(shadowed, 100) - snr_db(keys, 100)
    assert shadow_db.std() == pytest.approx(3.6, rel=0.1)
    for lag in (1, 4):
        correlation = np.corrcoef(shadow_db[:-lag].ravel(), shadow_db[lag:].ravel())[0, 1]
        assert correlation == pytest.approx(exp(-lag * step_m / 8), abs=0.03)


def test_only_the_superframe_of_a_handover_is_interrupted(run):
    walk = {"mobility.model": "tracks", "mobility.tracks": [[[0, -45, 5], [0.9, 45, 5]]]}
    keys = walk | STEADY | {"topology.sbs": [[-50, 0], [50, 0]]}
    plain, interrupted = (
        run("sl", 10, keys | {"mobility.handover_interruption_ms": ms}).table("superframes")
        for ms in (0, 30)
    )
    assert [row["handovers"] for row in interrupted] == [0] * 5 + [1] + [0] * 4
    kept = [
        a["throughput_gbps"] / b["throughput_gbps"] for a, b in zip(interrupted, plain, strict=True)
    ]
    assert kept == pytest.approx([1] * 5 + [0.7] + [1] * 4, rel=1e-4)


def test_ues_are_on_for_their_share_and_their_time():
    keys = {"activity.mean_on_s": 6, "activity.mean_off_s": 2} | one_sbs([10, 0], 500)
    is_on = draws_of(deployment_of(keys), 1000).ue_is_on
    assert is_on[0].mean() == pytest.approx(0.75, abs=0.06)
    assert is_on.mean() == pytest.approx(0.75, abs=0.015)
    mean_on_s = 0.1 * is_on.sum() / (is_on[:-1] & ~is_on[1:]).sum()
    assert mean_on_s == pytest.approx(6, rel=0.08)


def test_only_busy_cells_interfere():
    # With even antennas, free space and equal distances, every SBS arrives with the same power.
    even = {f"antennas.{end}_main_lobe_db": 0 for end in ("sbs", "ue")}
    places = {"topology.sbs": [[10, 0], [0, 10], [-10, 0]], "topology.ues": [[0, 0]] * 2}
    snr = 10 ** ((30 - 81.391 + 84) / 10)  # 81.391 dB is lost over 10 m at 28 GHz

    def access_gbps(interference, cells):
        keys = {"channel.interference": interference, "access.los_exponent": 2}
        deployment = deployment_of(keys | even | places | STEADY)
        ues = np.arange(len(cells))
        allocation = Allocation(0, ues, np.array(cells), np.full(len(ues), 0.5), ues < 0)
        return rates_of(deployment, draws_of(deployment, 1), allocation).access_gbps[0]

    assert access_gbps("busy", [0]) == pytest.approx(log2(1 + snr), rel=1e-4)
    assert access_gbps("busy", [0, 0]) == pytest.approx(log2(1 + snr) / 2, rel=1e-4)
    assert access_gbps("busy", [0, 1]) == pytest.approx(log2(1 + snr / (1 + snr)), rel=1e-4)
    assert access_gbps("all", [0]) == pytest.approx(log2(1 + snr / (1 + 2 * snr)), rel=1e-4)


@pytest.mark.parametrize("shadowing", ["per-link", "per-superframe"])
@pytest.mark.parametrize("keys", [OPTIONS["tracks"], OPTIONS["markov"], OPTIONS["uma"], TOGETHER])
def test_block_size_and_episode_length_never_change_a_draw(keys, shadowing, monkeypatch):
    deployment = deployment_of(TINY | keys | {"channel.shadowing": shadowing})
    whole = ChannelDraws(deployment, 0, 900).take(30)
    monkeypatch.setattr(drawing, "CHUNK_LINKS", 24)
    pieces = ChannelDraws(deployment, 0, 30)
    for expected, *parts in zip(whole, *map(pieces.take, (1, 7, 22)), strict=True):
        if isinstance(expected, np.ndarray):
            np.testing.assert_array_equal(np.concatenate(parts), expected)


def test_the_parameters_of_options_that_are_off_change_nothing(run):
    off = {"mobility.model": "static", "activity.mean_off_s": 0, "channel.blockage": "independent"}
    inert = {
        "mobility.speed_m_s": 30,
        "mobility.pause_s": 3,
        "mobility.decorrelation_m": 1,
        "activity.mean_on_s": 0.1,
        "channel.blockage_hold_ms": 5000,
        "topology.keep_ues": 2,
    }
    plain, changed = run("hl", 30, TINY), run("hl", 30, TINY | off | inert)
    assert changed.table("associations") == plain.table("associations")
    assert list(changed.trace()) == list(plain.trace())
    assert {remark.split()[0] for remark in changed.summary["remarks"]} == set(inert)


def run_every_scheme(folder, keys, engine):
    schemes = list(Iab.schemes) if engine == "emulator" else ["maddqn", "maddqn-plus"]
    training = {"engine": engine, "episodes": 2, "superframes_per_episode": 10}
    training |= {"updates_per_episode": 1, "minibatch": 8}
    scenario = {"schemes": schemes, "training": training, "evaluation": {"superframes": 20}}
    return iabsim.run(scenario, TINY | keys, out=folder / engine)


@pytest.mark.parametrize("option", [*OPTIONS, "together"])
def test_each_option_works_with_every_scheme_and_both_engines(option, tmp_path):
    emulated, batched = (
        run_every_scheme(tmp_path, OPTIONS.get(option, TOGETHER), engine)
        for engine in ("emulator", "batched")
    )
    for figures in emulated.results() + batched.results():
        assert 0 < figures["throughput_gbps"] < 100, figures["scheme"]
        assert figures["late_messages"] == 0, figures["scheme"]
    through_messages, without = (
        [row["throughput_gbps"] for row in run.table("learning") if row["episode"] == 0]
        for run in (emulated, batched)
    )
    assert sorted(through_messages) == pytest.approx(sorted(without), rel=1e-4)


def test_a_ue_that_is_off_sends_nothing_and_gets_nothing(tmp_path):
    run = run_every_scheme(tmp_path, OPTIONS["activity"], "emulator")
    off_rows = [row for row in run.table("associations") if not row["on"]]
    assert off_rows and not any(row["throughput_gbps"] or row["cell"] for row in off_rows)
    off = {(row["superframe"], row["ue"]) for row in off_rows}
    for scheme in Iab.schemes:
        for line in run.trace(scheme):
            assert (line["superframe"], line["src"]) not in off
            assert (line["superframe"], line["dst"]) not in off or line["outcome"] == "lost"


def test_the_mobile_scenario_moves_and_hands_over(brief, tmp_path):
    run = iabsim.run("mobile", brief | {"schemes": ["maddqn", "sl"]}, out=tmp_path / "run")
    rows = [row for row in run.table("associations") if (row["scheme"], row["ue"]) == ("sl", "ue0")]
    moved_m = np.hypot(*(rows[10][axis] - rows[0][axis] for axis in ("x_m", "y_m")))
    assert moved_m == pytest.approx(1.4, abs=0.02)
    assert run.summary["schemes"]["sl"]["handovers"] > 0
    assert run.summary["remarks"] == []
