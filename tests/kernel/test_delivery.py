"""The kernel alone, with a two-role protocol and no radio."""

from dataclasses import replace
from types import SimpleNamespace

import msgpack
import pytest
from faults.losses import scripted_loss
from kernel.radio import no_radio

from iabsim.errors import UsageError
from iabsim.kernel.emulator import Emulator
from iabsim.kernel.log import DELIVERED, DUPLICATE, LATE, LOST, RECEIVER_DOWN
from iabsim.kernel.loss import LossProcess
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.node import Node
from iabsim.kernel.settings import ChannelSettings, Role, Roster
from iabsim.kernel.timetable import DATA, START, Phase, Timetable

LEAVES = 4
ROSTER = Roster(Role("hub", numbered=False), Role("leaf", LEAVES, terminal=True))
NUMBER = Message("number", "leaf", "hub", "", superframe=int)
STRAY = Message("stray", "leaf", "hub", "")
SETTINGS = ChannelSettings(10**8, rate_mbps=8, latency_ns=500_000, header_bytes=12, retries=2)


def send_number(leaf):
    leaf.send(0, NUMBER, leaf.superframe)


def run(
    superframes=1,
    senders=1,
    send=send_number,
    sends_at=START,
    losses=None,
    room=LEAVES,
    down=(),
    **changes,
):
    """What the hub collected, the logs, and what the first leaf could not confirm."""
    phases = [Phase("up", NUMBER.load(room, 1000)), Phase(DATA)]
    emulator = Emulator(Timetable(phases, ROSTER, replace(SETTINGS, **changes)), 1)
    seen = SimpleNamespace(heard=[], logs=[], unconfirmed=[])

    def hub(node):
        while True:
            yield node.until(DATA)
            seen.heard.append([list(received) for received in node.collect(NUMBER)])

    def leaf(node):
        while True:
            yield node.until(sends_at)
            if node.index == 0:
                seen.unconfirmed.append(list(node.unconfirmed(NUMBER)))
            send(node)

    programs = [leaf(Node(emulator, "leaf", index)) for index in range(senders)]
    programs.append(hub(Node(emulator, "hub", 0)))
    script = iter(losses or ())
    strikes = (lambda *_: next(script, False)) if losses else LossProcess.strikes
    with scripted_loss(strikes):
        emulator.start(
            programs,
            no_radio(ROSTER, down),
            range(superframes),
            lambda _, log: seen.logs.append(log),
        )
        emulator.run()
    return seen


def test_messages_queue_and_arrive_after_their_airtime_and_the_latency():
    seen = run(senders=2)
    (log,) = seen.logs
    assert seen.heard == [[[0, 0], [1, 0]]]
    assert log.column("sent_ns") == [0, 15_000]
    assert log.column("received_ns") == [515_000, 530_000]
    assert log.column("bytes") == [15, 15]
    assert msgpack.unpackb(log.column("payload")[0]) == [0, 0]


def test_a_lost_message_is_repeated_until_it_arrives():
    seen = run(2, loss=0.1, losses=[True, True])
    assert seen.logs[0].column("fate") == [LOST, LOST, DELIVERED]
    assert seen.logs[0].column("attempt") == [0, 1, 2]
    assert (seen.heard, seen.unconfirmed) == ([[[0, 0]], [[0, 1]]], [[], []])


def test_a_sender_learns_that_its_retries_ran_out():
    seen = run(3, loss=0.1, losses=[True] * 3)
    assert seen.logs[0].column("fate") == [LOST] * 3
    assert (seen.heard[0], seen.unconfirmed) == ([], [[], [0], []])


def test_a_lost_acknowledgement_causes_a_duplicate_that_is_counted_and_not_handed_up():
    seen = run(loss=0.1, explicit_acks=True, losses=[False, True])
    assert seen.logs[0].column("fate") == [DELIVERED, LOST, DUPLICATE, DELIVERED]
    assert seen.heard == [[[0, 0]]]


def test_a_message_past_its_deadline_is_counted_and_never_handed_up():
    seen = run(3, sends_at="up")
    assert [log.column("fate") for log in seen.logs] == [[LATE]] * 3
    assert seen.heard == [[], [], []]


def test_a_backlog_that_outlasts_the_superframe_does_not_leak_into_the_next():
    def flood_once(leaf):
        for _ in range(1 if leaf.superframe else 7000):  # 105 ms of airtime
            send_number(leaf)

    seen = run(3, send=flood_once)
    assert seen.logs[1].column("sent_ns") == [5_000_000]
    assert seen.heard[1:] == [[], [[0, 2]]]


