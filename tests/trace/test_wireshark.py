import json
import os
import shutil
import subprocess

import pytest

import iabsim

pytestmark = pytest.mark.skipif(
    not shutil.which("tshark") and not os.environ.get("CI"), reason="tshark is not installed"
)
COMMON = ("id", "superframe", "sent_ns", "received_ns", "bytes", "attempt")
COMMON += ("src", "dst", "kind", "outcome", "reason")


@pytest.fixture
def tshark(tmp_path):
    def run(*arguments, capture="x", dissector="x"):
        command = ["tshark", "-n", "-X", f"lua_script:{dissector}.lua", "-r", f"{capture}.pcapng"]
        environment = os.environ | {"WIRESHARK_CONFIG_DIR": str(tmp_path)}
        done = subprocess.run(
            [*command, *arguments], capture_output=True, encoding="utf-8", env=environment
        )
        assert done.returncode == 0, done.stderr
        assert "Lua" not in done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def decode(tshark):
    """For each packet, every value of each of these filter names."""

    def run(names):
        fields = [f"-e{name}" for name in ["frame.time_epoch", "_ws.lua.error", *names]]
        packets = [p["_source"]["layers"] for p in json.loads(tshark("-Tjson", *fields))]
        assert not any("_ws.lua.error" in packet for packet in packets)
        return packets

    return run


def agrees(text, value, labels):
    if isinstance(value, bool):
        return (text in ("1", "True")) == value
    if isinstance(value, float):
        return float(text) == pytest.approx(value, rel=1e-5)
    return labels.get(text, text) == str(value)


@pytest.mark.parametrize(
    ("fixture", "scheme"), [("lossy_run", "sl"), ("lossy_run", "hl"), ("relayed_run", "sl")]
)
def test_tshark_finds_the_same_messages_and_fields(
    show, lines_of, decode, request, fixture, scheme
):
    run = request.getfixturevalue(fixture)
    show(run, "--scheme", scheme, "--format=pcapng", "--out=x.pcapng")
    declared = {
        (message["kind"], field["name"]): (
            f"iabsim.{message['kind'].replace('-', '_')}.{field['name']}",
            {str(value): label for value, label in field["labels"]},
        )
        for message in iabsim.Run(run).open_trace(scheme).header["messages"]
        for field in message["fields"]
    }
    common = {f"iabsim.{key}": key for key in (*COMMON, "missed")}
    packets = decode([*common, "iabsim.undeclared", *(name for name, _ in declared.values())])
    lines = lines_of(run, "--scheme", scheme)
    assert {"lost", "delivered"} <= {line["outcome"] for line in lines if line["kind"] == "ack"}
    for line, packet in zip(lines, packets, strict=True):
        assert int(packet.pop("frame.time_epoch")[0].replace(".", "")) == line["sent_ns"]
        expected = [(name, {}, line[key]) for name, key in common.items()]
        expected += [(*declared[line["kind"], key], x) for key, x in line["fields"].items()]
        for name, labels, value in expected:
            values = value if isinstance(value, list) else [] if value is None else [value]
            pairs = zip(packet.pop(name, []), values, strict=True)
            assert all(agrees(text, element, labels) for text, element in pairs), (name, line)
        assert packet == {}


def test_a_filter_finds_the_collisions(show, lines_of, tshark, tmp_path):
    keys = {"schemes": ["sl"], "control.access": "random", "evaluation.superframes": 1}
    run = iabsim.run({}, keys, out=tmp_path / "run").path
    show(run, "--format=pcapng", "--out=x.pcapng")
    found = tshark("-Y", 'iabsim.outcome == "collided"', "-Tfields", "-eiabsim.id").split()
    assert found == [str(x["id"]) for x in lines_of(run) if x["outcome"] == "collided"] != []


