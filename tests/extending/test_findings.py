"""Remarks that point a scheme's author to a mistake that the figures alone would hide."""

import pytest

import iabsim

MODULE = """
from iabsim.iab import DATA, START, Message, Phase, Scheme, key

HELLO = Message("hello", "ue", "mbs", "Says hello.", words=bytes)


class Greeting(Scheme):
    class Options(Scheme.Options):
        room: int = key(1, "For how many messages the phase has room.")

    def phases(self):
        return [Phase("hello", HELLO.load(self.options.room, bytes(5000))), Phase(DATA)]

    def ue(self, ue):
        while True:
            yield ue.until(START)
            ue.send(0, HELLO, bytes(5000))

    def sbs(self, sbs):
        yield sbs.until(START)

    def mbs(self, mbs):
        yield mbs.until(START)
"""


@pytest.mark.parametrize(("room", "expected"), [(1, ["75%"]), (4, [])])
def test_too_small_a_load_is_remarked_on(room, expected, tmp_path):
    (tmp_path / "greeting.py").write_text(MODULE)
    (scenario := tmp_path / "mine.toml").write_text(
        f'schemes = ["mine"]\n[scheme.mine]\nuse = "greeting:Greeting"\nroom = {room}\n'
    )
    keys = {"topology.ues": 4, "topology.sbs": 2, "evaluation.superframes": 3}
    remarks = iabsim.run(scenario, keys, out=tmp_path / "run").summary["remarks"]
    assert [remark.split()[1] for remark in remarks if "too late" in remark] == expected
