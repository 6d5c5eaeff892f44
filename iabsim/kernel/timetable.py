"""The superframe's timetable: every deadline, derived from the phases of a scheme."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from iabsim.errors import SignalingDoesNotFit, UsageError
from iabsim.kernel.contention import Contention, Need, contention_of, fitted_ns
from iabsim.kernel.messages import Load, Message, acknowledgement_of
from iabsim.kernel.settings import NS_PER_MS, ChannelSettings, Roster

START = "start"
DATA = "data"
OVERFLOW_PROBABILITY = 1e-9
SAME_LAYOUT_SHARE = 0.005  # of a superframe: too small a saving to be worth a second layout
ACK_PAYLOAD_BYTES = 2
MAX_MESSAGE_KINDS = 60  # with their acknowledgements, every code fits one byte


class Phase:
    """A window of the superframe in which messages travel.

    `name` is what programs give to `until`. `loads` come from `Message.load`, and say which
    messages the phase carries and how many. The phase is as long as they need. A message that
    arrives after its phase has ended is late, and is discarded.

    The phases before `Phase(DATA)` are the set-up. Data then flows, as the nodes have committed to,
    until the superframe ends. Signaling has a band of its own, so any phases after `Phase(DATA)`
    take place while data flows, at the very end of the superframe. A program that waits for DATA
    wakes as those phases begin.
    """

    def __init__(self, name: str, *loads: Load) -> None:
        if not all(isinstance(load, Load) for load in loads):
            raise UsageError(
                f"The phase '{name}' was given something that is not a load. For each kind of "
                "message, give it MESSAGE.load(count, ...), with the largest value of each field."
            )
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
        self.acks: dict[Message, Message] = {}
        if settings.explicit_acks:
            self.acks = {m: acknowledgement_of(m) for m in self.messages if not m.is_broadcast}
            self.messages += self.acks.values()

        # Under random access: whether windows had to shrink, and by deadline, the longest backoff.
        self.is_overloaded, self.backoffs_ns = False, dict[int, int]()
        self.opening = self._lay_out(phases, is_opening=True)
        self.usual = self._lay_out(phases, is_opening=False)
        if self.opening.setup_ns - self.usual.setup_ns < SAME_LAYOUT_SHARE * settings.superframe_ns:
            self.usual = self.opening
        self.windows, self.setup_ns, _ = self.usual

    def layout(self, superframe: int) -> Layout:
        return self.usual if superframe else self.opening

    def contends(self, message: Message) -> bool:
        """Whether it needs a preamble. What is acknowledged has reserved a turn for the answer."""
        is_uplink = self.roster.link_of(message) == "uplink" and message.kind != "ack"
        return is_uplink and self.settings.random_access is not None

    def contention_in(self, phase: Phase, is_opening: bool = False) -> Contention | None:
        """None if no terminal contends in it. One that sends several messages does so once."""
        by_role = Counter[str]()
        for load in phase.loads:
            if self.contends(load.message):
                by_role[load.message.sender] += math.ceil(_count(load, is_opening))
        senders = sum(min(n, len(self.roster.members[role])) for role, n in by_role.items())
        return contention_of(senders, self.settings) if by_role else None

    def _lay_out(self, phases: list[Phase], is_opening: bool) -> Layout:
        superframe_ns = self.settings.superframe_ns
        measure = self._fitted_ns if self.settings.random_access else self._scheduled_ns
        lengths_ns = measure(phases, is_opening)
        windows, deadlines_ns, start_ns = [], [], 0
        for phase, length_ns in zip(phases, lengths_ns, strict=True):
            end_ns = deadline_ns = start_ns + length_ns
            if phase.name == DATA:
                setup_ns, end_ns = start_ns, superframe_ns
                deadline_ns += superframe_ns - sum(lengths_ns)
            if contention := self.contention_in(phase, is_opening):
                spare_ns = max(length_ns - 2 * self._least_ns(phase), 0)  # a retry is to fit
                self.backoffs_ns.setdefault(deadline_ns, self._backoff_ns(contention, spare_ns))
            windows.append(Window(phase, start_ns, end_ns))
            deadlines_ns.append(start_ns := deadline_ns)
        return Layout(windows, setup_ns, deadlines_ns)

    def _scheduled_ns(self, phases: list[Phase], is_opening: bool) -> list[int]:
        needs = [self._needs_ns(phase.loads, is_opening) for phase in phases]
        airtime_ns, waiting_ns = map(sum, zip(*needs, strict=True))
        if airtime_ns + waiting_ns >= self.settings.superframe_ns:
            _refuse_short_superframe(self.settings, airtime_ns, waiting_ns)
        return list(map(sum, needs))

    def _fitted_ns(self, phases: list[Phase], is_opening: bool) -> list[int]:
        """Windows shrink to fit any load. Only delays that leave no message a chance are
        refused."""
        kinds = [{load.message for load in phase.loads} for phase in phases]
        needs = [
            self._need(phase, is_opening, is_further_round=kinds[place] in kinds[:place])
            for place, phase in enumerate(phases)
        ]
        least_ns = sum(need.least_ns for need in needs if not need.is_further_round)
        if least_ns >= self.settings.superframe_ns:
            _refuse_short_superframe(self.settings, 0, least_ns)
        setup_windows = [phase.name for phase in phases].index(DATA)
        lengths_ns = fitted_ns(needs, setup_windows, self.settings.superframe_ns)
        self.is_overloaded |= lengths_ns != [need.wanted_ns for need in needs]
        return lengths_ns

    def _need(self, phase: Phase, is_opening: bool, is_further_round: bool) -> Need:
        settings, least_ns = self.settings, self._least_ns(phase)
        airtime_ns, waiting_ns = self._needs_ns(phase.loads, is_opening)
        once_ns = wanted_ns = airtime_ns + waiting_ns
        if settings.random_access and (contention := self.contention_in(phase, is_opening)):
            uplink = [load for load in phase.loads if self.contends(load.message)]
            again_ns = self._needs_ns(uplink, is_opening)[0] * sum(contention.retry_chances)
            retries = max(len(contention.retry_chances), len(settings.retry_chances))
            # A retry waits to hear of the failure, backs off, and then fares as a first attempt.
            retry_ns = settings.latency_ns + settings.jitter_ns + contention.backoff_ns + least_ns
            once_ns += settings.random_access.opportunity_ns
            wanted_ns = airtime_ns + math.ceil(again_ns) + least_ns + retries * retry_ns
        return Need(least_ns, once_ns, wanted_ns, is_further_round)

    def _least_ns(self, phase: Phase) -> int:
        """One hop, and the wait for an opportunity if a terminal needs one."""
        settings, access = self.settings, self.settings.random_access
        hop_ns = bool(phase.loads) * (settings.latency_ns + settings.jitter_ns)
        waits = any(self.contends(load.message) for load in phase.loads)
        return hop_ns + (access.opportunity_ns if access and waits else 0)

    def _backoff_ns(self, contention: Contention, spare_ns: int) -> int:
        """One that the scenario gives holds even if the window has shrunk."""
        access = self.settings.random_access
        is_given = access and access.backoff_ns is not None
        return contention.backoff_ns if is_given else min(contention.backoff_ns, spare_ns)

    def _needs_ns(self, loads: Sequence[Load], is_opening: bool) -> tuple[int, int]:
        """The airtime of a phase's load with its repeats, and the time spent waiting for them."""
        if not loads:
            return 0, 0
        settings, total_bytes = self.settings, 0.0
        for load in loads:
            message, count = load.message, _count(load, is_opening)
            each_bytes = load.payload_bytes + settings.header_bytes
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


def _count(load: Load, is_opening: bool) -> float:
    return max(load.messages, load.opening_messages) if is_opening else load.messages


def _refuse_short_superframe(settings: ChannelSettings, airtime_ns: int, waiting_ns: int) -> None:
    """Besides a longer superframe, it suggests only fixes that could be enough by themselves."""
    fixes = [f"Set it to at least {(airtime_ns + waiting_ns) // NS_PER_MS + 1}"]
    if waiting_ns < settings.superframe_ns:
        fixes.append("raise control.rate_mbps")
    if airtime_ns < settings.superframe_ns:
        others = " and jitter_ms" * bool(settings.jitter_ns)
        others += " and opportunity_ms" * bool(settings.random_access)
        fixes.append(f"lower control.latency_ms{others}")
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
