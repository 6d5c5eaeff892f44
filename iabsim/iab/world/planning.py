"""How much signaling a network's geometry is likely to cause, for sizing the timetable's windows.

This is planning, done before a run as an operator would do it. No node takes part in it.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.world.deployment import Network
from iabsim.iab.world.draws import ChannelDraws, Draws
from iabsim.kernel.timetable import tail_bound
from iabsim.radio.geometry import distances_m
from iabsim.system.contract import TRAINING

PILOT_SUPERFRAMES = 200
PILOT_LINKS = 1_500_000
PILOT_EPISODE = 2**31  # no run reaches it, so the pilot shares no draws with one
MOST_OUTAGES_TRIED = 10
CROWDED_SIGMAS = 4


def most_heard_links(network: Network) -> float:
    """A tail bound on the links that are not in outage in one superframe."""
    return _most_links(network, lambda distance_m: network.state_probabilities(distance_m)[1])


def most_link_changes(network: Network) -> float:
    """A tail bound on the links that an SBS must report in a superframe after the first."""
    scenario, step_m = network.scenario, _steps_m(network)[:, None]
    returning = 0.0
    if scenario.activity.mean_off_s:
        cycle_s = scenario.activity.mean_on_s + scenario.activity.mean_off_s
        returning = scenario.control.superframe_ms / 1000 / cycle_s
    is_timed = _links_of_timed_nodes(network)

    def chances(distance_m: Floats) -> Floats:
        los, reach = network.state_probabilities(distance_m)
        redrawn = 1 - los**2 - (reach - los) ** 2 - (1 - reach) ** 2
        changes = network.renewal_probability(step_m) * redrawn
        if step_m.any():  # a link that keeps its draw still changes as the odds move past it
            next_los, next_reach = network.state_probabilities(distance_m + step_m)
            changes += abs(next_los - los) + abs(next_reach - reach)
        # A node that returns, or a report that was lost, calls for each link heard then or now.
        anew = np.where(is_timed, 1, min(returning + scenario.control.loss, 1))
        return changes.clip(0, 1) * (1 - anew) + (1 - (1 - reach) ** 2) * anew

    return _most_links(network, chances)


def _links_of_timed_nodes(network: Network) -> Bools:
    """By (UE, SBS): whether an end switches on at a set time, perhaps along with many others."""
    failing = {outage.node for outage in network.scenario.control.outages}
    is_timed = np.array([name in failing for name in network.roster.names])
    for ue, track in enumerate(_tracks(network)):
        is_timed[ue - network.ue_count] |= track[0, 0] > 0
    return is_timed[-network.ue_count :, None] | is_timed[1 : 1 + network.sbs_count]


def _steps_m(network: Network) -> Floats:
    """The farthest that each UE moves in a superframe."""
    scenario = network.scenario
    is_walking = scenario.mobility.model == "waypoint"
    speeds_m_s = np.full(network.ue_count, is_walking * scenario.mobility.speed_m_s)
    for ue, track in enumerate(_tracks(network)):
        seconds, east_m, north_m = np.diff(track, axis=0).T
        speeds_m_s[ue] = (np.hypot(east_m, north_m) / seconds).max(initial=0)
    return speeds_m_s * scenario.control.superframe_ms / 1000


def _tracks(network: Network) -> list[Floats]:
    return [np.array(track) for track in network.scenario.mobility.tracks or ()]


def _most_links(network: Network, chances_at: Callable[[Floats], Floats]) -> float:
    """For links that count independently, each with a chance that follows from its length.

    Where UEs move, this takes the pilot's worst moment, and allows for their going other ways.
    """
    places: Iterator[Floats] = iter([network.ue_xy_m[None]])
    if network.scenario.mobility.model != "static":
        places = (draws.ue_xy_m for draws in _pilot(network))
    means, variance = [], 0.0
    for ue_xy_m in places:
        chances = chances_at(distances_m(ue_xy_m, network.sbs_xy_m))
        means.append(chances.sum(2))
        variance = max(variance, (chances * (1 - chances)).sum((1, 2)).max())
    by_moment_and_ue = np.concatenate(means)
    bound = tail_bound(by_moment_and_ue.sum(1).max(), variance + by_moment_and_ue.var(0).sum())
    return min(bound, network.ue_count * network.sbs_count)


def _pilot(network: Network) -> Iterator[Draws]:
    """Draws at moments that are spread over an episode, with no node failing or switching off."""
    scenario, mobility = network.scenario, network.scenario.mobility
    length = max(10, min(PILOT_SUPERFRAMES, PILOT_LINKS // (network.ue_count * network.sbs_count)))
    superframes = scenario.evaluation.superframes
    if network.stage == TRAINING:
        superframes = scenario.training.superframes_per_episode
    step_s = superframes * scenario.control.superframe_ms / 1000 / length
    if tracks := _tracks(network):
        step_s = min(step_s, max(track[-1, 0] for track in tracks) / length) or step_s
    else:  # one leg takes a UE anywhere
        step_s = min(step_s, mobility.pause_s + scenario.topology.radius_m / mobility.speed_m_s)
    changes: dict[str, dict[str, Any]] = {
        "control": {"superframe_ms": 1000 * step_s, "outages": []},
        "channel": {"blockage": network.blockage.replace("markov", "independent")},
        "activity": {"mean_off_s": 0.0},
    }
    sections = {name: getattr(scenario, name).model_copy(update=changes[name]) for name in changes}
    pilot = Network(scenario.model_copy(update=sections), TRAINING)  # TRAINING overrides nothing
    return ChannelDraws(pilot, PILOT_EPISODE, length).blocks()


def most_rounds(network: Network) -> int:
    """The rounds of asking that place every UE, since each refusal means one more full SBS."""
    return min(network.sbs_count, math.ceil(network.ue_count / network.max_ues_per_sbs))


def askers_by_round(network: Network) -> list[int]:
    """For UEs that ask SBSs in the order of their SNR: the most that ask in each round.

    It keeps the rounds that the pilot needs. A pilot misses rare events, so there is one more if
    any cell comes close to being full.
    """
    ues, places = network.ue_count, network.max_ues_per_sbs
    if ues <= places:
        return [ues]
    most_askers = np.zeros(most_rounds(network), int)
    failures = _cells_down_together(network)
    first_choices: list[list[Ints]] = [[] for _ in failures]
    for draws in _pilot(network):
        for is_down, choices in zip(failures, first_choices, strict=True):
            for number, askers in enumerate(_rounds_of_asking(draws.snr * ~is_down, places)):
                most_askers[number] = max(most_askers[number], askers.sum(1).max())
                if not number:
                    choices.append(askers)
    by_failure = [np.concatenate(choices) for choices in first_choices if choices]
    is_crowded = any(
        (askers.mean(0) + CROWDED_SIGMAS * askers.std(0) > places).any() for askers in by_failure
    )
    needed = max(int(np.count_nonzero(most_askers)), 1)
    further = most_askers[1 : needed + (is_crowded or needed > 1)].tolist()
    return [ues, *(min(ues, math.ceil(tail_bound(seen + 1, seen + 1))) for seen in further)]


def _cells_down_together(network: Network) -> list[Bools]:
    """No SBS, and then the largest sets of them that are down at once."""
    cells = network.roster.names[1 : 1 + network.sbs_count]
    outages = [outage for outage in network.scenario.control.outages if outage.node in cells]
    starts = sorted({outage.start_superframe for outage in outages})
    is_down = np.zeros((len(starts), len(cells)), bool)
    for outage in outages:
        first, stop = np.searchsorted(starts, [outage.span.start, outage.span.stop])
        is_down[first:stop, cells.index(outage.node)] = True
    largest_first = sorted(np.unique(is_down, axis=0), key=np.count_nonzero, reverse=True)
    return [np.zeros(len(cells), bool), *largest_first[:MOST_OUTAGES_TRIED]]


def _rounds_of_asking(snr: Floats, places: int) -> Iterator[Ints]:
    """For each round, the askers by (superframe, SBS). `snr` is by (superframe, UE, SBS)."""
    room = np.full((len(snr), snr.shape[2]), places)
    superframe, ue = np.nonzero(snr.any(2))
    while len(ue):
        offers = snr[superframe, ue] * (room[superframe] > 0)
        sbs, merit = offers.argmax(1), offers.max(1)
        cell = np.ravel_multi_index((superframe, sbs), room.shape)
        order = np.lexsort((-merit, cell))
        order = order[merit[order] > 0]
        if not len(order):
            return
        askers = np.bincount(cell[order], minlength=room.size).reshape(room.shape)
        yield askers
        rank = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
        refused = order[rank >= room.take(cell[order])]
        room = np.maximum(room - askers, 0)
        superframe, ue = superframe[refused], ue[refused]
