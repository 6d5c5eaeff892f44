"""A number in the wrong unit is refused with the likely slip, and a rare but real one is not."""

import re

import pytest

import iabsim

SYMBIOTIC = {"system": "symbiotic"}
UMI = {"channel.model": "umi"}


def tracked(*tracks):
    return {"mobility.model": "tracks", "mobility.tracks": list(tracks)}


@pytest.mark.parametrize(
    ("others", "key", "value", "slip", "meant"),
    [
        ({}, "access.bandwidth_ghz", 400, "400 MHz", "0.4"),
        ({}, "backhaul.bandwidth_ghz", 100, "100 MHz", "0.1"),
        ({}, "backhaul.bandwidth_ghz", 6000, "like MHz", "6"),
        ({}, "access.bandwidth_ghz", 4e8, "like Hz", "0.4"),
        ({}, "access.frequency_ghz", 28_000, "like MHz", "28"),
        ({}, "backhaul.frequency_ghz", 73e9, "like Hz", "73"),
        ({}, "channel.noise_dbm_per_mhz", -174, "per Hz", "-114"),
        ({}, "evaluation.channel.noise_dbm_per_mhz", -165, "per Hz", "-105"),
        ({}, "channel.noise_dbm_per_mhz", 114, "minus", "-114"),
        ({}, "access.sbs_power_dbm", 100, "milliwatts", "20"),
        ({}, "backhaul.mbs_power_dbm", 10_000, "milliwatts", "40"),
        ({}, "antennas.mbs_main_lobe_db", 100, "linear", "20"),
        ({}, "antennas.sbs_side_lobe_db", 20, "attenuation", "-10"),
        ({}, "access.nlos_exponent", 34, "per decade", "3.4"),
        ({}, "access.los_decay_m", 0.02, "per metre", "50"),
        ({}, "topology.radius_m", 0.2, "kilometres", "200"),
        ({}, "control.loss", 5, "percentage", "0.05"),
        ({}, "training.epsilon_decay_share", 80, "percentage", "0.8"),
        ({}, "control.rate_mbps", 20e6, "like bit/s", "20"),
        ({}, "control.rate_mbps", 20_000, "like kbit/s", "20"),
        ({"channel.blockage": "markov"}, "channel.blockage_hold_ms", 0.3, "seconds", "300"),
        (SYMBIOTIC, "channel.frequency_ghz", 915, "like MHz", "0.915"),
        (SYMBIOTIC, "channel.noise_dbm", -174, "per Hz", "-114"),
        (SYMBIOTIC, "channel.noise_dbm", 90, "minus", "-90"),
        (SYMBIOTIC, "channel.power_dbm", 1000, "milliwatts", "30"),
        (SYMBIOTIC, "channel.antenna_gain_db", 100, "linear", "20"),
        (SYMBIOTIC, "channel.reflection", 80, "percentage", "0.8"),
        (SYMBIOTIC, "channel.reflection", -20, "dB", "0.1"),
        (SYMBIOTIC, "channel.rho", 99, "percentage", "0.99"),
        (SYMBIOTIC, "topology.side_m", 0.1, "kilometres", "100"),
    ],
)
def test_a_slip_is_named_with_the_value_that_was_meant(others, key, value, slip, meant):
    with pytest.raises(iabsim.UsageError, match=f"^{key}.*{slip}.*write {re.escape(meant)}\\.$"):
        iabsim.load({}, others | {key: value})
    iabsim.load({}, others | {key: float(meant)})


