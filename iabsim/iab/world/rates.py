"""From an allocation to throughput: equations (14), (15), (18) and (19)."""

from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.world.deployment import Network
from iabsim.iab.world.draws import Draws

TINY_SHARE = 1e-30  # keeps zero bandwidth at zero rate, and away from 0 / 0


class Allocation(NamedTuple):
    """An entry for each attached UE: of one superframe, or of several at once."""

    superframe: int | Ints  # its place in the draws
    ue: Ints
    cell: Ints
    share: Floats  # of the backhaul band; served directly by the MBS, of the access band
    handed_over: Bools


class Rates(NamedTuple):
    access_gbps: Floats
    backhaul_gbps: Floats
    throughput_gbps: Floats


def band_efficiency(snr_over_whole_band: Any, share: Any) -> Floats:
    """In bit/s/Hz, with full power against the noise of only a share of the band: (18)."""
    return np.log2(1 + snr_over_whole_band / np.maximum(share, TINY_SHARE))


def small_cell_rates(network: Network, draws: Draws, allocation: Allocation) -> Rates:
    superframe, ue, sbs, share, _ = allocation
    cell = sbs + superframe * network.sbs_count
    if draws.stray is None:
        loads = np.bincount(cell)
        sinr = draws.sinr[superframe, ue, sbs]
    else:
        loads = np.bincount(cell, minlength=draws.backhaul_snr.size)
        is_busy = loads.reshape(draws.backhaul_snr.shape)[superframe] > 0
        interferes = is_busy & (np.arange(network.sbs_count) != sbs[:, None])
        interference = (draws.stray[superframe, ue] * interferes).sum(-1)
        sinr = draws.snr[superframe, ue, sbs] / (1 + interference)
    access_gbps = np.log2(np.add(sinr, 1, dtype=float)) * network.access_ghz / loads[cell]
    efficiency = band_efficiency(draws.backhaul_snr.take(cell), np.bincount(cell, share)[cell])
    return _rates(network, allocation, access_gbps, share * network.backhaul_ghz * efficiency)


def direct_rates(network: Network, draws: Draws, allocation: Allocation) -> Rates:
    """The MBS serves each UE in its own share of the access band, and its fibre is no limit."""
    superframe, ue, _, share, _ = allocation
    access_gbps = share * network.access_ghz * band_efficiency(draws.snr[superframe, ue, 0], share)
    return _rates(network, allocation, access_gbps, access_gbps)


def note_handovers(last_cell: Ints, places: Any, cell: Ints) -> Bools:
    """Which of these UEs were last attached to another cell. Updates `last_cell`."""
    before = last_cell[places]
    last_cell[places] = cell
    return (before != cell) & (before >= 0)


def _rates(network: Network, allocation: Allocation, access: Floats, backhaul: Floats) -> Rates:
    throughput_gbps = np.minimum(access, backhaul)
    if interruption_ms := network.scenario.mobility.handover_interruption_ms:
        lost_share = interruption_ms / network.scenario.control.superframe_ms
        throughput_gbps *= 1 - lost_share * allocation.handed_over
    return Rates(access, backhaul, throughput_gbps)
