"""Maddqn-plus: each UE's DDQN picks the cell, rewarded by what it adds there; grants as matched."""

from functools import cached_property

import numpy as np

from iabsim.iab import messages as m
from iabsim.iab.agents.game import CellGame
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.nodes.rules import draw_own_exploration
from iabsim.iab.schemes.grants import access_alone_gbps, contributions_gbps
from iabsim.iab.schemes.matched import Matched
from iabsim.kernel.node import Program
from iabsim.kernel.timetable import DATA, START, Phase
from iabsim.system.contract import TRAINING


class MaddqnPlus(Matched):
    """There is no controller: each UE explores for itself, among the SBSs that it hears.

    A UE may also sit a superframe out, since a weak one takes half of a strong one's time slots.
    """

    game = CellGame

    @property
    def is_training(self) -> bool:
        return self.network.stage == TRAINING

    @cached_property
    def askers_by_round(self) -> list[int]:
        return [self.network.ue_count]  # the DDQN names one cell

    def phases(self) -> list[Phase]:
        if not self.is_training:
            return super().phases()
        *asking, granting, data = super().phases()
        return [
            *asking,
            Phase(granting.name, *granting.loads, m.BLOCK_PRICE.load(1, 1.0)),
            data,
            Phase("reward", m.CONTRIBUTION.load(self.network.ue_count, 1.0)),
        ]

    def ue(self, ue: Ue) -> Program:
        agent, network = self.agents.of(ue.index), self.network
        sit_out, sitting_out_gbps = network.sbs_count, CellGame(network).sitting_out_gbps
        picks = []
        if self.is_training:
            picks = draw_own_exploration(network, self.episode, ue.index).tolist()
        while True:
            yield ue.until(START)
            links = ue.links()
            agent.links[:] = ue.efficiencies()
            yield agent.observe()
            if not links.sbs:
                continue
            if explores := bool(picks) and picks[ue.superframe] < 1:
                options = [*sorted(links.sbs), sit_out]
                sbs = options[int(picks[ue.superframe] * len(options))]
            else:
                sbs, _ = agent.choose()
            if sbs in links.sbs:
                yield from self.ask(ue, [(sbs, links.sinr_db[links.sbs.index(sbs)])])
            if not self.is_training:
                continue
            yield ue.until("reward")
            if sbs == sit_out:
                agent.remember(sbs, 0, sitting_out_gbps, explores)
            for _, reward_gbps in ue.collect(m.CONTRIBUTION):
                agent.remember(sbs, 0, reward_gbps, explores)

    def obtain_backhaul(self, sbs: Sbs, admitted: dict[int, float]) -> Program:
        yield from super().obtain_backhaul(sbs, admitted)
        if not self.is_training:
            return
        for _, price_gbps in sbs.collect(m.BLOCK_PRICE):
            yield sbs.until(DATA)
            alone_gbps = access_alone_gbps(self.network, np.array(list(admitted.values())))
            rewards_gbps = contributions_gbps(
                self.network,
                len(admitted),
                alone_gbps.sum(),
                alone_gbps,
                sbs.backhaul_snr(),
                price_gbps,
            )
            for ue, reward_gbps in zip(admitted, rewards_gbps.tolist(), strict=True):
                sbs.send(ue, m.CONTRIBUTION, reward_gbps)

    def mbs(self, mbs: Mbs) -> Program:
        while True:
            yield mbs.until("demand")
            price_gbps = self.answer_demands(mbs)
            if self.is_training:
                mbs.broadcast(m.BLOCK_PRICE, price_gbps)
