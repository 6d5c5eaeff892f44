"""HL: the heuristic association of the paper's Algorithm 2, with an equal backhaul share per UE."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from iabsim.iab import messages as m
from iabsim.iab.nodes.roles import Mbs
from iabsim.iab.rules import NO_CELL, cell_admits
from iabsim.iab.schemes.mbs_chooses import MbsChooses


class Hl(MbsChooses):
    """The MBS takes the links by falling SNR, and keeps each that raises the access throughput."""

    report = m.SINR_AND_SNR_REPORT

    def decide(self, mbs: Mbs, reports: Sequence[Any]) -> tuple[list[int], list[int]]:
        network = self.network
        ues: list[int] = []
        heard: list[int] = []
        sinrs_db: list[float] = []
        snrs_db: list[float] = []
        for ue, sbs_list, sinr_db, snr_db in sorted(reports):  # so that ties go by number
            ues += [ue] * len(sbs_list)
            heard += sbs_list
            sinrs_db += sinr_db
            snrs_db += snr_db
        efficiencies = network.efficiency.at_db(np.array(sinrs_db)).tolist()
        cells = [NO_CELL] * network.ue_count
        loads, efficiency_sums = [0] * network.sbs_count, [0.0] * network.sbs_count
        for link in np.argsort(np.negative(snrs_db), kind="stable").tolist():
            if cells[ues[link]] != NO_CELL:
                continue
            sbs, efficiency = heard[link], efficiencies[link]
            # Under TDMA a cell carries the mean of its UEs' rates, so only a better UE raises it.
            raises = efficiency * loads[sbs] > efficiency_sums[sbs] or not loads[sbs]
            if raises and cell_admits(loads[sbs] + 1, network.max_ues_per_sbs):
                cells[ues[link]] = sbs
                loads[sbs] += 1
                efficiency_sums[sbs] += efficiency
        return cells, []
