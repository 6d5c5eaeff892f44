"""Runs, and timers that are taken over, must give what an event for each step would give."""

from itertools import product

import pytest
from kernel.radio import no_radio

from iabsim.kernel.clock import Clock
from iabsim.kernel.emulator import Emulator
from iabsim.kernel.link import LinkLayer
from iabsim.kernel.log import COLUMNS, LOST
from iabsim.kernel.messages import Message
from iabsim.kernel.node import Node
from iabsim.kernel.process import ProgramProcess
from iabsim.kernel.runs import Run
from iabsim.kernel.settings import ChannelSettings, Role, Roster
from iabsim.kernel.timetable import DATA, START, Phase, Timetable

LEAVES = 12
ROSTER = Roster(Role("hub", numbered=False), Role("leaf", LEAVES, terminal=True))
NEWS = Message("news", "leaf", "hub", "", number=int)
ASK = Message("ask", "leaf", "hub", "", number=int)
ANSWER = Message("answer", "hub", "leaf", "", number=int)


def play(**settings):
    """Each superframe's log, and all that the programs learnt, in order."""
    asking = Phase("ask", ASK.load(LEAVES, 1), ANSWER.load(LEAVES, 1))
    phases = [Phase("news", NEWS.load(2 * LEAVES, 1)), asking, Phase(DATA)]
    channel = ChannelSettings(10**8, header_bytes=12, loss=0.3, **{"rate_mbps": 8} | settings)
    emulator, logs, learnt = Emulator(Timetable(phases, ROSTER, channel), 1), [], []

    def hub(node):
        while True:
            yield node.until("news")
            learnt.append(node.collect(NEWS))
            yield from node.serve(ASK, "ask", lambda sender, n: node.send(sender, ANSWER, n))

    def leaf(node):
        while True:
            yield node.until(START)
            learnt.append(node.unconfirmed(NEWS))
            node.send(0, NEWS, 1)
            node.send(0, NEWS, 2)
            yield node.until("news")
            node.send(0, ASK, node.index)
            yield node.until(DATA)
            learnt.append(node.collect(ANSWER))

    programs = [leaf(Node(emulator, "leaf", index)) for index in range(LEAVES)]
    programs.append(hub(Node(emulator, "hub", 0)))
    emulator.start(programs, no_radio(ROSTER, ()), range(15), lambda _, log: logs.append(log))
    emulator.run()
    return logs, learnt


def told(logs):
    return [([log.column(name) for name in COLUMNS], log.failures(len(log))) for log in logs]


# A message takes 15 microseconds and an acknowledgement 14, so that many things coincide.
CHANNELS = [{"latency_ns": ns} for ns in (0, 14_000, 15_000, 500_000)]
CHANNELS += [{"latency_ns": 500_000, "rate_mbps": 7}, {"latency_ns": 500_000, "burst_ns": 10**8}]


@pytest.mark.parametrize(
    ("acks", "channel", "retries"), list(product([False, True], CHANNELS, [0, 3]))
)
def test_the_shortcuts_change_nothing(monkeypatch, acks, channel, retries):
    settings = channel | {"explicit_acks": acks, "retries": retries}
    logs, learnt = play(**settings)
    runs = [part for log in logs for part in log.parts if isinstance(part, Run)]
    assert any(LOST in run.column("fate") for run in runs)

    monkeypatch.setattr("iabsim.kernel.channel.BulkLinkLayer", LinkLayer)
    monkeypatch.setattr(Clock, "take_over", lambda *_: iter(()))
    monkeypatch.setattr(Clock, "is_quiet", lambda _: False)
    monkeypatch.setattr(Clock, "reach", Clock.mark)
    plain_logs, plain_learnt = play(**settings)
    assert told(logs) == told(plain_logs)
    assert learnt == plain_learnt


def test_what_a_run_loses_is_a_failure():
    logs, _ = play(latency_ns=0)
    log = logs[0]
    log.parts[1:] = []
    assert isinstance(log.parts[0], Run)
    rows = zip(log.column("src"), log.column("fate"), strict=True)
    lost = [src for src, fate in rows if fate == LOST]
    assert lost
    assert [failure.src for failure in log.failures(len(log))] == lost


def test_timers_are_taken_over_up_to_an_instant_that_is_shared():
    clock, called = Clock([]), []

    def note(timer):
        called.append(timer.value)

    for time_ns in (30, 10, 20, 40):
        clock.at(time_ns, note, f"at {time_ns}")
    clock.env.timeout(30).callbacks.append(lambda _: called.append("other"))
    taken = [(clock.now_ns, value) for value in clock.take_over(note)]
    assert taken == [(10, "at 10"), (20, "at 20")]
    clock.env.step()
    assert not clock.is_quiet()
    clock.env.step()
    assert clock.is_quiet()
    clock.env.run()
    assert called == ["at 30", "other", "at 40"]
    with pytest.raises(ValueError, match="past"):
        clock.at(39, note)


def test_a_program_that_waits_for_what_is_over_goes_on_at_once():
    clock, woken = Clock(["phase"]), []

    def program():
        deadline = clock.deadlines["phase"]
        for _ in range(2):
            yield deadline
            woken.append(clock.now_ns)

    process = ProgramProcess(clock.env, program())
    clock.at(7, lambda _: clock.announce("phase", 7))
    clock.env.run()
    assert woken == [7, 7]
    assert not process.is_alive


def test_a_program_can_wait_for_the_first_of_two_phases():
    clock, woken = Clock(["early", "late"]), []

    def program():
        yield clock.until("late") | clock.until("early")
        woken.append(clock.now_ns)

    ProgramProcess(clock.env, program())
    clock.at(7, lambda _: clock.announce("early", 7))
    clock.at(9, lambda _: clock.announce("late", 9))
    clock.env.run()
    assert woken == [7]
