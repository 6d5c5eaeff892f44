"""The world around the nodes: what each can measure, and what their agreements carry."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.agents.game import CellGame
from iabsim.iab.nodes.rules import NO_CELL
from iabsim.iab.world.deployment import Network
from iabsim.iab.world.draws import OUTAGE, Draws
from iabsim.iab.world.ledger import Ledger
from iabsim.iab.world.rates import Allocation, direct_rates, note_handovers, small_cell_rates
from iabsim.kernel.timetable import Timetable
from iabsim.radio.units import to_db

ROUNDING = 1e-9


class Links(NamedTuple):
    """The SBSs that a UE hears, strongest first, and its measurements of them."""

    sbs: list[int]
    snr_db: list[float]
    sinr_db: list[float]  # with every other SBS interfering


def _rows_as_bytes(values: Ints) -> list[list[bytes]]:
    return np.ascontiguousarray(values).view(f"V{values.shape[-1]}")[..., 0].tolist()


class Block:
    """Consecutive draws, with the measurements that nodes ask for worked out for all at once."""

    def __init__(self, draws: Draws) -> None:
        self.draws = draws
        self.length, self.ues, self.cells = draws.states.shape
        self.off = {
            offset: frozenset(np.flatnonzero(~draws.is_on[offset]).tolist())
            for offset in np.flatnonzero(~draws.is_on.all(1)).tolist()
        }

    @cached_property
    def states_by_cell(self) -> list[list[bytes]]:
        """By (superframe, cell), a byte for each UE."""
        return _rows_as_bytes(self.draws.states.swapaxes(1, 2))

    @cached_property
    def efficiencies(self) -> list[list[bytes]]:
        """By (superframe, UE), a byte for each option of the cell game."""
        return _rows_as_bytes(CellGame.link_values(self.draws.sinr))

    @cached_property
    def links(self) -> tuple[list[int], Links]:
        """Every heard link in one run of lists, and where each (superframe, UE) begins in it."""
        heard = np.flatnonzero(self.draws.states != OUTAGE)
        rows, snr_db = heard // self.cells, to_db(self.draws.snr.take(heard))
        order = np.argsort(rows * 4096.0 - np.clip(snr_db, -2000, 2000))
        heard = heard[order]
        edges = np.searchsorted(rows, np.arange(self.length * self.ues + 1))
        sinr_db = to_db(self.draws.sinr.take(heard))
        sbs = heard % self.cells
        return edges.tolist(), Links(sbs.tolist(), snr_db[order].tolist(), sinr_db.tolist())


class World:
    """One episode. It carries data only where the UE, its SBS and the MBS all agree."""

    def __init__(
        self, network: Network, blocks: Iterator[Draws], timetable: Timetable, direct: bool
    ) -> None:
        self.network = network
        self.direct = direct
        self.ledger = Ledger(network, direct)
        self._blocks = blocks
        self._timetable = timetable
        self._last_cell = np.full(network.ue_count, NO_CELL)
        self._superframe = -1
        self.block, self.offset = Block(next(blocks)), 0
        self.throughput_gbps = [0.0] * network.ue_count
        self._figures: dict[str, float] = {}

    def begin(self, superframe: int) -> Iterable[int]:
        """A scheme's one-time set-up takes place on the draws of superframe 0."""
        if superframe > 0:
            self.offset += 1
            if self.offset == self.block.length:
                self.block, self.offset = Block(next(self._blocks)), 0
        self._superframe = superframe
        self.ue_cells = [NO_CELL] * self.network.ue_count
        self.cell_shares: dict[int, dict[int, float]] = {}  # by cell and UE
        self.granted_shares: dict[int, float] = {}  # by cell, as the MBS has them
        self.is_effective = True
        self.off = self.block.off.get(self.offset, frozenset())  # the addresses that are off
        return self.off

    @property
    def is_on(self) -> Bools:
        return self.block.draws.is_on[self.offset]

    @property
    def states(self) -> Ints:
        return self.block.draws.states[self.offset]

    @property
    def backhaul_snr(self) -> Floats:
        return self.block.draws.backhaul_snr[self.offset]

    def links_of(self, ue: int) -> Links:
        edges, (sbs, snr_db, sinr_db) = self.block.links
        row = self.offset * self.block.ues + ue
        span = slice(edges[row], edges[row + 1])
        return Links(sbs[span], snr_db[span], sinr_db[span])

    def settle(self) -> None:
        ues, cells, shares = self._agreed()
        ue, cell = np.array(ues, np.intp), np.array(cells, np.intp)
        handed_over = note_handovers(self._last_cell, ue, cell)
        allocation = Allocation(self.offset, ue, cell, np.array(shares), handed_over)
        rates = (direct_rates if self.direct else small_cell_rates)(
            self.network, self.block.draws, allocation
        )
        by_ue_gbps = np.zeros(self.network.ue_count)
        by_ue_gbps[ue] = rates.throughput_gbps
        self.throughput_gbps = by_ue_gbps.tolist()
        total_gbps = sum(self.throughput_gbps)
        self._attached = ues
        setup_ns = self._timetable.layout(self._superframe).setup_ns
        self._figures = {
            "throughput_gbps": total_gbps,
            "goodput_gbps": total_gbps * (1 - setup_ns / self._timetable.settings.superframe_ns),
            "effective_fraction": int(self.is_effective),
            "served_ues": len(by_ue_gbps) - self.throughput_gbps.count(0.0),
            "handovers": int(np.count_nonzero(handed_over)),
        }
        if self._superframe >= 0:
            self.ledger.enter(self.block.draws, allocation, rates, self._figures)

    def _agreed(self) -> tuple[list[int], list[int], list[float]]:
        """The UEs that are attached, with their cells and shares.

        A cell that breaks a rule carries nothing, and makes the superframe not effective.
        """
        network, ue_cells, off = self.network, self.ue_cells, self.off
        granted = {} if 0 in off else self.granted_shares
        self._broken_rules: dict[int, str] = {}  # by cell
        if (band := sum(granted.values())) > 1 + ROUNDING:
            granted, self.is_effective = {}, False
        first_cell, first_ue = int(not self.direct), 1 + network.sbs_count
        for address in off:
            if address >= first_ue:
                ue_cells[address - first_ue] = NO_CELL
        ues, cells, shares = [], [], []
        for cell, claimed in self.cell_shares.items():
            if off and first_cell + cell in off:
                continue
            if len(claimed) > network.max_ues_per_sbs and not self.direct:
                self._broken_rules[cell] = (
                    f"admitted {len(claimed)} UEs, more than N_s = {network.max_ues_per_sbs}"
                )
                continue
            claim, grant = sum(claimed.values()), granted.get(cell, 0.0)
            is_granted = claim <= grant + ROUNDING
            if not is_granted and 0 not in off:
                self._broken_rules[cell] = (
                    f"has a void grant: the grants add up to {band:.6g} of the band, more than 1"
                    if band > 1 + ROUNDING
                    else f"claimed {claim:.6g} of the band, more than its grant of {grant:.6g}"
                )
            for ue, share in claimed.items():
                if ue_cells[ue] == cell:
                    ues.append(ue)
                    cells.append(cell)
                    shares.append(share if is_granted else 0.0)
        self._shares = shares
        if self._broken_rules:
            self.is_effective = False
        return ues, cells, shares

    def figures(self) -> dict[str, float]:
        return self._figures

    def notes(self) -> list[tuple[int, str]]:
        first_ue = 1 + self.network.sbs_count
        failed = [(address, "down") for address in sorted(self.off) if address < first_ue]
        dark = (ue for ue, rate_gbps in enumerate(self.throughput_gbps) if not rate_gbps)
        return failed + [(first_ue + ue, self._why_dark(ue)) for ue in dark]

    def _why_dark(self, ue: int) -> str:
        cell = self.ue_cells[ue]
        name = "mbs" if self.direct else f"sbs{cell}"
        if 1 + self.network.sbs_count + ue in self.off:
            return "switched off"
        if cell == NO_CELL:
            holders = (cell for cell, claimed in self.cell_shares.items() if ue in claimed)
            if (holder := next(holders, None)) is not None:
                return f"never learned that {'mbs' if self.direct else f'sbs{holder}'} took it"
            return "attached to no cell"
        if int(not self.direct) + cell in self.off:
            return f"its cell, {name}, is down"
        if cell in self._broken_rules and ue in self.cell_shares[cell]:
            return f"its cell, {name}, {self._broken_rules[cell]}"
        if ue not in self._attached:
            return f"believes it is attached to {name}, which does not serve it"
        if self.states[ue, cell] == OUTAGE:
            return f"its link to {name} is in outage"
        if not self._shares[self._attached.index(ue)]:
            return f"attached to {name}, with no backhaul granted for it"
        return f"attached to {name}, with no time or signal left for data"
