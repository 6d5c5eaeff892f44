"""The three ways in which a UE can learn its link states: both ends, and what each costs."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Sbs, Ue
from iabsim.kernel.messages import Load

UNKNOWN = 255  # differs from every state, so the link is reported again
PLACE_VALUES = np.array([1, 4, 16, 64], np.uint8)


def link_state_loads(network: Network, mode: str) -> list[Load]:
    if mode == "on-change":
        changes = m.LINK_STATE.load(network.planning.link_changes, m.LinkState.LOS)
        return [changes._replace(opening_messages=network.planning.heard_links)]
    if mode == "packed":
        return [m.PACKED_LINK_STATES.load(network.sbs_count, bytes(-(-network.ue_count // 4)))]
    return []


def reporter(sbs: Sbs, network: Network, mode: str) -> Callable[[], None]:
    """What an SBS does at the start of each superframe."""
    told = bytes(network.ue_count)  # a UE starts out assuming outage
    behind: list[int] = []  # the UEs that were off when their link changed
    padding = bytes(-network.ue_count % 4)
    unconfirmed, send_each = sbs.unconfirmed, sbs.send_each

    def report_changes() -> None:
        nonlocal told, behind
        states, changed = sbs.link_states(), sbs.changed_links()
        unsure = unconfirmed(m.LINK_STATE)
        if not (unsure or behind) and sbs.hears_all():
            send_each(m.LINK_STATE, changed, told := states)
            return
        beliefs, owed, behind = bytearray(told), sorted({*changed, *unsure, *behind}), []
        for ue in unsure:
            beliefs[ue] = UNKNOWN
        for ue in owed:
            if beliefs[ue] == states[ue]:
                continue
            if sbs.hears(ue):
                sbs.send(ue, m.LINK_STATE, states[ue])
                beliefs[ue] = states[ue]
            else:
                behind.append(ue)
        told = bytes(beliefs)

    def report_all() -> None:
        states = np.frombuffer(sbs.link_states() + padding, np.uint8).reshape(-1, 4)
        sbs.broadcast(m.PACKED_LINK_STATES, (states @ PLACE_VALUES).tobytes())

    reporters = {"on-change": report_changes, "packed": report_all, "local": lambda: None}
    return reporters[mode]


class Listener:
    """A UE's end. `update` brings `links`, its belief, up to date as a superframe begins.

    An SBS that is down reports no change, so under `on-change` the UE takes a silent one to be in
    outage, until the silence ends or that SBS reports again.
    """

    __slots__ = ("_collect", "_ue", "down", "infers_outages", "links", "silent", "update")

    def __init__(self, ue: Ue, network: Network, mode: str) -> None:
        self.update = {"packed": self._hear_all, "local": self._measure}.get(
            mode, self._hear_changes
        )
        self.down: Collection[int] = ()  # the silent SBSs that the MBS has named
        self.silent: dict[int, int] = {}  # by SBS, the state that it reported last
        self.infers_outages = mode == "on-change"
        self._ue, self.links = ue, bytearray(network.sbs_count)
        self._collect = ue.collect

    def _hear_changes(self) -> None:
        links, changes = self.links, self._collect(m.LINK_STATE)
        for sbs, state in changes:
            links[sbs] = state
        if self.silent:
            for sbs, _ in changes:
                if self.silent.pop(sbs, None) is not None:
                    self.down = set(self.down) - {sbs}

    def _hear_all(self) -> None:
        byte, shift = self._ue.index // 4, 2 * (self._ue.index % 4)
        self.links[:] = bytes(len(self.links))  # an SBS that goes unheard is not worth asking
        for sbs, states in self._ue.collect(m.PACKED_LINK_STATES):
            self.links[sbs] = states[byte] >> shift & 3

    def _measure(self) -> None:
        self.links[:] = self._ue.link_states().tobytes()

    def note_silence(self, notices: Sequence[Any], unanswered_sbs: int | None) -> None:
        """As a superframe ends: the SBSs that the MBS names, and any that left a request
        unanswered. With neither, and none `silent`, there is nothing to note."""
        for sbs, state in self.silent.items():
            self.links[sbs] = state
        self.down = {sbs for _, cells in notices for sbs in cells}
        suspects = self.down if unanswered_sbs is None else {*self.down, unanswered_sbs}
        self.silent = {sbs: self.links[sbs] for sbs in suspects}
        for sbs in suspects:
            self.links[sbs] = m.LinkState.OUTAGE
