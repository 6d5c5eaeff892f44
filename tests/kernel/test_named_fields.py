"""What a program finds when it collects a message."""

import pytest
from kernel.radio import no_radio

from iabsim.kernel.emulator import Emulator
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.node import Node
from iabsim.kernel.settings import ChannelSettings, Role, Roster
from iabsim.kernel.timetable import DATA, START, Phase, Timetable

ROSTER = Roster(Role("hub", 3), Role("leaf", 3, terminal=True))


def received(message, *values, jitter_ns=0):
    """What the leaves collect when hub1 and then hub2 send these values to leaf2, or to all."""
    settings = ChannelSettings(10**8, 8, 500_000, header_bytes=12, jitter_ns=jitter_ns)
    phases = [Phase("down", message.load(2, *values)), Phase(DATA)]
    emulator, collected = Emulator(Timetable(phases, ROSTER, settings), 1), []

    def hub(node):
        yield node.until(START)
        node.broadcast(message, *values) if message.is_broadcast else node.send(2, message, *values)

    def leaf(node):
        yield node.until("down")
        collected.extend(node.collect(message))

    programs = [hub(Node(emulator, "hub", index)) for index in (1, 2)]
    programs += [leaf(Node(emulator, "leaf", index)) for index in range(3)]
    emulator.start(programs, no_radio(ROSTER, ()), range(1), lambda *_: None)
    emulator.run()
    return collected


@pytest.mark.parametrize("kind", [Message, Broadcast])
def test_a_message_has_its_sender_and_its_fields_by_name_and_by_position(kind):
    message = kind("offer", "hub", "leaf", "", price=float, ues=list[int], note=str, ok=bool)
    first, second, *_ = received(message, 1.5, [4, 5], "é", True)
    assert (first.sender, second.sender) == (1, 2)
    assert (first.price, first.ues, first.note, first.ok) == (1.5, [4, 5], "é", True)
    sender, *values = first
    assert (sender, values, first[2]) == (1, [1.5, [4, 5], "é", True], [4, 5])


@pytest.mark.parametrize("fields", [{}, {"blocks": int}], ids=len)
def test_equal_payloads_keep_their_own_senders(fields):
    values = [7] * len(fields)
    assert received(Message("same", "hub", "leaf", "", **fields), *values) == [
        (1, *values),
        (2, *values),
    ]


@pytest.mark.parametrize("name", ["count", "index", "kind", "meaning", "receiver", "self"])
def test_a_field_may_have_the_name_of_a_method_or_of_a_declarations_argument(name):
    first, _ = received(Message("odd", "hub", "leaf", "", **{name: int}), 7)
    assert (first.sender, getattr(first, name)) == (1, 7)


@pytest.mark.parametrize("name", ["sender", "class", "a b", "_hidden"])
def test_a_field_that_cannot_be_an_attribute_is_read_by_position_and_hides_no_other(name):
    first, _ = received(Message("odd", "hub", "leaf", "", **{name: int, "after": int}), 7, 8)
    assert (first, first.sender, first.after) == ((1, 7, 8), 1, 8)


@pytest.mark.parametrize("jitter_ns", [0, 1], ids=["in bulk", "one by one"])
def test_a_list_in_a_broadcast_is_each_receivers_own(jitter_ns):
    sent = [4, 5]
    message = Broadcast("all", "hub", "leaf", "", ues=list[int])
    first, *others = received(message, sent, jitter_ns=jitter_ns)
    first.ues.clear()
    assert [sent, *(other.ues for other in others)] == [[4, 5]] * 6
