"""Commitments that last, and programs that sleep until something happens."""

import shutil
from pathlib import Path

import pytest
from support import STEADY, episode_of

import iabsim
from iabsim.errors import UsageError
from iabsim.iab import DATA, NO_CELL, START, Better, Found, Message, Phase, Scheme, Weak

PING = Message("ping", "mbs", "ue", "")
AWAY = STEADY | {"topology.sbs": [[0, 0], [200, 0]], "mobility.model": "tracks"}
AWAY |= {"mobility.tracks": [[[0, 90, 0], [10, 190, 0]]]}


def scheme_of(**programs):
    """The roles that are not given commit once to the UE at sbs0."""

    class Scripted(Scheme):
        def phases(self):
            return [Phase("talk", PING.load(1)), Phase(DATA)]

        def ue(self, ue):
            yield ue.until(START)
            ue.attach(0, lasting=True)

        def sbs(self, sbs):
            yield sbs.until(START)
            sbs.admit({} if sbs.index else {0: 0.5}, lasting=True)

        def mbs(self, mbs):
            yield mbs.until(START)
            mbs.grant({0: 0.5}, lasting=True)

    return type("Scripted", (Scripted,), {k: staticmethod(v) for k, v in programs.items()})


def served(episode):
    return [int(frame.ue_gbps[0] > 0) for frame in episode.superframes]


def test_a_commitment_lasts_until_the_next_and_then_does_not_wait():
    def ue(ue):
        yield ue.until(START)
        ue.attach(0, lasting=True)
        yield ue.until_news(2)
        yield ue.until(DATA)
        ue.attach(NO_CELL, lasting=True)  # after the data phase, so for the next superframe
        yield ue.until_news(4)
        ue.attach(0)

    episode = episode_of(scheme_of(ue=ue), AWAY, 6)
    assert served(episode) == [1, 1, 1, 0, 1, 0]
    waited = [f.figures["goodput_gbps"] < f.figures["throughput_gbps"] for f in episode.superframes]
    assert waited == [True, False, False, False, True, False]


def test_a_lasting_admission_is_cut_to_a_grant_that_shrinks():
    def mbs(mbs):
        for superframe, share in enumerate((0.5, 0.01, 0.0)):
            yield mbs.until_news(superframe)
            mbs.grant({0: share}, lasting=True)

    whole, cut, none = episode_of(scheme_of(mbs=mbs), AWAY, 3).superframes
    assert 0 < cut.ue_gbps[0] < 2 < whole.ue_gbps[0]
    assert cut.figures["effective_fraction"] == 1
    assert [note.reason for note in none.notes] == ["no-backhaul"]


def test_a_lasting_commitment_outlives_an_outage():
    outages = [
        {"node": n, "start_superframe": at, "superframes": 1} for at, n in ((1, "ue0"), (3, "sbs0"))
    ]
    assert served(episode_of(scheme_of(), AWAY | {"control.outages": outages}, 5)) == [
        1,
        0,
        1,
        0,
        1,
    ]


def test_a_sleeper_wakes_for_a_message_a_timer_an_event_and_its_own_switching():
    woken = []

    def ue(ue):
        meter = ue.meter()
        meter.watch(Weak(0, 23.0, for_ms=200))  # 23 dB at 133.1 m
        meter.watch(Better(0, 0.1))  # past 100.3 m
        timers = [3]
        while True:
            phase = yield ue.until_news(timers.pop() if timers else None)
            heard = len(ue.collect(PING))
            woken.append((ue.superframe, phase, heard, meter.fired(Better), meter.fired(Weak)))

    def mbs(mbs):
        yield mbs.until_news(7)
        mbs.send(0, PING)

    outage = [{"node": "ue0", "start_superframe": 50, "superframes": 2}]
    episode_of(scheme_of(ue=ue, mbs=mbs), AWAY | {"control.outages": outage}, 60)
    assert woken == [
        (3, START, 0, [], []),
        (7, "talk", 1, [], []),
        (11, START, 0, [1], []),
        (46, START, 0, [], [0]),
        (50, START, 0, [], []),
        (52, START, 0, [], []),
    ]


def test_a_meter_begins_anew_after_an_outage():
    seen = []

    def ue(ue):
        meter = ue.meter(0.01)
        while True:
            yield ue.until(START)
            seen.append((meter.snr_db()[0], (ue.links().snr_db or [None])[0]))

    keys = AWAY | {"topology.sbs": [[0, 0]]}
    outage = [{"node": "sbs0", "start_superframe": 10, "superframes": 1}]
    episode_of(scheme_of(ue=ue), keys | {"control.outages": outage}, 12)
    assert seen[9][0] > seen[9][1] + 0.7
    assert seen[10] == (-float("inf"), None)
    assert seen[11][0] == pytest.approx(seen[11][1])


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda ue: ue.meter(0), "weight 0"),
        (lambda ue: ue.meter().watch(Better(NO_CELL, 3)), "Give one of the cells"),
        (lambda ue: ue.meter().watch(Found(float("nan"))), "a finite level"),
        (lambda ue: ue.meter().watch("A3"), "Give Better, Weak or Found"),
        (lambda ue: ue.until_news(2.5), "Give a whole number"),
    ],
)
def test_misuse_is_named(misuse, complaint):
    def ue(ue):
        yield misuse(ue)

    with pytest.raises(UsageError, match=complaint):
        episode_of(scheme_of(ue=ue), AWAY, 1)


def test_the_example_is_quiet_and_bears_loss(tmp_path):
    for path in (Path(__file__).parents[2] / "examples").glob("sticky.*"):
        shutil.copy(path, tmp_path)
    keys = {"schemes": ["sticky:Sticky", "sl"], "evaluation.superframes": 100}
    keys |= {"control.loss": 0.3, "control.retries": 0}
    sticky, sl = iabsim.run(tmp_path / "sticky.toml", keys, out=tmp_path / "run").results()
    assert sticky["served_ues"] > 28 > sl["served_ues"]
    assert sticky["control_bytes"] < sl["control_bytes"] / 10
