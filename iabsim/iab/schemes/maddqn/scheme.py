"""The protocol of Section IV-C, for any policy or agent in the UEs."""

from dataclasses import replace
from functools import partial

from iabsim.errors import UsageError
from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.schemes.maddqn.agent import (
    Observation,
    OwnAgent,
    PolicyAgent,
    UeAgent,
    explores_alone,
)
from iabsim.iab.schemes.maddqn.link_states import link_state_loads
from iabsim.iab.schemes.maddqn.mbs import run_mbs
from iabsim.iab.schemes.maddqn.options import PaperOptions
from iabsim.iab.schemes.maddqn.sbs import run_sbs
from iabsim.iab.schemes.maddqn.ue import run_ue
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import DATA, Phase
from iabsim.system.individuals.calls import defines


class PaperProtocol(Scheme):
    """The paper's messages and rules (its Section IV-C), with the UEs' choices left to you.

    In each superframe, each UE asks one SBS for a number of backhaul blocks. An SBS that is asked
    by more than `network.max_ues_per_sbs` UEs rejects them all, and the MBS grants nothing if the
    demands on a donor add up to more than `network.blocks`.

    Either define `choose`, or give the UEs a learner with `agents = {"ue": MyAgent}`. Besides the
    methods of `Agent`, such a learner may define:

    - `observe(self, ue, seen)`: turns the `Observation` `seen` into whatever its `choose` is to be
      given. It may use the measurements of the `Ue` too.
    - `reward(self, ue, outcome)`: turns an `Outcome` into a number, in place of the paper's reward.
      It returns None to leave the step out.
    - `explores_alone = True`: its `choose` does the exploring. Otherwise the MBS assigns all the
      UEs random actions with the chance epsilon, and `choose` is not called in those superframes.
    """

    class Options(PaperOptions):
        pass

    def choose(self, ue: Ue, seen: Observation) -> tuple[int, int]:
        """Return `(sbs, blocks)`: the index of the SBS to ask, and the blocks to ask for.

        `blocks` is from 0 to `network.max_blocks_per_ue`. `ue` is the UE that chooses, and `seen`
        is what it has been told.
        """
        raise UsageError(f"{type(self).__name__} must define choose(self, ue, seen).")

    def check(self) -> None:
        name, agent_type = type(self).__name__, self.agents.get("ue")
        if self.options.reports_buffers(self.network) and not self.network.has_queues:
            raise UsageError(
                f"{name} has buffer_reports, but with full buffers there is nothing to report. Set "
                'traffic.model, or set the option to "auto" or false.'
            )
        if agent_type is None:
            return
        if type(self).choose is not PaperProtocol.choose:
            raise UsageError(
                f"{name}.choose would never be called, since each UE asks its "
                f"{agent_type.__name__}. Keep one of the two: derive from PaperProtocol, and "
                "define either `choose` or `agents`."
            )
        if hasattr(agent_type, "reward") and not defines(agent_type, "remember"):
            raise UsageError(
                f"{agent_type.__name__} has a reward, but would learn nothing from it. Define "
                "remember(self, transition)."
            )

    @property
    def _stations_network(self) -> Network:
        """With no controller to serve, the stations do in training what they do in evaluation."""
        if explores_alone(self.agents.get("ue")):
            return replace(self.network, is_training=False)
        return self.network

    def phases(self) -> list[Phase]:
        network = self.network
        ues, cells, busy = (
            network.ue_count,
            network.sbs_count,
            min(network.sbs_count, network.ue_count),
        )
        ue_blocks = network.max_blocks_per_ue
        all_blocks, per_cell = ues * ue_blocks, -(-ues // busy)
        grants = m.BACKHAUL_GRANT.load(busy, network.blocks)
        opening = [Phase("observe", *link_state_loads(network, self.options.link_states))]
        if self._stations_network.is_training:
            assignments = ([ues] * per_cell, [cells] * per_cell, [ue_blocks] * per_cell)
            controller = (
                m.MODE.load(1, True, network.training.episodes, 1.0),
                m.CELL_ASSIGNMENTS.load(busy, *assignments),
                m.DIRECT_ASSIGNMENT.load(ues, cells, ue_blocks),
                grants,
            )
            opening = [
                Phase("observe", *opening[0].loads, *controller),
                Phase("relay", m.ASSIGNMENT.load(ues, cells, ue_blocks)),
            ]
        use, donors = m.ALLOCATION_FEEDBACK.load(1, 1.0), len(network.relaying.donors)
        if donors > 1:
            use = m.DONORS_FEEDBACK.load(1, [1.0] * donors, [donors] * cells)
        closing = [m.THROUGHPUT_FEEDBACK.load(1, 1.0, True)]
        if self.options.link_states == "on-change":
            closing.append(m.SILENT_CELLS.load(1, [cells] * cells))
        if self.options.reports_buffers(network):
            closing.append(m.BUFFER_REPORT.load(ues, 1.0, 1.0))
        return [
            *opening,
            Phase("request", m.ACCESS_REQUEST.load(ues, ue_blocks)),
            Phase(
                "demand",
                m.ACCESS_ACCEPT.load(0),  # a UE gets one answer, and a rejection is the larger
                m.ACCESS_REJECT.load(ues, m.Reason.OVERLOADED),
                m.BACKHAUL_DEMAND.load(cells, all_blocks),
            ),
            Phase(
                "grant",
                m.BACKHAUL_GRANT.load(0, 0),
                m.BACKHAUL_REJECT.load(busy, m.Reason.OVERDRAWN, all_blocks),
                use,
            ),
            Phase(DATA),
            Phase("report", m.THROUGHPUT_REPORT.load(ues, 1.0)),
            Phase("cell-report", m.CELL_REPORT.load(busy, 1.0, [ues] * (per_cell + 1), True)),
            Phase("feedback", *closing),
        ]

    def ue(self, ue: Ue) -> Program:
        agent = ue.agent or PolicyAgent(self.network, partial(self.choose, ue))
        if not isinstance(agent, UeAgent):
            agent = OwnAgent(self.network, agent, self.episode)
        return run_ue(ue, agent, self.network, self.options)

    def sbs(self, sbs: Sbs) -> Program:
        return run_sbs(sbs, self._stations_network, self.options)

    def mbs(self, mbs: Mbs) -> Program:
        return run_mbs(mbs, self._stations_network, self.options, self.episode)
