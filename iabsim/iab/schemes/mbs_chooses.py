"""The template in which measurements go up to the MBS and its decision comes down."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.errors import UsageError
from iabsim.iab import messages as m
from iabsim.iab.nodes.roles import MBS, Mbs, Sbs, Ue
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.rules import NO_CELL
from iabsim.iab.schemes.equal_shares import equal_share, equal_shares_load, grant_equal_shares
from iabsim.iab.schemes.grants import Granter
from iabsim.kernel.emulator import Program
from iabsim.kernel.messages import Message
from iabsim.kernel.timetable import DATA, START, Phase


class MbsChooses(Scheme):
    """A scheme in which the UEs report their links, and the MBS decides for all of them.

    You define only `decide`. This class sends the reports, broadcasts the decision, and makes each
    node commit to it.
    """

    # The message in which each UE reports. For reports that also have `snr_db`, set it to
    # `iabsim.iab.messages.SINR_AND_SNR_REPORT`.
    report: ClassVar[Message] = m.SINR_REPORT

    @abstractmethod
    def decide(self, mbs: Mbs, reports: Sequence[Any]) -> tuple[list[int], list[int]]:
        """Return `(cells, blocks)`: two lists, each with an entry for every UE.

        `cells` has the index of the UE's SBS, or NO_CELL. `blocks` has its number of backhaul
        blocks, of which each donor has `network.blocks`. Return an empty list of blocks to give
        every placed UE an equal share of its donor's band.

        `mbs` is the node that decides. `reports` has the reports that arrived in this superframe,
        and this is called only if there are any. In each, `sender` is the UE's index, `sbs` lists
        the SBSs in its reach, highest SNR first, and `sinr_db` has its SINR at each.
        """

    def reported_gbps(self, reports: Sequence[Any], granter: Granter) -> Floats:
        """By (UE, cell), the access rate that the UE would have alone; 0 if it reported none."""
        ues = [report.sender for report in reports for _ in report.sbs]
        cells = [sbs for report in reports for sbs in report.sbs]
        sinr_db = np.array([level_db for report in reports for level_db in report.sinr_db])
        alone_gbps = np.zeros((self.network.ue_count, self.network.sbs_count))
        alone_gbps[ues, cells] = granter.access_alone_gbps(sinr_db)
        return alone_gbps

    def without_the_unfed(self, cells: Ints, blocks: Ints) -> tuple[list[int], list[int]]:
        """A decision that leaves out each UE with no blocks, unless its cell is a donor."""
        is_served = blocks > 0
        if not self.network.relaying.is_star:
            is_served |= np.take(self.network.relaying.is_donor(), cells)
        return np.where(is_served, cells, NO_CELL).tolist(), blocks.tolist()

    def phases(self) -> list[Phase]:
        network = self.network
        ues, links_each = network.ue_count, int(network.planning.heard_links / network.ue_count) + 1
        if network.measurements == "nr":
            links_each = min(links_each, m.NR_REPORTED_CELLS)
        measurements = [[1.0] * links_each] * (len(self.report.fields) - 1)
        reports = self.report.load(ues, [network.sbs_count] * links_each, *measurements)
        allocation = m.ALLOCATION.load(1, [network.sbs_count] * ues, [network.blocks] * ues)
        by_donor = [] if network.relaying.is_star else [equal_shares_load(network)]
        return [Phase("report", reports), Phase("decision", allocation, *by_donor), Phase(DATA)]

    def ue(self, ue: Ue) -> Program:
        fields, is_nr = len(self.report.fields), self.network.measurements == "nr"
        while True:
            yield ue.until(START)
            links = ue.links()
            if links.sbs:
                columns: Sequence[Any] = (links.sbs, links.sinr_db, links.snr_db)[:fields]
                if is_nr:
                    columns = [column[: m.NR_REPORTED_CELLS] for column in columns]
                ue.send(MBS, self.report, *columns)
            yield ue.until("decision")
            for allocation in ue.collect_shared(m.ALLOCATION):
                ue.attach(allocation.sbs[ue.index])

    def sbs(self, sbs: Sbs) -> Program:
        while True:
            yield sbs.until("decision")
            for _, cells, blocks in sbs.collect_shared(m.ALLOCATION):
                ues_by_cell, placed = _grouped(cells)
                if mine := ues_by_cell.get(sbs.index):
                    if blocks or self.network.relaying.is_star:
                        shares = self._shares(mine, placed, blocks)
                        sbs.admit(dict(zip(mine, shares, strict=True)))
                    else:
                        sbs.admit(dict.fromkeys(mine, equal_share(sbs)))

    def mbs(self, mbs: Mbs) -> Program:
        while True:
            yield mbs.until("report")
            if reports := mbs.collect(self.report):
                cells, blocks = self.decide(mbs, reports)
                self._require_an_entry_for_each_ue(cells, blocks)
                mbs.broadcast(m.ALLOCATION, cells, blocks)
                placed = [ue for ue, cell in enumerate(cells) if cell != NO_CELL]
                if not (blocks or self.network.relaying.is_star):
                    grant_equal_shares(mbs, self.network, Counter(cells[ue] for ue in placed))
                    continue
                granted: defaultdict[int, float] = defaultdict(float)
                for ue, share in zip(
                    placed, self._shares(placed, len(placed), blocks), strict=True
                ):
                    granted[cells[ue]] += share
                mbs.grant(granted)

    def _require_an_entry_for_each_ue(self, cells: list[int], blocks: list[int]) -> None:
        if len(cells) != (ues := self.network.ue_count) or len(blocks) not in (0, ues):
            raise UsageError(
                f"{type(self).__name__}.decide returned {len(cells)} cells and {len(blocks)} "
                f"numbers of blocks. Return one of each for all {ues} UEs, also for those that did "
                "not report. The list of blocks may be empty instead."
            )

    def _shares(self, ues: list[int], placed_ues: int, blocks: Sequence[int]) -> list[float]:
        if blocks:
            return [blocks[ue] / self.network.blocks for ue in ues]
        return [1 / max(1, placed_ues)] * len(ues)


@lru_cache(1)  # every SBS works this out from the same broadcast
def _grouped(cells: tuple[int, ...]) -> tuple[dict[int, list[int]], int]:
    """By cell, its UEs; and how many UEs have a cell."""
    ues_by_cell: dict[int, list[int]] = {}
    for ue, cell in enumerate(cells):
        ues_by_cell.setdefault(cell, []).append(ue)
    return ues_by_cell, len(cells) - cells.count(NO_CELL)
