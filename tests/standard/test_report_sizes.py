"""Fields with a range and a step, and `control.measurements = "nr"`."""

import json
import math

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STEADY, episode_of, sized, throughputs_gbps, transcript

import iabsim
from iabsim import symbiotic
from iabsim.errors import UsageError
from iabsim.iab import Measurement, Message, Quantized
from iabsim.iab import messages as m
from iabsim.iab.schemes.hl import Hl
from iabsim.kernel.encoding import Decoder, WrongValue, encoder

NR = {"control.measurements": "nr"}
SAMPLE = Message(
    "sample", "ue", "mbs", "", one=m.NR_SINR, count=int, many=list[Quantized(0, 100, 0.1)]
)


def there_and_back(message, *values):
    """What the wire carries, and what the receiver gets."""
    payload = encoder(message.fields, 0)(values)
    decoder = Decoder(message.fields, [0])
    received = decoder.decode(0, payload)
    assert decoder.known[0].get(payload, received) == received
    return msgpack.unpackb(payload)[1:], list(received[1:])


@pytest.mark.parametrize(
    ("sent", "level", "received"),
    [
        (-23, 0, -23),
        (12.3, 71, 12.5),
        (np.float32(12.2), 70, 12),
        (55.0, 126, 40),
        (math.inf, 126, 40),
        (-math.inf, 0, -23),
    ],
)
def test_the_wire_has_the_level_and_the_receiver_the_nearest_value(sent, level, received):
    wire, values = there_and_back(SAMPLE, sent, 5, np.array([0.31, 99.96]))
    assert (wire, values) == ([level, 5, [3, 1000]], [received, 5, [0.3, 100]])
    assert type(values[0]) is float
    assert there_and_back(Message("x", "ue", "mbs", "", x=m.NR_SINR), sent) == ([level], [received])


@given(st.floats(-200, 100), st.sampled_from([m.NR_SINR, m.NR_RSRP, Quantized(-1, 1, 0.01)]))
def test_arrays_are_rounded_as_messages_are(value, scale):
    _, [received] = there_and_back(Message("x", "ue", "mbs", "", x=scale), value)
    assert scale.rounded(np.array([value])).tolist() == [received]
    assert abs(received - np.clip(value, scale.low, scale.high)) <= 0.5001 * scale.step


@pytest.mark.parametrize(
    "values", [(math.nan, 1, []), ("3", 1, []), (1.0, 1, [math.nan]), (1.0, 1, 2.0), (1.0, 1)]
)
def test_a_value_that_has_no_level_is_refused(values):
    with pytest.raises(WrongValue):
        there_and_back(SAMPLE, *values)


@pytest.mark.parametrize(
    "limits", [(0, 1, 0), (1, 0, 1), (0, 0, 1), (0, 1, 0.3), (0, math.inf, 1), (0, 1, "1")]
)
def test_a_scale_without_levels_is_refused(limits):
    with pytest.raises(UsageError, match="Quantized"):
        symbiotic.Quantized(*limits)


def test_a_load_keeps_room_for_the_top_of_a_scale():
    # The array and the code, 126, 1, and a list of two numbers that each take three bytes.
    assert SAMPLE.load(1, -23, 1, [0.0, 0.0]).payload_bytes == 2 + 1 + 1 + (1 + 2 * 3)
    load = Message("x", "ue", "mbs", "", x=list[Measurement(m.NR_RSRP)]).load(1, [1.0] * 3)
    assert (load.payload_bytes, load.in_nr().payload_bytes) == (3 + 3 * 5, 3 + 3)


@pytest.mark.parametrize("scheme", ["hl", "joint", "sl", "matched", "maddqn-plus"])
def test_reports_shrink_and_little_throughput_is_lost(scheme):
    exact, rounded = (episode_of(scheme, sized(12, 6) | keys, 10) for keys in ({}, NR))
    for superframe in range(10):
        for *_, kind, fields in ((*t[:3], t[3:]) for t in transcript(rounded, superframe)):
            values = [v for field in fields for v in (field if type(field) is list else [field])]
            assert kind == "mean-price" or float not in map(type, values)
    assert rounded.timetable.setup_ns < exact.timetable.setup_ns
    assert not any(sent.fate for frame in rounded.superframes for sent in frame.transmissions)
    assert sum(throughputs_gbps(rounded)) == pytest.approx(sum(throughputs_gbps(exact)), rel=0.04)


def test_the_mbs_acts_on_the_rounded_values_of_the_nine_strongest_cells():
    heard = []

    class Listening(Hl):
        def decide(self, mbs, reports):
            heard.extend(reports)
            return super().decide(mbs, reports)

    episode = episode_of(Listening, STEADY | sized(3, 14) | NR, 1)
    draws = episode.draws()
    assert len(heard) == 3
    for ue, cells, sinr_db, snr_db in heard:
        assert cells == np.argsort(-draws.snr[0, ue])[:9].tolist()
        assert snr_db == [round(10 * math.log10(draws.snr[0, ue, cell])) for cell in cells]
        halves = [round(20 * math.log10(draws.sinr[0, ue, cell])) for cell in cells]
        assert sinr_db == [min(max(half / 2, -23), 40) for half in halves]
    # A header, the array and the code, and three lists of nine single bytes.
    assert episode.superframes[0].transmissions[0].size_bytes == 12 + 2 + 3 * (1 + 9)


@pytest.mark.parametrize("view", ["table", "ladder", "mermaid", "jsonl", "perfetto"])
def test_every_view_shows_the_real_value(view, cli, tmp_path):
    keys = {"topology.sbs": [[0.0, 50.0]], "topology.ues": [[0.0, 150.0]], "schemes": ["matched"]}
    keys |= {"evaluation.control.measurements": "nr", "evaluation.superframes": 1}
    run = iabsim.run({}, STEADY | keys, out=tmp_path / "run")
    # 30 dBm and 15 dB of gain, less 103.39 dB of loss, over a noise of -84 dBm, is 25.61 dB.
    assert [line["fields"].get("sinr_db") for line in run.trace()] == [25.5, None, [25.5], None]
    shown = cli("trace", run.path, "--format", view).stdout
    in_json = json.dumps({"sinr_db": [25.5]})
    assert (in_json if view in ("jsonl", "perfetto") else "sinr_db=[25.5]") in shown


def test_the_key_is_never_ignored_in_silence(cli):
    done = cli("check", "tiny", "--set", "schemes=[da]", "--set", "control.measurements=nr")
    assert "control.measurements has no effect unless schemes lists hl" in done.stdout
    done = cli("check", "symbiotic", "--set", "control.measurements=nr")
    assert (done.returncode, "backscatter" in done.stderr) == (2, True)
