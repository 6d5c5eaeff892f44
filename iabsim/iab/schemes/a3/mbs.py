"""The MBS of `a3`. It shares each donor's band by the cells' loads, and sends only changes."""

from collections import Counter

from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Mbs
from iabsim.iab.schemes.a3.options import A3Options
from iabsim.iab.schemes.a3.phases import DEMAND
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import START

NO_GRANT = (0, 0)
SILENT_AFTER_GRANTS = 2  # after this many unconfirmed grants in a row, a cell counts as down


def run_mbs(mbs: Mbs, network: Network, options: A3Options) -> Program:
    interval = network.superframes_in(options.report_interval_ms)
    loads: dict[int, int] = {}  # by cell, if above 0
    grants: dict[int, tuple[int, int]] = {}  # by cell: its UEs, and all those of its donor
    failures, retry_at = Counter[int](), None
    untold: set[int] = set()  # the cells whose grant went unconfirmed
    while True:
        phase = yield mbs.until_news(retry_at)
        if phase == START:
            for cell in mbs.unconfirmed(m.LOAD_GRANT):
                untold.add(cell)
                failures[cell] += 1
                if failures[cell] >= SILENT_AFTER_GRANTS:
                    loads.pop(cell, None)
        if not mbs.is_on:
            retry_at = None
            continue
        if phase != DEMAND:
            yield mbs.until(DEMAND)
        for cell, ues in mbs.collect(m.CELL_LOAD):
            loads[cell], failures[cell] = ues, 0
        loads = {cell: ues for cell, ues in loads.items() if ues}

        before, grants = grants, {}
        for cells in mbs.routes().by_donor(loads):
            total_ues = sum(loads[cell] for cell in cells)
            grants |= {cell: (loads[cell], total_ues) for cell in cells}
        mbs.grant({cell: ues / parts for cell, (ues, parts) in grants.items()}, lasting=True)

        # A cell that seems to be down is only tried at intervals.
        is_due = retry_at is not None and mbs.superframe >= retry_at
        receivers = {cell for cell in untold if is_due or failures[cell] < SILENT_AFTER_GRANTS}
        receivers.update(cell for cell, _ in grants.items() ^ before.items())
        for cell in sorted(receivers):
            failures[cell] *= cell in untold
            mbs.send(cell, m.LOAD_GRANT, *grants.get(cell, NO_GRANT))
        untold -= receivers
        if is_due or retry_at is None:
            retry_at = mbs.superframe + interval if untold else None
