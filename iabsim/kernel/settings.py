"""What the kernel is told about the network and its control channel."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from iabsim.kernel.messages import Message

NS_PER_MS = 1_000_000
RARE = 1e-3  # the timetable keeps no time for what has a lower chance of being needed


class Role(NamedTuple):
    name: str
    nodes: int = 1
    numbered: bool = True  # whether a name ends in its index; a role of one node may do without
    terminal: bool = False  # terminals send uplink and receive downlink


class Group(NamedTuple):
    roles: tuple[str, ...]
    link: str  # under which its messages count in the overhead


class Roster:
    """Every node of a network. A node's address is its place in `names`.

    `members` gives the addresses behind a role's indices. They are its own nodes', unless
    `add_guest` or `add_group` has been called.
    """

    def __init__(self, *roles: Role) -> None:
        self.roles = {role.name: role for role in roles}
        self.names: list[str] = []
        self.addresses: dict[str, range] = {}
        for role in roles:
            self.addresses[role.name] = range(len(self.names), len(self.names) + role.nodes)
            self.names += [f"{role.name}{i if role.numbered else ''}" for i in range(role.nodes)]
        self.members = {role: list(addresses) for role, addresses in self.addresses.items()}
        self.hosts: dict[int, int] = {}  # by a guest's address, that of the node that it runs in
        self.groups: dict[str, Group] = {}

    def add_guest(self, role: str, host: int) -> int:
        """Let a node play a second role too, as its last member. Returns the guest's address."""
        self.hosts[guest := len(self.names) + len(self.hosts)] = host
        self.members[role].append(guest)
        return guest

    def add_group(self, name: str, group: Group) -> None:
        """Let the nodes of several roles be addressed as one, numbered role after role."""
        self.groups[name] = group
        self.members[name] = [address for role in group.roles for address in self.addresses[role]]

    def link_of(self, message: Message) -> str:
        if message.sender in self.groups:
            return self.groups[message.sender].link
        if self.roles[message.sender].terminal:
            return "uplink"
        if any(self.roles[receiver].terminal for receiver in message.receivers):
            return "downlink"
        return "-".join(name for name, role in reversed(self.roles.items()) if not role.terminal)


class RandomAccess(NamedTuple):
    preambles: int
    opportunity_ns: int  # from one to the next
    backoff_ns: int | None  # the longest; None follows each window's load


@dataclass(frozen=True)
class ChannelSettings:
    superframe_ns: int
    rate_mbps: float
    latency_ns: int
    header_bytes: int
    loss: float = 0.0
    burst_ns: int = 0
    jitter_ns: int = 0
    retries: int = 0
    explicit_acks: bool = False
    nr_measurements: bool = False  # see Measurement
    random_access: RandomAccess | None = None  # None if the terminals are scheduled too

    @cached_property
    def ps_per_byte(self) -> int:
        """Airtime is `bytes * ps_per_byte // 1000` nanoseconds, so that time stays an integer."""
        return round(8e6 / self.rate_mbps)

    def airtime_ns(self, payload_bytes: Any) -> Any:
        """Of one message, or of each in an array."""
        return (payload_bytes + self.header_bytes) * self.ps_per_byte // 1000

    def airtimes_ns(self, payload_bytes: list[int]) -> list[int]:
        by_length = {length: self.airtime_ns(length) for length in set(payload_bytes)}
        return [by_length[length] for length in payload_bytes]

    def total_airtime_ns(self, payload_bytes: list[int]) -> int:
        if (ps_per_byte := self.ps_per_byte) % 1000:  # each one's airtime is rounded down
            return sum(self.airtimes_ns(payload_bytes))
        return (sum(payload_bytes) + len(payload_bytes) * self.header_bytes) * ps_per_byte // 1000

    @cached_property
    def retry_chances(self) -> list[float]:
        """The chance that a receiver still lacks a message before its first retry, its second and
        so on, for as long as that is not rare. A retry within a burst is likely to be lost too."""
        loss, memory_ns = self.loss, self.burst_ns * (1 - self.loss)
        in_same_burst = math.exp(-2 * self.latency_ns / memory_ns) if memory_ns else 0.0
        again = loss + (1 - loss) * in_same_burst
        return [chance for n in range(self.retries) if (chance := loss * again**n) > RARE]

    @property
    def is_perfect(self) -> bool:
        """Whether every message that is on time arrives, in order, and needs no answer."""
        return not (self.loss or self.jitter_ns or self.explicit_acks or self.random_access)
