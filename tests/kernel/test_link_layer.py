"""When each attempt is sent, whose losses it meets, and the room that a window keeps for it."""

from dataclasses import replace
from math import sqrt
from types import SimpleNamespace

import pytest
from faults.losses import scripted_loss
from kernel.radio import no_radio

from iabsim.errors import UsageError
from iabsim.kernel.emulator import Emulator
from iabsim.kernel.log import COLUMNS, DELIVERED, DUPLICATE, LATE, LOST, RECEIVER_DOWN
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.node import Node
from iabsim.kernel.settings import ChannelSettings, Role, Roster
from iabsim.kernel.timetable import DATA, START, Phase, Timetable

ROSTER = Roster(Role("hub", numbered=False), Role("leaf", 3, terminal=True))
HUB, LEAF0, LEAF1, LEAF2 = range(4)  # their addresses
PING = Message("ping", "leaf", "hub", "")
CALL = Broadcast("call", "leaf", "hub leaf", "")
# Every transmission here has 14 bytes, and a byte takes 1000 ns.
AIRTIME_NS, LATENCY_NS, SUPERFRAME_NS = 14_000, 500_000, 10**8
HOP_NS = AIRTIME_NS + LATENCY_NS
SETTINGS = ChannelSettings(SUPERFRAME_NS, 8, LATENCY_NS, header_bytes=12, retries=2)
ROOMY = [Phase("talk", PING.load(200), CALL.load(1)), Phase(DATA)]
TIGHT = [Phase("talk", PING.load(1)), Phase(DATA)]


def timetable_of(phases, **changes):
    return Timetable(phases, ROSTER, replace(SETTINGS, **changes))


def play(
    senders,
    message=PING,
    phases=ROOMY,
    at=START,
    superframes=1,
    lost=(),
    seed=1,
    waits=True,
    down=(),
    **changes,
):
    """In each superframe, these leaves send `message` when the phase `at` ends.

    With a `loss`, the receptions that fail are those whose number, from 0, is in `lost`. The hub
    `waits` for each message, or else collects them all later. Those in `down` miss superframe 0.
    """
    emulator = Emulator(timetable_of(phases, **changes), seed)
    seen = SimpleNamespace(sent=[], receptions=[], served=[], unconfirmed=[])

    def strikes(_, src, dst, time_ns):
        seen.receptions.append((src, dst, time_ns))
        return len(seen.receptions) - 1 in lost

    def leaf(node):
        while True:
            yield node.until(at)
            seen.unconfirmed += [node.index for _ in node.unconfirmed(message)]
            node.broadcast(message) if message.is_broadcast else node.send(0, message)

    def hub(node):
        while True:
            yield node.until(START)
            if not waits:
                yield node.until("talk")
            yield from node.serve(
                message, DATA, lambda sender: seen.served.append((sender, emulator.clock.env.now))
            )

    def observe(_superframe, log):
        for row in zip(*map(log.column, COLUMNS), strict=True):
            seen.sent.append(SimpleNamespace(**dict(zip(COLUMNS, row, strict=True))))

    programs = [hub(Node(emulator, "hub", 0))]
    programs += [leaf(Node(emulator, "leaf", index)) for index in senders]
    with scripted_loss(strikes):
        emulator.start(programs, no_radio(ROSTER, [down]), range(superframes), observe)
        emulator.run()
    return seen


def columns(seen, *names):
    return [tuple(getattr(row, name) for name in names) for row in seen.sent]


@pytest.mark.parametrize("message", [PING, CALL], ids=lambda message: message.kind)
def test_a_waiting_program_gets_each_message_as_it_arrives_and_knows_its_sender(message):
    seen = play([1, 2], message)
    assert seen.served == [(1, HOP_NS), (2, AIRTIME_NS + HOP_NS)]
    assert columns(seen, "attempt", "fate") == [(0, DELIVERED)] * 2


@pytest.mark.parametrize("message", [PING, CALL], ids=lambda message: message.kind)
def test_a_program_that_collects_later_finds_the_same_messages(message):
    seen = play([1, 2], message, waits=False)
    assert [sender for sender, _ in seen.served] == [1, 2]
    assert columns(seen, "attempt", "fate") == [(0, DELIVERED)] * 2


def test_a_backlog_carries_over_from_every_superframe_to_the_next():
    seen = play([0] * 100, superframes=3, phases=TIGHT, superframe_ns=10**6)  # 1.4 ms of airtime
    assert [row.sent_ns for row in seen.sent[::100]] == [0, 400_000, 800_000]


def test_free_feedback_takes_one_latency():
    seen = play([0], loss=0.1, lost={0, 1})
    round_ns = HOP_NS + LATENCY_NS
    assert columns(seen, "sent_ns") == [(0,), (round_ns,), (2 * round_ns,)]


def test_a_sender_waits_for_as_long_as_an_acknowledgement_could_take():
    lost, repeat, ack = play([0], loss=0.1, lost={0}, explicit_acks=True, jitter_ns=90_000).sent
    assert repeat.sent_ns == lost.received_ns + HOP_NS + 90_000
    assert (ack.sent_ns, ack.src, ack.dst) == (repeat.received_ns, HUB, LEAF0)
    assert (lost.attempt, repeat.attempt, ack.attempt) == (0, 1, 0)


def test_retries_stop_at_their_limit_although_the_window_has_time():
    seen = play([1], superframes=2, loss=0.1, lost={0, 1}, retries=1)
    assert columns(seen, "attempt", "fate") == [(0, LOST), (1, LOST), (0, DELIVERED)]
    assert seen.unconfirmed == [1]