def test_a_users_message_is_named_field_by_field(show, decode, tshark, odd_run):
    show(odd_run, "--superframe=0", "--format=pcapng", "--out=x.pcapng")
    expected = {
        "mood": ["-2"],
        "unlabelled": ["7"],
        "ints": [str(n) for n in [0, -1, -33, 200, -40000, 70000, -(2**40), 2**63 - 1] * 3],
        "reals": ["1.5", "nan", "inf", "-inf"],
        "whole": ["3"],
        "texts": ["a", "b" * 300],
        "a_b": ["1"],
        "a_b_2": ["2"],
    }
    names = [f"iabsim.sample.{name}" for name in (*expected, "raw", "text")]
    found = decode([*names, "iabsim.kind", "iabsim.undeclared", "iabsim.wrong.after"])
    packets = {packet["iabsim.kind"][0]: packet for packet in found}
    sample, wrong = packets.pop("sample"), packets.pop("wrong")
    assert {name: sample[f"iabsim.sample.{name}"] for name in expected} == expected
    assert sample["iabsim.sample.raw"][0].replace(":", "") == "00ff"
    assert sample["iabsim.sample.text"][0].startswith('=1+1 <b>"é"</b>;#\\ ]]--{0}%s\nend')
    assert "iabsim.undeclared" not in sample
    assert (len(wrong["iabsim.undeclared"]), wrong["iabsim.wrong.after"]) == (1, ["9"])
    assert list(packets) == [r'=1+1 <b>"é"</b>;#\ ]]--{0}%s\nend\x1b[31m\u202e']

    summary = tshark("-Y", 'iabsim.sample.hope == "high" && iabsim.sample.flags == 0')
    assert "ue0 → mbs" in summary
    assert "sample mood=very-low hope=high unlabelled=7" in summary
    assert "flags=[true, false] none=[]" in summary
    assert "raw=2 bytes empty=0 bytes" in summary


def test_another_traces_dissector_names_nothing(show, tshark, lossy_run):
    for scheme in ("sl", "hl"):
        arguments = ("--superframe=0", "--node=ue0", "--format=pcapng", f"--out={scheme}.pcapng")
        show(lossy_run, "--scheme", scheme, *arguments)
    rows = tshark(capture="sl", dissector="hl").splitlines()
    assert rows
    assert all(row.endswith("Wrong dissector for this capture") for row in rows)


LONG_SCHEME = """
from iabsim.iab.nodes.scheme import Scheme
from iabsim.kernel.messages import Message
from iabsim.kernel.timetable import DATA, START, Phase

LONG = Message("long", "ue", "mbs", "Long.", number=int, raw=bytes, text=str, reals=list[float])
SENT = [
    (0, bytes(300_000), "", []),
    (1, b"", "x" * 300_000, []),
    (2, b"", "", [0.5] * 60_000),
    (3, bytes(262_000), "whole", []),
]


class Long(Scheme):
    def phases(self):
        return [Phase("talk", *(LONG.load(1, *fields) for fields in SENT)), Phase(DATA)]

    def ue(self, ue):
        yield ue.until(START)
        for fields in SENT:
            ue.send(0, LONG, *fields)

    def sbs(self, sbs):
        yield from ()

    def mbs(self, mbs):
        yield from ()
"""


def test_a_message_too_long_for_wireshark_is_cut_and_the_rest_is_read(show, decode, tmp_path):
    (tmp_path / "long.py").write_text(LONG_SCHEME, encoding="utf-8")
    (tmp_path / "long.toml").write_text(
        'schemes = ["long:Long"]\ntopology = {sbs = 1, ues = 1}\n'
        "control.rate_mbps = 1000\nevaluation.superframes = 1\n"
    )
    show(iabsim.run("long.toml", out="run").path, "--format=pcapng", "--out=x.pcapng")
    names = ["frame.len", "frame.cap_len", "iabsim.cut", "_ws.malformed", "_ws.col.Info"]
    *long, last = decode([*names, "iabsim.src", "iabsim.long.number", "iabsim.long.text"])
    assert [packet["iabsim.long.number"] for packet in long] == [["0"], ["1"], ["2"]]
    assert [packet.get("iabsim.long.text") for packet in long] == [None, None, [""]]
    for packet in long:
        (length,) = packet["frame.len"]
        (info,) = next(value for name, value in packet.items() if name.lower() == "_ws.col.info")
        assert 300_000 < int(length) < 300_100
        assert (packet["frame.cap_len"], packet["iabsim.src"]) == (["262144"], ["ue0"])
        assert f"(cut to 262144 of {length} bytes)" in info
        assert "iabsim.cut" in packet
        assert "_ws.malformed" not in packet
    assert last["iabsim.long.text"] == ["whole"]
    assert last["frame.len"] == last["frame.cap_len"]
    assert "iabsim.cut" not in last
