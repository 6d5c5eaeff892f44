"""A UE policy of your own, inside the paper's protocol."""

from iabsim.iab import LinkState, Mean, Observation, PaperProtocol, Ue


class FairShare(PaperProtocol):
    """Ask an SBS with the best link state for an equal part of the backhaul."""

    metrics = (Mean("los_fraction", "LOS in reach", ".1%"),)

    def choose(self, ue: Ue, seen: Observation) -> tuple[int, int]:
        network = self.network
        best_state = max(seen.link_states)
        ue.record("los_fraction", best_state == LinkState.LOS)
        if best_state == LinkState.OUTAGE:
            return ue.index % network.sbs_count, 0

        # Equally good SBSs are shared out by the UE's number, which spreads the load.
        candidates = [sbs for sbs, state in enumerate(seen.link_states) if state == best_state]
        sbs = candidates[ue.index % len(candidates)]
        return sbs, min(network.blocks // network.ue_count, network.max_blocks_per_ue)
