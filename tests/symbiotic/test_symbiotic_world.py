"""Who is decoded for given commitments, and what the trace says of the others."""

from math import log2

import pytest

import iabsim
from iabsim.symbiotic.rates import decode

SOURCE = """
from iabsim.kernel.messages import Message
from iabsim.kernel.timetable import DATA, START, Phase
from iabsim.symbiotic.scheme import Scheme

SNRS = Message("snrs", "bs", "user", "Shows the test each device's SNR at user0.", snr=list[float])


class Fixed(Scheme):
    is_clairvoyant = True

    def phases(self):
        return [Phase("show", SNRS.load(1, [1.0] * 5)), Phase(DATA)]

    def bs(self, bs):
        while True:
            yield bs.until(START)
            bs.send(0, SNRS, bs.true_snr()[:, 0].tolist())

    def user(self, user):
        while True:
            yield user.until(START)
            user.listen([0, 1, 3] if user.index == 0 else [2])

    def device(self, device):
        while True:
            yield device.until(START)
            if device.index != 3:
                device.reflect(0)
"""
SPREADING = 20
UNHEARD = "reflects to user0, which does not listen for it"
USUAL_NOTES = {"device2": UNHEARD, "device3": "knows of no user to reflect to", "device4": UNHEARD}


@pytest.fixture
def run(tmp_path):
    """Superframe 0 has no fault. In 1, 2 and 3, device1, user0 and the base station are down."""
    (tmp_path / "fixed.py").write_text(SOURCE)
    (tmp_path / "scenario.toml").write_text('system = "symbiotic"\nschemes = ["fixed:Fixed"]')
    keys = {"topology.users": 2, "topology.devices": 5, "channel.spreading": SPREADING}
    keys["evaluation.superframes"] = 4
    keys["control.outages"] = [
        {"node": node, "start_superframe": start, "superframes": 1}
        for start, node in enumerate(["device1", "user0", "bs"], 1)
    ]
    return iabsim.run(tmp_path / "scenario.toml", keys, out=tmp_path / "run")


def notes_of(run):
    superframes = run.open_trace().superframes(None, (), ())
    return [{note["node"]: note["text"] for note in each.notes} for each in superframes]


@pytest.mark.parametrize(("superframe", "decoded"), [(0, [0, 1]), (1, [0])])
def test_agreed_devices_are_decoded_in_turn_against_those_that_are_not(run, superframe, decoded):
    (shown,) = run.trace(superframes=superframe)
    snr = shown["fields"]["snr"]
    expected = [0.0] * 5
    for device in decoded:
        weaker = sum(snr[other] for other in decoded if snr[other] < snr[device])
        expected[device] = log2(1 + snr[device] / (1 + weaker + snr[2] + snr[4])) / SPREADING
    rows = [row for row in run.table("associations") if row["superframe"] == superframe]
    assert [row["rate_bps_hz"] for row in rows] == pytest.approx(expected, rel=1e-5)
    figures = run.table("superframes")[superframe]
    assert figures["sum_rate_bps_hz"] == pytest.approx(sum(expected), rel=1e-5)


def test_the_trace_says_why_each_device_is_not_served(run):
    assert [row["served_devices"] for row in run.table("superframes")] == [2, 1, 0, 0]
    assert notes_of(run) == [
        USUAL_NOTES,
        USUAL_NOTES | {"device1": "switched off"},
        USUAL_NOTES | {"user0": "down", "device0": UNHEARD, "device1": UNHEARD},
        {"bs": "down"} | {f"device{device}": "no signal to reflect" for device in range(5)},
    ]
    assert [row["on"] for row in run.table("associations")] == [1] * 6 + [0] + [1] * 13


def test_the_table_has_a_word_for_each_device_that_is_not_served(run):
    words = [row["reason"] for row in run.table("associations")]
    usual = ["not-listened-to", "no-user", "not-listened-to"]
    assert [words[start : start + 5] for start in range(0, 20, 5)] == [
        [None, None, *usual],
        [None, "off", *usual],
        ["user-down"] * 3 + ["no-user", "user-down"],
        ["bs-down"] * 5,
    ]


def test_the_strongest_is_decoded_first_whatever_its_number():
    assert [link.device for link in decode({0: 5.0, 1: 9.0, 2: 2.0}, 1)] == [1, 0, 2]
