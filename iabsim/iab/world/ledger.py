"""An episode's results node by node, in memory that does not grow with its length."""

import numpy as np

from iabsim.arrays import Floats
from iabsim.iab.world.deployment import Network
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.rates import Allocation, Rates
from iabsim.system.contract import EVALUATION, Evaluated
from iabsim.tables import Row

PENDING_SUPERFRAMES = 200
STATE_NAMES = ("outage", "nlos", "los")


class Ledger:
    def __init__(self, network: Network, direct: bool) -> None:
        self._network = network
        self._cell_names = network.roster.names[:1] if direct else network.roster.names[1:]
        self._ue_names = network.roster.names[-network.ue_count :]
        self._cells = 1 if direct else network.sbs_count
        self._is_evaluation = network.stage == EVALUATION
        self._pending: list[tuple[Allocation, Rates]] = []
        self._ue_sums: Floats = np.zeros((3, network.ue_count))
        self._cell_sums: Floats = np.zeros((5, self._cells))
        self._was_ever_on = np.zeros(network.ue_count, bool)
        self._details: list[Row] = []
        self.superframes = 0
        self.effective_superframes = 0.0
        self.total_gbps = 0.0
        self.effective_gbps = 0.0

    def enter(
        self, draws: Draws, allocation: Allocation, rates: Rates, figures: dict[str, float]
    ) -> None:
        if self._is_evaluation:
            self._was_ever_on |= draws.is_on[allocation.superframe, -self._network.ue_count :]
            if self.superframes < self._network.scenario.evaluation.detailed_superframes:
                self._details += self._detail_rows(draws, allocation, rates)
            self._pending.append((allocation, rates))
            if len(self._pending) == PENDING_SUPERFRAMES:
                self._add_pending()
        self.superframes += 1
        self.effective_superframes += figures["effective_fraction"]
        self.total_gbps += figures["throughput_gbps"]
        self.effective_gbps += figures["throughput_gbps"] * figures["effective_fraction"]

    def _add_pending(self) -> None:
        if not self._pending:
            return
        columns = zip(*((*a[1:], *rates) for a, rates in self._pending), strict=True)
        ue, cell, share, handed_over, access, backhaul, throughput = map(np.concatenate, columns)
        for row, weights in enumerate((throughput, throughput > 0, handed_over)):
            self._ue_sums[row] += np.bincount(ue, weights, self._network.ue_count)
        for row, weights in enumerate((np.ones(len(cell)), share, access, backhaul, throughput)):
            self._cell_sums[row] += np.bincount(cell, weights, self._cells)
        self._pending.clear()

    def _detail_rows(self, draws: Draws, allocation: Allocation, rates: Rates) -> list[Row]:
        offset, ues, cells, shares, _ = allocation
        is_on = draws.is_on[offset, -self._network.ue_count :].tolist()
        unserved = {"cell": None, "link": None, "share": 0.0, **dict.fromkeys(Rates._fields, 0.0)}
        places = zip(self._ue_names, draws.ue_xy_m[offset].round(2).tolist(), is_on, strict=True)
        rows: list[Row] = [
            {
                "superframe": self.superframes,
                "ue": name,
                "x_m": x,
                "y_m": y,
                "on": int(on),
                **unserved,
            }
            for name, (x, y), on in places
        ]
        columns = (ues, cells, draws.states[offset, ues, cells], shares, *rates)
        for ue, cell, state, share, *gbps in zip(*(c.tolist() for c in columns), strict=True):
            row = rows[ue]
            row["cell"], row["link"], row["share"] = (
                self._cell_names[cell],
                STATE_NAMES[state],
                share,
            )
            row["access_gbps"], row["backhaul_gbps"], row["throughput_gbps"] = gbps
        return rows

    def evaluated(self) -> Evaluated:
        self._add_pending()
        ue_means, cell_means = self._ue_sums / self.superframes, self._cell_sums / self.superframes
        ue_gbps = ue_means[0][self._was_ever_on]
        squares = float(ue_gbps @ ue_gbps)
        figures = {
            "jain_index": float(ue_gbps.sum()) ** 2 / (len(ue_gbps) * squares) if squares else 0.0,
            "p5_ue_gbps": float(np.percentile(ue_gbps, 5)) if squares else 0.0,
        }
        ue_columns = ("throughput_gbps", "served_fraction", "handovers")
        cell_columns = ("ues", "share", *Rates._fields)
        tables = {
            "ues": [
                {"ue": self._ue_names[ue]} | dict(zip(ue_columns, means, strict=True))
                for ue, means in enumerate(ue_means.T.tolist())
            ],
            "cells": [
                {"cell": self._cell_names[cell]} | dict(zip(cell_columns, means, strict=True))
                for cell, means in enumerate(cell_means.T.tolist())
            ],
            "associations": self._details,
        }
        return Evaluated(figures, tables)
