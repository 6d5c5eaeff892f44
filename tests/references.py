"""The baselines and the optimum in plain Python, with no messages. The access band is 1 GHz."""

from itertools import product
from math import log2


def access_gbps(sinr, cells):
    """(15), by UE. `cells` gives each placed UE's SBS."""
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
