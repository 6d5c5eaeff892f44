"""What must hold of a backhaul with relays."""

import re
from collections import Counter

import numpy as np

from faults import graphs
from faults.checks import ROUNDING, efficiency
from faults.episodes import Episode, Superframe
from faults.graphs import NONE
from iabsim.iab.schemes.da import Da
from iabsim.iab.world.bound import bound_gbps
from iabsim.iab.world.draws import Draws
from iabsim.trace.records import Note

OWN_REASONS = ("no-path", "no-time", "over-grant")  # which check_broken_links judges


def check_flows(episode: Episode, draws: Draws) -> None:
    """Data takes only paths that are held, and keeps within half duplex, capacity and the bound."""
    assert draws.mesh
    scenario = episode.deployment.scenario
    is_in_band = scenario.backhaul.band == "in-band"
    band_ghz = (scenario.access if is_in_band else scenario.backhaul).bandwidth_ghz
    is_shared = is_in_band or scenario.backhaul.power == "shared"
    bounds_gbps = bound_gbps(episode.deployment, draws)
    for frame, most_gbps in zip(episode.superframes, bounds_gbps, strict=True):
        now, relays = frame.number, frame.relays
        assert relays
        paths = graphs.paths(episode, graphs.held_parents(episode, draws, now))
        flows_gbps, busy = Counter[int](), Counter[int]()
        for ue, rate_gbps in enumerate(frame.ue_gbps):
            if not rate_gbps:
                continue
            cell = frame.ue_cells[ue]
            assert cell in paths, f"ue{ue} gets data over no path"
            assert ue in frame.cell_shares[cell], f"ue{ue} gets data from a cell that refused it"
            flows_gbps.update(dict.fromkeys(paths[cell][:-1], rate_gbps))
            if is_in_band:
                busy[cell] += rate_gbps / (band_ghz * efficiency(episode, draws.snr[now, ue, cell]))
        for child, share in enumerate(relays.shares):
            assert share >= 0, "a negative share"
            if not share:
                assert not flows_gbps[child], "data flows over a link with no share"
                continue
            assert len(paths.get(child, ())) > 1, "a link of no path has a share"
            parent = paths[child][1]
            busy.update({child: share, parent: share})
            snr = draws.mesh.snr[now, child, parent] / (1 if is_shared else share)
            alone_gbps = band_ghz * share * efficiency(episode, snr)
            capacity_gbps = relays.capacities_gbps[child]
            assert capacity_gbps <= alone_gbps * (1 + ROUNDING), "interference adds capacity"
            assert flows_gbps[child] <= capacity_gbps * (1 + ROUNDING), "a link is over capacity"
        assert max(busy.values(), default=0) <= 1 + 1e-4, "a station's shares exceed 1"
        assert sum(frame.ue_gbps) <= most_gbps * (1 + ROUNDING), "above the bound"
        connected = [
            s for s in paths if s != episode.deployment.mbs and draws.station_is_on[now, s]
        ]
        assert frame.figures["connected_sbs"] == len(connected), "connected_sbs is wrong"


def check_broken_links(episode: Episode, draws: Draws) -> None:
    """A UE whose cell has no path is told so, and what the sentence says of the link is so."""
    first_ue = 1 + episode.deployment.sbs_count
    for frame in episode.superframes:
        paths = graphs.paths(episode, graphs.held_parents(episode, draws, frame.number))
        for note in frame.notes:
            if note.reason in ("down", "off", "mbs-down", "cell-down"):
                continue
            cell = frame.ue_cells[ue := note.address - first_ue]
            is_cut_off = cell >= 0 and cell not in paths
            assert is_cut_off == (note.reason == "no-path"), f"a wrong reason: {note}"
            if is_cut_off:
                assert _is_true(episode, draws, frame, cell, note), f"a wrong link: {note}"
            elif note.reason == "over-grant":  # a cell that missed the news of a smaller share
                is_over = sum(frame.cell_shares[cell].values()) > frame.granted_shares.get(cell, 0)
                assert is_over and episode.trial.listed.type is Da, f"a wrong reason: {note}"
            elif note.reason == "no-time":
                assert ue in frame.cell_shares[cell], f"a wrong reason: {note}"
                assert _has_no_time(episode, draws, frame, ue, paths[cell]), f"it has time: {note}"


def _has_no_time(episode: Episode, draws: Draws, frame: Superframe, ue: int, path: list) -> bool:
    """Whether links take all of its cell's time, or some signal on its way is next to nothing."""
    assert frame.relays and draws.mesh
    parents, cell = graphs.held_parents(episode, draws, frame.number), path[0]
    touching = [s for child, s in enumerate(frame.relays.shares) if cell in (child, parents[child])]
    is_full = episode.deployment.scenario.backhaul.band == "in-band" and sum(touching) > 1 - 1e-4
    feeds = draws.mesh.snr[frame.number, path[:-1], path[1:]]
    return is_full or min(draws.sinr[frame.number, ue, cell], *feeds, 1.0) < 1e-9


