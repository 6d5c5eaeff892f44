"""A3: each UE keeps its cell until a neighbour is better, and backhaul goes by load."""

from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.schemes.a3.mbs import run_mbs
from iabsim.iab.schemes.a3.options import A3Options
from iabsim.iab.schemes.a3.phases import most_handovers, phases_of
from iabsim.iab.schemes.a3.sbs import SbsProgram
from iabsim.iab.schemes.a3.ue import UeProgram
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import Phase
from iabsim.system.own_metrics import Total

MOST_TRIES_IN_THE_PRELUDE = 4


class A3(Scheme):
    """Nothing is sent while nothing happens. Only a UE that changes cell waits for the set-up."""

    class Options(A3Options):
        pass

    metrics = (
        Total("handover_failures", "Handover failures", ".3f"),
        Total("link_failures", "Link failures", ".3f"),
    )

    @property
    def prelude_superframes(self) -> int:
        """UEs first attach in groups for which the windows have room. Some find their cell full."""
        groups = -(-self.network.ue_count // most_handovers(self.network))
        return groups - 1 + min(self.network.planning.most_rounds, MOST_TRIES_IN_THE_PRELUDE)

    def phases(self) -> list[Phase]:
        return phases_of(self.network)

    def ue(self, ue: Ue) -> Program:
        first_superframe = ue.index // most_handovers(self.network) - self.prelude_superframes
        return UeProgram(ue, self.network, self.options).run(first_superframe)

    def sbs(self, sbs: Sbs) -> Program:
        return SbsProgram(sbs, self.network, self.options).run()

    def mbs(self, mbs: Mbs) -> Program:
        return run_mbs(mbs, self.network, self.options)
