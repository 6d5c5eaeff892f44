"""The superframe's timetable: every deadline, derived from the phases of a scheme."""

import math
from typing import NamedTuple

from iabsim.errors import SignalingDoesNotFit, UsageError
from iabsim.kernel.messages import Load, Message, acknowledgement_of
from iabsim.kernel.settings import NS_PER_MS, ChannelSettings, Roster

START = "start"
DATA = "data"
OVERFLOW_PROBABILITY = 1e-9
SAME_LAYOUT_SHARE = 0.005  # of a superframe: too small a saving to be worth a second layout
ACK_PAYLOAD_BYTES = 2
MAX_MESSAGE_KINDS = 60  # with their acknowledgements, every code fits one byte


class Phase:
    """A window in which messages travel. They are late if they arrive after it ends.

    `Phase(DATA)` marks the end of the set-up. Data then flows until the superframe ends, because
    signaling has a band of its own: the phases that follow it take place meanwhile, as late as they
    can. A program that waits for DATA wakes when they begin.
    """

    def __init__(self, name: str, *loads: Load) -> None:
        self.name = name
        self.loads = loads


class Window(NamedTuple):
    phase: Phase
    start_ns: int
    end_ns: int


class Layout(NamedTuple):
    """The windows of one superframe."""

    windows: list[Window]
    setup_ns: int  # when data begins to flow
    deadlines_ns: list[int]  # when the programs that wait for each phase wake

    def due_ns(self, message: Message, first_window: int) -> int:
        """The deadline of the next window that carries `message`, or -1 if none is left."""
        for position, window in enumerate(self.windows[first_window:], first_window):
            if any(load.message is message for load in window.phase.loads):
                return self.deadlines_ns[position]
        return -1


def tail_bound(mean: float, variance: float) -> float:
    """What a sum of independent 0-or-1 events exceeds with OVERFLOW_PROBABILITY (Bernstein)."""
    if not mean:
        return 0.0
    third = -math.log(OVERFLOW_PROBABILITY) / 3
    return mean + third + math.sqrt(third**2 + 6 * third * variance)


class Timetable:
    """One scheme's phases, laid out in a superframe of one control channel."""

    def __init__(self, phases: list[Phase], roster: Roster, settings: ChannelSettings) -> None:
        self.roster = roster
        self.settings = settings
        if settings.nr_measurements:
            phases = [Phase(phase.name, *map(Load.in_nr, phase.loads)) for phase in phases]
        self.messages = list(dict.fromkeys(load.message for p in phases for load in p.loads))
        _check_declarations(phases, self.messages, roster)
        if settings.explicit_acks:
            self.acks = {m: acknowledgement_of(m) for m in self.messages if not m.is_broadcast}
            self.messages += self.acks.values()

        self.opening = self._lay_out(phases, is_opening=True)
        self.usual = self._lay_out(phases, is_opening=False)
        if self.opening.setup_ns - self.usual.setup_ns < SAME_LAYOUT_SHARE * settings.superframe_ns:
            self.usual = self.opening
        self.windows, self.setup_ns, _ = self.usual

    def layout(self, superframe: int) -> Layout:
        return self.usual if superframe else self.opening

    def _lay_out(self, phases: list[Phase], is_opening: bool) -> Layout:
        superframe_ns = self.settings.superframe_ns
        needs = [self._needs_ns(phase, is_opening) for phase in phases]
        airtime_ns, waiting_ns = map(sum, zip(*needs, strict=True))
        if airtime_ns + waiting_ns >= superframe_ns:
            _refuse_short_superframe(self.settings, airtime_ns, waiting_ns)
        windows, deadlines_ns, start_ns = [], [], 0
        for phase, need_ns in zip(phases, needs, strict=True):
            end_ns = deadline_ns = start_ns + sum(need_ns)
            if phase.name == DATA:
                setup_ns, end_ns = start_ns, superframe_ns
                deadline_ns += superframe_ns - airtime_ns - waiting_ns
            windows.append(Window(phase, start_ns, end_ns))
            deadlines_ns.append(start_ns := deadline_ns)
        return Layout(windows, setup_ns, deadlines_ns)

    def _needs_ns(self, phase: Phase, is_opening: bool) -> tuple[int, int]:
        """The airtime of a phase's load with its repeats, and the time spent waiting for them."""
        if not phase.loads:
            return 0, 0
        settings, total_bytes = self.settings, 0.0
        for message, count, payload_bytes, opening_count, _ in phase.loads:
            count = max(count, opening_count) if is_opening else count
            each_bytes = payload_bytes + settings.header_bytes
            if settings.explicit_acks and not message.is_broadcast:
                each_bytes += ACK_PAYLOAD_BYTES + settings.header_bytes
            total_bytes += (count + self._most_repeats(message, count)) * each_bytes
        hops = 1 + 2 * len(settings.retry_chances)
        airtime_ns = math.ceil(total_bytes * settings.ps_per_byte / 1000)
        return airtime_ns, hops * (settings.latency_ns + settings.jitter_ns)

    def _most_repeats(self, message: Message, count: float) -> float:
        """Their mean number and a wide margin. Any one missed reception causes a repeat."""
        settings, chances = self.settings, self.settings.retry_chances
        most = count * len(chances)
        if not message.is_broadcast:
            receptions = 1 + settings.explicit_acks
            mean = count * sum(min(1, receptions**n * p) for n, p in enumerate(chances, 1))
        elif settings.explicit_acks:
            return most  # nobody acknowledges a broadcast, so it is always repeated
        else:
            receptions = sum(len(self.roster.members[role]) for role in message.receivers)
            mean = count * sum(1 - (1 - p) ** receptions for p in chances)
        return min(mean + 6 * math.sqrt(mean * len(chances)), most)


def _refuse_short_superframe(settings: ChannelSettings, airtime_ns: int, waiting_ns: int) -> None:
    """Each further piece of advice is given only if following it can be enough."""
    fixes = [f"Set it to at least {(airtime_ns + waiting_ns) // NS_PER_MS + 1}"]
    if waiting_ns < settings.superframe_ns:
        fixes.append("raise control.rate_mbps")
    if airtime_ns < settings.superframe_ns:
        fixes.append("lower control.latency_ms" + " and jitter_ms" * bool(settings.jitter_ns))
    raise SignalingDoesNotFit(
        f"control.superframe_ms is {settings.superframe_ns / NS_PER_MS:g}, but the signaling "
        f"windows alone take {(airtime_ns + waiting_ns) / NS_PER_MS:.2f} ms: "
        f"{airtime_ns / NS_PER_MS:.2f} of airtime and {waiting_ns / NS_PER_MS:.2f} of delay. "
        f"{', or '.join(fixes)}."
    )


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
        is_known = roles <= set(roster.roles) or any(roles == {name} for name in roster.groups)
        if not is_known or (message.receivers[1:] and not message.is_broadcast):
            raise UsageError(
                f"The message '{message.kind}' must go from one role to one role (or to several, "
                f"as a Broadcast). The roles are: {', '.join(roster.roles)}."
            )
