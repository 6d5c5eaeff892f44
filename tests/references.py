"""Links, baselines and optima in plain Python, with no messages, at the paper's parameters."""

from itertools import product
from math import log2, pi


def _snr(budget_db, carrier_ghz, exponent, distance_m, band_ghz):
    """Free space for the first metre, then the exponent; noise is -114 dBm in each MHz."""
    first_metre = (299_792_458 / (4 * pi * carrier_ghz * 1e9)) ** 2
    return 10 ** ((budget_db + 114) / 10) * first_metre / distance_m**exponent / (1000 * band_ghz)


def access_snr(distance_m, band_ghz=1.0, exponent=2.1):
    """From an SBS, with beams aligned and no shadowing; in LOS unless the exponent is given."""
    return _snr(30 + 10 + 5, 28, exponent, distance_m, band_ghz)


def backhaul_snr(distance_m, band_ghz=6.0):
    """Against the noise of the whole band, with no shadowing."""
    return _snr(40 + 20 + 10, 73, 2.0, distance_m, band_ghz)


def access_gbps(sinr, cells):
    """(15) in a band of 1 GHz, by UE. `cells` gives each placed UE's SBS."""
    homes = list(cells.values())
    return {ue: log2(1 + float(sinr[ue][sbs])) / homes.count(sbs) for ue, sbs in cells.items()}


def throughput_gbps(sinr, backhaul_snr, cells, shares, backhaul_ghz=6):
    """(18) and (19), for every UE."""
    rates_gbps = [0.0] * len(sinr)
    for ue, rate_gbps in access_gbps(sinr, cells).items():
        if shares[ue]:
            band = sum(shares[other] for other in cells if cells[other] == cells[ue])
            carried_gbps = backhaul_ghz * shares[ue] * log2(1 + backhaul_snr[cells[ue]] / band)
            rates_gbps[ue] = min(rate_gbps, carried_gbps)
    return rates_gbps


def algorithm_2(snr, sinr, places):
    pairs = [(ue, sbs) for ue, row in enumerate(snr) for sbs, value in enumerate(row) if value]
    cells, best_gbps = {}, 0.0
    for ue, sbs in sorted(pairs, key=lambda pair: -snr[pair[0]][pair[1]]):
        if ue not in cells and list(cells.values()).count(sbs) < places:
            total_gbps = sum(access_gbps(sinr, cells | {ue: sbs}).values())
            if total_gbps > best_gbps:
                cells[ue], best_gbps = sbs, total_gbps
    return cells


def in_rounds(merits, places):
    """Each unplaced UE asks its best SBS that has room, and an SBS takes its best askers."""
    cells, room = {}, [places] * len(merits[0])
    while True:
        asks = []
        for ue, row in enumerate(merits):
            options = [(merit, sbs) for sbs, merit in enumerate(row) if merit and room[sbs]]
            if options and ue not in cells:
                asks.append((*max(options), ue))
        if not asks:
            return cells
        for _, sbs, ue in sorted(asks, reverse=True):
            if room[sbs]:
                cells[ue] = sbs
                room[sbs] -= 1


def optimum_gbps(sinr, backhaul_snr, blocks, blocks_each, places, backhaul_ghz):
    """The best of every association and every split of the blocks."""
    splits = [
        split for split in product(range(blocks_each + 1), repeat=len(sinr)) if sum(split) <= blocks
    ]
    best_gbps = 0.0
    for split in splits:
        ues = [ue for ue, count in enumerate(split) if count]
        shares = [count / blocks for count in split]
        heard = [[sbs for sbs, value in enumerate(sinr[ue]) if value] for ue in ues]
        for homes in product(*heard):
            if all(homes.count(sbs) <= places for sbs in homes):
                cells = dict(zip(ues, homes, strict=True))
                rates_gbps = throughput_gbps(sinr, backhaul_snr, cells, shares, backhaul_ghz)
                best_gbps = max(best_gbps, sum(rates_gbps))
    return best_gbps


def cell_surplus_gbps(alone_gbps, backhaul_snr, band_price_gbps, least=0.0, most=1.0):
    """A cell's throughput less the price of its share of the backhaul, at the best share.

    It takes the share `least` at any price, unless less carries all that its UEs can receive.
    """
    if not alone_gbps:
        return 0.0
    access_gbps, surpluses_gbps = sum(alone_gbps) / len(alone_gbps), [] if least else [0.0]
    for share in (most * step / 4000 for step in range(1, 4001)):
        carried_gbps = min(access_gbps, 6 * share * log2(1 + backhaul_snr / share))
        if share >= least or carried_gbps == access_gbps:
            surpluses_gbps.append(carried_gbps - band_price_gbps * share)
        if carried_gbps == access_gbps:
            break
    return max(surpluses_gbps)
