"""A routing of your own: each SBS learns which parent serves it best, interference included."""

from typing import ClassVar

import numpy as np

from iabsim.iab import Agent, Mean, SbsChooses, Transition, key


class ParentBandit(Agent):
    def __init__(self):
        # For each station: the quality, in dB, that this SBS expects with it as its parent.
        self.expected_db = np.zeros(self.network.relaying.stations)
        self.tries = np.zeros(self.network.relaying.stations)

    def choose(self, offers):
        """`offers` lists the stations that could be the parent, the present one first."""
        if self.rng.random() < self.epsilon * self.options.curiosity:  # 0 in evaluation
            return offers[self.rng.integers(len(offers))]
        return offers[self.expected_db[offers].argmax()]

    def remember(self, transition):
        parent = transition.action
        self.tries[parent] = min(self.tries[parent] + 1, 20)  # so that old tries fade
        error_db = transition.reward - self.expected_db[parent]
        self.expected_db[parent] += error_db / self.tries[parent]

    def state(self):
        return {"expected_db": self.expected_db, "tries": self.tries}

    def restore(self, state):
        self.expected_db, self.tries = state["expected_db"], state["tries"]


class LearnedParents(SbsChooses):
    """The template sends the beacons and the requests to join. This class picks the parent."""

    class Options(SbsChooses.Options):
        hop_cost_db: float = key(3.0, "What an SBS charges itself for each hop.", ge=0)
        curiosity: float = key(0.2, "Its chance of trying a parent, over epsilon.", ge=0, le=1)

    agents: ClassVar = {"station": ParentBandit}
    metrics = (Mean("feed_sinr_db", "Feed SINR (dB)", ".1f"),)
    chooses_every_superframes = 2

    def choose(self, station, candidates):
        candidates = sorted(candidates, key=lambda one: not one.is_parent)
        offers = [one.station for one in candidates]
        present, feed = candidates[0], station.feed()
        if present.is_parent and feed:
            station.record("feed_sinr_db", feed.sinr_db)
            quality_db = min(feed.sinr_db, present.weakest_db)
            reward_db = quality_db - self.options.hop_cost_db * present.hops
            station.agent.remember(Transition(offers, present.station, reward_db, False, offers))
        return candidates[offers.index(station.agent.choose(offers))]
