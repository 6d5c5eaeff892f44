"""The rows of associations.csv: each UE's link in each detailed superframe."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np

from iabsim.arrays import Ints
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import STATE_NAMES, Draws
from iabsim.iab.world.rates import Allocation, Rates
from iabsim.iab.world.reasons import NO_DATA
from iabsim.iab.world.traffic.plane import DataPlane
from iabsim.radio.units import to_db
from iabsim.tables import Row
from iabsim.trace.records import Note

RATES = ("access_gbps", "backhaul_gbps", "throughput_gbps")
PENDING_ROWS = 5000  # they are put together this many at a time, column by column


class AssociationTable:
    """Enter each superframe in turn, from superframe 0."""

    def __init__(self, deployment: Deployment, plane: DataPlane | None) -> None:
        self._deployment, self._plane = deployment, plane
        self._ue_names = [deployment.roster.names[address] for address in deployment.ue_addresses]
        self._station_names = np.array(deployment.stations.names, object)
        self._rows: list[Row] = []
        self._of_all: list[tuple[Any, ...]] = []  # by pending superframe, arrays for all UEs
        self._of_attached: list[tuple[Any, ...]] = []  # and for the attached ones
        self._reasons: dict[int, str | None] = {}  # by pending row

    def enter(
        self,
        draws: Draws,
        allocation: Allocation,
        rates: Rates,
        dark: Mapping[int, Note],
        hops: Ints,
    ) -> None:
        now, ues, stations, shares, _ = allocation
        first_row = len(self._of_all) * len(self._ue_names)
        queues_mb = [self._plane.queues_mb()] if self._plane else []
        self._of_all.append((draws.ue_xy_m[now], draws.ue_is_on[now], *queues_mb))
        link = draws.link(now, ues, self._deployment.cells.searchsorted(stations))
        radio = link.of(draws.states), link.of(draws.snr), rates.sinr
        path = first_row + ues, stations, hops[stations]
        self._of_attached.append((*path, *radio, shares, *rates[: len(RATES)]))
        self._reasons |= {first_row + ue: note.reason for ue, note in dark.items()}
        if first_row + len(self._ue_names) >= PENDING_ROWS:
            self._add_pending()

    def rows(self) -> list[Row]:
        if self._of_all:
            self._add_pending()
        return self._rows

    def _add_pending(self) -> None:
        xy_m, is_on, *queues_mb = map(np.concatenate, zip(*self._of_all, strict=True))
        attached, stations, hops, states, snr, sinr, *amounts = map(
            np.concatenate, zip(*self._of_attached, strict=True)
        )

        def spread(values: Any, absent: float | None = None, where: Any = slice(None)) -> Any:
            """From the attached UEs' values to a column for all."""
            column = np.full(len(is_on), absent, object if absent is None else float)
            column[attached[where]] = values[where]
            return column

        snr_db, sinr_db = to_db(np.array([snr, sinr], float)).round(3)
        rows = np.arange(len(self._rows), len(self._rows) + len(is_on))
        columns = {
            "superframe": rows // len(self._ue_names),
            "ue": np.tile(np.array(self._ue_names, object), len(self._of_all)),
            **dict(zip(("x_m", "y_m"), xy_m.round(2).T, strict=True)),
            "on": is_on.astype(int),
            "cell": spread(self._station_names[stations]),
            "link": spread(STATE_NAMES[states]),
            **dict(zip(("share", *RATES), map(spread, amounts, repeat(0.0)), strict=True)),
            "snr_db": spread(snr_db, where=sinr > 0),
            "sinr_db": spread(sinr_db, where=sinr > 0),
            "hops": spread(hops, where=hops >= 0),
            "reason": np.full(len(is_on), None),
        }
        if queues_mb:
            columns["reason"][columns["throughput_gbps"] == 0] = NO_DATA
            columns["queue_mb"] = queues_mb[0].round(6)
        columns["reason"][list(self._reasons)] = list(self._reasons.values())
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        self._rows += map(dict, map(zip, repeat(tuple(columns)), values))
        self._of_all, self._of_attached, self._reasons = [], [], {}
