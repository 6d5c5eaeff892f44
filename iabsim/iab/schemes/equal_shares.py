"""Backhaul by load: each UE gets the same share of its donor's band."""

from collections.abc import Iterable

from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Mbs, Sbs
from iabsim.kernel.messages import Load


def equal_shares_load(network: Network) -> Load:
    donors = len(network.relaying.donors)
    return m.TOTAL_LOAD.load(donors, network.ue_count, _bitmap(network, ()))


def grant_equal_shares(mbs: Mbs, network: Network, ues_by_cell: dict[int, int]) -> None:
    """Grant each cell a share in proportion to its UEs, with one broadcast for each donor."""
    shares: dict[int, float] = {}
    for cells in mbs.routes().by_donor(ues_by_cell):
        total_ues = sum(ues_by_cell[cell] for cell in cells)
        shares |= {cell: ues_by_cell[cell] / total_ues for cell in cells}
        mbs.broadcast(m.TOTAL_LOAD, total_ues, _bitmap(network, cells))
    mbs.grant(shares)


def equal_share(sbs: Sbs) -> float:
    """The share of each UE of this SBS. It is 0 if the grant, or the SBS's demand, was lost."""
    for _, total_ues, counted in sbs.collect(m.TOTAL_LOAD):
        if int.from_bytes(counted) >> sbs.index & 1:
            return 1 / total_ues
    return 0.0


def _bitmap(network: Network, cells: Iterable[int]) -> bytes:
    return sum(1 << sbs for sbs in cells).to_bytes(-(-network.sbs_count // 8))
