"""The control channel of a network in which a node plays a second role.

The second role is called a guest, and the node that it runs in is its host.
"""

from typing import Any

from iabsim.kernel.clock import Clock
from iabsim.kernel.link import LinkLayer
from iabsim.kernel.log import COLUMNS
from iabsim.kernel.loss import LossProcess
from iabsim.kernel.medium import Medium
from iabsim.kernel.timetable import Timetable

ENDS = (COLUMNS.index("src"), COLUMNS.index("dst"))


class HostingLoss(LossProcess):
    """A guest uses its host's radio, and needs none to hear its host."""

    def __init__(self, of_hosts: LossProcess, hosts: dict[int, int]) -> None:
        self._of_hosts, self._hosts = of_hosts, hosts

    def strikes(self, src: int, dst: int, time_ns: int) -> bool:
        src, dst = self._hosts.get(src, src), self._hosts.get(dst, dst)
        return src != dst and self._of_hosts.strikes(src, dst, time_ns)


class HostingMedium(Medium):
    def __init__(self, clock: Clock, timetable: Timetable, seed: int) -> None:
        super().__init__(clock, timetable.settings, seed)
        self.loss = HostingLoss(self.loss, timetable.roster.hosts)


class HostingLinkLayer(LinkLayer):
    """What passes between a guest and its host is no transmission. All else that a guest sends or
    misses is logged as its host's, and it fails with its host."""

    def __init__(self, clock: Clock, medium: Medium, timetable: Timetable) -> None:
        super().__init__(clock, medium, timetable)
        self._hosts = timetable.roster.hosts

    def begin_superframe(self, down: frozenset[int]) -> None:
        super().begin_superframe(down | {at for at, host in self._hosts.items() if host in down})

    def _serve_queue(self, _: object) -> None:
        hosts, log, on_air = self._hosts, self.log, list[Any]()
        for frame in self._frames():
            src, dst, code, payload, _ = frame
            boxes = self._by_code[code]
            if hosts.get(src) != dst and hosts.get(dst) != src:
                on_air += frame
            elif src in self.down or self._clock.now_ns > boxes.due_ns:
                boxes.give_up(src, dst)
            else:
                self.arrivals.add(boxes, src, (dst,), payload, self._clock.now_ns)
        entries = log.open_rows()
        self.queue[:], first_entry, first_miss = on_air, len(entries), len(log.missed)
        self._medium.catch_up()
        self._send_one_by_one()
        self.queue.clear()
        self.arrivals.land(self._clock.now_ns)
        for column in ENDS:
            ends = slice(first_entry + column, None, len(COLUMNS))
            entries[ends] = [hosts.get(address, address) for address in entries[ends]]
        log.missed[first_miss:] = [
            (row, list(dict.fromkeys(hosts.get(address, address) for address in missed)))
            for row, missed in log.missed[first_miss:]
        ]
