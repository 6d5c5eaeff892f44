"""From an allocation to throughput: equations (14), (15), (18) and (19)."""

from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws

TINY_SHARE = 1e-30  # keeps zero bandwidth at zero rate, and away from 0 / 0


class Allocation(NamedTuple):
    """An entry for each attached UE: of one superframe, or of several at once."""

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


def band_efficiency(snr_over_whole_band: Any, share: Any) -> Floats:
    """In bit/s/Hz, with full power against the noise of only a share of the band: (18)."""
    return np.log2(1 + snr_over_whole_band / np.maximum(share, TINY_SHARE))


def rates_of(deployment: Deployment, draws: Draws, allocation: Allocation) -> Rates:
    share_out = _in_time if deployment.serving_role == "sbs" else _in_frequency
    access_gbps, backhaul_gbps, sinr = share_out(deployment, draws, allocation)
    throughput_gbps, scenario = np.minimum(access_gbps, backhaul_gbps), deployment.scenario
    if interruption_ms := scenario.mobility.handover_interruption_ms:
        lost_share = interruption_ms / scenario.control.superframe_ms
        throughput_gbps *= 1 - lost_share * allocation.handed_over
    return Rates(access_gbps, backhaul_gbps, throughput_gbps, sinr)


def _in_time(deployment: Deployment, draws: Draws, allocation: Allocation) -> tuple[Floats, ...]:
    """An SBS gives each of its UEs an equal part of the time, and is fed over the backhaul."""
    superframe, ue, sbs, share, _ = allocation
    cell = sbs + superframe * deployment.sbs_count
    if draws.stray is None:
        loads = np.bincount(cell)
        sinr = draws.sinr[superframe, ue, sbs]
    else:
        loads = np.bincount(cell, minlength=draws.backhaul_snr.size)
        is_busy = loads.reshape(draws.backhaul_snr.shape)[superframe] > 0
        interferes = is_busy & (np.arange(deployment.sbs_count) != sbs[:, None])
        interference = (draws.stray[superframe, ue] * interferes).sum(-1)
        sinr = draws.snr[superframe, ue, sbs] / (1 + interference)
    access_gbps = (
        np.log2(np.add(sinr, 1, dtype=float))
        * deployment.scenario.access.bandwidth_ghz
        / loads[cell]
    )
    efficiency = band_efficiency(draws.backhaul_snr.take(cell), np.bincount(cell, share)[cell])
    return access_gbps, share * deployment.scenario.backhaul.bandwidth_ghz * efficiency, sinr


def _in_frequency(
    deployment: Deployment, draws: Draws, allocation: Allocation
) -> tuple[Floats, ...]:
    """The MBS serves each UE in its own share of the access band, and its fibre is no limit."""
    superframe, ue, _, share, _ = allocation
    snr = draws.snr[superframe, ue, deployment.column_of[deployment.mbs]]
    access_gbps = share * deployment.scenario.access.bandwidth_ghz * band_efficiency(snr, share)
    return access_gbps, access_gbps, snr


def note_handovers(last_cell: Ints, places: Any, cell: Ints) -> Bools:
    """Which of these UEs were last attached to another cell. Updates `last_cell`."""
    before = last_cell[places]
    last_cell[places] = cell
    return (before != cell) & (before >= 0)
