"""What is refused of the backhaul's keys, and which of them get a remark."""

import pytest

import iabsim
from iabsim.experiment.plan import Plan

BASE = {"topology.sbs": 3, "topology.ues": 4, "schemes": ["sl"], "evaluation.superframes": 4}


def fixed(*parents):
    return {"backhaul.routing": "fixed", "backhaul.parents": list(parents)}


def blocked(*between, **when):
    return {"backhaul.blockages": [{"between": list(between), **when}]}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (fixed(), "a parent for each of the 3 SBSs"),
        (fixed("mbs", "sbs2", "sbs1"), "those of sbs1 run in a circle"),
        (fixed("sbs0", "mbs", "mbs"), "those of sbs0 run in a circle"),
        (fixed("mbs", "sbs0", "sbs1") | {"backhaul.max_hops": 2}, "sbs2 .* backhaul.max_hops = 2"),
        (fixed("mbs", "ue0", "mbs"), "backhaul.parents: there is no station 'ue0'"),
        ({"topology.wired": 4}, "only 3 SBSs"),
        ({"topology.wired": [3]}, "from 0 to 2, each once"),
        ({"topology.wired": [1, 1]}, "from 0 to 2, each once"),
        ({"topology.wired": 1, "topology.sbs": 2501}, "the limit is 2,500"),
        ({"backhaul.routing": "best-snr", "topology.sbs": 1001}, "the limit is 1,000"),
        ({"topology.wired": 1, "antennas.mbs_side_lobe_db": 30}, "a gain, not an attenuation"),
        (blocked("mbs", "sbs9"), "backhaul.blockages: there is no station 'sbs9'"),
        (blocked("mbs", "mbs"), "names mbs twice"),
        (blocked("mbs"), "at least 2 items"),
        ({"backhaul.routing": "widest"}, "Did you mean 'widest-path'"),
        ({"backhaul.routing": ""}, "backhaul.routing: '' is not allowed"),
        ({"backhaul.blocked_fraction": 2}, "looks like a percentage"),
        ({"backhaul.blocked_fraction": 0.1, "backhaul.blocked_ms": 2}, "write 2000"),
        ({"backhaul.los_decay_m": 0.01}, "write 100"),
        ({"routing.options": {"a": 1}}, "'direct' has no options"),
    ],
)
def test_a_wrong_key_is_refused_before_the_run_with_its_cause(keys, cause):
    with pytest.raises(iabsim.UsageError, match=cause):
        Plan(iabsim.load({}, BASE | keys))


@pytest.mark.parametrize(
    ("key", "value", "needed"),
    [
        ("backhaul.parents", ["mbs"] * 3, {"backhaul.routing": "fixed"}),
        ("backhaul.max_hops", 2, {"backhaul.routing": "central"}),
        ("backhaul.nlos_exponent", 3, {"backhaul.los_decay_m": 100}),
        ("backhaul.blocked_ms", 500, {"backhaul.blocked_fraction": 0.1}),
        ("backhaul.blockage_loss_db", 9, blocked("mbs", "sbs0")),
        ("routing.failure_ms", 5, {"backhaul.routing": "best-snr"}),
        ("routing.donor_snr_db", 1, {"backhaul.routing": "wired-first"}),
        ("antennas.mbs_beamwidth_deg", 20, {"access.mbs_serves": True}),
    ],
)
def test_a_key_gets_a_remark_until_what_it_needs_is_set(key, value, needed):
    (remark,) = iabsim.load({}, BASE | {key: value}).remarks
    assert remark.startswith(f"{key} has no effect unless")
    assert not iabsim.load({}, BASE | {key: value} | needed).remarks


def test_an_in_band_backhaul_has_no_bandwidth_of_its_own():
    keys = {"backhaul.band": "in-band", "backhaul.bandwidth_ghz": 2}
    (remark,) = iabsim.load({}, BASE | keys).remarks
    assert remark.startswith("backhaul.bandwidth_ghz has no effect unless")


@pytest.mark.parametrize("start", [4, 10**30])
def test_a_blockage_after_the_end_gets_a_remark_and_blocks_nothing(start, tmp_path):
    remarks, keys = [], BASE | blocked("mbs", "sbs0", start_superframe=start)
    run = iabsim.run({}, keys, out=tmp_path / "run", on_remark=remarks.append)
    assert ["the evaluation ends with superframe 3" in remark for remark in remarks] == [True]
    assert {row["link"] for row in run.table("links")} == {"los"}


def test_the_bundled_scenario_gets_no_remark(tmp_path):
    remarks, keys = [], {"evaluation.superframes": 1}
    iabsim.run("multihop", keys, out=tmp_path / "run", on_remark=remarks.append)
    assert remarks == []
