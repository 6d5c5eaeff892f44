"""What the kernel is told about the network and its control channel."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from iabsim.kernel.messages import Message

NS_PER_MS = 1_000_000
RARE = 1e-3  # the timetable keeps no time for what has a lower chance of being needed


class Role(NamedTuple):
    name: str
    nodes: int = 1
    numbered: bool = True  # whether a name ends in its index; a role of one node may do without
    terminal: bool = False  # terminals send uplink and receive downlink


class Roster:
    """Every node of a network. A node's address is its place in `names`."""

    def __init__(self, *roles: Role) -> None:
        self.roles = {role.name: role for role in roles}
        self.names: list[str] = []
        self.addresses: dict[str, range] = {}
        for role in roles:
            self.addresses[role.name] = range(len(self.names), len(self.names) + role.nodes)
            self.names += [f"{role.name}{i if role.numbered else ''}" for i in range(role.nodes)]

    def link_of(self, message: Message) -> str:
        if self.roles[message.sender].terminal:
            return "uplink"
        if any(self.roles[receiver].terminal for receiver in message.receivers):
            return "downlink"
        return "-".join(name for name, role in reversed(self.roles.items()) if not role.terminal)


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

    @cached_property
    def ps_per_byte(self) -> int:
        """Airtime is `bytes * ps_per_byte // 1000` nanoseconds, so that time stays an integer."""
        return round(8e6 / self.rate_mbps)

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
        return not (self.loss or self.jitter_ns or self.explicit_acks)
