"""The data plane against queueing theory, and against a model that was written apart."""

import numpy as np
import pytest
from traffic.queueing_model import FileNetwork, links_over_time, stepped_flow

import iabsim
from iabsim.iab.world.traffic.histogram import Histogram

RATE_GBPS, SERVICE_MS = 8.511, 1.880  # at 100 m in LOS, and for a file of 2 MB
ONE_CELL = {
    "schemes": ["da"],  # which has no set-up
    "topology.sbs": [[10, 0]],
    "topology.ues": [[110, 0]],
    "channel.blockage": "off",
    "channel.shadowing": "off",
    "traffic.model": "files",
    "traffic.hop_latency_ms": 0,
    "trace.record": "off",
    "evaluation.detailed_superframes": 1,
}
LONG = {"control.superframe_ms": 2000, "evaluation.superframes": 250}
CROWD = {"topology.ues": 9, "topology.sbs": 4, "topology.radius_m": 110, "seed": 3}
CROWD |= {"backhaul.bandwidth_ghz": 1.5, "evaluation.superframes": 12}
LOADS_MBPS = [200, 3500, 900, 0, 1500, 600, 2500, 100, 1200]


@pytest.fixture
def run(tmp_path_factory):
    return lambda keys: iabsim.run({}, keys, out=tmp_path_factory.mktemp("run"))


def figures(run):
    return run.results()[0]


# The margins are four standard errors of a mean over this many correlated delays.
@pytest.mark.parametrize(("load", "margin"), [(0.3, 0.01), (0.7, 0.03), (0.9, 0.11)])
def test_one_ue_is_m_d_1(run, load, margin):
    found = figures(run(ONE_CELL | LONG | {"traffic.rate_mbps": 1000 * load * RATE_GBPS}))
    expected_ms = SERVICE_MS * (1 + load / (2 * (1 - load)))
    assert found["delay_mean_ms"] == pytest.approx(expected_ms, rel=margin)
    assert found["offered_gbps"] == pytest.approx(load * RATE_GBPS, rel=0.015)
    assert (found["dropped_fraction"], found["overloaded_ues"]) == (0, 0)
    if load < 0.5:  # most files meet an empty queue
        assert found["delay_p50_ms"] == pytest.approx(SERVICE_MS, rel=1e-3)


def test_equal_ues_of_one_cell_hold_the_work_of_one_queue(run):
    ues = {"topology.ues": [[110, 0], [10, 100], [10, -100]], "traffic.rate_mbps": 2000}
    done = run(
        ONE_CELL | ues | {"evaluation.superframes": 60, "evaluation.detailed_superframes": 60}
    )
    rate_gbps = 3 * done.table("associations")[0]["access_gbps"]
    arrivals_ms = [row["arrived_ms"] for row in done.rows("files")]
    for frame in done.rows("superframes"):
        end_ms, free_ms = 100 * (frame["superframe"] + 1), 0.0
        for at_ms in (at_ms for at_ms in arrivals_ms if at_ms < end_ms):
            free_ms = max(free_ms, at_ms) + 16 / rate_gbps
        work_mb = max(free_ms - end_ms, 0) * rate_gbps / 8
        assert frame["queued_mb"] == pytest.approx(work_mb, abs=1e-4)
    assert max(frame["queued_mb"] for frame in done.rows("superframes")) > 4


def test_littles_law_holds(run):
    """A file counts in the queue by what is left of it: a half, on average, while it is sent."""
    short = {"control.superframe_ms": 10, "evaluation.superframes": 4000}
    found = figures(run(ONE_CELL | short | {"traffic.rate_mbps": 700 * RATE_GBPS}))
    held_ms = found["delay_mean_ms"] - SERVICE_MS / 2
    assert 8 * found["queued_mb"] == pytest.approx(found["offered_gbps"] * held_ms, rel=0.04)


@pytest.mark.parametrize("model", ["files", "constant"])
@pytest.mark.parametrize(
    ("scheme", "keys"),
    [
        ("sl", {"backhaul.bandwidth_ghz": 60}),
        ("sl", {"backhaul.bandwidth_ghz": 0.1}),
        ("mbs-only", {}),
    ],
    ids=["held by access", "held by backhaul", "mbs-only"],
)
def test_far_past_saturation_it_delivers_the_full_buffer_goodput(run, model, scheme, keys):
    keys = CROWD | keys | {"schemes": [scheme], "channel.blockage": "off"}
    flood = {"traffic.model": model, "traffic.rate_mbps": 300_000, "traffic.file_mb": 20}
    full, flooded = run(keys).table("superframes"), run(keys | flood).table("superframes")
    for endless, frame in list(zip(full, flooded, strict=True))[1:]:
        assert frame["throughput_gbps"] == pytest.approx(endless["goodput_gbps"], rel=1e-9)
        assert frame["goodput_gbps"] == frame["throughput_gbps"]


RELAYS = {"backhaul.routing": "fixed", "backhaul.parents": ["mbs", "sbs0", "sbs1", "mbs"]}
CONDITIONS = {
    "sl with handovers": {"schemes": ["sl"], "mobility.handover_interruption_ms": 7},
    "hl under loss": {
        "schemes": ["hl"],
        "control.loss": 0.3,
        "mobility.handover_interruption_ms": 0,
    },
    "max-weight over relays": RELAYS
    | {"schemes": ["max-weight"], "topology.wired": [3], "mobility.handover_interruption_ms": 2},
}


