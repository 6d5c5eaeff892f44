"""A learner of your own: each UE finds out which SBS serves it best, in each link state."""

from typing import ClassVar

import numpy as np

from iabsim.iab import Agent, LinkState, PaperProtocol, key


class CellBandit(Agent):
    explores_alone = True  # so the MBS assigns no random actions

    def __init__(self):
        # For each SBS and link state: the Gbit/s that this UE expects there.
        self.expected_gbps = np.zeros((self.network.sbs_count, len(LinkState)))
        self.steps = []

    def observe(self, ue, seen):
        return np.array(seen.link_states)

    def choose(self, links):
        scores = self.expected_gbps[np.arange(len(links)), links]
        if self.rng.random() < self.epsilon:  # which is 0 in evaluation
            scores = np.zeros(len(links))
        scores = np.where(links == LinkState.OUTAGE, -np.inf, scores)
        sbs = self.rng.choice(np.flatnonzero(scores == scores.max()))
        fair_blocks = self.network.blocks // self.network.ue_count
        return sbs, min(fair_blocks, self.network.max_blocks_per_ue)

    def reward(self, ue, outcome):
        # The UE measures this itself, so it can learn even when the feedback is lost.
        return outcome.own_gbps

    def remember(self, transition):
        sbs, _ = transition.action
        self.steps.append((sbs, transition.observation[sbs], transition.reward))

    def learn(self):
        errors_gbps = []
        for sbs, link, reward_gbps in self.steps:
            errors_gbps.append(reward_gbps - self.expected_gbps[sbs, link])
            self.expected_gbps[sbs, link] += self.options.step_size * errors_gbps[-1]
        self.steps = []
        return np.mean(np.square(errors_gbps))

    def state(self):
        return {"expected_gbps": self.expected_gbps}

    def restore(self, state):
        self.expected_gbps = state["expected_gbps"]


class Bandits(PaperProtocol):
    class Options(PaperProtocol.Options):
        step_size: float = key(0.1, "How far each reward moves an estimate.", gt=0, le=1)

    agents: ClassVar = {"ue": CellBandit}
