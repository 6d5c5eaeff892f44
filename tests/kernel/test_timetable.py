import math
import re
from dataclasses import replace

import pytest

from iabsim.errors import UsageError
from iabsim.kernel.messages import Broadcast, Message
from iabsim.kernel.settings import ChannelSettings, Role, Roster
from iabsim.kernel.timetable import DATA, OVERFLOW_PROBABILITY, Phase, Timetable, tail_bound
from iabsim.system.outages import Outages
from iabsim.system.sections import Outage

ROSTER = Roster(Role("hub", numbered=False), Role("leaf", 10, terminal=True))
ASK = Message("ask", "leaf", "hub", "", amount=int)
TELL = Broadcast("tell", "hub", "leaf", "")
PHASES = [Phase("ask", ASK.load(10, 5)), Phase(DATA), Phase("tell", TELL.load(1))]
# A byte takes 1000 ns.
SETTINGS = ChannelSettings(10**7, rate_mbps=8, latency_ns=500_000, header_bytes=12, retries=2)


def test_windows_hold_their_airtime_and_data_flows_from_the_setup_to_the_end():
    timetable = Timetable(PHASES, ROSTER, SETTINGS)
    ask_ns, tell_ns = 10 * 15_000 + 500_000, 14_000 + 500_000
    assert [window[1:] for window in timetable.windows] == [
        (0, ask_ns),
        (ask_ns, 10**7),
        (10**7 - tell_ns, 10**7),
    ]
    assert timetable.setup_ns == ask_ns


@pytest.mark.parametrize(
    ("changes", "round_trips"),
    [
        ({"loss": 1e-6}, 0),
        ({"loss": 0.01}, 1),  # one message in 10,000 would need a second
        ({"loss": 0.05}, 2),
        ({"loss": 0.05, "retries": 100}, 2),
        ({"loss": 0.05, "retries": 0}, 0),
        ({"loss": 0.01, "burst_ns": 2 * 10**6}, 2),
    ],
)
def test_time_is_kept_only_for_the_retries_that_are_likely(changes, round_trips):
    settings = replace(SETTINGS, rate_mbps=10_000, **changes)
    delay_ns = Timetable(PHASES, ROSTER, settings).setup_ns
    assert delay_ns == pytest.approx((1 + 2 * round_trips) * 500_000, abs=1000)


def test_only_the_first_superframe_keeps_time_for_an_opening_load():
    phases = [Phase("ask", ASK.load(1, 5)._replace(opening_messages=100)), Phase(DATA)]
    timetable = Timetable(phases, ROSTER, SETTINGS)
    assert [timetable.layout(n).setup_ns for n in (0, 1)] == [2_000_000, 515_000]


@pytest.mark.parametrize(
    ("changes", "advised", "futile"),
    [
        ({"latency_ns": 6 * 10**6}, "latency_ms", "rate_mbps"),
        ({"rate_mbps": 0.1}, "rate_mbps", "latency_ms"),
    ],
)
def test_the_advice_on_signaling_that_does_not_fit_can_work(changes, advised, futile):
    with pytest.raises(UsageError, match=advised) as refusal:
        Timetable(PHASES, ROSTER, replace(SETTINGS, **changes))
    assert futile not in str(refusal.value)


def test_a_window_makes_room_for_every_repeat_and_acknowledgement_at_total_loss():
    settings = replace(SETTINGS, loss=1.0, explicit_acks=True, jitter_ns=100_000)
    assert Timetable(PHASES, ROSTER, settings).setup_ns == 30 * (15_000 + 14_000) + 5 * 600_000


def test_a_short_superframe_is_refused_with_the_least_length_that_works():
    with pytest.raises(UsageError, match=r"control\.superframe_ms is 1,") as refusal:
        Timetable(PHASES, ROSTER, replace(SETTINGS, superframe_ns=10**6))
    needed_ms = int(re.search(r"at least (\d+)", str(refusal.value))[1])
    Timetable(PHASES, ROSTER, replace(SETTINGS, superframe_ns=needed_ms * 10**6))
    with pytest.raises(UsageError):
        Timetable(PHASES, ROSTER, replace(SETTINGS, superframe_ns=(needed_ms - 1) * 10**6))


@pytest.mark.parametrize(("trials", "chance"), [(50, 0.02), (600, 0.3), (600, 0.01)])
def test_the_tail_bound_holds_for_a_binomial_and_wastes_little(trials, chance):
    def exceeding(level):
        counts = range(math.floor(level) + 1, trials + 1)
        return sum(math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in counts)

    bound = tail_bound(trials * chance, trials * chance * (1 - chance))
    assert exceeding(bound) < OVERFLOW_PROBABILITY < exceeding(bound / 2)


@pytest.mark.parametrize(
    ("phases", "complaint"),
    [
        (PHASES[:1], "Include Phase"),
        ([*PHASES, Phase("ask")], "its own name"),
        ([*PHASES, Phase("more", Message("ask", "hub", "leaf", "").load(1))], "its own name"),
        ([*PHASES, Phase("more", Message("x", "hub", "twig", "").load(1))], "hub, leaf"),
    ],
)
def test_a_faulty_declaration_is_refused(phases, complaint):
    with pytest.raises(UsageError, match=complaint):
        Timetable(phases, ROSTER, SETTINGS)


def test_an_outage_of_an_unknown_node_is_refused():
    with pytest.raises(UsageError, match="no node 'leaf10'"):
        Outages([Outage(node="leaf10")], ROSTER)
