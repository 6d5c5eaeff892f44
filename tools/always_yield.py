"""A control for `maddqn-plus`: its protocol with no learning, to show what the learner adds."""

from typing import ClassVar

from iabsim.iab import START, Program, Ue
from iabsim.iab import messages as m
from iabsim.iab.schemes.maddqn_plus.scheme import MaddqnPlus


class AlwaysYield(MaddqnPlus):
    """Each UE asks the cell at which its SINR is best, and always yields to a stronger UE."""

    agents: ClassVar = {}

    def ue(self, ue: Ue) -> Program:
        while True:
            yield ue.until(START)
            links = ue.links()
            if links.sbs:
                sinr_db, sbs = max(zip(links.sinr_db, links.sbs, strict=True))
                ue.send(sbs, self.request, sinr_db, True)
                yield ue.until("demand")
                if ue.collect(m.ACCESS_ACCEPT):
                    ue.attach(sbs)
