"""Matched: association by SNR, and backhaul blocks matched to each UE's access rate."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice

import numpy as np

from iabsim.iab import messages as m
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.scenario.sections import FloorBlocks
from iabsim.iab.schemes.grants import Granter
from iabsim.iab.schemes.paths import Paths
from iabsim.iab.schemes.ue_chooses import UeChooses
from iabsim.kernel.emulator import Program
from iabsim.kernel.messages import Load
from iabsim.system.scheme import shared


class Matched(UeChooses):
    """UEs take the best SNR and report their SINR; the MBS grants blocks by marginal rate."""

    class Options(UeChooses.Options):
        floor_blocks: FloorBlocks = shared("backhaul.floor_blocks")
        limit_to_l_max: bool = shared("backhaul.limit_all_schemes")

    request = m.SINR_REQUEST

    @cached_property
    def granter(self) -> Granter:
        return Granter(self.network, self.options.floor_blocks, self.options.limit_to_l_max)

    def preferences(self, ue: Ue) -> Iterable[tuple[int, float]]:
        links = ue.links()
        return zip(links.sbs, links.sinr_db, strict=True)

    def backhaul_loads(self) -> tuple[list[Load], list[Load]]:
        network = self.network
        busy = min(network.ue_count, network.sbs_count)
        per_cell = network.ue_count // busy + 1
        return (
            [m.CELL_SINRS.load(busy, [1.0] * per_cell)],
            [m.UE_GRANTS.load(busy, [self.granter.most_blocks] * per_cell)],
        )

    def obtain_backhaul(self, sbs: Sbs, admitted: dict[int, float]) -> Program:
        sbs.send(sbs.parent, m.CELL_SINRS, list(admitted.values()))
        yield sbs.until("grant")
        shares = dict.fromkeys(admitted, 0.0)
        for grant in sbs.collect(m.UE_GRANTS):
            blocks = self.network.blocks
            shares = {ue: count / blocks for ue, count in zip(admitted, grant.blocks, strict=True)}
        sbs.admit(shares)

    def mbs(self, mbs: Mbs) -> Program:
        while True:
            yield mbs.until("demand")
            self.answer_demands(mbs)

    def answer_demands(self, mbs: Mbs) -> float:
        """Grant the blocks; return what one more would have carried."""
        network, demands = self.network, mbs.collect(m.CELL_SINRS)
        if not demands:
            return 0.0
        cells = np.array([sbs for sbs, sinrs_db in demands for _ in sinrs_db])
        sinr_db = np.array([sinr for _, sinrs_db in demands for sinr in sinrs_db])
        alone_gbps = self.granter.access_alone_gbps(sinr_db)
        grants = Paths(network, self.granter, mbs.routes(), mbs.backhaul_snr()).grant(
            cells, alone_gbps
        )
        remaining, shares = iter(grants.blocks.tolist()), {}
        for sbs, sinrs_db in demands:
            counts = list(islice(remaining, len(sinrs_db)))
            shares[sbs] = sum(counts) / network.blocks
            mbs.send(sbs, m.UE_GRANTS, counts)
        mbs.grant(shares)
        return grants.price_gbps
