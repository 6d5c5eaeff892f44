"""The windows of `a3`: one for each step, so that a handover fits in one superframe."""

import math
from itertools import pairwise

from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.kernel.timetable import DATA, START, Phase

REPORT, REQUEST, ANSWER, COMMAND = "report", "request", "answer", "command"
ACCESS, RESPONSE, COMPLETE, RELEASE = "access", "response", "complete", "release"
DEMAND, GRANT = "demand", "grant"
NEXT_STEP = dict(
    pairwise((START, REPORT, REQUEST, ANSWER, COMMAND, ACCESS, RESPONSE, COMPLETE, RELEASE))
)
ROOM_FOR_ALL_UP_TO = 100  # UEs
DRIFTING_SHARE = 0.1  # of the UEs: room for those whose shadowing moves them, and not blockage
USUAL_REPORTED_CELLS = 5  # the mean for which the window has room
LARGE_NUMBER = 2**16 - 1


def most_handovers(network: Network) -> int:
    """In one superframe."""
    if (ues := network.ue_count) <= ROOM_FOR_ALL_UP_TO:
        return ues
    likely = math.ceil(network.planning.link_changes + DRIFTING_SHARE * ues)
    return min(max(likely, ROOM_FOR_ALL_UP_TO), ues)


def phases_of(network: Network) -> list[Phase]:
    count, ues, cells = most_handovers(network), network.ue_count, network.sbs_count
    reported = min(USUAL_REPORTED_CELLS, cells)
    return [
        Phase(REPORT, m.A3_REPORT.load(count, [cells] * reported, [1.0] * reported)),
        Phase(REQUEST, m.HANDOVER_REQUEST.load(count, ues)),
        Phase(ANSWER, m.HANDOVER_ANSWER.load(count, ues, True)),
        Phase(COMMAND, m.HANDOVER_COMMAND.load(count, cells)),
        Phase(ACCESS, m.RANDOM_ACCESS.load(count)),
        Phase(RESPONSE, m.ACCESS_RESPONSE.load(count, True)),
        Phase(COMPLETE, m.HANDOVER_COMPLETE.load(count, LARGE_NUMBER, [cells])),
        Phase(RELEASE, m.CONTEXT_RELEASE.load(count, ues, LARGE_NUMBER)),
        Phase(DEMAND, m.CELL_LOAD.load(min(2 * count, cells), ues)),
        Phase(GRANT, m.LOAD_GRANT.load(min(2 * ues, cells), ues, ues)),
        Phase(DATA),
    ]
