"""SL: association by SNR, and backhaul in proportion to each cell's load."""

from collections.abc import Iterable

from iabsim.iab import messages as m
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.schemes.equal_shares import equal_share, equal_shares_load, grant_equal_shares
from iabsim.iab.schemes.ue_chooses import UeChooses
from iabsim.kernel.emulator import Program
from iabsim.kernel.messages import Load


class Sl(UeChooses):
    """Each UE takes the SBS with the best SNR; every placed UE gets an equal backhaul share."""

    request = m.SNR_REQUEST

    def preferences(self, ue: Ue) -> Iterable[tuple[int, float]]:
        links = ue.links()
        return zip(links.sbs, links.snr_db, strict=True)

    def backhaul_loads(self) -> tuple[list[Load], list[Load]]:
        ues = self.network.ue_count
        demands = m.CELL_LOAD.load(min(ues, self.network.sbs_count), ues)
        return [demands], [equal_shares_load(self.network)]

    def obtain_backhaul(self, sbs: Sbs, admitted: dict[int, float]) -> Program:
        sbs.send(sbs.parent, m.CELL_LOAD, len(admitted))
        yield sbs.until("grant")
        sbs.admit(dict.fromkeys(admitted, equal_share(sbs)))

    def mbs(self, mbs: Mbs) -> Program:
        while True:
            yield mbs.until("demand")
            grant_equal_shares(mbs, self.network, dict(mbs.collect(m.CELL_LOAD)))
