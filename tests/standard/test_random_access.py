"""The second medium, against the formulas of slotted contention."""

import math
from collections import Counter
from dataclasses import replace
from statistics import fmean, stdev
from types import SimpleNamespace

import numpy as np
import pytest
from kernel.radio import no_radio

from iabsim.errors import SignalingDoesNotFit
from iabsim.kernel.emulator import Emulator
from iabsim.kernel.log import COLLIDED, COLUMNS, DELIVERED, EVERYONE, LOST, UNSENT
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.node import Node
from iabsim.kernel.settings import ChannelSettings, RandomAccess, Role, Roster
from iabsim.kernel.timetable import DATA, START, Phase, Timetable
from iabsim.trace.overhead import MEASURES
from iabsim.trace.tally import Tally

MS = 1_000_000
PING, PONG = Message("ping", "leaf", "hub", ""), Message("pong", "hub", "leaf", "")
CALL = Broadcast("call", "leaf", "hub", "")
AIRTIME_NS, LATENCY_NS = 14_000, MS // 2  # every transmission has 14 bytes of 1000 ns
SETTINGS = ChannelSettings(100 * MS, 8, LATENCY_NS, header_bytes=12)


def timetable_of(phases, leaves, preambles=54, backoff_ns=None, **changes):
    roster = Roster(Role("hub", numbered=False), Role("leaf", leaves, terminal=True))
    access = RandomAccess(preambles, MS, backoff_ns)
    return Timetable(phases, roster, replace(SETTINGS, random_access=access, **changes))


def play(leaves, superframes=1, senders=None, messages=(PING,), load=None, **changes):
    """As each superframe starts, `senders()` leaves send the `messages`; by default, all do."""
    loads = [message.load(load or leaves) for message in messages]
    timetable = timetable_of([Phase("talk", *loads), Phase(DATA)], leaves, **changes)
    emulator, tally = Emulator(timetable, 1), Tally(timetable)
    hub, nodes = Node(emulator, "hub", 0), [Node(emulator, "leaf", n) for n in range(leaves)]
    seen = SimpleNamespace(sent=[], heard=[], unconfirmed=[], timetable=timetable)

    def program():
        while True:
            yield hub.until(START)
            seen.unconfirmed += [node.index for node in nodes if node.unconfirmed(messages[0])]
            for node in nodes[: senders() if senders else leaves]:
                for message in messages:
                    ends = (hub, node.index) if message is PONG else (node, 0)
                    ends[0].send(EVERYONE if message.is_broadcast else ends[1], message)
            yield hub.until("talk")
            seen.heard.append([received.sender for received in hub.collect(messages[0])])

    def observe(_, log):
        rows = zip(*map(log.column, COLUMNS), strict=True)
        seen.sent.append([SimpleNamespace(**dict(zip(COLUMNS, row, strict=True))) for row in rows])
        seen.log = log
        tally.add(log)

    emulator.start([program()], no_radio(timetable.roster, ()), range(superframes), observe)
    emulator.run()
    seen.totals = [dict(zip(MEASURES, row, strict=True)) for row in tally.flush()]
    return seen


def is_within_sampling_error(samples, expected):
    return abs(fmean(samples) - expected) < 3.5 * stdev(samples) / math.sqrt(len(samples))


@pytest.mark.parametrize(
    ("senders", "preambles", "expected"),
    [(30, 54, 12.55), (2, 4, 0.5), (10, 3, 10 * (1 - (2 / 3) ** 9))],
)
def test_collisions_match_the_formula(senders, preambles, expected):
    seen = play(senders, 800, preambles=preambles)
    collided = [totals["collided"] for totals in seen.totals]
    assert is_within_sampling_error(collided, expected)
    assert [senders - len(heard) for heard in seen.heard] == collided


def test_under_a_poisson_load_successes_peak_at_the_preambles_over_e():
    rng, preambles, means = np.random.default_rng(1), 20, {}
    for load in (10, 20, 40):
        seen = play(80, 500, lambda load=load: rng.poisson(load), preambles=preambles)
        successes = list(map(len, seen.heard))
        assert is_within_sampling_error(successes, load * math.exp(-load / preambles))
        means[load] = fmean(successes)
    assert max(means, key=means.get) == preambles
    assert means[preambles] == pytest.approx(preambles / math.e, rel=0.04)


def test_a_terminal_waits_for_the_next_opportunity_and_a_station_does_not():
    up, down = (play(1, messages=[message]).sent[0][0] for message in (PING, PONG))
    assert (up.sent_ns, up.received_ns, up.fate) == (MS, MS + AIRTIME_NS + LATENCY_NS, DELIVERED)
    assert (down.sent_ns, down.fate) == (0, DELIVERED)


def test_a_terminal_never_collides_with_itself_and_stations_never_collide():
    assert [one.fate for one in play(1, messages=[PING, CALL], preambles=1).sent[0]] == [0, 0]
    assert {one.fate for one in play(9, messages=[PONG], preambles=1).sent[0]} == {DELIVERED}


