"""The three ways in which a UE can learn its link states: both ends, and what each costs."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from iabsim.iab import messages as m
from iabsim.iab.loads import most_link_reports
from iabsim.iab.network import Network
from iabsim.iab.nodes.roles import Sbs, Ue
from iabsim.kernel.messages import Load

UNKNOWN = 255  # differs from every state, so the link is reported again
PLACE_VALUES = np.array([1, 4, 16, 64], np.uint8)


def link_state_loads(network: Network) -> list[Load]:
    mode = network.scenario.control.link_states
    if mode == "on-change":
        return [m.LINK_STATE.load(most_link_reports(network), m.LinkState.LOS)]
    if mode == "packed":
        return [m.PACKED_LINK_STATES.load(network.sbs_count, bytes(-(-network.ue_count // 4)))]
    return []


def reporter(sbs: Sbs, network: Network) -> Callable[[], None]:
    """What an SBS does at the start of each superframe."""
    told = bytearray(network.ue_count)  # a UE starts out assuming outage
    ues, padding = range(network.ue_count), bytes(-network.ue_count % 4)
    send, link_state = sbs.send, m.LINK_STATE

    def report_changes() -> None:
        for ue in sbs.unconfirmed(link_state):
            told[ue] = UNKNOWN
        states, hears_all = sbs.link_states(), sbs.hears_all()
        differences = (int.from_bytes(states) ^ int.from_bytes(told)).to_bytes(len(told))
        for ue in compress(ues, differences):
            if hears_all or sbs.hears(ue):  # a UE that is off is told when it returns
                told[ue] = state = states[ue]
                send(ue, link_state, state)

    def report_all() -> None:
        states = np.frombuffer(sbs.link_states() + padding, np.uint8).reshape(-1, 4)
        sbs.broadcast(m.PACKED_LINK_STATES, (states @ PLACE_VALUES).tobytes())

    reporters = {"on-change": report_changes, "packed": report_all, "local": lambda: None}
    return reporters[network.scenario.control.link_states]


def listener(ue: Ue, links: Any, network: Network) -> Callable[[], None]:
    """What a UE does to bring `links`, its belief, up to date."""
    byte, shift = ue.index // 4, 2 * (ue.index % 4)
    all_outage = bytes(network.sbs_count)

    def hear_changes() -> None:
        for sbs, state in ue.collect(m.LINK_STATE):
            links[sbs] = state

    def hear_all() -> None:
        links[:] = all_outage  # an SBS that goes unheard is not worth asking
        for sbs, states in ue.collect(m.PACKED_LINK_STATES):
            links[sbs] = states[byte] >> shift & 3

    def measure() -> None:
        links[:] = ue.link_states().tobytes()

    listeners = {"on-change": hear_changes, "packed": hear_all, "local": measure}
    return listeners[network.scenario.control.link_states]
