"""`maddqn-plus` with a network that has an output for each SBS, and so learns one topology."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab import messages as m
from iabsim.iab.agents.ddqn import Ddqn
from iabsim.iab.agents.game import Game
from iabsim.iab.agents.lanes import Lanes, Outcome
from iabsim.iab.agents.link_game import LinkGame
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Sbs, Ue
from iabsim.iab.rules import best_askers
from iabsim.iab.schemes.maddqn_plus.contributions import (
    RewardedGame,
    RewardedLanes,
    Rewarding,
    sitting_out_gbps,
)
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.measurements import TOP_EFFICIENCY, whole_efficiencies
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import DATA, START, Phase
from iabsim.radio.units import to_db
from iabsim.system.agent import Transition

SITTING_OUT = b"\x01"  # what a UE observes of its last option, which is always open


class CellGame(RewardedGame, LinkGame):
    """A UE observes each link's spectral efficiency, in whole bit/s/Hz. It picks an SBS or none."""

    link_bits = 4
    reward_size = 5.0
    levels = 1
    can_sit_out = True

    def link_features(self) -> Floats:
        return np.linspace(0, 1.5, TOP_EFFICIENCY + 1)[:, None]

    def basis(self) -> Floats:
        share = np.linspace(0, 1, TOP_EFFICIENCY + 1)[:, None]
        return np.hstack([share > 0, 3 * np.maximum(share - [0, 0.25, 0.5], 0)])[:, None]

    def lanes(self, deployment: Deployment, draws: Draws, episode: int) -> Lanes:
        return CellLanes(deployment, draws, self, episode)


class CellDdqn(Ddqn):
    @staticmethod
    def game(network: Network, options: Any) -> Game:
        return CellGame(network, options)


class CellLanes(RewardedLanes):
    def observe(self) -> Ints:
        links = whole_efficiencies(self._game.network.efficiency, self.draws.sinr[self.superframes])
        return np.pad(links, [(0, 0), (0, 0), (0, 1)], constant_values=SITTING_OUT[0])

    def step(self, option: Ints, level: Ints) -> Outcome:
        """`level` is not read: the MBS decides the blocks."""
        network = self._game.network
        sinrs, sits_out = self.draws.sinr[self.superframes], option == network.sbs_count
        sinr = np.take_along_axis(sinrs, option[..., None] % network.sbs_count, 2)[..., 0]
        lane, ue = (sinr * ~sits_out).nonzero()
        cell = option[lane, ue] + network.sbs_count * lane
        sinr_db = network.as_reported(to_db(sinr[lane, ue]), m.SINR_DB)
        order = np.lexsort((-sinr_db, cell))  # as the SBSs list their UEs to the MBS
        taken = order[best_askers(cell, sinr_db, network.max_ues_per_sbs)[order]]
        lane, ue = lane[taken], ue[taken]
        alone_gbps = self._granter.access_alone_gbps(sinr_db[taken].astype(float))
        rewards_gbps = np.where(sits_out & sinrs.any(2), self._sitting_out_gbps, np.nan)
        return self._serve(rewards_gbps, (lane, ue, option[lane, ue]), alone_gbps, 0.0)


class ByPlace(Rewarding):
    """Each UE asks one SBS, or none: a weak UE would take half of a strong one's time slots."""

    agents: ClassVar = {"ue": CellDdqn}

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
        for price in sbs.collect(m.BLOCK_PRICE) if self.network.is_training else ():
            yield sbs.until(DATA)
            self.reward(sbs, admitted, price.price_gbps)
