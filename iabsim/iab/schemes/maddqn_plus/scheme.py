"""Maddqn-plus: each UE's network scores its strongest cells, from what they broadcast."""

from typing import Any, ClassVar

import numpy as np

from iabsim.errors import UsageError
from iabsim.iab import messages as m
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.schemes.maddqn_plus.by_place import ByPlace
from iabsim.iab.schemes.maddqn_plus.contributions import Rewarding, sitting_out_gbps
from iabsim.iab.schemes.maddqn_plus.game import ScoringDdqn
from iabsim.iab.schemes.maddqn_plus.memory import CANDIDATES, PERIOD, in_steps
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import DATA, START, Phase
from iabsim.radio.units import to_db
from iabsim.system.agent import Transition


class MaddqnPlus(Rewarding):
    """Each UE asks one cell or none, and says whether it yields to a stronger UE.

    A weak UE would take half of a strong one's time slots, and it cannot know who else is asking.
    By yielding, it sits out only if a stronger UE does ask. Blocks are granted as in `matched`.
    """

    agents: ClassVar = {"ue": ScoringDdqn}
    plays_in_lanes = True
    request = m.YIELDING_REQUEST

    @classmethod
    def variant(cls, options: Any) -> type[Scheme]:
        if options.network == "auto":
            return cls
        if cls is not MaddqnPlus:
            raise UsageError(
                f'{cls.__name__} derives from maddqn-plus, so it needs network "auto". Remove '
                "training.network, or the scheme's own option `network`."
            )
        return ByPlace

    def phases(self) -> list[Phase]:
        """The broadcasts go out while data flows, so they cost no set-up time."""
        ues, (demands, grants) = self.network.ue_count, self.backhaul_loads()
        answers = m.ACCESS_ACCEPT.load(0), m.ACCESS_REJECT.load(ues, m.Reason.YIELDED)
        histories = m.CELL_HISTORY.load(self.network.sbs_count, 1.0, bytes(3 * PERIOD))
        feedback = [histories, m.MEAN_PRICE.load(1, 1.0)]
        if self.network.is_training:
            grants.append(m.BLOCK_PRICE.load(1, 1.0))
            feedback.append(m.CONTRIBUTION.load(ues, 1.0))
        return [
            Phase("request", self.request.load(ues, 1.0, True)),
            Phase("demand", *answers, *demands),
            Phase("grant", *grants),
            Phase(DATA),
            Phase("feedback", *feedback),
        ]

    def ue(self, ue: Ue) -> Program:
        agent, network = ue.agent, self.network
        waiting_gbps = sitting_out_gbps(network, self.options.sit_out_penalty)
        for superframe in range(network.superframes):
            yield ue.until(START)
            sinr, rewards_gbps = ue.sinr(), []
            observation = agent.measure(sinr)
            yield ue.pause()
            candidate, yields = action = agent.choose(observation)
            if candidate < CANDIDATES:
                sbs = agent.sbs_of(candidate)
                ue.send(sbs, self.request, float(to_db(sinr[sbs])), bool(yields))
                yield ue.until("demand")
                if ue.collect(m.ACCESS_ACCEPT):
                    ue.attach(sbs)
                    agent.note_answer(superframe, sbs)
                elif ue.collect(m.ACCESS_REJECT):
                    agent.note_answer(superframe, sbs)
                    rewards_gbps = [waiting_gbps]
            if network.is_training or superframe % PERIOD == PERIOD - 1:
                yield ue.until("feedback")
                agent.hear(ue.collect(m.CELL_HISTORY), ue.collect(m.MEAN_PRICE))
            if network.is_training:
                for gbps in rewards_gbps or [c.reward_gbps for c in ue.collect(m.CONTRIBUTION)]:
                    agent.remember(Transition(observation, action, gbps, False, None))
        if network.is_training:
            agent.learn()

    def sbs(self, sbs: Sbs) -> Program:
        network = self.network
        while True:
            counts, best_db = [], np.full((PERIOD, 2), -np.inf)
            for slot in range(PERIOD):
                yield sbs.until("request")
                askers = sorted(sbs.collect(self.request), key=self._merit, reverse=True)
                counts.append(min(len(askers), 255))
                for place, asker in enumerate(askers[:2]):
                    best_db[slot, place] = asker.sinr_db
                if admitted := self._answer(sbs, askers):
                    yield from self.obtain_backhaul(sbs, admitted)
                if network.is_training or slot == PERIOD - 1:
                    yield sbs.until(DATA)
                for price in sbs.collect(m.BLOCK_PRICE) if network.is_training and admitted else ():
                    # The strongest is credited only with what it adds to a runner-up that yielded.
                    heir_gbps = np.zeros(len(admitted))
                    for _, sinr_db, yields in askers[1:2]:
                        heir_gbps[0] = yields * self.granter.access_alone_gbps(sinr_db)
                    self.reward(sbs, admitted, price.price_gbps, heir_gbps)
            steps = in_steps(network, self.granter.access_alone_gbps(best_db))
            history = np.column_stack([counts, steps]).astype(np.uint8).tobytes()
            sbs.broadcast(m.CELL_HISTORY, float(to_db(sbs.backhaul_snr())), history)

    def _answer(self, sbs: Sbs, askers: list[Any]) -> dict[int, float]:
        """`askers` come strongest first. Returns the SINR of each that is admitted."""
        admitted: dict[int, float] = {}
        for ue, sinr_db, yields in askers:
            if admitted and yields:
                sbs.send(ue, m.ACCESS_REJECT, m.Reason.YIELDED)
            elif len(admitted) == self.network.max_ues_per_sbs:
                sbs.send(ue, m.ACCESS_REJECT, m.Reason.CELL_FULL)
            else:
                admitted[ue] = sinr_db
                sbs.send(ue, m.ACCESS_ACCEPT)
        return admitted

    def mbs(self, mbs: Mbs) -> Program:
        while True:
            total_gbps = 0.0
            for _ in range(PERIOD):
                yield mbs.until("demand")
                total_gbps += self.answer_demands(mbs)
            yield mbs.until(DATA)
            mbs.broadcast(m.MEAN_PRICE, total_gbps / PERIOD)
