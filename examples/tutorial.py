"""The tutorial's scheme: serve only the UEs whose best link is good enough."""

from iabsim.iab import NO_CELL, MbsChooses, key


class Picky(MbsChooses):
    class Options(MbsChooses.Options):
        least_sinr_db: float = key(0.0, "A link with a lower SINR is not used.")

    def decide(self, mbs, reports):
        cells = [NO_CELL] * self.network.ue_count
        for report in reports:
            for sbs, sinr_db in zip(report.sbs, report.sinr_db, strict=True):
                has_room = cells.count(sbs) < self.network.max_ues_per_sbs
                if has_room and sinr_db >= self.options.least_sinr_db:
                    cells[report.sender] = sbs
                    break
        return cells, []  # with no list of blocks, the served UEs share the backhaul equally