def _is_true(episode: Episode, draws: Draws, frame: Superframe, cell: int, note: Note) -> bool:
    assert draws.mesh and frame.relays
    now, deployment = frame.number, episode.deployment
    held, (claimed, children, *_) = graphs.held_parents(episode, draws, now), frame.relays
    detail = note.text.partition(": ")[2]
    named = [deployment.stations.names.index(name) for name in re.findall(r"mbs|sbs\d+", detail)]
    assert {deployment.stations.addresses[s] for s in (cell, *named)} == set(note.about)

    # The break lies above the cell, or above a parent that one on the way has left for that reason.
    tops, starts = [], [cell]
    for start in starts:
        tops.append(chain := graphs.ancestry(held, start))
        if claimed[chain[-1]] == NONE:
            starts += _former_parents(episode, now, chain[-1]) - {*starts}
    if "circle" in detail:
        return any(named[0] in chain and held[chain[-1]] in chain for chain in tops)
    if "more than max_hops" in detail:
        most = deployment.scenario.backhaul.max_hops
        return any(
            chain[-1] == named[-1] and len(chain) - 1 > most and f" {len(chain) - 1} hops" in detail
            for chain in tops
        )
    child = named[0] if "found no parent" in detail else named[1]
    if held[child] != NONE or all(chain[-1] != child for chain in tops):
        return False
    if "found no parent" in detail:
        return claimed[child] == NONE
    parent = named[0]
    facts = {
        "is down": not draws.station_is_on[now, parent],
        "is blocked": draws.mesh.is_blocked[now, child, parent] and claimed[child] == NONE,
        "is unknown to": claimed[child] == parent and child not in children[parent],
        "has been given up": claimed[child] == NONE,
    }
    is_its_link = claimed[child] in (parent, NONE)
    return is_its_link and any(is_so for words, is_so in facts.items() if words in detail)


def _former_parents(episode: Episode, superframe: int, child: int) -> set[int]:
    """The prelude of a training episode is not observed, so there any SBS may have been one."""
    frames = [frame.relays for frame in episode.setup + episode.superframes[:superframe]]
    if episode.trial.prelude_superframes and not episode.setup:
        return set(range(episode.deployment.mbs))
    return {relays.parents[child] for relays in frames if relays} - {NONE}


def check_healing(episode: Episode, draws: Draws, quiet_superframes: int) -> None:
    """In the last superframes every SBS that can have a path has one, the tree stands still, the
    MBS knows it, and no station keeps a child that has left."""
    scenario, last = episode.deployment.scenario, episode.superframes[-quiet_superframes:]
    routing, mbs = scenario.backhaul.routing, episode.deployment.mbs
    for frame in last:
        now, relays = frame.number, frame.relays
        assert relays
        held = graphs.held_parents(episode, draws, now)
        is_on = draws.station_is_on[now].tolist()
        assert all(note.reason != "over-grant" for note in frame.notes), "a cell still overdraws"
        if routing in ("direct", "fixed"):
            _check_configured(episode, held, is_on)
            continue
        wanted = graphs.within_reach(episode, graphs.usable_links(episode, draws, now))
        missing = wanted - set(graphs.well_fed(episode, draws, now))
        assert not missing, f"{missing} could have a path in superframe {now}: {held}"
        # The MBS may plan anew when it hears of the loads, which go on varying.
        before = episode.superframes[now - 1]
        if all(sent.kind != "load-report" for sent in before.transmissions):
            assert relays.parents == before.relays.parents, "the tree still changes"
        for station in np.flatnonzero(is_on).tolist():
            is_known = relays.believed_parents[station] == relays.parents[station]
            assert is_known or not is_on[mbs], f"the MBS has a wrong parent for {station}"
            children = {child for child, parent in enumerate(relays.parents) if parent == station}
            assert relays.children[station] == children, f"{station} has the wrong children"


def _check_configured(episode: Episode, held: list[int], is_on: list[bool]) -> None:
    backhaul, deployment = episode.deployment.scenario.backhaul, episode.deployment
    donors, believed = graphs.donors_of(episode), episode.superframes[-1].relays.believed_parents
    for sbs in set(range(deployment.sbs_count)) - set(donors):
        if backhaul.routing == "fixed":
            parent = deployment.stations.names.index(backhaul.parents[sbs])
        else:
            parent = max(donors, key=deployment.mesh.snr[sbs].item)
        assert held[sbs] == (parent if is_on[sbs] and is_on[parent] else NONE), "not as configured"
        assert believed[sbs] == parent, f"the MBS has a wrong parent for {sbs}"
