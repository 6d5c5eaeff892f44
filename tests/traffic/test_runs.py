"""Runs with traffic: what they say, what they refuse, and how they meet the other features."""

import json
import tracemalloc

import numpy as np
import pytest
from fault_simulation import draw_case, scripted_policy, trial_of
from faults import multi_hop, traffic
from faults.episodes import VARIANTS
from support import STEADY, deployment_of, episode_of, lived, scoring_policy, sized

import iabsim
from iabsim.errors import UsageError
from iabsim.iab.world.traffic import files, flows
from iabsim.report.page import read_page
from iabsim.system.stages import TRAINING

SMALL = sized(8, 4) | {"evaluation.superframes": 40, "traffic.model": "files"}
ONE_CELL = STEADY | {"topology.sbs": [[10, 0]], "topology.ues": [[110, 0]], "schemes": ["da"]}
ONE_CELL |= {"traffic.hop_latency_ms": 0}
RATE_GBPS = 8.511


@pytest.fixture
def run(tmp_path_factory):
    return lambda keys: iabsim.run({}, keys, out=tmp_path_factory.mktemp("run"))


def test_every_scheme_meets_the_same_files_and_a_ue_that_is_off_gets_none(run):
    off = {"control.outages": [{"node": "ue2", "start_superframe": 10, "superframes": 20}]}
    loads = {"traffic.rate_mbps": [500, 0, 500, 2000, 500, 500, 500, 500]}
    done = run(SMALL | off | loads | {"schemes": ["sl", "da", "mbs-only", "max-weight"]})
    arrivals = {scheme: [] for scheme in done.summary["schemes"]}
    for row in done.rows("files"):
        arrivals[row["scheme"]].append((row["ue"], row["arrived_ms"]))
    assert all(one == arrivals["sl"] for one in arrivals.values())
    owners = [ue for ue, _ in arrivals["sl"]]
    assert not [at for ue, at in arrivals["sl"] if ue == "ue1" or (ue == "ue2" and 1e3 <= at < 3e3)]
    assert owners.count("ue3") == pytest.approx(500, abs=90)
    assert owners.count("ue0") == pytest.approx(125, abs=45)
    assert {row["reason"] for row in done.rows("associations") if row["ue"] == "ue1"} == {"no-data"}
    assert not list(done.unserved("sl", nodes="ue1"))


@pytest.mark.parametrize("model", ["files", "constant"])
def test_an_overloaded_run_says_so_and_counts_what_is_still_queued(cli, model):
    """At twice the rate, data that arrives at t leaves at 2 t, so its mean delay is T / 2."""
    keys = ONE_CELL | {"traffic.model": model, "traffic.rate_mbps": 2000 * RATE_GBPS}
    keys |= {"traffic.buffer_mb": 1e6, "evaluation.superframes": 100}
    settings = (f"--set={key}={json.dumps(value)}" for key, value in keys.items())
    result = cli("run", "traffic", *settings, "--out", "out", "--no-report")
    (found,), summary = iabsim.Run("out").results(), iabsim.Run("out").summary
    assert found["delay_mean_ms"] == pytest.approx(5000, rel=0.05)  # those that finished: 2,500
    assert found["delay_p95_ms"] == pytest.approx(9500, rel=0.05)
    assert found["unfinished_mb"] == pytest.approx(10_000 * RATE_GBPS / 8, rel=0.05)
    assert f"{found['delay_p95_ms']:,.1f}*" in result.stdout
    assert "* Some UEs are overloaded" in result.stdout
    assert "da is overloaded: 1 of 1 UEs" in result.stderr
    assert "da is overloaded" in summary["remarks"][-1]


def test_dropped_files_lower_user_throughput_and_mark_the_run(run):
    one_file = {"traffic.model": "files", "traffic.buffer_mb": 2, "traffic.rate_mbps": 8511}
    (found,) = run(ONE_CELL | one_file | {"evaluation.superframes": 200}).results()
    assert found["dropped_fraction"] == pytest.approx(0.5, abs=0.02)  # Erlang's loss formula
    assert found["user_throughput_mbps"] == pytest.approx(
        8511 * (1 - found["dropped_fraction"]), 1e-3
    )
    assert found["overloaded_ues"] == 1


def test_a_ue_that_is_never_served_weighs_on_the_delay(run):
    keys = ONE_CELL | {"traffic.model": "files", "evaluation.superframes": 10}
    (found,) = run(keys | {"control.outages": [{"node": "sbs0"}]}).results()
    assert found["throughput_gbps"] == 0
    assert found["delay_p50_ms"] > 1000
    assert found["overloaded_ues"] == 1


