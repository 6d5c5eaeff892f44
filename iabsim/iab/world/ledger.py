"""An episode's results node by node, in memory that does not grow with its length."""

from collections.abc import Callable
from typing import Any

import numpy as np

from iabsim.arrays import Floats
from iabsim.iab.world.association_table import RATES, AssociationTable
from iabsim.iab.world.backhaul import Backhaul, star_hops
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.link_table import LinkTable
from iabsim.iab.world.rates import Allocation, Rates
from iabsim.iab.world.traffic.ledger import TrafficLedger
from iabsim.iab.world.traffic.plane import DataPlane
from iabsim.system.stages import EVALUATION
from iabsim.system.trial import Evaluated
from iabsim.tables import Row
from iabsim.trace.records import Note

PENDING_SUPERFRAMES = 200


def curve_point(
    total_gbps: float, effective_gbps: float, effective: float, superframes: int
) -> Row:
    """From sums over a training episode: of all superframes, and of the effective ones."""
    return {
        "throughput_gbps": total_gbps / superframes,
        "effective_throughput_gbps": effective_gbps / superframes,
        "effective_fraction": effective / superframes,
    }


class Ledger:
    def __init__(self, deployment: Deployment, plane: DataPlane | None) -> None:
        self._deployment = deployment
        self._station_names = deployment.stations.names
        self._ue_names = [deployment.roster.names[address] for address in deployment.ue_addresses]
        self._is_evaluation = deployment.stage == EVALUATION
        self._detailed_superframes = deployment.scenario.evaluation.detailed_superframes
        self._traffic = TrafficLedger(deployment, plane) if plane else None
        self._pending: list[tuple[Allocation, Rates]] = []
        self._ue_sums: Floats = np.zeros((3, deployment.ue_count))
        self._station_sums: Floats = np.zeros((5, len(self._station_names)))
        self._was_ever_on, self._all_were_on = np.zeros(deployment.ue_count, bool), False
        self._associations = AssociationTable(deployment, plane)
        self._link_table = LinkTable(deployment)
        self._star_hops = star_hops(deployment)
        self._superframes = self._superframes_with_hops = 0
        self._hop_sum = 0.0
        self.total_gbps = self._effective_gbps = self._effective = 0.0

    def enter(
        self,
        draws: Draws,
        allocation: Allocation,
        rates: Rates,
        figures: dict[str, Any],
        dark_ues: Callable[[], dict[int, Note]],
        backhaul: Backhaul | None,
    ) -> None:
        self._latest = draws, allocation.superframe
        if self._traffic:
            self._traffic.enter()
        if self._is_evaluation:
            if not self._all_were_on:
                self._was_ever_on |= draws.ue_is_on[allocation.superframe]
                self._all_were_on = bool(self._was_ever_on.all())
            if self._superframes < self._detailed_superframes:
                hops = backhaul.hops if backhaul else self._star_hops
                self._associations.enter(draws, allocation, rates, dark_ues(), hops)
                self._link_table.enter(self._superframes, draws, allocation, rates, backhaul)
            if figures["mean_hops"] is not None:
                self._hop_sum += figures["mean_hops"]
                self._superframes_with_hops += 1
            self._pending.append((allocation, rates))
            if len(self._pending) == PENDING_SUPERFRAMES:
                self._add_pending()
        self._superframes += 1
        self._effective += figures["effective_fraction"]
        self.total_gbps += figures["throughput_gbps"]
        self._effective_gbps += figures["throughput_gbps"] * figures["effective_fraction"]

    def curve_point(self) -> Row:
        point = curve_point(
            self.total_gbps, self._effective_gbps, self._effective, self._superframes
        )
        if self._traffic:
            point["delay_mean_ms"] = self._evaluated_traffic().figures["delay_mean_ms"]
        return point

    def _evaluated_traffic(self) -> Evaluated:
        assert self._traffic
        draws, last = self._latest
        return self._traffic.evaluated(draws.ue_is_on[last])

    def _add_pending(self) -> None:
        if not self._pending:
            return
        columns = zip(*((*a[1:], *rates[:3]) for a, rates in self._pending), strict=True)
        ue, cell, share, handed_over, access, backhaul, throughput = map(np.concatenate, columns)
        for row, weights in enumerate((throughput, throughput > 0, handed_over)):
            self._ue_sums[row] += np.bincount(ue, weights, self._deployment.ue_count)
        for row, weights in enumerate((np.ones(len(cell)), share, access, backhaul, throughput)):
            self._station_sums[row] += np.bincount(cell, weights, len(self._station_names))
        self._pending.clear()

    def evaluated(self) -> Evaluated:
        self._add_pending()
        ue_means = self._ue_sums / self._superframes
        station_means = (self._station_sums / self._superframes).T.tolist()
        ue_gbps = ue_means[0][self._was_ever_on]
        squares = float(ue_gbps @ ue_gbps)
        figures = {
            "jain_index": float(ue_gbps.sum()) ** 2 / (len(ue_gbps) * squares) if squares else 0.0,
            "p5_ue_gbps": float(np.percentile(ue_gbps, 5)) if squares else 0.0,
            "mean_hops": self._hop_sum / max(self._superframes_with_hops, 1),
        }
        ue_columns = ("throughput_gbps", "served_fraction", "handovers")
        cell_columns = ("ues", "share", *RATES)
        tables = {
            "ues": [
                {"ue": self._ue_names[ue]} | dict(zip(ue_columns, means, strict=True))
                for ue, means in enumerate(ue_means.T.tolist())
            ],
            "cells": [
                {"cell": self._station_names[cell]}
                | dict(zip(cell_columns, station_means[cell], strict=True))
                for cell in self._deployment.cells.tolist()
            ],
            "associations": self._associations.rows(),
        }
        if self._traffic:
            more_figures, more_tables = self._evaluated_traffic()
            more_tables["ues"] = [
                a | b for a, b in zip(tables["ues"], more_tables["ues"], strict=True)
            ]
            figures, tables = figures | more_figures, tables | more_tables
        link_rows = self._link_table.rows()
        return Evaluated(figures, tables | ({"links": link_rows} if link_rows else {}))
