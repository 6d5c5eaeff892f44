"""A hub that is also the last of its own relays."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from kernel.radio import no_radio

from iabsim.kernel.emulator import Emulator
from iabsim.kernel.log import DELIVERED, EVERYONE, LOST, RECEIVER_DOWN
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.node import Node
from iabsim.kernel.settings import ChannelSettings, Role, Roster
from iabsim.kernel.timetable import DATA, START, Phase, Timetable

HUB, RELAY, LEAF = range(3)  # addresses
GUEST = 1  # its index among the relays
UP, DOWN = Message("up", "relay", "hub", ""), Message("down", "hub", "relay", "")
OUT, IN = Message("out", "relay", "leaf", ""), Message("in", "leaf", "relay", "")
ALL, CALL = Broadcast("all", "hub", "relay", ""), Broadcast("call", "leaf", "hub relay", "")
MESSAGES = (UP, DOWN, OUT, IN, ALL, CALL)
SETTINGS = ChannelSettings(10**8, rate_mbps=8, latency_ns=500_000, header_bytes=12)


def run(sender, receiver, message, down=(), **changes):
    """One message. Returns who heard it from whom, the log's rows, and who lacks a broadcast."""
    roster = Roster(Role("hub", numbered=False), Role("relay"), Role("leaf", terminal=True))
    roster.add_guest("relay", HUB)
    phases = [Phase("talk", *(one.load(2) for one in MESSAGES)), Phase(DATA)]
    emulator = Emulator(Timetable(phases, roster, replace(SETTINGS, **changes)), 1)
    places = {"hub": ("hub", 0), "relay": ("relay", 0), "guest": ("relay", 1), "leaf": ("leaf", 0)}
    seen = SimpleNamespace(heard={}, unconfirmed=None)

    def program(name, node):
        yield node.until(START)
        if name == sender:
            node.send(receiver, message)
        yield node.until("talk")
        for received in node.collect(message):
            seen.heard[name] = received.sender
        yield node.until(START)
        if name == sender:
            seen.unconfirmed = list(node.unconfirmed(message))

    logs = []
    programs = [program(name, Node(emulator, *place)) for name, place in places.items()]
    emulator.start(programs, no_radio(roster, [down]), range(2), lambda _, log: logs.append(log))
    emulator.run()
    seen.rows = list(zip(*map(logs[0].column, ("src", "dst", "fate")), strict=True))
    seen.missed = [lacking for _, lacking in logs[0].missed]
    return seen


@pytest.mark.parametrize("changes", [{}, {"loss": 1.0}, {"explicit_acks": True, "retries": 2}])
def test_what_passes_between_a_guest_and_its_host_is_no_transmission(changes):
    up, down = run("guest", 0, UP, **changes), run("hub", GUEST, DOWN, **changes)
    assert (up.heard, up.rows, up.unconfirmed) == ({"hub": GUEST}, [], [])
    assert (down.heard, down.rows, down.unconfirmed) == ({"guest": 0}, [], [])


def test_all_else_is_logged_as_the_hosts():
    out, back = run("guest", 0, OUT), run("leaf", GUEST, IN, explicit_acks=True)
    assert (out.heard, out.rows) == ({"leaf": GUEST}, [(HUB, LEAF, DELIVERED)])
    assert back.heard == {"guest": 0}
    assert back.rows == [(LEAF, HUB, DELIVERED), (HUB, LEAF, DELIVERED)]


def test_a_guest_that_loses_a_message_is_the_one_told():
    seen = run("guest", 0, OUT, loss=1.0, retries=1)
    assert (seen.rows, seen.unconfirmed) == ([(HUB, LEAF, LOST)] * 2, [0])


def test_a_guest_always_hears_its_hosts_broadcast():
    seen = run("hub", EVERYONE, ALL, loss=1.0)
    assert (seen.heard, seen.missed) == ({"guest": 0}, [[RELAY]])


def test_a_guest_fails_with_its_host():
    assert run("guest", 0, OUT, ["hub"]).rows == []
    assert run("guest", 0, UP, ["hub"]).heard == {}
    assert run("leaf", GUEST, IN, ["hub"]).rows == [(LEAF, HUB, RECEIVER_DOWN)]
    seen = run("leaf", EVERYONE, CALL, ["hub"])
    assert (seen.heard, seen.missed) == ({"relay": 0}, [[HUB]])