@pytest.mark.parametrize("keys", CONDITIONS.values(), ids=CONDITIONS)
def test_every_file_ends_when_a_plain_simpy_model_says(run, keys):
    traffic = {"model": "files", "rate_mbps": LOADS_MBPS, "file_mb": 5, "buffer_mb": 27}
    done = run(CROWD | keys | {"traffic": traffic})
    files, changes = (
        done.table("files"),
        links_over_time(done, keys["mobility.handover_interruption_ms"]),
    )
    arrivals = [(row["ue"], row["arrived_ms"]) for row in files]
    expected = FileNetwork(40, 216, 0.25).play(changes, arrivals, 1200)
    found = {
        arrival: "dropped" if row["dropped"] else pytest.approx(row["delivered_ms"], abs=1e-3)
        for arrival, row in zip(arrivals, files, strict=True)
        if row["dropped"] or row["delivered_ms"]
    }
    assert expected == found
    assert 10 < sum(row["dropped"] for row in files) < len(files) / 2
    assert figures(done)["unfinished_files"] == len(files) - len(expected) > 0
    assert {row["bytes"] for row in files} == {5_000_000}


def test_constant_flows_follow_a_model_in_small_steps(run):
    traffic = {"model": "constant", "rate_mbps": LOADS_MBPS, "buffer_mb": 27, "hop_latency_ms": 0}
    keys = CROWD | CONDITIONS["sl with handovers"] | {"evaluation.superframes": 4}
    done = run(keys | {"traffic": traffic})
    loads_gbps = {f"ue{ue}": mbps / 1000 for ue, mbps in enumerate(LOADS_MBPS)}
    expected, compared = stepped_flow(links_over_time(done, 7), loads_gbps, 216, 400, 0.25), 0
    for row in done.rows("ues"):
        sent_mbit, dropped_mbit, held_mbit_ms = expected[row["ue"]]
        assert 400 * row["throughput_gbps"] == pytest.approx(sent_mbit, rel=2e-3)
        assert 400 * row["dropped_gbps"] == pytest.approx(dropped_mbit, rel=5e-3)
        if sent_mbit and not row["unfinished_mb"]:  # Little's law is then exact
            assert row["delay_mean_ms"] == pytest.approx(held_mbit_ms / sent_mbit, 0.02, 1e-3)
            compared += 1
    assert compared >= 3
    assert figures(done)["dropped_fraction"] > 0.02


def test_a_flow_waits_for_the_set_up_and_for_each_hop(run):
    """Bits that come in the set-up S wait up to S, and the queue is gone S r / (r - load) in."""
    flow = {"traffic.model": "constant", "traffic.rate_mbps": 8000, "traffic.hop_latency_ms": 3}
    found = figures(run(ONE_CELL | flow | {"schemes": ["sl"], "evaluation.superframes": 5}))
    setup_ms = found["setup_ms"]
    delayed = setup_ms * RATE_GBPS / (RATE_GBPS - 8) / 100  # evenly, from 0 to S
    assert found["delay_mean_ms"] - 6 == pytest.approx(delayed * setup_ms / 2, rel=2e-3)
    assert found["delay_p95_ms"] == pytest.approx(6 + setup_ms * (1 - 0.05 / delayed), rel=1e-3)
    assert found["delay_p50_ms"] == pytest.approx(6, rel=1e-3)
    assert found["user_throughput_mbps"] == pytest.approx(8000)


def test_the_figures_are_those_of_the_files(run):
    done = run(
        CROWD | {"schemes": ["max-weight"], "traffic.model": "files", "traffic.rate_mbps": 90}
    )
    files, found = done.table("files"), figures(done)
    assert not found["unfinished_files"]
    delays_ms = np.array([row["delivered_ms"] - row["arrived_ms"] for row in files])
    owners = np.array([row["ue"] for row in files])
    users_mbps = [np.mean(16_000 / delays_ms[owners == ue]) for ue in set(owners)]
    assert found["delay_mean_ms"] == pytest.approx(delays_ms.mean())
    p95_ms = np.percentile(delays_ms, 95, method="inverted_cdf")
    assert found["delay_p95_ms"] == pytest.approx(p95_ms, rel=6e-4)
    assert found["user_throughput_mbps"] == pytest.approx(np.mean(users_mbps))
    assert found["p5_user_throughput_mbps"] == pytest.approx(np.percentile(users_mbps, 5))
    assert found["offered_gbps"] == pytest.approx(16 * len(files) / 1200)


def test_the_histogram_spreads_a_weight_between_its_two_delays():
    histogram = Histogram()
    histogram.add(np.array([2.0, 1.0, 1.0]), np.array([0, 3e4, 1e-3]), np.array([0, 1e4, 1.001e-3]))
    found_ms = histogram.percentiles_ms(np.array([50, 74, 87.5, 100]))
    assert found_ms == pytest.approx([0, 1e-3, 2e4, 3e4], rel=2e-3)
