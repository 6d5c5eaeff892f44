"""A stateful protocol: a UE keeps its cell until another is better, and is silent meanwhile."""

from iabsim.iab import DATA, NO_CELL, START, Better, Found, Message, Phase, Scheme, key

JOIN = Message("join", "ue", "sbs", "The UE takes this cell.")
LEAVE = Message("leave", "ue", "sbs", "The UE has left this cell.")


class Sticky(Scheme):
    """Every cell has the same share of the backhaul. It ignores N_s, so keep that at N or more."""

    class Options(Scheme.Options):
        margin_db: float = key(3.0, "By how much another cell must be better.", ge=0)

    def phases(self):
        ues = self.network.ue_count
        return [Phase("move", JOIN.load(ues), LEAVE.load(ues)), Phase(DATA)]

    def ue(self, ue):
        meter, cell = ue.meter(weight=0.5), NO_CELL
        meter.watch(Found(snr_db=0))
        while True:
            yield ue.until_news()  # perhaps for thousands of superframes
            to_leave = set(ue.unconfirmed(LEAVE))
            is_new = bool(better := meter.fired(Found) + meter.fired(Better))
            if is_new:
                to_leave.add(cell)
                cell = better[0]
                ue.attach(cell, lasting=True)
                meter.watch(Better(cell, self.options.margin_db))
            if is_new or ue.unconfirmed(JOIN):
                ue.send(cell, JOIN)
            for old in to_leave - {cell, NO_CELL}:
                ue.send(old, LEAVE)

    def sbs(self, sbs):
        ues = set()
        while True:
            yield sbs.until_news()
            ues |= {message.sender for message in sbs.collect(JOIN)}
            ues -= {message.sender for message in sbs.collect(LEAVE)}
            sbs.admit({ue: 1 / self.network.sbs_count / len(ues) for ue in ues}, lasting=True)

    def mbs(self, mbs):
        cells = range(self.network.sbs_count)
        yield mbs.until(START)
        mbs.grant(dict.fromkeys(cells, 1 / len(cells)), lasting=True)
