"""MBS-only: no small cells."""

from iabsim.iab import messages as m
from iabsim.iab.nodes.roles import MBS, Mbs, Sbs, Ue
from iabsim.iab.nodes.scheme import Scheme
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import DATA, START, Phase


class MbsOnly(Scheme):
    """Each UE attaches to the MBS once, and gets an equal part of the access band."""

    serving_role = "mbs"

    @property
    def prelude_superframes(self) -> int:
        return 1

    def phases(self) -> list[Phase]:
        ues = self.network.ue_count
        return [
            Phase(DATA),
            Phase("request", m.ATTACH_REQUEST.load(ues)),
            Phase("answer", m.ATTACH_ACCEPT.load(ues)),
        ]

    def ue(self, ue: Ue) -> Program:
        is_attached = False
        while True:
            yield ue.until(START)
            is_attached &= ue.is_on
            if is_attached:
                ue.attach(self.network.mbs_cell)
                continue
            yield ue.until(DATA)
            ue.send(MBS, m.ATTACH_REQUEST)
            yield ue.until("answer")
            is_attached = bool(ue.collect(m.ATTACH_ACCEPT))

    def sbs(self, sbs: Sbs) -> Program:
        yield from ()

    def mbs(self, mbs: Mbs) -> Program:
        attached: set[int] = set()
        while True:
            yield mbs.until(START)
            if attached := set(filter(mbs.hears, attached)):
                mbs.admit(dict.fromkeys(attached, 1 / len(attached)))
            yield mbs.until("request")
            for (ue,) in mbs.collect(m.ATTACH_REQUEST):
                attached.add(ue)
                mbs.send(ue, m.ATTACH_ACCEPT)
