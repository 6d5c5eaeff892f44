"""SL: association by SNR, and backhaul by load."""

from collections.abc import Iterable

from iabsim.iab import messages as m
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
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
        return [demands], [m.TOTAL_LOAD.load(1, ues, self._bitmap(()))]

    def _bitmap(self, cells: Iterable[int]) -> bytes:
        return sum(1 << sbs for sbs in cells).to_bytes(-(-self.network.sbs_count // 8))

    def obtain_backhaul(self, sbs: Sbs, admitted: dict[int, float]) -> Program:
        sbs.send(sbs.parent, m.CELL_LOAD, len(admitted))
        yield sbs.until("grant")
        share = 0.0
        for _, total_ues, counted in sbs.collect(m.TOTAL_LOAD):
            if int.from_bytes(counted) >> sbs.index & 1:  # if its demand was lost, it has no part
                share = 1 / total_ues
        sbs.admit(dict.fromkeys(admitted, share))

    def mbs(self, mbs: Mbs) -> Program:
        while True:
            yield mbs.until("demand")
            if loads := mbs.collect(m.CELL_LOAD):
                total_ues = sum(ues for _, ues in loads)
                mbs.grant({sbs: ues / total_ues for sbs, ues in loads})
                mbs.broadcast(m.TOTAL_LOAD, total_ues, self._bitmap(sbs for sbs, _ in loads))
