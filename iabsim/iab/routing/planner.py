"""The MBS's search for the tree with the highest sum of the logs of the UEs' expected rates."""

from collections.abc import Iterable, Sequence

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab.nodes.network import Network
from iabsim.iab.routing.moves import Moves, PresentTree
from iabsim.iab.rules import NO_PARENT
from iabsim.iab.world.links import Links
from iabsim.iab.world.relaying import NO_SNR, TINY_SHARE
from iabsim.iab.world.tree import Trees
from iabsim.radio.units import from_db, to_db

TRIED_PARENTS = 8  # for each SBS: the strongest, besides the MBS
MOST_SWEEPS = 6
LEAST_GAIN = 0.03  # in the sum of logs, for which an SBS is moved: 3% for one UE
LEAST_UES = 0.1  # that a cell is planned for, so that an idle one keeps a usable link
USUAL_BITS = 8.0  # Shannon's bit/s/Hz of a UE's access link, until its cell has reported
COMPANY = 0.75  # the others that a UE meets in its cell, as a part of the cell's mean load
LOAD_MEMORY = 4  # reports
SOFTNESS = 3  # rates vary, so the mean of the lesser of two is below the lesser of their means
VALUES_AT_ONCE = 3_000  # trees times stations: in a small network, several SBSs' moves at once