def test_no_load_gives_no_delay(run):
    done = run(SMALL | {"schemes": ["sl", "max-weight"], "traffic.rate_mbps": 0})
    assert [(r["delay_mean_ms"], r["overloaded_ues"]) for r in done.results()] == [(None, 0)] * 2
    assert iabsim.write_report(done).is_file()


def test_the_trace_tells_where_a_slow_files_time_went(run, cli):
    outage = {"control.outages": [{"node": "sbs0", "start_superframe": 2, "superframes": 3}]}
    keys = ONE_CELL | outage | {"schemes": ["sl"], "traffic.model": "files"}
    done = run(keys | {"evaluation.superframes": 8})
    (note,), setup_ms = done.delays(), done.results()[0]["setup_ms"]
    file = max(done.rows("files"), key=lambda row: row["delivered_ms"] - row["arrived_ms"])
    assert (note["superframe"], note["node"], note["reason"]) == (5, "ue0", "cell-down")
    arrived_ms = file["arrived_ms"]
    assert f"at {arrived_ms:.1f} ms took {file['delivered_ms'] - arrived_ms:.1f} ms" in note["text"]
    assert (
        f"(cell-down {500 - max(arrived_ms, 200):.1f} ms, set-up {setup_ms:.1f} ms)" in note["text"]
    )
    assert "its access link from sbs0 can carry 8.51 Gbit/s" in note["text"]
    for view in ("table", "ladder", "mermaid", "perfetto", "delays"):
        assert "a file that arrived" in cli("trace", done.path, "--format", view).stdout
    assert "a file" not in cli("trace", done.path, "--node", "mbs").stdout


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"traffic.file_mb": 1e-5}, "files would arrive in each superframe"),
        ({"traffic.rate_mbps": [1, 2]}, "lists 2 loads, but there are 8 UEs"),
        ({"traffic.buffer_mb": 1}, "no file of traffic.file_mb = 2 would fit"),
        ({"traffic.buffer_mb": 1e9, "evaluation.superframes": 10**7}, "queues could come to hold"),
        ({"traffic.file_mb": 6e-4, "traffic.buffer_mb": 1}, "files.csv would list"),
    ],
)
def test_impossible_traffic_is_refused_on_loading(keys, complaint):
    with pytest.raises(UsageError, match=complaint):
        iabsim.load({}, SMALL | keys)


def test_traffic_keys_without_a_model_get_a_remark():
    (remark,) = iabsim.load({}, {"traffic.rate_mbps": 100}).remarks
    assert remark == 'traffic.rate_mbps has no effect unless traffic.model is not "full-buffer".'


def test_the_learning_curve_has_the_delay_of_a_flow_that_only_crosses_its_hops(run):
    keys = ONE_CELL | {"schemes": ["maddqn"], "traffic.model": "constant", "traffic.rate_mbps": 1}
    keys |= {"training.episodes": 1, "training.superframes_per_episode": 200}
    keys |= {"training.epsilon_start": 1.0, "traffic.hop_latency_ms": 5000}
    done = run(keys | {"evaluation.superframes": 2})
    assert done.table("learning")[0]["delay_mean_ms"] == pytest.approx(10_000, rel=0.01)
    names = {plate.name for part in read_page(done.path).parts for plate in part.plates}
    assert names >= {"learning-delay_mean_ms", "delay_mean_ms-against-overhead"}


@pytest.mark.parametrize("model", ["files", "constant"])
def test_memory_does_not_grow_with_the_run(model):
    def peak_bytes(superframes):
        keys = ONE_CELL | {"traffic.model": model, "traffic.rate_mbps": 16_000}
        keys |= {"evaluation.superframes": superframes, "evaluation.detailed_superframes": 1}
        trial = trial_of("da", iabsim.load({}, keys | {"traffic.buffer_mb": 20}).scenario)
        tracemalloc.start()
        trial.evaluate(lambda number, log, figures, world: number >= 0 and world.delays())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("iabsim.iab.world.traffic.ledger.PENDING_NUMBERS", 2000)
        peak_bytes(2)
        # Python's own tables add up to 7%. One number kept for each file would add over 14%.
        assert peak_bytes(1020) < 1.12 * peak_bytes(520)


