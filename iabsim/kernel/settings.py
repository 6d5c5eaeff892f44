"""What the kernel is told about the network and its control channel."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from iabsim.kernel.messages import Message

NS_PER_MS = 1_000_000


class Role(NamedTuple):
    name: str
    nodes: int = 1
    numbered: bool = True  # `ue0`, as against the one `mbs`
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


class Downtime(NamedTuple):
    node: str
    superframes: range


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
    downtimes: tuple[Downtime, ...] = ()

    @cached_property
    def ps_per_byte(self) -> int:
        """Airtime is `bytes * ps_per_byte // 1000` nanoseconds, so that time stays an integer."""
        return round(8e6 / self.rate_mbps)

    @property
    def is_perfect(self) -> bool:
        """Whether every message that is on time arrives, in order, and needs no answer."""
        return not (self.loss or self.jitter_ns or self.explicit_acks)
