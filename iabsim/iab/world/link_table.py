"""The rows of links.csv: each backhaul link in each detailed superframe."""

from typing import Any

import numpy as np

from iabsim.iab.world.backhaul import Backhaul
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.rates import Allocation, Rates
from iabsim.radio.units import to_db
from iabsim.tables import Row

COLUMNS: tuple[str, ...] = ("superframe", "parent", "child", "link", "share", "snr_db", "sinr_db")
COLUMNS += ("capacity_gbps", "throughput_gbps")
STATES = ("nlos", "los", "blocked")


class LinkTable:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._entries: list[tuple[Any, ...]] = []

    def enter(
        self,
        superframe: int,
        draws: Draws,
        allocation: Allocation,
        rates: Rates,
        backhaul: Backhaul | None,
    ) -> None:
        deployment, now, stations = self._deployment, allocation.superframe, allocation.station
        if deployment.serving_role == "mbs":
            return
        gbps: Any = np.bincount(stations, rates.throughput_gbps, deployment.relaying.stations)
        if backhaul and rates.carried and draws.mesh:
            links, children = backhaul.links, np.flatnonzero(backhaul.links.has_link[0])
            pairs = children, (parents := links.parents[0, children])
            states = np.where(draws.mesh.is_blocked[now][pairs], 2, deployment.mesh.is_los[pairs])
            columns = [
                *(column[0] for column in rates.carried[:4]),
                links.sum_behind(gbps[None])[0],
            ]
        else:
            is_on, snr = draws.station_is_on[now], draws.backhaul_snr[now]
            children = np.flatnonzero(is_on[:-1] & is_on[-1])
            parents, states = 0 * children + deployment.mbs, 0 * children + 1
            shares = np.bincount(stations, allocation.share, len(snr))
            efficiency = deployment.efficiency.in_share(snr, shares)
            capacity_gbps = deployment.relaying.bandwidth_ghz * shares * efficiency
            columns = [shares, snr, snr, capacity_gbps, gbps]
        numbers = (column[children] for column in columns)
        self._entries.append((0 * children + superframe, parents, children, states, *numbers))

    def rows(self) -> list[Row]:
        if not self._entries:
            return []
        *whole, share, snr, sinr, capacity, gbps = map(
            np.concatenate, zip(*self._entries, strict=True)
        )
        names = np.array(self._deployment.stations.names)
        superframes, parents, children, states = whole
        levels_db = to_db([snr, sinr]).round(4)
        columns = (
            *(superframes, names[parents], names[children], np.array(STATES)[states]),
            share.round(6),
            *np.where(levels_db > -np.inf, levels_db, np.array(None)),
            *np.round([capacity, gbps], 6),
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [dict(zip(COLUMNS, row, strict=True)) for row in rows]