@pytest.mark.parametrize("scheme", ["maddqn", "maddqn-plus"])
@pytest.mark.parametrize("model", ["files", "constant"])
def test_both_engines_deliver_the_same(scheme, model):
    keys = sized(8, 4) | {"traffic.model": model, "traffic.rate_mbps": 2000}
    keys |= {"training.engine": "batched", "training.lanes": 1, "training.epsilon_start": 0.5}
    keys |= {"training.superframes_per_episode": 30, "mobility.handover_interruption_ms": 9}
    keys |= {"activity.mean_on_s": 1.0, "activity.mean_off_s": 0.3}
    trial = trial_of(scheme, iabsim.load({}, keys).scenario)
    team = trial.teams["ue"]
    team.policy = scripted_policy(team.game.levels) if scheme == "maddqn" else scoring_policy
    emulated = episode_of(scheme, keys, 30, TRAINING, team.policy)
    gbps, _ = team.play_in_lanes(deployment_of(keys, TRAINING), 0, trial.timetable(TRAINING))
    expected = [frame.figures["throughput_gbps"] for frame in emulated.superframes]
    assert gbps == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(team.lived.rewards_gbps, lived(emulated).rewards_gbps, 1e-4, 1e-5)


def test_each_lane_has_its_own_queues_and_files(run):
    keys = sized(8, 4) | {"schemes": ["maddqn"], "training.engine": "batched"}
    keys |= {"training.episodes": 1, "training.superframes_per_episode": 200}
    keys |= {"traffic.model": "files", "traffic.rate_mbps": 100, "evaluation.superframes": 2}
    (point,) = run(keys).table("learning")
    assert 0.5 < point["throughput_gbps"] < 0.88  # of 0.8 offered


def test_max_weight_carries_a_load_that_overwhelms_sl(run):
    keys = {"schemes": ["sl", "max-weight"], "evaluation.superframes": 120, "seed": 2}
    flow = {"traffic.model": "constant", "traffic.rate_mbps": 2400, "traffic.buffer_mb": 300}
    sl, max_weight = run(keys | flow | {"trace.record": "off"}).results()
    assert sl["throughput_gbps"] < 0.95 * 72 < 0.985 * 72 < max_weight["throughput_gbps"]


def test_max_weight_gives_one_cell_to_the_longer_queue():
    keys = ONE_CELL | {"topology.ues": [[110, 0], [10, 100]], "traffic.model": "constant"}
    keys |= {"traffic.rate_mbps": [9000, 27_000], "traffic.buffer_mb": 1e6}
    late = episode_of("max-weight", keys, 12).superframes[2:]
    assert all(frame.ue_gbps[0] == 0 < frame.ue_gbps[1] for frame in late)


def test_reports_lead_with_traffic_and_a_sweep_marks_overload(run, tmp_path, cli):
    keys = SMALL | {"schemes": ["sl", "max-weight"]}
    page = iabsim.write_report(run(keys)).read_text(encoding="utf-8")
    titles = ["95th pct. delay", "Distribution of delay", "Queues over time", "Over time<"]
    assert (places := [page.index(title) for title in titles]) == sorted(places)
    settings = (f"--set={key}={json.dumps(value)}" for key, value in keys.items())
    varied = "--vary=traffic.rate_mbps=100,9000"
    result = cli("sweep", "traffic", *settings, varied, "--jobs=1", "--out", tmp_path / "sweep")
    marked = [line.split()[1] for line in result.stdout.splitlines() if "*" in line[1:]]
    assert marked == ["9000", "9000"]
    assert "Hollow markers" in iabsim.write_report(tmp_path / "sweep").read_text(encoding="utf-8")


@pytest.mark.parametrize("draw", [draw_case, multi_hop.draw_case], ids=["star", "relays"])
def test_random_faults_lose_no_byte_and_overfill_no_link(draw):
    for number in range(5 * len(VARIANTS)):
        traffic.run_case(traffic.with_traffic(draw(number)))


@pytest.mark.parametrize(
    ("module", "shares", "complaint"),
    [
        (files, lambda ues, usable: {ue: usable[ue] for ue in ues}, "a busy cell"),
        (flows, lambda ues, usable: dict.fromkeys(ues, 2.0), "got too much"),
        (flows, lambda ues, usable: {ue: usable[ue] / 9 for ue in ues}, "less than its share"),
    ],
)
def test_the_checkers_notice_wrong_shares(monkeypatch, module, shares, complaint):
    monkeypatch.setattr(module, "share_time", shares)
    with pytest.raises(AssertionError, match=complaint):
        for number in range(VARIANTS.index(("sl", "evaluation")), 2000, len(VARIANTS)):
            traffic.run_case(traffic.with_traffic(draw_case(number)))
