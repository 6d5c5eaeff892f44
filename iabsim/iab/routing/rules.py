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
    def merit_db(self, candidate: Candidate, bonus_db: float) -> float: ...

    def choose(self, station: Router, candidates: Sequence[Candidate]) -> Candidate:
        bonus_db = self.network.routing.hysteresis_db * (station.superframe >= 0)

        def rank(one: Candidate) -> tuple[float, int, bool]:
            return self.merit_db(one, bonus_db * one.is_parent), -one.hops, one.is_parent

        return max(candidates, key=rank)


class BestSnr(ByMerit):
    """The strongest station that has a path."""

    def merit_db(self, candidate: Candidate, bonus_db: float) -> float:
        return candidate.snr_db + bonus_db


class WiredFirst(ByMerit):
    """A donor if one is above routing.donor_snr_db, and else the strongest."""

    def merit_db(self, candidate: Candidate, bonus_db: float) -> float:
        snr_db = candidate.snr_db + bonus_db
        is_good_donor = candidate.hops == 1 and snr_db > self.network.routing.donor_snr_db
        return snr_db + ABOVE_ANY_SNR_DB * is_good_donor


class WidestPath(ByMerit):
    """The path whose weakest link is strongest."""

    def merit_db(self, candidate: Candidate, bonus_db: float) -> float:
        return candidate.weakest_db + bonus_db