def test_those_that_collide_share_one_turn_and_count_their_own_bytes():
    seen = play(3, 2, messages=[PING, CALL], preambles=1)
    assert Counter((one.sent_ns - MS, one.fate) for one in seen.sent[0]) == {
        (0, COLLIDED): 3,
        (AIRTIME_NS, COLLIDED): 3,
    }
    totals = seen.totals[0]
    assert (totals["collided"], totals["bytes"], totals["lost"]) == (6, 6 * 14, 0)
    assert totals["airtime_ms"] == 2 * AIRTIME_NS / MS
    assert (seen.heard, seen.unconfirmed) == ([[], []], [0, 1, 2])
    assert [missed for _, missed in seen.log.missed] == [[0]] * 3


@pytest.mark.parametrize("explicit_acks", [False, True])
@pytest.mark.parametrize("message", [PING, CALL], ids=["message", "broadcast"])
def test_after_a_collision_each_backs_off_for_a_uniform_time(message, explicit_acks):
    """The first attempts end at 1.014 ms, and their senders know it just after 2 ms."""
    keys = {"preambles": 1, "backoff_ns": 4 * MS, "retries": 1, "explicit_acks": explicit_acks}
    seen = play(2, 400, messages=[message], **keys)
    repeats = [[one for one in sent if one.attempt] for sent in seen.sent]
    opportunities = Counter(one.sent_ns // MS for pair in repeats for one in pair)
    assert opportunities.total() == 800
    assert [opportunities[ms] for ms in (3, 4, 5, 6)] == pytest.approx([200] * 4, abs=45)
    for (one, other), heard in zip(repeats, seen.heard, strict=True):
        assert sorted(heard) == ([] if one.sent_ns == other.sent_ns else [0, 1])


def test_a_terminal_tries_up_to_the_retries_and_only_while_its_window_is_open():
    attempts = [
        max(one.attempt for one in play(2, preambles=1, backoff_ns=0, **keys).sent[0])
        for keys in ({"retries": 3}, {"retries": 100, "superframe_ns": 20 * MS})
    ]
    # An attempt takes 2 ms, and the set-up half of the superframe: they begin at 1, 3, ... 9 ms.
    assert attempts == [3, 4]


def test_a_lost_message_contends_again():
    sent = play(1, loss=1.0, retries=2, backoff_ns=0).sent[0]
    assert [(one.sent_ns, one.fate) for one in sent] == [(n * MS, LOST) for n in (1, 3, 5)]


def test_a_window_follows_its_load():
    def window_ms(load):
        phases = [Phase("talk", PING.load(load)), Phase(DATA)]
        return timetable_of(phases, 1000, retries=2).setup_ns / MS

    assert window_ms(1) == 1 + 0.5 + 0.014  # one opportunity, and no time for a retry
    assert window_ms(1) < window_ms(2) < 4 < window_ms(30) < 10 < window_ms(300) < 40


def test_an_overloaded_channel_carries_what_fits_and_builds_no_queue():
    seen = play(3000, 3, messages=[PONG], superframe_ns=10 * MS)
    assert seen.timetable.is_overloaded
    fitting = (9 * MS - LATENCY_NS) // AIRTIME_NS
    for sent, totals in zip(seen.sent, seen.totals, strict=True):
        assert Counter(one.fate for one in sent) == {DELIVERED: fitting, UNSENT: 3000 - fitting}
        assert (totals["messages"], totals["late"]) == (fitting, 3000 - fitting)
        assert totals["bytes"] == totals["payload_bytes"] + totals["header_bytes"] == 14 * fitting


def test_the_time_for_collisions_is_cut_before_any_round():
    phases = [Phase("ask", PING.load(30)), Phase("ask again", PING.load(30)), Phase(DATA)]
    timetable = timetable_of(phases, 30, retries=2, superframe_ns=10 * MS)
    once_ns = MS + 30 * AIRTIME_NS + LATENCY_NS
    assert [window.end_ns for window in timetable.windows] == [5 * MS - once_ns, 5 * MS, 10 * MS]


def test_further_rounds_go_first_and_short_windows_stay_whole():
    asking, answering = PING.load(2000), PONG.load(10)
    phases = [Phase("ask", asking), Phase("answer", answering), Phase("ask again", asking)]
    timetable = timetable_of([*phases, Phase(DATA)], 2000, retries=2, superframe_ns=40 * MS)
    lengths_ns = [end_ns - start_ns for _, start_ns, end_ns in timetable.windows]
    answer_ns = 10 * AIRTIME_NS + LATENCY_NS
    assert lengths_ns == [36 * MS - answer_ns, answer_ns, 0, 4 * MS]


def test_only_delays_that_leave_no_message_a_chance_are_refused():
    phases = [Phase("talk", PING.load(10**6)), Phase(DATA)]
    timetable_of(phases, 10, superframe_ns=2 * MS)
    with pytest.raises(SignalingDoesNotFit, match="opportunity_ms"):
        timetable_of(phases, 10, superframe_ns=MS)
