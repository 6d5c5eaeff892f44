"""How much signaling a network's geometry can cause, for sizing the timetable's windows."""

import math
from typing import Any

import numpy as np

from iabsim.iab.draws import ChannelDraws
from iabsim.iab.network import Network
from iabsim.kernel.streams import stream
from iabsim.kernel.timetable import tail_bound
from iabsim.radio.geometry import distances_m, uniform_in_disc
from iabsim.radio.mobility import positions_at
from iabsim.radio.units import Floats
from iabsim.system.contract import TRAINING

PLACES_SAMPLED = 200
PILOT_SUPERFRAMES = 200
PILOT_LINKS = 1_500_000
PILOT_EPISODE = 2**31  # no run reaches it, so the pilot shares no draws with one


def most_heard_links(network: Network) -> float:
    """A tail bound on the links that are not in outage in one superframe."""
    _, reach = _state_probabilities(network)
    return _most_links(network, reach)


def most_link_reports(network: Network) -> float:
    """A tail bound on the reports of one superframe.

    A link is reported if it differs from the last superframe's, and at an episode's start, if it is
    not in outage. An SBS that was down reports each link that it had before or has now.
    """
    los, reach = _state_probabilities(network)
    if network.scenario.control.outages:
        return _most_links(network, 1 - (1 - reach) ** 2)
    changes = 1 - los**2 - (reach - los) ** 2 - (1 - reach) ** 2
    return _most_links(network, np.maximum(reach, changes))


def _most_links(network: Network, chances: Floats) -> float:
    """`chances` is by (place, UE, SBS). Every UE is taken to stand at its worst place."""
    mean = chances.sum(-1).max(0).sum()
    variance = (chances * (1 - chances)).sum(-1).max(0).sum()
    ues_each = network.ue_count / chances.shape[1]
    return min(
        tail_bound(mean * ues_each, variance * ues_each), network.ue_count * network.sbs_count
    )


def _state_probabilities(network: Network) -> tuple[Floats, Floats]:
    scenario, places_xy_m = network.scenario, network.ue_xy_m[None]
    if scenario.mobility.model == "waypoint":
        rng = stream(scenario.seed, "places")
        anywhere_xy_m = uniform_in_disc(rng, PLACES_SAMPLED, scenario.topology.radius_m)
        places_xy_m = np.concatenate([anywhere_xy_m, network.sbs_xy_m, network.ue_xy_m])[:, None]
    elif scenario.mobility.tracks:
        paths = [np.array(track) for track in scenario.mobility.tracks]
        times_s = np.linspace(0, max(path[-1, 0] for path in paths), _pilot_length(network))
        places_xy_m = positions_at(paths, times_s)
    return network.state_probabilities(distances_m(places_xy_m, network.sbs_xy_m))


def _pilot_length(network: Network) -> int:
    return max(10, min(PILOT_SUPERFRAMES, PILOT_LINKS // (network.ue_count * network.sbs_count)))


def _pilot_network(network: Network) -> Network:
    """The network with nothing that is slow to change, so a short run sees all it can do.

    Every node is on, link states are independent, and UEs cover their whole range.
    """
    scenario, mobility = network.scenario, network.scenario.mobility
    step_s = mobility.pause_s + scenario.topology.radius_m / mobility.speed_m_s
    if mobility.tracks:
        step_s = max(float(track[-1][0]) for track in mobility.tracks) / _pilot_length(network)
    blockage = "off" if scenario.channel.blockage == "off" else "independent"
    changes: dict[str, dict[str, Any]] = {
        "control": {"superframe_ms": 1000 * step_s, "outages": []},
        "channel": {"blockage": blockage},
        "activity": {"mean_off_s": 0.0},
    }
    sections = {name: getattr(scenario, name).model_copy(update=changes[name]) for name in changes}
    return Network(scenario.model_copy(update=sections), TRAINING)  # TRAINING overrides nothing


def most_rounds(network: Network) -> int:
    """The rounds of asking that place every UE, since each refusal means one more full SBS."""
    return min(network.sbs_count, math.ceil(network.ue_count / network.max_ues_per_sbs))


def most_turned_away(network: Network) -> tuple[int, int]:
    """How many UEs can find the SBS with their best SNR full, and how many such SBSs there can be.

    A pilot run of the channel gives each cell's askers; the bound is six standard deviations above
    their mean. Where UEs move or cells fail, one cell more than that is taken to overflow.
    """
    if network.ue_count <= network.max_ues_per_sbs:
        return 0, 0
    length = _pilot_length(network)
    snr = ChannelDraws(_pilot_network(network), PILOT_EPISODE, length).take(length).snr
    best = snr.argmax(-1)
    cell = (best + network.sbs_count * np.arange(length)[:, None])[snr.any(-1)]
    askers = np.bincount(cell, minlength=length * network.sbs_count).reshape(length, -1)
    deviation = np.sqrt(askers.var(0) + 1 / length)  # never zero: the pilot misses rare events
    most_askers = np.maximum(askers.mean(0) + 6 * deviation, askers.max(0))
    excess = np.ceil(np.maximum(most_askers - network.max_ues_per_sbs, 0))
    scenario = network.scenario
    is_changing = scenario.mobility.model != "static" or bool(scenario.control.outages)
    turned_away = int(excess.sum()) + is_changing * network.max_ues_per_sbs
    return min(turned_away, network.ue_count), int(np.count_nonzero(excess)) + is_changing
