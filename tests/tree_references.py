"""A backhaul of trees in plain Python, loop by loop, at the default keys and with no shadowing."""

from cmath import phase
from math import degrees, log2

import numpy as np
from scipy.optimize import linprog

MBS, SBS, UE = (20, -10, 30), (10, 0, 40), (5, 0, 50)  # main lobe dB, side lobe dB, beam degrees
# With these, backhaul links do not interfere.
PENCIL_BEAMS = {f"antennas.{end}_side_lobe_db": -60.0 for end in ("mbs", "sbs")}
PENCIL_BEAMS |= {f"antennas.{end}_beamwidth_deg": 0.01 for end in ("mbs", "sbs")}


def linear(level_db):
    return 10 ** (level_db / 10)


def gain(antenna, at, looks_at, toward):
    """Places are complex numbers."""
    main_db, side_db, beam_deg = antenna
    is_in_beam = abs(degrees(phase((toward - at) / (looks_at - at)))) <= beam_deg / 2
    return linear(main_db if is_in_beam else side_db)


def mean_gain(antenna):
    main_db, side_db, beam_deg = antenna
    return linear(main_db) * beam_deg / 360 + linear(side_db) * (1 - beam_deg / 360)


def path_of(parents, station):
    """Its links, each by its child. `parents` has only the stations that have one."""
    return [station, *path_of(parents, parents[station])] if station in parents else []


class Reference:
    """`places` are the stations', with the MBS last. `shares` is by link, and `cells` by UE."""

    def __init__(self, places, parents, shares, band, power):
        self.places, self.parents, self.shares = places, parents, shares
        self.is_in_band = band == "in-band"
        self.shares_power = self.is_in_band or power == "shared"
        self.carrier_ghz, self.band_ghz = (28, 1) if self.is_in_band else (73, 6)

    def antenna(self, station):
        return MBS if station == len(self.places) - 1 else SBS

    def received(self, station, place, carrier_ghz, exponent, band_ghz):
        """Over the noise, with isotropic antennas."""
        power_mw = linear(40 if station == len(self.places) - 1 else 30)
        first_metre = (0.299_792_458 / (4 * np.pi * carrier_ghz)) ** 2
        path = first_metre / max(abs(place - self.places[station]), 1) ** exponent
        return power_mw * path / (linear(-114) * 1000 * band_ghz)

    def at_station(self, sender, receiver):
        return self.received(sender, self.places[receiver], self.carrier_ghz, 2, self.band_ghz)

    def at_ue(self, sender, place):
        return self.received(sender, place, 28, 2.1, 1)

    def time_left(self, station):
        touching = [child for child, parent in self.parents.items() if station in (child, parent)]
        return 1 - sum(self.shares[child] for child in touching)

    def sinr(self, child, sending_cells):
        parent, at = self.parents[child], self.places
        noise = 1
        for other, sender in self.parents.items():
            if self.shares[other] and not {other, sender} & {child, parent}:
                noise += (
                    self.at_station(sender, child)
                    * gain(self.antenna(sender), at[sender], at[other], at[child])
                    * gain(SBS, at[child], at[parent], at[sender])
                    * (self.shares[other] if self.shares_power else 1)
                )
        for cell in set(sending_cells) - {child, parent} if self.is_in_band else ():
            noise += (
                self.at_station(cell, child)
                * mean_gain(self.antenna(cell))
                * gain(SBS, at[child], at[parent], at[cell])
                * self.time_left(cell)
            )
        return self.at_station(parent, child) * linear(self.antenna(parent)[0] + SBS[0]) / noise

    def capacity_gbps(self, child, sending_cells):
        share, sinr = self.shares[child], self.sinr(child, sending_cells)
        return share and share * self.band_ghz * log2(1 + sinr / (self.shares_power or share))

    def access_gbps(self, place, cell, load, from_other_cells):
        """`from_other_cells` is the interference of their access beams, which is drawn."""
        noise, time = 1 + from_other_cells, 1
        if self.is_in_band:
            time = self.time_left(cell)
            for child, sender in self.parents.items():
                if cell not in (child, sender):
                    beam = gain(
                        self.antenna(sender), self.places[sender], self.places[child], place
                    )
                    noise += self.at_ue(sender, place) * beam * mean_gain(UE) * self.shares[child]
        signal = self.at_ue(cell, place) * linear(self.antenna(cell)[0] + UE[0])
        return time / load * log2(1 + signal / noise)

    def backhaul_gbps(self, ue, cells, ue_shares, sending_cells):
        parts = [np.inf]
        for link in path_of(self.parents, cells[ue]):
            behind = sum(ue_shares[u] for u in cells if link in path_of(self.parents, cells[u]))
            capacity_gbps = self.capacity_gbps(link, sending_cells)
            parts.append(ue_shares[ue] and capacity_gbps * ue_shares[ue] / behind)
        return min(parts)


def best_rates(parents, capacities, cells, most, fair=False):
    """The highest sum of the UEs' rates, or with `fair` the highest least rate.

    `capacities` are over the whole band, by link. `cells` and `most` are lists by UE.
    """
    stations, count = {*parents, *parents.values()}, len(cells)
    rows = [
        [
            sum(1 / capacities[c] for c in path_of(parents, cell) if station in (c, parents[c]))
            for cell in cells
        ]
        + [0]
        for station in stations
    ]
    below_each = np.column_stack([-np.eye(count), np.ones(count)]).tolist()
    wish = [0] * count + [-1] if fair else [-1] * count + [0]
    bounds = [(0, rate) for rate in most] + [(0, None)]
    limits = [1] * len(rows) + [0] * count
    return -linprog(wish, rows + below_each, limits, bounds=bounds).fun


def random_tree(rng, sbs, wired=()):
    """Keys for `fixed`, and the same parents by number. No path is longer than three links."""
    parents, placed = {}, [sbs, *wired]
    for child in rng.permutation(sbs).tolist():
        if child not in wired:
            parents[child] = int(rng.choice([s for s in placed if len(path_of(parents, s)) < 3]))
            placed.append(child)
    names = [f"sbs{index}" for index in range(sbs)] + ["mbs"]
    keys = {"backhaul.routing": "fixed", "topology.sbs": sbs, "topology.wired": list(wired)}
    return keys | {"backhaul.parents": [names[parents.get(s, sbs)] for s in range(sbs)]}, parents
