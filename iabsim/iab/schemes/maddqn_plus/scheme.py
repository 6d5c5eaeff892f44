"""Maddqn-plus: each UE's DDQN picks the cell, rewarded by what it adds there; grants as matched."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from iabsim.iab import messages as m
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.schemes.maddqn_plus.game import SITTING_OUT, CellDdqn, sitting_out_gbps
from iabsim.iab.schemes.matched import Matched
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import DATA, START, Phase
from iabsim.system.agent import Transition
from iabsim.system.scheme import shared


class MaddqnPlus(Matched):
    """There is no controller: each UE explores for itself, among the SBSs that it hears.

    A UE may also sit a superframe out, since a weak one takes half of a strong one's time slots.
    """

    class Options(Matched.Options):
        sit_out_penalty: Annotated[float, Field(ge=0, le=100)] = shared("training.sit_out_penalty")

    agents: ClassVar = {"ue": CellDdqn}
    plays_in_lanes = True

    @property
    def askers_by_round(self) -> Sequence[int]:
        return [self.network.ue_count]  # the DDQN names one cell

    def phases(self) -> list[Phase]:
        if not self.network.is_training:
            return super().phases()
        *asking, granting, data = super().phases()
        return [
            *asking,
            Phase(granting.name, *granting.loads, m.BLOCK_PRICE.load(1, 1.0)),
            data,
            Phase("reward", m.CONTRIBUTION.load(self.network.ue_count, 1.0)),
        ]

    def ue(self, ue: Ue) -> Program:
        agent, network, step = ue.agent, self.network, None
        waiting_gbps = sitting_out_gbps(network, self.options.sit_out_penalty)
        for _ in range(network.superframes):
            yield ue.until(START)
            links, seen = ue.links(), ue.efficiencies() + SITTING_OUT
            observation = agent.take_in(ue, seen, ())
            if step:
                agent.remember(Transition(*step, observation))
            step = None
            yield ue.pause()
            if not links.sbs:
                continue
            sbs, _ = action = agent.choose(observation)
            if sbs in links.sbs:
                yield from self.ask(ue, [(sbs, links.sinr_db[links.sbs.index(sbs)])])
            if network.is_training:
                yield ue.until("reward")
                if sbs == network.sbs_count:  # it sat out
                    step = (observation, action, waiting_gbps, False)
                for contribution in ue.collect(m.CONTRIBUTION):
                    step = (observation, action, contribution.reward_gbps, False)
        if network.is_training:
            observation = agent.take_in(ue, seen, ())
            if step:
                agent.remember(Transition(*step, observation))
            agent.learn()

    def obtain_backhaul(self, sbs: Sbs, admitted: dict[int, float]) -> Program:
        yield from super().obtain_backhaul(sbs, admitted)
        if not self.network.is_training:
            return
        for price in sbs.collect(m.BLOCK_PRICE):
            yield sbs.until(DATA)
            alone_gbps = self.granter.access_alone_gbps(np.array(list(admitted.values())))
            rewards_gbps = self.granter.contributions_gbps(
                len(admitted), alone_gbps.sum(), alone_gbps, sbs.backhaul_snr(), price.price_gbps
            )
            for ue, reward_gbps in zip(admitted, rewards_gbps.tolist(), strict=True):
                sbs.send(ue, m.CONTRIBUTION, reward_gbps)

    def mbs(self, mbs: Mbs) -> Program:
        while True:
            yield mbs.until("demand")
            price_gbps = self.answer_demands(mbs)
            if self.network.is_training:
                mbs.broadcast(m.BLOCK_PRICE, price_gbps)
