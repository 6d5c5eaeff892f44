"""The other cases again, with queues: every byte is accounted for, and no link is overfilled."""

import math
from collections import Counter, defaultdict
from random import Random
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from faults import checks
from faults.episodes import Case, Episode, Superframe
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.traffic.arrivals import Arrivals
from iabsim.iab.world.traffic.plane import DataPlane

ROUNDING = 1e-6


class Served(NamedTuple):
    """One superframe, by UE. The first is a full buffer's, which the other cases check."""

    rates_gbps: dict[int, tuple[int, float, float]]  # if attached: its cell, access and backhaul
    handed_over: set[int]
    dropped_mbit: list[float]
    queued_mbit: list[float]


def with_traffic(case: Case) -> Case:
    pick = Random(f"traffic {case.keys['seed']}").choice
    loads_mbps = [pick([0.0, 30.0, 800.0, 9000.0]) for _ in range(case.keys["topology"]["ues"])]
    traffic = {
        "model": pick(["files", "constant"]),
        "rate_mbps": pick([loads_mbps, 200.0, 3000.0]),
        "file_mb": pick([20.0, 150.0]),
        "buffer_mb": pick([150.0, 400.0, 1e5]),
        "slow_file_ms": 0.0,
    }
    mobility = case.keys["mobility"] | {"handover_interruption_ms": pick([0.0, 40.0, 500.0])}
    return case._replace(keys=case.keys | {"traffic": traffic, "mobility": mobility})


def run_case(case: Case) -> None:
    served, carry = [], DataPlane.carry

    def carry_and_keep(plane: DataPlane, allocation, rates, *others):
        delivered_gbps = carry(plane, allocation, rates, *others)
        columns = allocation.station, rates.access_gbps, rates.backhaul_gbps
        ues, links = allocation.ue.tolist(), zip(*(c.tolist() for c in columns), strict=True)
        moved = set(allocation.ue[allocation.handed_over].tolist())
        by_ue = dict(zip(ues, links, strict=True))
        served.append(Served(by_ue, moved, plane.queues.dropped_mbit, plane.queued_mbit))
        return delivered_gbps

    with patch.object(DataPlane, "carry", carry_and_keep), np.errstate(all="raise", under="ignore"):
        episode = case.play(faulty=True)
    draws = episode.draws()
    checks.check_transmissions(episode, draws)
    check_bytes(episode, draws, served)
    for frame, now, before in zip(episode.superframes, served, [None, *served], strict=False):
        check_links(episode, frame, now, before)
        check_notes(episode, draws, frame, now)


def _offered_mbit(episode: Episode, draws: Draws, superframe: int) -> list[float]:
    deployment, is_on = episode.deployment, draws.ue_is_on[superframe]
    traffic, superframe_ms = deployment.scenario.traffic, episode.network.superframe_ms
    if traffic.model == "constant":
        return (np.multiply(traffic.rate_mbps, superframe_ms / 1000) * is_on).tolist()
    files = Counter(Arrivals(deployment, 0).in_superframe(superframe)[1])
    return [8 * traffic.file_mb * files[ue] * on for ue, on in enumerate(is_on.tolist())]


def check_bytes(episode: Episode, draws: Draws, served: list[Served]) -> None:
    """Offered = delivered + dropped + queued, for each UE after each superframe."""
    traffic, superframe_ms = episode.deployment.scenario.traffic, episode.network.superframe_ms
    held_mbit = [0.0] * episode.network.ue_count
    for frame, now in zip(episode.superframes, served, strict=True):
        offered_mbit = _offered_mbit(episode, draws, frame.number)
        assert _same(frame.figures["offered_gbps"] * superframe_ms, sum(offered_mbit))
        for ue, gbps in enumerate(frame.ue_gbps):
            held_mbit[ue] += offered_mbit[ue] - gbps * superframe_ms - now.dropped_mbit[ue]
            assert _same(held_mbit[ue], now.queued_mbit[ue]), f"ue{ue}'s bytes do not add up"
            assert gbps >= 0, "data flowed backwards"
            assert 0 <= now.queued_mbit[ue] <= 8 * traffic.buffer_mb + ROUNDING, "over its buffer"
            assert 0 <= now.dropped_mbit[ue] <= offered_mbit[ue] + ROUNDING, "dropped too much"


def check_links(episode: Episode, frame: Superframe, now: Served, before: Served | None) -> None:
    """No UE, cell or backhaul link carries more than it can, and a long queue gets its share."""
    deployment, superframe_ms = episode.deployment, episode.network.superframe_ms
    is_lasting = episode.trial.listed.name == "A3"  # its links that stood do not wait
    flowing = 1 - episode.timetable.layout(frame.number).setup_ns / 1e6 / superframe_ms
    interrupted = deployment.scenario.mobility.handover_interruption_ms / superframe_ms
    longest = 1.0 if is_lasting else flowing
    loads = Counter(cell for cell, _, _ in now.rates_gbps.values())
    times, fed_gbps = defaultdict[int, float](float), defaultdict[int, float](float)
    for ue, gbps in enumerate(frame.ue_gbps):
        if ue not in now.rates_gbps:
            assert not gbps, f"ue{ue} got data from no cell"
            continue
        cell, access_gbps, backhaul_gbps = now.rates_gbps[ue]
        own_time = max(flowing - interrupted * (ue in now.handed_over), 0)
        alone_gbps = access_gbps * (1 if episode.is_direct else loads[cell])
        most_gbps = alone_gbps if deployment.stations.is_wired[cell] else backhaul_gbps
        most_time = own_time if ue in now.handed_over else longest
        assert gbps <= min(alone_gbps, most_gbps) * most_time + ROUNDING, f"ue{ue} got too much"
        fair_gbps = min(access_gbps, backhaul_gbps) * own_time
        if before and before.queued_mbit[ue] >= fair_gbps * superframe_ms:
            assert gbps >= fair_gbps - ROUNDING, f"ue{ue} had data, and got less than its share"
        times[cell] += gbps and gbps / alone_gbps
        while gbps and frame.relays and not deployment.stations.is_wired[cell]:
            fed_gbps[cell] += gbps
            cell = frame.relays.parents[cell]
    assert episode.is_direct or max(times.values(), default=0) <= longest + ROUNDING, "a busy cell"
    for child, gbps in fed_gbps.items():
        most_gbps = frame.relays.capacities_gbps[child] * longest
        assert gbps <= most_gbps + ROUNDING, "a backhaul link carried more than it can"


def check_notes(episode: Episode, draws: Draws, frame: Superframe, now: Served) -> None:
    """A UE that got nothing has a reason, unless it is on and had nothing to get."""
    addresses, is_on = episode.deployment.ue_addresses, draws.ue_is_on[frame.number]
    dark = [ue for ue, gbps in enumerate(frame.ue_gbps) if not gbps]
    wanting = [addresses[ue] for ue in dark if now.queued_mbit[ue] or not is_on[ue]]
    assert [note.address for note in frame.notes if note.address in addresses] == wanting


def _same(one_mbit: float, other_mbit: float) -> bool:
    return math.isclose(one_mbit, other_mbit, rel_tol=1e-9, abs_tol=ROUNDING)
