"""A protocol of your own: each SBS announces how busy it has been, and UEs weigh that."""

from iabsim.iab import DATA, START, Broadcast, Mbs, Phase, Program, Sbs, Scheme, Total, Ue, key
from iabsim.iab.messages import ACCESS_ACCEPT, BACKHAUL_GRANT, CELL_LOAD, SINR_REQUEST

LOAD_NOTICE = Broadcast("load-notice", "sbs", "ue", "The cell's recent load.", mean_ues=float)


class LoadAware(Scheme):
    class Options(Scheme.Options):
        # A slow mean keeps the UEs from all moving to the same empty cell.
        smoothing: float = key(0.1, "The weight of the newest load in the mean.", gt=0, le=1)

    metrics = (Total("diverted_ues", "UEs diverted", ".1f"),)

    def phases(self) -> list[Phase]:
        # A load makes room in a phase: how many messages, and the largest fields of one.
        ues, cells = self.network.ue_count, self.network.sbs_count
        return [
            Phase("notice", LOAD_NOTICE.load(cells, 1.0)),
            Phase("request", SINR_REQUEST.load(ues, 1.0)),
            Phase("demand", ACCESS_ACCEPT.load(ues), CELL_LOAD.load(cells, ues)),
            Phase("grant", BACKHAUL_GRANT.load(cells, self.network.blocks)),
            Phase(DATA),
        ]

    def ue(self, ue: Ue) -> Program:
        loads = [0.0] * self.network.sbs_count
        while True:
            yield ue.until("notice")
            for notice in ue.collect(LOAD_NOTICE):
                loads[notice.sender] = notice.mean_ues
            links = ue.links()
            offers = [
                (self.network.efficiency.at_db(sinr_db) / (1 + loads[sbs]), sbs, sinr_db)
                for sbs, sinr_db in zip(links.sbs, links.sinr_db, strict=True)
            ]
            if offers:
                _, sbs, sinr_db = max(offers)
                if sinr_db < max(links.sinr_db):  # the load made it pass over a better link
                    ue.record("diverted_ues")
                ue.send(sbs, SINR_REQUEST, sinr_db)
                yield ue.until("demand")
                if ue.collect(ACCESS_ACCEPT):
                    ue.attach(sbs)

    def sbs(self, sbs: Sbs) -> Program:
        mean_ues = 0.0
        while True:
            yield sbs.until(START)
            sbs.broadcast(LOAD_NOTICE, mean_ues)
            yield sbs.until("request")
            askers = sorted(sbs.collect(SINR_REQUEST), key=lambda request: -request.sinr_db)
            admitted = [request.sender for request in askers[: self.network.max_ues_per_sbs]]
            mean_ues += self.options.smoothing * (len(admitted) - mean_ues)
            for ue in admitted:
                sbs.send(ue, ACCESS_ACCEPT)
            if admitted:
                sbs.send(sbs.parent, CELL_LOAD, len(admitted))
                yield sbs.until("grant")
                for grant in sbs.collect(BACKHAUL_GRANT):  # empty if the grant was lost
                    share = grant.blocks / self.network.blocks / len(admitted)
                    sbs.admit(dict.fromkeys(admitted, share))

    def mbs(self, mbs: Mbs) -> Program:
        while True:
            yield mbs.until("demand")
            loads = {demand.sender: demand.ues for demand in mbs.collect(CELL_LOAD)}
            band = self.network.blocks
            grants = {sbs: band * ues // sum(loads.values()) for sbs, ues in loads.items()}
            mbs.grant({sbs: blocks / band for sbs, blocks in grants.items()})
            for sbs, blocks in grants.items():
                mbs.send(sbs, BACKHAUL_GRANT, blocks)