def test_each_reception_meets_the_losses_of_its_own_pair_at_its_own_time():
    """Bursts belong to a pair of nodes, and last from one superframe into the next."""
    assert play([1], superframes=2, loss=0.1, explicit_acks=True).receptions == [
        (LEAF1, HUB, 0),
        (HUB, LEAF1, HOP_NS),
        (LEAF1, HUB, SUPERFRAME_NS),
        (HUB, LEAF1, SUPERFRAME_NS + HOP_NS),
    ]
    assert play([1], CALL, loss=0.1).receptions == [(LEAF1, dst, 0) for dst in (HUB, LEAF0, LEAF2)]


def test_jitter_adds_a_uniform_delay_that_the_seed_fixes():
    def delays_ns(seed):
        seen = play([0], superframes=200, seed=seed, jitter_ns=100_000)
        return [row.received_ns - row.sent_ns - HOP_NS for row in seen.sent]

    drawn_ns = delays_ns(1)
    assert 0 <= min(drawn_ns) < 5000 and 95_000 < max(drawn_ns) <= 100_000
    assert sum(drawn_ns) / 200 == pytest.approx(50_000, rel=0.15)
    assert drawn_ns == delays_ns(1) != delays_ns(2)


def test_a_sender_that_is_down_takes_no_airtime_and_holds_up_nobody():
    seen = play([0, 1], superframes=2, down=["leaf0"])
    assert columns(seen, "src", "sent_ns") == [(LEAF1, 0), (LEAF0, 0), (LEAF1, AIRTIME_NS)]
    assert seen.unconfirmed == [0]


@pytest.mark.parametrize("message", [PING, CALL], ids=lambda message: message.kind)
def test_what_goes_only_to_nodes_that_are_down_is_lost_on_a_perfect_channel_too(message):
    seen = play([0], message, retries=0, down=["hub", "leaf1", "leaf2"])
    assert (columns(seen, "fate"), seen.served) == ([(RECEIVER_DOWN,)], [])


def test_a_blind_broadcast_is_repeated_only_as_often_as_its_window_allows_for():
    """At a loss of 1%, one retry is likely to be needed, and a second is not."""
    seen = play([0], CALL, loss=0.01, explicit_acks=True)
    assert columns(seen, "fate") == [(DELIVERED,), (DUPLICATE,)]


def test_past_the_deadline_a_message_is_late_or_lost_and_its_sender_learns_of_it():
    seen = play([0, 1], at="talk", superframes=2, loss=0.1, lost={1})
    assert columns(seen, "fate")[:2] == [(LATE,), (LOST,)]
    assert (seen.served, seen.unconfirmed) == ([], [0, 1])


def test_a_message_is_due_in_the_next_window_that_carries_it():
    phases = [Phase("one", PING.load(1)), Phase("two", CALL.load(1))]
    phases += [Phase("three", PING.load(1)), Phase(DATA)]
    seen = play([0, 1], phases=phases, at="two")
    assert columns(seen, "received_ns", "fate") == [
        (3 * HOP_NS, DELIVERED),
        (3 * HOP_NS + AIRTIME_NS, LATE),
    ]


def test_a_window_holds_all_of_its_loads():
    phases = [Phase("talk", PING.load(7), CALL.load(2)), Phase("nothing"), Phase(DATA)]
    assert timetable_of(phases).setup_ns == 9 * AIRTIME_NS + LATENCY_NS


@pytest.mark.parametrize(
    ("message", "explicit_acks", "repeats_each"),
    [
        (PING, False, 0.1 + 0.1**2),
        (PING, True, 0.2 + 0.2**2),  # either the message or its acknowledgement is lost
        (CALL, False, (1 - 0.9**4) + (1 - 0.99**4)),  # any of the four nodes still lacks it
    ],
    ids=["unicast", "acknowledged", "broadcast"],
)
def test_a_window_keeps_room_for_the_mean_repeats_and_a_margin(
    message, explicit_acks, repeats_each
):
    phases = [Phase("talk", message.load(1000)), Phase(DATA)]
    mean = 1000 * repeats_each
    transmissions = (1000 + mean + 6 * sqrt(2 * mean)) * (2 if explicit_acks else 1)
    setup_ns = timetable_of(phases, loss=0.1, explicit_acks=explicit_acks).setup_ns
    assert setup_ns == pytest.approx(transmissions * AIRTIME_NS + 5 * LATENCY_NS, abs=2)


@pytest.mark.parametrize(("opening", "usual"), [(130, 130), (140, 100)])
def test_the_first_superframe_has_its_own_windows_only_if_that_saves_half_a_percent(opening, usual):
    phases = [Phase("talk", PING.load(100)._replace(opening_messages=opening)), Phase(DATA)]
    timetable = timetable_of(phases)
    assert [timetable.layout(superframe).setup_ns for superframe in (0, 1)] == [
        count * AIRTIME_NS + LATENCY_NS for count in (opening, usual)
    ]


def test_a_refusal_says_how_much_of_the_signaling_is_airtime_and_how_much_is_delay():
    figures = r"take 3\.41 ms: 2\.81 of airtime and 0\.60 of delay\. Set it to at least 4,"
    with pytest.raises(UsageError, match=figures):
        timetable_of(ROOMY, superframe_ns=3 * 10**6, jitter_ns=100_000)
