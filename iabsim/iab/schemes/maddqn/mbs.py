"""The MBS of Section IV-C, with the network controller that it hosts in training."""

from collections import defaultdict
from itertools import compress

from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Mbs
from iabsim.iab.rules import NO_CELL, NO_DONOR, allocated_share, backhaul_admits
from iabsim.iab.schemes.maddqn.game import Exploration, draw_exploration
from iabsim.iab.schemes.maddqn.options import PaperOptions
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import START

SILENT_AFTER_DEMANDS = 2  # missing in a row; a single one is more likely lost than its SBS down


def run_mbs(mbs: Mbs, network: Network, options: PaperOptions, episode: int) -> Program:
    exploration, epsilon = None, network.training.epsilon(episode)
    if network.is_training:
        exploration = draw_exploration(network, episode, mbs.exploration_streams())
    previous_sbs: dict[int, int] = {}
    names_silent_cells = options.link_states == "on-change"
    reports_buffers = options.reports_buffers(network)
    missed_demands: dict[int, int] = {}  # by SBS
    silent: list[int] = []
    while True:
        # In training, the controller draws the mode, and if it explores, every UE's action.
        yield mbs.until(START)
        cell_blocks = None
        if exploration:
            explores = bool(exploration.explores[mbs.superframe])
            mbs.broadcast(m.MODE, explores, episode, epsilon)
            if explores:
                cell_blocks = _assign(mbs, exploration, previous_sbs, silent)

        # Otherwise it answers the SBSs' demands. Either way the UEs learn beta.
        yield mbs.until("demand")
        demands: dict[int, int] = dict(mbs.collect(m.BACKHAUL_DEMAND))
        if cell_blocks is None:
            cell_blocks = _answer_demands(mbs, demands, network)
            if names_silent_cells and len(demands) < network.sbs_count:
                missed_demands = {s: missed_demands.get(s, 0) + 1 for s in range(network.sbs_count)}
        if missed_demands:
            missed_demands = {s: n for s, n in missed_demands.items() if s not in demands}
            missed_demands = missed_demands if mbs.is_on else {}
            silent = [s for s, count in missed_demands.items() if count >= SILENT_AFTER_DEMANDS]
        mbs.grant({sbs: blocks / network.blocks for sbs, blocks in cell_blocks.items()})
        _announce_use(mbs, cell_blocks, network)

        # It adds up the cells' reports, and says whether the total is whole.
        yield mbs.until("cell-report")
        reports = mbs.collect(m.CELL_REPORT)
        total_gbps, whole = 0.0, set()
        for sbs, cell_gbps, _, is_complete in reports:
            total_gbps += cell_gbps
            if is_complete:
                whole.add(sbs)
        granted = compress(cell_blocks, cell_blocks.values())
        mbs.broadcast(m.THROUGHPUT_FEEDBACK, total_gbps, whole.issuperset(granted))
        if silent:
            mbs.broadcast(m.SILENT_CELLS, silent)
        if reports_buffers:
            report_buffers(mbs)
        if exploration:
            previous_sbs = {ue: report.sender for report in reports for ue in report.ues}


def report_buffers(mbs: Mbs) -> None:
    """An empty queue is reported too, so that a UE can tell it from a lost report."""
    for ue, queue in enumerate(zip(mbs.queues_mb().tolist(), mbs.waits_ms().tolist(), strict=True)):
        if mbs.hears(ue):
            mbs.send(ue, m.BUFFER_REPORT, *queue)


def _answer_demands(mbs: Mbs, demands: dict[int, int], network: Network) -> dict[int, int]:
    """For each donor, grant every demand or refuse them all; return each SBS's granted blocks."""
    granted: dict[int, int] = {}
    asked = {sbs: blocks for sbs, blocks in demands.items() if blocks}
    for donor, pool in mbs.routes().by_pool(asked).items():
        demanded_blocks = sum(pool.values())
        if donor == NO_DONOR or backhaul_admits(demanded_blocks, network.blocks):
            granted |= pool
            mbs.send_each(m.BACKHAUL_GRANT, pool, pool)
        else:
            mbs.note_violation()
            for sbs in pool:
                mbs.send(sbs, m.BACKHAUL_REJECT, m.Reason.OVERDRAWN, demanded_blocks)
    return granted


def _announce_use(mbs: Mbs, cell_blocks: dict[int, int], network: Network) -> None:
    routes, donors = mbs.routes(), network.relaying.donors
    pools = routes.by_pool(cell_blocks)
    betas = [allocated_share(sum(pools.get(d, {}).values()), network.blocks) for d in donors]
    if len(donors) == 1:
        mbs.broadcast(m.ALLOCATION_FEEDBACK, betas[0])
    else:  # a cell with no path counts as the MBS's, which is the last
        places = {donor: place for place, donor in enumerate(donors)}
        own = [places.get(donor, len(donors) - 1) for donor in routes.donors[: network.sbs_count]]
        mbs.broadcast(m.DONORS_FEEDBACK, betas, own)


def _assign(
    mbs: Mbs, exploration: Exploration, previous_sbs: dict[int, int], silent: list[int]
) -> dict[int, int]:
    """Send out the random actions and their grants; return the blocks granted to each SBS."""
    cells, counts = (drawn[mbs.superframe].tolist() for drawn in exploration[1:])
    relayed: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
    cell_blocks: defaultdict[int, int] = defaultdict(int)
    for ue, (sbs, blocks) in enumerate(zip(cells, counts, strict=True)):
        if sbs == NO_CELL or sbs in silent or not mbs.hears(ue):
            continue
        cell_blocks[sbs] += blocks
        if ue in previous_sbs:
            relayed[previous_sbs[ue]].append((ue, sbs, blocks))
        else:
            mbs.send(ue, m.DIRECT_ASSIGNMENT, sbs, blocks)
    for sbs, assignments in relayed.items():
        mbs.send(sbs, m.CELL_ASSIGNMENTS, *map(list, zip(*assignments, strict=True)))
    mbs.send_each(m.BACKHAUL_GRANT, cell_blocks, cell_blocks)
    return cell_blocks
