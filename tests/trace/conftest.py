import json

import pytest

import iabsim

# A user's scheme whose message has every type of field, and names that mean something to a
# terminal, Mermaid, Lua or a spreadsheet.
ODD_SCHEME = r"""
from enum import IntEnum

from iabsim.iab.nodes.scheme import Scheme
from iabsim.kernel.encoding import Field
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.timetable import DATA, START, Phase

TEXT = '=1+1 <b>"é"</b>;#\\ ]]--{0}%s\nend\x1b[31m\u202e'


class Mood(IntEnum):
    VERY_LOW = -2
    HIGH = 300


FIELDS = {
    "mood": (Mood, Mood.VERY_LOW),
    "hope": (Mood, Mood.HIGH),
    "unlabelled": (Mood, 7),
    "ints": (list[int], [0, -1, -33, 200, -40000, 70000, -(2**40), 2**63 - 1] * 3),
    "reals": (list[float], [1.5, float("nan"), float("inf"), float("-inf")]),
    "whole": (float, 3),
    "flags": (list[bool], [True, False]),
    "none": (list[int], []),
    "text": (str, TEXT),
    "texts": (list[str], ["a", "b" * 300]),
    "a b": (int, 1),
    "a-b": (int, 2),
    "raw": (bytes, b"\x00\xff"),
    "empty": (bytes, b""),
}
VALUES = [value for _, value in FIELDS.values()]
SAMPLE = Message("sample", "ue", "mbs", TEXT, **{name: t for name, (t, _) in FIELDS.items()})
ODD = Broadcast(TEXT, "mbs", "sbs ue", TEXT, **{TEXT: int})
WRONG = Message("wrong", "ue", "ue", "Not as declared.", count=int, after=int)


class Unchecked(Field):
    "Traces of version 0.1.0 can hold any value in any field."

    def conformed(self, value):
        return value


WRONG.fields[0] = Unchecked(*WRONG.fields[0])


class Odd(Scheme):
    def phases(self):
        loads = SAMPLE.load(1, *VALUES), ODD.load(1, 5), WRONG.load(1, (1.5, None), 9)
        return [Phase(TEXT, *loads), Phase(DATA)]

    def ue(self, ue):
        while ue.index == 0:
            yield ue.until(START)
            ue.send(0, SAMPLE, *VALUES)
            yield ue.until(TEXT)  # too late
            ue.send(1, WRONG, (1.5, None), 9)

    def sbs(self, sbs):
        yield from ()

    def mbs(self, mbs):
        while True:
            yield mbs.until(START)
            mbs.broadcast(ODD, 5)
"""


@pytest.fixture(scope="session")
def odd_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    (folder / "odd.py").write_text(ODD_SCHEME, encoding="utf-8")
    (folder / "odd.toml").write_text(
        'schemes = ["odd:Odd"]\ntopology = {sbs = 2, ues = 2}\nevaluation.superframes = 2\n'
    )
    return iabsim.run(folder / "odd.toml", out=folder / "run").path


@pytest.fixture(scope="session")
def lossy_run(tmp_path_factory):
    """51 nodes, with loss, explicit acknowledgements, sbs3 down in superframe 2 and mbs in 4."""
    control = {"loss": 0.2, "retries": 1, "ack": "explicit", "jitter_ms": 0.1}
    control["outages"] = [{"node": "sbs3", "start_superframe": 2, "superframes": 1}]
    control["outages"] += [{"node": "mbs", "start_superframe": 4, "superframes": 1}]
    scenario = {"schemes": ["sl", "hl"], "control": control, "evaluation": {"superframes": 6}}
    return iabsim.run(scenario, out=tmp_path_factory.mktemp("lossy") / "run").path


@pytest.fixture
def show(cli):
    """What `iabsim trace` prints, given that it succeeds."""

    def run(*arguments):
        done = cli("trace", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def lines_of(show):
    """The jsonl view, parsed as strictly as JSON is defined."""

    def run(*arguments):
        text = show(*arguments, "--format", "jsonl")
        return [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]

    return run


@pytest.fixture(scope="session")
def relayed_run(tmp_path_factory):
    """Beacons on a lossy channel, the MBS as a cell that fills up, and sbs1 down in 3 to 5."""
    control = {"loss": 0.1, "ack": "explicit", "measurements": "nr"}
    control["outages"] = [{"node": "sbs1", "start_superframe": 3, "superframes": 3}]
    overrides = {"schemes": ["sl"], "control": control, "evaluation.superframes": 8}
    overrides |= {"topology.sbs": 8, "topology.ues": 14, "topology.wired": [2]}
    overrides |= {"access.mbs_serves": True, "access.max_ues_per_sbs": 2}
    return iabsim.run("multihop", overrides, out=tmp_path_factory.mktemp("relayed") / "run").path
