"""How much signaling a network's geometry is likely to cause, and its typical backhaul SNR.

This is planning, done before a run as an operator would do it. Nodes are configured with the
few numbers that come of it, none of which names any one node.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.rules import best_askers
from iabsim.iab.world.channel import CHUNK_LINKS, STRETCH_LINKS, ChannelDraws
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.kernel.timetable import tail_bound
from iabsim.radio.geometry import distances_m
from iabsim.system.stages import TRAINING

PILOT_SUPERFRAMES = 200
PILOT_LINKS = 1_500_000
PILOT_EPISODE = 2**31  # no run reaches it, so the pilot shares no draws with one
MOST_OUTAGES_TRIED = 10
CROWDED_SIGMAS = 4
SAMPLE_TOPOLOGIES = 12
SAMPLE_UES = 100
TOPOLOGY_SIGMAS = 5


class Planning:
    """Estimates for the network as a whole, as `network.planning`.

    They are worked out before the run, as an operator would plan, and none is about any one node.
    Use them for the `count` of a load.
    """

    ues_move: bool  # whether the UEs move
    # whether a place in a full cell can ever come free, because UEs move or switch off, nodes fail,
    # or messages are lost
    places_change: bool
    # how many rounds of requests can be needed to place every UE, if each refusal comes from a full
    # SBS
    most_rounds: int

    def __init__(self, deployment: Deployment) -> None:
        scenario, self._deployment = deployment.scenario, deployment
        self.ues_move = scenario.mobility.model != "static"
        comes_and_goes = scenario.activity.mean_off_s or scenario.control.outages
        self.places_change = bool(self.ues_move or comes_and_goes or scenario.control.loss)
        self.most_rounds = _most_rounds(deployment)

    @cached_property
    def heard_links(self) -> float:
        """A bound, very rarely exceeded, on the number of access links that are not in outage in
        one superframe."""
        return self._covering(_most_heard_links)

    @cached_property
    def link_changes(self) -> float:
        """The same kind of bound on the number of link states that SBSs must report in one
        superframe, if they report only changes."""
        return self._covering(_most_link_changes)

    @cached_property
    def askers_by_round(self) -> tuple[int, ...]:
        """For each round, the most UEs that ask, if each UE asks the SBSs in the order of their
        SNR."""
        return tuple(map(max, zip_longest(*map(_askers_by_round, self._samples), fillvalue=0)))

    @cached_property
    def median_backhaul_snr_db(self) -> float:
        """The median over the SBSs of the backhaul's SNR, over the whole band and without
        shadowing."""
        return float(np.median([sample.median_backhaul_snr_db for sample in self._samples]))

    @cached_property
    def _samples(self) -> list[Deployment]:
        """Where the topology changes, one plan must do for all, so it is made from several."""
        count = SAMPLE_TOPOLOGIES if self._deployment.varies else 1
        return [self._deployment.in_episode(PILOT_EPISODE + n) for n in range(count)]

    def _covering(self, links_of: Callable[[Deployment], float]) -> float:
        links = np.array([links_of(sample) for sample in self._samples])
        every_link = self._deployment.ue_count * self._deployment.cell_count
        return float(min(links.mean() + TOPOLOGY_SIGMAS * links.std(), every_link))


def usual_heard_links(deployment: Deployment) -> float:
    """A quick estimate of the links that are not in outage, from a sample of the UEs."""
    sample_xy_m = deployment.ue_xy_m[:: math.ceil(deployment.ue_count / SAMPLE_UES)]
    _, reach = deployment.state_probabilities(*_links(deployment, sample_xy_m))
    return float(reach.sum(1).mean()) * deployment.ue_count


def _most_heard_links(deployment: Deployment) -> float:
    return _most_links(
        deployment, lambda xy_m, _: deployment.state_probabilities(*_links(deployment, xy_m))[1]
    )


def _links(deployment: Deployment, ue_xy_m: Floats) -> tuple[Floats, Bools | None]:
    """By (moment, UE, cell): their lengths, and which of them no building obstructs."""
    is_clear = deployment.clear_links(ue_xy_m, np.arange(deployment.cell_count))
    return distances_m(ue_xy_m, deployment.cell_xy_m), is_clear


def _hidden_or_revealed(
    deployment: Deployment, ue_xy_m: Floats, is_clear: Bools, step_m: Floats
) -> Floats:
    """The share of four steps, one in each direction, that take a link into or out of a shadow."""
    ways = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])
    return np.mean([_links(deployment, ue_xy_m + step_m * way)[1] != is_clear for way in ways], 0)


def _most_link_changes(deployment: Deployment) -> float:
    scenario, steps_m = deployment.scenario, _steps_m(deployment)[:, None]
    returning = 0.0
    if scenario.activity.mean_off_s:
        cycle_s = scenario.activity.mean_on_s + scenario.activity.mean_off_s
        returning = scenario.control.superframe_ms / 1000 / cycle_s
    is_timed = _links_of_timed_nodes(deployment)

    def chances(ue_xy_m: Floats, ues: slice) -> Floats:
        (distance_m, is_clear), step_m = _links(deployment, ue_xy_m), steps_m[ues]
        los, reach = deployment.state_probabilities(distance_m, is_clear)
        redrawn = 1 - los**2 - (reach - los) ** 2 - (1 - reach) ** 2
        changes = deployment.renewal_probability(step_m) * redrawn
        if step_m.any():  # a link that keeps its draw still changes as the odds move past it
            next_los, next_reach = deployment.state_probabilities(distance_m + step_m, is_clear)
            changes += abs(next_los - los) + abs(next_reach - reach)
            if is_clear is not None:
                changes += _hidden_or_revealed(deployment, ue_xy_m, is_clear, step_m)
        # A node that returns, or a report that was lost, calls for each link heard then or now.
        if not (returning or scenario.control.loss or is_timed[ues].any()):
            return changes.clip(0, 1)
        anew = np.where(is_timed[ues], 1, min(returning + scenario.control.loss, 1))
        return changes.clip(0, 1) * (1 - anew) + (1 - (1 - reach) ** 2) * anew

    return _most_links(deployment, chances)


def _links_of_timed_nodes(deployment: Deployment) -> Bools:
    """By (UE, SBS): whether an end switches on at a set time, perhaps along with many others."""
    is_timed = np.zeros(len(deployment.roster.names), bool)
    is_timed[[address for address, _ in deployment.outages.spans]] = True
    for address, track in zip(deployment.ue_addresses, _tracks(deployment), strict=False):
        is_timed[address] |= track[0, 0] > 0
    return is_timed[deployment.ue_addresses, None] | is_timed[_cell_addresses(deployment)]


def _cell_addresses(deployment: Deployment) -> Ints:
    return deployment.stations.addresses[: deployment.cell_count]


def _steps_m(deployment: Deployment) -> Floats:
    """The farthest that each UE moves in a superframe."""
    scenario = deployment.scenario
    is_walking = scenario.mobility.model == "waypoint"
    speeds_m_s = np.full(deployment.ue_count, is_walking * scenario.mobility.speed_m_s)
    for ue, track in enumerate(_tracks(deployment)):
        seconds, east_m, north_m = np.diff(track, axis=0).T
        speeds_m_s[ue] = (np.hypot(east_m, north_m) / seconds).max(initial=0)
    return speeds_m_s * scenario.control.superframe_ms / 1000


def _tracks(deployment: Deployment) -> list[Floats]:
    return [np.array(track) for track in deployment.scenario.mobility.tracks or ()]


def _most_links(deployment: Deployment, chances_at: Callable[[Floats, slice], Floats]) -> float:
    """A tail bound on a number of links, each of which counts with a chance of its own.

    `chances_at` takes some UEs' places, by (moment, UE, axis), and which UEs those are. Where UEs
    move, this takes the pilot's worst moment, and allows for their going other ways.
    """
    places: Iterator[Floats] = iter([deployment.ue_xy_m[None]])
    if deployment.scenario.mobility.model != "static":
        places = _pilot(deployment).places()
    means, variance = [], 0.0
    for ue_xy_m in places:
        sums = np.empty((2, *ue_xy_m.shape[:2]))  # by (moment, UE): the mean and the variance
        # Following rays among buildings has a high cost for each call, so it takes more at once.
        at_once = STRETCH_LINKS if deployment.city else CHUNK_LINKS
        step = max(1, at_once // (len(ue_xy_m) * deployment.cell_count))
        for first in range(0, deployment.ue_count, step):
            ues = slice(first, first + step)
            chances = chances_at(ue_xy_m[:, ues], ues)
            sums[..., ues] = chances.sum(2), (chances * (1 - chances)).sum(2)
        means.append(sums[0])
        variance = max(variance, sums[1].sum(1).max())
    by_moment_and_ue = np.concatenate(means)
    bound = tail_bound(by_moment_and_ue.sum(1).max(), variance + by_moment_and_ue.var(0).sum())
    return min(bound, deployment.ue_count * deployment.cell_count)


def _pilot(deployment: Deployment) -> ChannelDraws:
    """The pilot: a trial of the channel alone, at moments that are spread over an episode, with no
    node failing or switching off."""
    scenario, mobility = deployment.scenario, deployment.scenario.mobility
    length = max(
        10, min(PILOT_SUPERFRAMES, PILOT_LINKS // (deployment.ue_count * deployment.cell_count))
    )
    step_s = scenario.superframes(deployment.stage) * scenario.control.superframe_ms / 1000 / length
    if tracks := _tracks(deployment):
        step_s = min(step_s, max(track[-1, 0] for track in tracks) / length) or step_s
    else:  # one leg takes a UE anywhere
        step_s = min(step_s, mobility.pause_s + scenario.topology.radius_m / mobility.speed_m_s)
    changes: dict[str, dict[str, Any]] = {
        "control": {"superframe_ms": 1000 * step_s, "outages": []},
        "channel": {"blockage": deployment.blockage.replace("markov", "independent")},
        "activity": {"mean_off_s": 0.0},
    }
    sections = {name: getattr(scenario, name).model_copy(update=changes[name]) for name in changes}
    # TRAINING overrides nothing.
    pilot = Deployment(scenario.model_copy(update=sections), TRAINING, variant=deployment.variant)
    pilot.is_star = True  # only the UEs' links are looked at, so none between SBSs are drawn
    return ChannelDraws(pilot, PILOT_EPISODE, length)


def _most_rounds(deployment: Deployment) -> int:
    """The rounds of asking that place every UE, since each refusal means one more full SBS."""
    return min(
        deployment.cell_count,
        math.ceil(deployment.ue_count / deployment.scenario.access.max_ues_per_sbs),
    )


def _askers_by_round(deployment: Deployment) -> list[int]:
    """For each round that the pilot needs, a bound on the UEs that ask in it. A pilot misses rare
    events, so there is one more round if any cell comes close to being full."""
    ues, places = deployment.ue_count, deployment.scenario.access.max_ues_per_sbs
    if ues <= places:
        return [ues]
    most_askers = np.zeros(_most_rounds(deployment), int)
    failures = _cells_down_together(deployment)
    first_choices: list[list[Ints]] = [[] for _ in failures]
    for draws in _pilot(deployment).stretches():
        for is_down, choices in zip(failures, first_choices, strict=True):
            for number, askers in enumerate(_rounds_of_asking(draws, places * ~is_down)):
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


def _cells_down_together(deployment: Deployment) -> list[Bools]:
    """The failures to plan for: none, and then the largest sets of SBSs that are down at once."""
    starts = np.unique([span.start for _, span in deployment.outages.spans])
    is_down = deployment.outages.are_down(starts)[:, _cell_addresses(deployment)]
    largest_first = sorted(np.unique(is_down, axis=0), key=np.count_nonzero, reverse=True)
    return [np.zeros(deployment.cell_count, bool), *largest_first[:MOST_OUTAGES_TRIED]]


def _rounds_of_asking(draws: Draws, places: Ints) -> Iterator[Ints]:
    """For each round, the number of askers by (superframe, SBS). `places` is by SBS."""
    room = np.tile(places, (len(draws.snr), 1))
    superframe, ue = np.nonzero(draws.snr.any(2))
    while len(ue):
        snr = draws.snr[superframe, ue]
        columns = np.broadcast_to(draws.columns_at(superframe, ue), snr.shape)
        offers = snr * (room[superframe[:, None], columns] > 0)
        sbs, merit = columns[np.arange(len(ue)), offers.argmax(1)], offers.max(1)
        cell = np.ravel_multi_index((superframe, sbs), room.shape)
        if not (asks := merit > 0).any():
            return
        askers = np.bincount(cell[asks], minlength=room.size).reshape(room.shape)
        yield askers
        is_refused = asks & ~best_askers(cell, merit, room.take(cell))
        room = np.maximum(room - askers, 0)
        superframe, ue = superframe[is_refused], ue[is_refused]
