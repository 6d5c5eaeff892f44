"""From an allocation to throughput: equations (14), (15), (18) and (19)."""

from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.efficiency import Efficiency
from iabsim.iab.world.in_band import backhaul_at_ues
from iabsim.iab.world.links import Carried, Links
from iabsim.iab.world.relaying import TINY_SHARE


class Allocation(NamedTuple):
    """An entry for each attached UE: of one superframe, or of several at once.

    If `superframe` is a column, the same entries hold in each of those, and rates get a row each.
    """

    superframe: int | Ints  # its place in the draws
    ue: Ints
    station: Ints
    share: Floats  # of the backhaul band; served by the MBS alone, of the access band
    handed_over: Bools


class Rates(NamedTuple):
    access_gbps: Floats
    backhaul_gbps: Floats
    throughput_gbps: Floats
    sinr: Floats  # that the access link has, over the whole band
    carried: Carried | None  # by the links, unless the backhaul is the paper's star


class Relayed(NamedTuple):
    """The backhaul under an allocation: a tree for each of its superframes."""

    links: Links
    snr: Floats  # by (tree, receiver, sender)
    tree: int | Ints  # for each attached UE


def rates_of(
    deployment: Deployment, draws: Draws, allocation: Allocation, relayed: Relayed | None = None
) -> Rates:
    """`relayed` is needed unless the backhaul is the paper's star."""
    carried = None
    if relayed:
        access_gbps, backhaul_gbps, sinr, carried = _over_trees(
            deployment, draws, allocation, relayed
        )
    else:
        share_out = _in_time if deployment.serving_role == "sbs" else _in_frequency
        access_gbps, backhaul_gbps, sinr = share_out(deployment, draws, allocation)
    throughput_gbps, scenario = np.minimum(access_gbps, backhaul_gbps), deployment.scenario
    if interruption_ms := scenario.mobility.handover_interruption_ms:
        lost_share = interruption_ms / scenario.control.superframe_ms
        throughput_gbps *= 1 - lost_share * allocation.handed_over
    return Rates(access_gbps, backhaul_gbps, throughput_gbps, sinr, carried)


def _access(deployment: Deployment, draws: Draws, allocation: Allocation) -> tuple[Any, ...]:
    """For each UE: its cell's place among all the superframes' cells, its load, and (14)."""
    superframe, ue, sbs, _, _ = allocation
    first: Any = 0
    cell, link = sbs, draws.link(superframe, ue, sbs)
    if not isinstance(superframe, int) and superframe.ndim == 1:
        cell = (first := superframe * deployment.cell_count) + sbs
    if draws.stray is None:
        return cell, np.bincount(cell)[cell], link.of(draws.sinr)
    loads = np.bincount(cell, minlength=draws.backhaul_snr.size)
    others = draws.columns_at(superframe, ue)
    interferes = (loads.take(np.expand_dims(first, -1) + others) > 0) & (others != sbs[:, None])
    interference = (draws.stray[superframe, ue] * interferes).sum(-1)
    return cell, loads[cell], link.of(draws.snr) / (1 + interference)


def _access_gbps(deployment: Deployment, law: Efficiency, sinr: Floats, loads: Ints) -> Floats:
    """(15): an SBS gives each of its UEs an equal part of the time."""
    return law.at(sinr.astype(float)) * deployment.scenario.access.bandwidth_ghz / loads


def _in_time(deployment: Deployment, draws: Draws, allocation: Allocation) -> tuple[Floats, ...]:
    """Each SBS is fed by the MBS."""
    (cell, loads, sinr), share = _access(deployment, draws, allocation), allocation.share
    law = deployment.efficiency
    backhaul_snr = draws.backhaul_snr.take(
        allocation.superframe * deployment.cell_count + allocation.station
    )
    efficiency = law.in_share(backhaul_snr, np.bincount(cell, share)[cell])
    backhaul_gbps = share * deployment.scenario.backhaul.bandwidth_ghz * efficiency
    return _access_gbps(deployment, law, sinr, loads), backhaul_gbps, sinr


def _over_trees(
    deployment: Deployment, draws: Draws, allocation: Allocation, relayed: Relayed
) -> tuple[Floats, Floats, Floats, Carried]:
    """Each link is divided among the UEs behind it, in proportion to their shares."""
    links, snr, tree = relayed
    (_, loads, sinr), law = _access(deployment, draws, allocation), deployment.efficiency
    place, shape = tree * deployment.relaying.stations + allocation.station, links.hops.shape

    def by_cell(values: Any) -> Any:
        return np.bincount(place, values, links.hops.size).reshape(shape)

    asked = by_cell(allocation.share)
    cell_shares = links.within_donors_bands(asked)
    behind, access_gbps = links.sum_behind(cell_shares), _access_gbps(deployment, law, sinr, loads)
    if deployment.relaying.is_in_band:
        efficiency = by_cell(access_gbps) / deployment.relaying.bandwidth_ghz
        own_needs = links.needs_of(cell_shares * (efficiency > 0), efficiency)
        is_sending = np.broadcast_to(deployment.stations.is_serving, shape)
        is_sending = is_sending if draws.stray is None else by_cell(loads) > 0
        carried = links.serve(snr, behind, own_needs, is_sending)
        shares, times = carried.share, links.time_left(carried.share)
        interference = backhaul_at_ues(deployment, draws, allocation[:3], links, shares, tree)
        own_snr = draws.link(*allocation[:3]).of(draws.snr)
        sinr = sinr / (1 + interference * sinr / np.maximum(own_snr, TINY_SHARE))
        access_gbps = _access_gbps(deployment, law, sinr, loads) * times.take(place)
    else:
        carried = links.serve(snr, behind)
    share = allocation.share
    if cell_shares is not asked:
        share = share * (cell_shares / (asked + TINY_SHARE)).take(place)
    gbps_per_share = carried.gbps_per_share.take(place)
    is_fed = gbps_per_share < np.inf  # and else its cell is a donor, whose fibre is no limit
    backhaul_gbps = np.multiply(share, gbps_per_share, out=access_gbps.copy(), where=is_fed)
    return access_gbps, backhaul_gbps, sinr, carried


def _in_frequency(
    deployment: Deployment, draws: Draws, allocation: Allocation
) -> tuple[Floats, ...]:
    """The MBS serves each UE in its own share of the access band, and its fibre is no limit."""
    superframe, ue, _, share, _ = allocation
    snr = draws.snr[superframe, ue, deployment.column_of[deployment.mbs]]
    efficiency = deployment.efficiency.in_share(snr, share)
    access_gbps = share * deployment.scenario.access.bandwidth_ghz * efficiency
    return access_gbps, access_gbps, snr
