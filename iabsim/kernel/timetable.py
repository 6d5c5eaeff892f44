"""The superframe's timetable: every deadline, derived from the phases of a scheme."""

import math
from typing import NamedTuple

from iabsim.errors import SignalingDoesNotFit, UsageError, suggest
from iabsim.kernel.messages import Load, Message, acknowledgement_of
from iabsim.kernel.settings import NS_PER_MS, ChannelSettings, Roster

START = "start"
DATA = "data"
OVERFLOW_PROBABILITY = 1e-9
ACK_PAYLOAD_BYTES = 2
MAX_MESSAGE_KINDS = 60  # with their acknowledgements, every code fits one byte


class Phase:
    """A window in which messages travel. They are late if they arrive after it ends.

    `Phase(DATA)` stands for the time that the other phases leave over.
    """

    def __init__(self, name: str, *loads: Load) -> None:
        self.name = name
        self.loads = loads


class Window(NamedTuple):
    phase: Phase
    start_ns: int
    end_ns: int


def tail_bound(mean: float, variance: float) -> float:
    """What a sum of independent 0-or-1 events exceeds with OVERFLOW_PROBABILITY (Bernstein)."""
    third = -math.log(OVERFLOW_PROBABILITY) / 3
    return mean + third + math.sqrt(third**2 + 6 * third * variance)


class Timetable:
    """One scheme's phases, laid out in a superframe of one control channel."""

    def __init__(self, phases: list[Phase], roster: Roster, settings: ChannelSettings) -> None:
        self.roster = roster
        self.settings = settings
        self.messages = list(dict.fromkeys(load.message for p in phases for load in p.loads))
        _check_declarations(phases, self.messages, roster)
        for node, _ in settings.downtimes:
            if node not in roster.names:
                raise UsageError(
                    f"control.outages: no node '{node}'. {suggest(node, roster.names)}"
                )
        if settings.explicit_acks:
            self.acks = {m: acknowledgement_of(m) for m in self.messages if not m.is_broadcast}
            self.messages += self.acks.values()

        lengths_ns = [_window_ns(phase, settings) for phase in phases]
        data_ns = settings.superframe_ns - sum(lengths_ns)
        if data_ns <= 0:
            raise SignalingDoesNotFit(
                f"control.superframe_ms is {settings.superframe_ns / NS_PER_MS:g}, but the "
                f"signaling windows alone take {sum(lengths_ns) / NS_PER_MS:.2f} ms. Set it to at "
                f"least {sum(lengths_ns) // NS_PER_MS + 1}, or raise control.rate_mbps."
            )
        self.windows: list[Window] = []
        start_ns = 0
        for phase, length_ns in zip(phases, lengths_ns, strict=True):
            if phase.name == DATA:
                self.setup_ns = start_ns
                length_ns += data_ns
            self.windows.append(Window(phase, start_ns, start_ns + length_ns))
            start_ns += length_ns

    def due_ns(self, message: Message, first_window: int) -> int:
        """The end of the next window that carries `message`, or -1 if none is left."""
        for window in self.windows[first_window:]:
            if any(load.message is message for load in window.phase.loads):
                return window.end_ns
        return -1


def _window_ns(phase: Phase, settings: ChannelSettings) -> int:
    """Airtime for the phase's load and its repeats, plus the round trips of every retry."""
    if not phase.loads:
        return 0
    failure = 1 - (1 - settings.loss) ** (2 if settings.explicit_acks else 1)
    repeats_each = sum(failure**attempt for attempt in range(1, settings.retries + 1))
    total_bytes, hops = 0.0, 1
    for message, count, payload_bytes in phase.loads:
        each_bytes = payload_bytes + settings.header_bytes
        if not message.is_broadcast:
            repeats = count * repeats_each
            margin = 6 * math.sqrt(repeats * settings.retries)
            count += min(repeats + margin, count * settings.retries)
            each_bytes += settings.explicit_acks * (ACK_PAYLOAD_BYTES + settings.header_bytes)
            hops = 1 + 2 * settings.retries
        total_bytes += count * each_bytes
    airtime_ns = math.ceil(total_bytes * settings.ps_per_byte / 1000)
    return airtime_ns + hops * (settings.latency_ns + settings.jitter_ns)


def _check_declarations(phases: list[Phase], messages: list[Message], roster: Roster) -> None:
    names = [START, *(phase.name for phase in phases)]
    if DATA not in names or len(set(names)) < len(names):
        raise UsageError(
            f"The phases are {names[1:]}. Include Phase(DATA), and give each phase its own name, "
            f"other than '{START}'."
        )
    kinds = ["ack", *(message.kind for message in messages)]
    if len(set(kinds)) < len(kinds) or len(messages) > MAX_MESSAGE_KINDS:
        raise UsageError(
            f"The messages are {kinds[1:]}. Declare at most {MAX_MESSAGE_KINDS}, and give each "
            "its own name, other than 'ack'."
        )
    for message in messages:
        roles = {message.sender, *message.receivers}
        if not roles <= set(roster.roles) or (message.receivers[1:] and not message.is_broadcast):
            raise UsageError(
                f"The message '{message.kind}' must go from one role to one role (or to several, "
                f"as a Broadcast). The roles are: {', '.join(roster.roles)}."
            )
