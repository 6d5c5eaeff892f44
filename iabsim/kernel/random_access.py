"""The control channel on which terminals must contend, while stations stay scheduled.

At each opportunity, every terminal that has something to send picks a preamble. Each preamble that
was picked gets one turn on the shared channel. Terminals that picked the same one all transmit in
that turn, and none is decoded.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from random import Random

from iabsim.kernel.bulk import BulkLinkLayer
from iabsim.kernel.clock import Clock
from iabsim.kernel.link import Exchange, Frame, LinkLayer
from iabsim.kernel.log import COLLIDED, EVERYONE, FRAME_LENGTH, UNSENT
from iabsim.kernel.medium import Medium
from iabsim.kernel.settings import ChannelSettings
from iabsim.kernel.timetable import Timetable


class RandomAccessMedium(Medium):
    """The medium with random access. It has its own random stream, so that the draws for loss and
    jitter stay the same as without it."""

    def __init__(self, clock: Clock, settings: ChannelSettings, seed: int) -> None:
        super().__init__(clock, settings, seed)
        assert settings.random_access
        self._preambles, self._opportunity_ns, _ = settings.random_access
        self._draw = Random(f"random access {seed}").random
        self._patience: dict[int, float] = {}  # by terminal: its share of the longest backoff

    def next_opportunity_ns(self, src: int, longest_backoff_ns: int) -> int:
        """When this terminal can next contend. Opportunities count from the superframe's start, and
        it misses one that begins at this very moment."""
        ready_ns = self._clock.now_ns + int(self._patience.get(src, 0) * longest_backoff_ns)
        return (ready_ns // self._opportunity_ns + 1) * self._opportunity_ns

    def contend(self, terminals: list[int]) -> list[list[int]]:
        """Let each terminal pick a preamble. Returns, for each preamble that was picked, the
        terminals that picked it, in the order of their turns on the channel."""
        by_preamble: defaultdict[int, list[int]] = defaultdict(list)
        for src in terminals:
            by_preamble[int(self._draw() * self._preambles)].append(src)
            self._patience[src] = self._draw()  # so that all that it sent is repeated together
        return [by_preamble[preamble] for preamble in sorted(by_preamble)]

    def earliest_arrival_ns(self, size_bytes: int, not_before_ns: int) -> int:
        airtime_ns = size_bytes * self._ps_per_byte // 1000
        return max(self._free_ns, not_before_ns) + airtime_ns + self._latency_ns


class RandomAccessLinkLayer(BulkLinkLayer):
    """Windows may be too short here. So nothing is transmitted that could not arrive in time, or
    the queue would grow for ever, and make everything late."""

    _medium: RandomAccessMedium

    def __init__(self, clock: Clock, medium: Medium, timetable: Timetable) -> None:
        super().__init__(clock, medium, timetable)
        self._contending = {
            boxes.code for message, boxes in self.mailboxes.items() if timetable.contends(message)
        }
        self._waiting: dict[int, dict[int, list[Frame]]] = {}  # by opportunity and by terminal
        self._contenders: dict[int, list[Frame]] = {}  # of the opportunity that has just come

    bundle = LinkLayer.bundle

    def _run_length(self) -> int:
        if self._settings.explicit_acks:  # which may have to contend, or come too late to be sent
            return 0
        is_scheduled = self._contending.isdisjoint(self.queue[2::FRAME_LENGTH])
        return super()._run_length() if is_scheduled and not self._contenders else 0

    def _send_one_by_one(self) -> None:
        self._transmit(self._frames_in_turn())

    def _frames_in_turn(self) -> Iterator[Frame]:
        """Yield the frames that meet no collision. Each is sent before the next is looked at."""
        contenders, self._contenders = self._contenders, {}
        for terminals in self._medium.contend(list(contenders)):
            if len(terminals) > 1:
                self._collide([contenders[src] for src in terminals])
            else:
                yield from filter(self._keep_if_in_time, contenders[terminals[0]])
        for frame in self._frames():
            if frame[0] in self.down:
                yield frame  # to be given up
            elif frame[2] in self._contending:
                self._wait_for_an_opportunity(frame)
            elif self._keep_if_in_time(frame):
                yield frame

    def _wait_for_an_opportunity(self, frame: Frame) -> None:
        src, *_, exchange = frame
        backoff_ns = self._timetable.backoffs_ns[exchange.due_ns] if exchange else 0
        opportunity_ns = self._medium.next_opportunity_ns(src, backoff_ns)
        if self._keep_if_in_time(frame, opportunity_ns):
            if opportunity_ns not in self._waiting:
                self._waiting[opportunity_ns] = defaultdict(list)
                self._clock.at(opportunity_ns, partial(self._open_opportunity, opportunity_ns))
            self._waiting[opportunity_ns][src].append(frame)

    def _open_opportunity(self, opportunity_ns: int, _: object) -> None:
        self._contenders = self._waiting.pop(opportunity_ns)
        self._serve_queue(None)

    def _keep_if_in_time(self, frame: Frame, not_before_ns: int = 0) -> bool:
        """Whether the frame can still arrive in time. If not, its sender gives up, and the log
        shows it as unsent unless it has an earlier attempt there."""
        src, dst, code, payload, exchange = frame
        boxes, size = self._by_code[code], len(payload) + self._settings.header_bytes
        if exchange and exchange.boxes is not boxes:  # an acknowledgement need only begin in time
            if self._medium.catch_up() <= exchange.due_ns:
                return True
            exchange.boxes.give_up(exchange.src, exchange.dst)
        else:
            due_ns = exchange.due_ns if exchange else boxes.due_ns
            if self._medium.earliest_arrival_ns(size, not_before_ns) <= due_ns:
                return True
            boxes.give_up(src, dst)
            if exchange:
                return False
        now_ns = self._clock.now_ns
        self.log.open_rows().extend((now_ns, now_ns, src, dst, code, payload, 0, 0, UNSENT))
        return False

    def _collide(self, by_terminal: list[list[Frame]]) -> None:
        """Send the frames of terminals that picked the same preamble. All the terminals begin at
        once, and the turn lasts until the last of them has finished."""
        medium, turns = self._medium, []
        start_ns = medium.catch_up()
        for frames in by_terminal:
            medium.hold_until(start_ns)
            rows = [self._send_in_vain(frame) for frame in frames if self._keep_if_in_time(frame)]
            turns.append((medium.catch_up(), rows))
        *shorter, (end_ns, _) = sorted(turns)
        medium.hold_until(end_ns)
        self.log.overlapped += [row for _, rows in shorter for row in rows]

    def _send_in_vain(self, frame: Frame) -> int:
        """Send a frame that collides. Returns its row in the log."""
        src, dst, code, payload, exchange = frame
        boxes, size = self._by_code[code], len(payload) + self._settings.header_bytes
        exchange = exchange or Exchange(src, dst, boxes, payload, boxes.due_ns)
        times, row = self._medium.send(size, None), len(self.log)
        assert times
        self.log.open_rows().extend((*times, *frame[:4], size, exchange.attempt, COLLIDED))
        if dst == EVERYONE:
            lacking = boxes.audience(src) if exchange.lacking is None else exchange.lacking
            self.log.missed.append((row, lacking))
        self._settle(exchange, COLLIDED, times[1])
        return row