@pytest.mark.parametrize(
    "keys",
    [
        {"channel.noise_dbm_per_mhz": -132.6},  # a receiver at 4 K
        {"channel.noise_dbm_per_mhz": -200},  # interference alone
        {"access.frequency_ghz": 287, "access.bandwidth_ghz": 69.12},  # IEEE 802.15.3d
        {"backhaul.frequency_ghz": 850, "antennas.mbs_main_lobe_db": 55},
        {"access.sbs_power_dbm": 75, "antennas.sbs_beamwidth_deg": 0.7},
        {"access.los_decay_m": 0.001, "topology.radius_m": 1},
        {"control.rate_mbps": 0.001, "control.latency_ms": 0.0005, "control.loss": 1},
        {"channel.blockage": "markov", "channel.blockage_hold_ms": 1},
        {"topology.sbs": [[0, 0]], "topology.ues": [[0.5, 0]]},
        {"topology.ues": [[8000, 0]]},
        UMI | {"topology.radius_m": 2500},
        UMI | {"topology.sbs": [[4000, 0]], "topology.ues": [[4100, 0]]},
        SYMBIOTIC | {"channel.frequency_ghz": 300, "channel.noise_dbm": -150},
    ],
)
def test_rare_values_that_can_be_meant_are_taken(keys):
    iabsim.load({}, keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (UMI | {"topology.ues": [[5, 5], [8000, 0]]}, "MBS to ue1 of topology.ues can be 8,000 m"),
        (UMI | {"topology.sbs": [[0, 4900]]}, "sbs0 of topology.sbs to the rim .* 5,100 m"),
        (UMI | {"topology.radius_m": 2501}, "topology.radius_m can be 5,002 m"),
        (UMI | tracked([[0, 9, 0], [900, 6000, 0]]), "ue0 of mobility.tracks can be 6,000 m"),
        (
            UMI
            | {"topology.sbs": [[4900, 0]], "topology.ues": [[150, 0]]}
            | {"mobility.model": "waypoint"},
            "5,100 m",
        ),
        ({"evaluation.channel.model": "uma", "topology.ues": [[8000, 0]]}, "'uma' holds up to"),
        (UMI | {"access.frequency_ghz": 140}, "from 0.5 to 100 GHz"),
        ({"topology.ues": [[0.1, 0], [-0.15, 0.05], [0, 0.2]]}, "look like kilometres"),
        ({"topology.sbs": [[11, 48], [11.001, 48], [11, 48.002]]}, "or degrees"),
        (tracked([[0, 11, 48], [5, 11.001, 48], [9, 11, 48.002]]), "mobility.tracks: .* degrees"),
    ],
)
def test_places_that_cannot_be_meant_are_refused(keys, message):
    with pytest.raises(iabsim.UsageError, match=message):
        iabsim.load({}, keys)


def test_sites_from_a_file_must_be_in_the_range_of_the_model(tmp_path):
    (tmp_path / "sbs.csv").write_text("x,y\n-3000,0\n")
    (tmp_path / "ues.csv").write_text("x,y\n1000,0\n3000,0\n")
    keys = {f"topology.{role}": tmp_path / f"{role}.csv" for role in ("sbs", "ues")}
    with pytest.raises(iabsim.UsageError, match=r"sbs0 .* to ue1 .* 6,000 m"):
        iabsim.load({}, UMI | keys | {"topology.radius_m": 4000})
    iabsim.load({}, UMI | keys | {"topology.radius_m": 4000, "topology.ues": [[1000, 0]]})


@pytest.mark.parametrize(("system", "node"), [("iab", "sbs1"), ("symbiotic", "user1")])
@pytest.mark.parametrize(
    ("shared", "evaluated", "stages"),
    [
        (49, None, []),  # too late for an episode, and meant for the evaluation
        (50, None, ["the evaluation ends with superframe 49"]),
        (19, 49, []),
        (20, 49, ["a training episode ends with superframe 19"]),
        (0, 50, ["the evaluation ends with superframe 49"]),
    ],
)
def test_an_outage_after_the_end_gets_a_remark(system, node, shared, evaluated, stages):
    keys = {"system": system, "evaluation.superframes": 50, "training.superframes_per_episode": 20}
    for key, start in (("control.outages", shared), ("evaluation.control.outages", evaluated)):
        if start is not None:
            keys[key] = [{"node": node, "start_superframe": start}]
    remarks = iabsim.load({}, keys).remarks
    assert len(remarks) == len(stages)
    for remark, stage in zip(remarks, stages, strict=True):
        assert f"{stage}, before {node} fails" in remark


def test_gains_that_no_number_can_hold_are_refused_and_the_largest_others_run(tmp_path):
    keys = {"schemes": ["joint", "matched"], "evaluation.superframes": 2}
    keys |= {"antennas.sbs_main_lobe_db": 80, "antennas.ue_main_lobe_db": 60}
    with pytest.raises(iabsim.UsageError, match="SNR of 253 dB"):
        iabsim.load("tiny", keys | {"access.sbs_power_dbm": 90})
    joint, matched = iabsim.run("tiny", keys, out=tmp_path / "run").results()
    assert joint["throughput_gbps"] >= matched["throughput_gbps"] > 0