class Planner:
    """The planner knows only what the stations reported. `_snr` is by (receiver, sender)."""

    def __init__(self, network: Network) -> None:
        self._relaying = relaying = network.relaying
        self._is_donor, count = relaying.is_donor(), relaying.stations
        self._snr, self._bearings_rad = np.zeros((2, count, count))
        self._ues = network.ue_count / network.sbs_count * (np.arange(count) < network.sbs_count)
        self._efficiency = law = network.efficiency
        self._alone_gbps = np.full(count, law.from_shannon(USUAL_BITS) * network.access_ghz)
        self._reports = np.zeros(count)
        self._parents = np.full(count, NO_PARENT)
        self._unsettled: set[int] = set()  # the SBSs whose parents are to be thought over

    def note_links(
        self, sbs: int, is_whole: bool, others: Sequence[int], snr_db: Floats, bearings_rad: Floats
    ) -> None:
        """Take in an SBS's report of its links. The planner feeds an SBS only over links that the
        SBS has listed itself, since only it will report their failure."""
        feed_before = self._feed_snr()[sbs]
        if is_whole:
            self._snr[sbs] = 0
        self._snr[sbs, others] = snr = from_db(snr_db)
        self._bearings_rad[sbs, others] = (bearings_rad + np.pi) % (2 * np.pi) - np.pi
        self._bearings_rad[others, sbs] = bearings_rad % (2 * np.pi) - np.pi
        # It moves an SBS whose feed has changed, or that has gained a stronger neighbour.
        feed = self._feed_snr()[sbs]
        if is_whole or feed != feed_before or snr.max(initial=0) > feed:
            self._unsettled.add(sbs)
        # Any new link may make room for an SBS that has no path.
        self._unsettled.update(np.flatnonzero(self._parents == NO_PARENT).tolist())

    def note_loads(self, reports: Iterable[tuple[int, float, float]]) -> None:
        for cell, ues, alone_gbps in reports:
            self._reports[cell] = min(self._reports[cell] + 1, LOAD_MEMORY)
            weight = 1 / self._reports[cell]
            self._ues[cell] += (ues - self._ues[cell]) * weight
            if alone_gbps:
                self._alone_gbps[cell] += (alone_gbps - self._alone_gbps[cell]) * weight
        self._unsettled.update(range(len(self._ues)))

    def feed_snr_db(self) -> list[float]:
        return to_db(np.maximum(self._feed_snr(), NO_SNR)).tolist()

    def plan(self) -> list[int]:
        """Return each station's parent. The search starts from the last tree, and changes one
        parent at a time."""
        self._unsettled -= set(self._relaying.donors)
        if self._unsettled:
            self._reconnect()
            present = PresentTree(
                self._relaying, self._efficiency, self._bearings_rad, self._snr, self._parents
            )
            for _ in range(MOST_SWEEPS):
                if not self._sweep(present):
                    break
            self._unsettled.clear()
        return self._parents.tolist()

    def _feed_snr(self) -> Floats:
        return self._snr[np.arange(len(self._snr)), self._parents] * (self._parents != NO_PARENT)

    def _reconnect(self) -> None:
        """Give a path to every SBS that can have one, and keep what that allows of the tree."""
        kept = np.where(self._feed_snr() > 0, self._parents, NO_PARENT)
        shortest = self._grown(np.full(len(kept), NO_PARENT))
        repaired = self._grown(kept)
        is_enough = (repaired != NO_PARENT).sum() == (shortest != NO_PARENT).sum()
        parents = repaired if is_enough else shortest
        self._unsettled.update(np.flatnonzero(parents != self._parents).tolist())
        self._parents = parents

    def _grown(self, kept: Ints) -> Ints:
        """Each SBS with no path takes the strongest neighbour that has one, hop by hop."""
        parents = kept.copy()
        while True:
            tree = Trees(self._relaying, parents[None])
            has_path, has_room = tree.has_path[0], tree.hops[0] < self._relaying.max_hops
            offers = self._snr * (has_path & has_room) * ~has_path[:, None]
            joins = offers.max(1) > 0
            if (is_head := joins & (parents == NO_PARENT)).any():  # it brings its subtree along
                joins = is_head
            if not joins.any():
                return tree.parents[0]
            parents[joins] = offers.argmax(1)[joins]

    def _sweep(self, present: PresentTree) -> bool:
        """Give each unsettled SBS in turn its best parent. Returns whether any has moved."""
        waiting = [sbs for sbs in sorted(self._unsettled) if self._parents[sbs] != NO_PARENT]
        at_once = max(1, VALUES_AT_ONCE // (TRIED_PARENTS * len(self._parents)))
        has_moved = False
        while waiting:
            tried = {sbs: self._parents_to_try(sbs) for sbs in waiting[:at_once]}
            pairs = [(sbs, parent) for sbs, parents in tried.items() for parent in parents]
            moves = Moves(present, *np.transpose(pairs))
            worths, first = self._worths(moves), 0
            for parents in tried.values():
                del waiting[0]
                best = first + int(worths[first : first + len(parents)].argmax())
                if worths[best] > worths[first] + LEAST_GAIN:
                    present.move(moves, best)
                    has_moved = True
                    break  # the later SBSs' moves were tried on a tree that has now changed
                first += len(parents)
        return has_moved

    def _parents_to_try(self, sbs: int) -> list[int]:
        """The parents to try for this SBS. Its present parent comes first."""
        strongest = np.argsort(-self._snr[sbs])[:TRIED_PARENTS].tolist()
        others = dict.fromkeys([self._parents.item(sbs), *strongest, self._relaying.mbs])
        return [other for other in others if self._snr[sbs, other] > 0]

    def _worths(self, links: Links) -> Floats:
        """The sum of the logs of the UEs' rates in each tree, if every UE gets an equal share of
        its donor's band. It is minus infinity for a tree in which an SBS loses its path."""
        relaying, snr = self._relaying, self._snr[None]
        ues = np.maximum(self._ues, LEAST_UES * ~self._is_donor) * links.has_path
        pooled = ues * (links.has_link | relaying.is_in_band)
        ue_share = links.has_path / (links.sum_by_donor(pooled) + TINY_SHARE)
        behind = links.sum_behind(pooled * ue_share)
        access_gbps = self._alone_gbps / (1 + COMPANY * self._ues)
        if relaying.is_in_band:
            needs = links.needs_of(pooled * ue_share, self._alone_gbps / relaying.bandwidth_ghz)
            carried = links.serve(snr, behind, needs, self._ues > 0)
            access_gbps = access_gbps * links.time_left(carried.share)
        else:
            carried = links.serve(snr, behind)
        backhaul_gbps = carried.gbps_per_share * np.where(links.has_link, ue_share, 1)
        slowness = (access_gbps + 1e-9) ** -SOFTNESS + (backhaul_gbps + 1e-9) ** -SOFTNESS
        worths = -(ues * np.log(slowness)).sum(1) / SOFTNESS
        is_whole = links.has_link.sum(1) == (self._parents != NO_PARENT).sum()
        return np.where(is_whole, worths, -np.inf)