def test_jitter_reorders_and_the_receiver_sees_the_order_of_arrival():
    seen = run(20, LEAVES, jitter_ns=10**6)
    orders = [[sender for sender, _ in heard] for heard in seen.heard]
    for order, log in zip(orders, seen.logs, strict=True):
        assert order == sorted(range(LEAVES), key=log.column("received_ns").__getitem__)
    assert any(order != sorted(order) for order in orders)


def test_a_node_that_is_down_neither_sends_nor_receives():
    seen = run(3, loss=0.1, losses=[False], down=[["leaf0"], ["hub"]])
    assert [log.column("fate") for log in seen.logs] == [[], [RECEIVER_DOWN] * 3, [DELIVERED]]
    assert seen.heard == [[], [], [[0, 2]]]


def test_a_retry_that_would_come_too_late_is_not_sent():
    def flood(leaf):
        for _ in range(80):  # only the first few are missed in time for a retry
            send_number(leaf)

    seen = run(2, send=flood, room=80, loss=1e-9, losses=[True] * 80)
    assert LATE not in seen.logs[0].column("fate")
    assert max(seen.logs[0].column("received_ns")) <= 80 * 17_000 + 500_000
    assert 0 < len(seen.heard[0]) == 80 - len(seen.unconfirmed[1]) < 80


def broadcast(losses, down=(), **changes):
    """How often each leaf was handed the hub's one broadcast, and the log."""
    notice, heard, logs = Broadcast("notice", "hub", "leaf", ""), [], []
    phases = [Phase("down", notice.load(1)), Phase(DATA)]
    emulator = Emulator(Timetable(phases, ROSTER, replace(SETTINGS, loss=0.1, **changes)), 1)

    def hub(node):
        yield node.until(START)
        node.broadcast(notice)

    def leaf(node):
        yield node.until("down")
        heard.append(len(node.collect(notice)))

    programs = [hub(Node(emulator, "hub", 0))]
    programs += [leaf(Node(emulator, "leaf", index)) for index in range(LEAVES)]
    script = iter(losses)
    with scripted_loss(lambda *_: next(script, False)):
        emulator.start(programs, no_radio(ROSTER, down), range(1), lambda _, log: logs.append(log))
        emulator.run()
    return heard, logs[0]


def test_a_broadcast_is_repeated_for_those_who_missed_it_and_handed_up_once():
    heard, log = broadcast([False, True, False, True, True, False])
    assert heard == [1, 1, 1, 1]
    assert (log.column("attempt"), log.missed) == ([0, 1, 2], [(0, [2, 4]), (1, [2])])


def test_a_broadcast_is_repeated_no_more_often_than_a_unicast_message():
    heard, log = broadcast([False, False, False, True, True, True])
    assert heard == [1, 1, 1, 0]
    assert log.column("fate") == [DELIVERED, LOST, LOST]


def test_a_broadcast_is_not_repeated_for_a_node_that_is_down():
    heard, log = broadcast([], down=[["leaf1"]])
    assert (heard, len(log)) == ([1, 0, 1, 1], 1)


def test_without_free_feedback_a_broadcast_is_repeated_blindly():
    heard, log = broadcast([True], explicit_acks=True)
    assert heard == [1, 1, 1, 1]
    assert log.column("fate") == [DELIVERED, DELIVERED, DUPLICATE]


@pytest.mark.parametrize("retries", [0, 2])
@pytest.mark.parametrize("explicit_acks", [False, True])
def test_retries_leave_the_loss_rate_to_the_power_of_the_attempts(retries, explicit_acks):
    seen = run(1000, LEAVES, loss=0.4, retries=retries, explicit_acks=explicit_acks)
    arrived = sum(map(len, seen.heard)) / (1000 * LEAVES)
    assert arrived == pytest.approx(1 - 0.4 ** (1 + retries), abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((0, STRAY), "none of the scheme's phases"),
        ((3, NUMBER, 1), "no receiver 3"),
        ((0, NUMBER), "superframe"),
        ((0, NUMBER, [1]), r"leaf0: the message 'number' has \[1\] in 'superframe'"),
    ],
)
def test_a_wrong_send_says_what_to_change(arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        run(send=lambda leaf: leaf.send(*arguments))
