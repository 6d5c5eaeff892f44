"""News wakes a sleeping program for what concerns it, and for nothing else."""

from kernel.radio import no_radio

from iabsim.kernel.emulator import Emulator
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.node import Node
from iabsim.kernel.settings import ChannelSettings, Role, Roster
from iabsim.kernel.timetable import DATA, Phase, Timetable

ROSTER = Roster(Role("peer", 4))
WORD, SHOUT = Message("word", "peer", "peer", ""), Broadcast("shout", "peer", "peer", "")
OTHER = Message("other", "peer", "peer", "")
WATCHED = [Phase("look"), Phase("first", WORD.load(4)), Phase("second", SHOUT.load(4))]
SETTINGS = ChannelSettings(10**8, rate_mbps=8, latency_ns=500_000, header_bytes=12)


def wakings(act=lambda _: None, at="look", alarms=None, changed=None, down=()):
    """Each as (superframe, phase, sleeper). Peer 0 acts once, in superframe 1; the others sleep.

    `alarms` has the superframes that each sleeper gives in turn, and `changed` is by superframe.
    """
    phases = [Phase(DATA), Phase("own", OTHER.load(4)), *WATCHED]
    emulator, woken = Emulator(Timetable(phases, ROSTER, SETTINGS), 1), []
    news = emulator.add_news(
        WATCHED, lambda: (changed or {}).get(emulator.clock.superframe, ()), False
    )

    def actor(node):
        yield node.until(at)
        yield node.until(at)
        act(node)
        phase = yield news.wait(node.address, None)
        woken.append((node.superframe, phase, 0))

    def sleeper(node):
        superframes = iter((alarms or {}).get(node.index, ()))
        while True:
            phase = yield news.wait(node.address, next(superframes, None))
            woken.append((node.superframe, phase, node.index))
            node.collect(WORD), node.collect(SHOUT)

    first, *others = (Node(emulator, "peer", index) for index in range(4))
    programs = [actor(first), *map(sleeper, others)]
    emulator.start(programs, no_radio(ROSTER, down), range(6), lambda *_: None)
    emulator.run()
    return sorted(woken)


def test_nobody_wakes_while_nothing_happens():
    assert wakings() == []


def test_a_message_wakes_its_receiver_as_its_phase_ends():
    assert wakings(lambda node: node.send(2, WORD)) == [(1, "first", 2)]


def test_a_broadcast_wakes_all_who_hear_it():
    woken = wakings(lambda node: node.broadcast(SHOUT), "first", down=[[], ["peer2"]])
    assert woken == [(1, "second", 1), (1, "second", 3)]


def test_a_message_of_other_phases_wakes_nobody():
    assert wakings(lambda node: node.send(2, OTHER), DATA) == []


def test_an_unconfirmed_message_wakes_its_sender_in_the_next_superframe():
    assert wakings(lambda node: node.send(2, WORD), down=[[], ["peer2"]]) == [(2, "look", 0)]


def test_a_change_wakes_those_that_it_names_once():
    woken = wakings(changed={2: [1, 3], 4: [3]}, alarms={1: [2]})
    assert woken == [(2, "look", 1), (2, "look", 3), (4, "look", 3)]


def test_an_alarm_that_has_passed_rings_at_the_next_chance():
    assert wakings(alarms={1: [-5, 0, 3, 3]}) == [(now, "look", 1) for now in (0, 1, 3, 4)]


def test_a_new_alarm_replaces_the_old_one():
    changed = {1: [1, 2, 3]}
    woken = wakings(alarms={1: [3, 4], 2: [3, None], 3: [3, 3]}, changed=changed)
    assert woken[3:] == [(3, "look", 3), (4, "look", 1)]
