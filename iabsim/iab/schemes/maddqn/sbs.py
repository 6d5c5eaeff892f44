"""The SBS of Section IV-C."""

from collections.abc import Iterable

from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import MBS, Sbs
from iabsim.iab.rules import cell_admits
from iabsim.iab.schemes.maddqn.link_states import reporter
from iabsim.iab.schemes.maddqn.options import PaperOptions
from iabsim.kernel.emulator import Program, Steps
from iabsim.kernel.timetable import START


def run_sbs(sbs: Sbs, network: Network, options: PaperOptions) -> Program:
    is_training = network.is_training
    report_link_states = reporter(sbs, network, options.link_states)
    until, send, collect = sbs.until, sbs.send, sbs.collect
    while True:
        yield until(START)
        report_link_states()

        # Admit UEs: those that the controller assigned, or those that chose this cell.
        assigned_blocks = None
        if is_training:
            yield until("observe")
            assigned_blocks = _hear_controller(sbs)
        if assigned_blocks is not None:
            admitted = yield from _accept_at_once(sbs, assigned_blocks, network)
            is_granted = True
            if options.link_states == "on-change" and sbs.unconfirmed(m.BACKHAUL_DEMAND):
                send(MBS, m.BACKHAUL_DEMAND, 0)  # or the MBS would take it to be down
        else:
            yield until("request")
            admitted = {}
            for ue, blocks in collect(m.ACCESS_REQUEST):
                admitted[ue] = blocks
            if cell_admits(len(admitted), network.max_ues_per_sbs):  # all or none
                for ue in admitted:
                    send(ue, m.ACCESS_ACCEPT)
            else:
                _reject(sbs, admitted)
                admitted = {}
            send(MBS, m.BACKHAUL_DEMAND, sum(admitted.values()))
            if not admitted:
                continue
            yield until("grant")
            is_granted = bool(collect(m.BACKHAUL_GRANT))
        if not admitted:
            continue
        shares = {}
        for ue, blocks in admitted.items():
            shares[ue] = blocks / network.blocks if is_granted else 0.0
        sbs.admit(shares)

        # Pass the UEs' throughput on to the MBS.
        yield until("report")
        total_gbps, reporters = 0.0, []
        for ue, own_gbps in collect(m.THROUGHPUT_REPORT):
            total_gbps += own_gbps
            reporters.append(ue)
        send(MBS, m.CELL_REPORT, total_gbps, reporters, len(reporters) == len(admitted))


def _reject(sbs: Sbs, ues: Iterable[int]) -> None:
    sbs.note_violation()
    for ue in ues:
        sbs.send(ue, m.ACCESS_REJECT, m.Reason.OVERLOADED)


def _hear_controller(sbs: Sbs) -> int | None:
    """Relay any assignments. Returns this cell's blocks if it knows the superframe explores.

    Any one of the mode, the assignments and an early grant shows that it does.
    """
    explores = False
    for mode in sbs.collect(m.MODE):
        explores = mode.explore
    for _, ues, cells, blocks in sbs.collect(m.CELL_ASSIGNMENTS):
        explores = True
        for ue, cell, count in zip(ues, cells, blocks, strict=True):
            sbs.send(ue, m.ASSIGNMENT, cell, count)
    for grant in sbs.collect(m.BACKHAUL_GRANT):
        return grant.blocks
    return 0 if explores else None


def _accept_at_once(sbs: Sbs, granted_blocks: int, network: Network) -> Steps[dict[int, int]]:
    admitted: dict[int, int] = {}

    def answer(ue: int, blocks: int) -> None:
        fits = sum(admitted.values()) + blocks <= granted_blocks
        if fits and cell_admits(len(admitted) + 1, network.max_ues_per_sbs):
            admitted[ue] = blocks
            sbs.send(ue, m.ACCESS_ACCEPT)
        else:
            sbs.send(ue, m.ACCESS_REJECT, m.Reason.NOT_ASSIGNED)

    yield from sbs.serve(m.ACCESS_REQUEST, "request", answer)
    return admitted
