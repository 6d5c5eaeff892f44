"""A trace's header: all that a reader needs to make sense of it, without the scheme's code."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict


class FieldSchema(TypedDict):
    name: str
    type: str
    labels: list[tuple[int, str]]  # of an enumeration's values
    scale: NotRequired[list[float]]  # low, high and step, of a float that travels as a level
    list: bool


class MessageSchema(TypedDict):
    kind: str
    sender: str
    receivers: list[str]
    broadcast: bool
    meaning: str
    fields: list[FieldSchema]


class Header(TypedDict):
    format: int
    scheme: str
    stage: str
    superframe_ns: int
    header_bytes: int
    latency_ns: int
    ps_per_byte: int
    nodes: list[str]  # by address
    roles: dict[str, list[int]]  # each one's first address, and the one after its last
    groups: NotRequired[dict[str, str]]  # senders that are no role, each with its messages' link
    messages: list[MessageSchema]  # by code
    windows: list[list[Any]]  # each phase's name, start and end in ns
    fates: Sequence[tuple[str, str | None]]  # each an outcome, and the reason for it
