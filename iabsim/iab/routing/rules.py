"""The built-in rules by which an SBS picks its parent."""

from abc import abstractmethod
from collections.abc import Sequence

from iabsim.iab.nodes.routing import Router
from iabsim.iab.routing.beacons import Candidate, SbsChooses

ABOVE_ANY_SNR_DB = 1000


class ByMerit(SbsChooses):
    """The best merit, and then the fewest hops. Once the run has begun, the present parent counts
    routing.hysteresis_db more."""

    @abstractmethod
    def merit_db(self, candidate: Candidate) -> float: ...

    def choose(self, station: Router, candidates: Sequence[Candidate]) -> Candidate:
        bonus_db = self.network.routing.hysteresis_db * (station.superframe >= 0)

        def rank(one: Candidate) -> tuple[float, int, bool]:
            return self.merit_db(one) + bonus_db * one.is_parent, -one.hops, one.is_parent

        return max(candidates, key=rank)


class BestSnr(ByMerit):
    """The strongest station that has a path."""

    def merit_db(self, candidate: Candidate) -> float:
        return candidate.snr_db


class WiredFirst(ByMerit):
    """A donor if one is above routing.donor_snr_db, and else the strongest."""

    def merit_db(self, candidate: Candidate) -> float:
        routing = self.network.routing
        least_db = routing.donor_snr_db - routing.hysteresis_db * candidate.is_parent
        is_good_donor = candidate.hops == 1 and candidate.snr_db > least_db
        return candidate.snr_db + ABOVE_ANY_SNR_DB * is_good_donor


class WidestPath(ByMerit):
    """The path whose weakest link is strongest."""

    def merit_db(self, candidate: Candidate) -> float:
        return candidate.weakest_db
