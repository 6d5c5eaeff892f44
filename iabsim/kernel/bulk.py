"""A link layer that sends many messages in one pass where it can.

It is only quicker: every time, fate and random draw is what `LinkLayer` gives one by one.
"""

from collections.abc import Collection, Iterator
from itertools import chain, count, repeat

from iabsim.kernel.clock import Clock
from iabsim.kernel.link import Exchange, LinkLayer
from iabsim.kernel.log import DELIVERED, EVERYONE, FRAME_LENGTH, LOST
from iabsim.kernel.mailboxes import Mailboxes
from iabsim.kernel.medium import Medium
from iabsim.kernel.runs import Bundle, BundledRun, Loss, Run
from iabsim.kernel.timetable import ACK_PAYLOAD_BYTES, Timetable

SHORTEST_RUN = 3  # fewer messages are sent sooner one by one


class BulkLinkLayer(LinkLayer):
    def __init__(self, clock: Clock, medium: Medium, timetable: Timetable) -> None:
        super().__init__(clock, medium, timetable)
        self._bundles: list[Bundle] = []  # they come before the queue's frames
        self._bundled: Mailboxes | None = None  # their kind, which is the same for all

    def wake(self) -> None:
        if not (self._serves_at_once or self._bundles):
            self._clock.soon(self._serve_queue)

    @property
    def _is_awake(self) -> bool:
        return bool(self.queue or self._bundles)

    def bundle(self, boxes: Mailboxes, src: int, receivers: Collection[int], values: bytes) -> bool:
        if self.queue or len(values) != len(indices := boxes.bundled_indices):
            return False
        if not (values.isascii() and indices.issuperset(receivers)):
            return False
        if boxes is not self._bundled:
            if self._bundled or self._serves_at_once or self.down or not self._medium.is_punctual:
                return False
            self.wake()
            self._bundled = boxes
        self._bundles.append((src, tuple(receivers), values))
        return True

    def _serve_queue(self, _: object) -> None:
        queue, medium = self.queue, self._medium
        if self._bundled:
            run: Run = BundledRun(self._bundled, self._bundles, medium.catch_up(), self._settings)
            self._bundled, self._bundles = None, []
            if not self._send_as_a_run(run, is_last=not queue):
                frames = zip(run.srcs, run.dsts, run.codes, run.payloads, repeat(None))
                queue[:0] = chain.from_iterable(frames)
            if not queue:
                return
        if len(queue) >= SHORTEST_RUN * FRAME_LENGTH and (length := self._run_length()):
            is_last = length == len(queue)
            run = Run(queue if is_last else queue[:length], medium.catch_up(), self._settings)
            if self._send_as_a_run(run, is_last):
                del queue[:length]
                if is_last:
                    return
        LinkLayer._serve_queue(self, None)

    def _run_length(self) -> int:
        """How much of the queue can go out as a run. Where messages can be lost or are
        acknowledged, a run has no broadcast, repeat or acknowledgement."""
        queue = self.queue
        if self.down or self._by_code[queue[2]].listeners or not self._medium.is_punctual:
            return 0
        if self._is_plain:
            return len(queue)
        if any(queue[4::FRAME_LENGTH]):
            return 0
        dsts = queue[1::FRAME_LENGTH]
        return FRAME_LENGTH * dsts.index(EVERYONE) if EVERYONE in dsts else len(queue)

    def _send_as_a_run(self, run: Run, is_last: bool) -> bool:
        """Send it in one pass, unless a message is late or listened for. Returns whether it did.
        `is_last` says that nothing follows it in the queue."""
        medium, last_arrival_ns = self._medium, run.end_ns + self._settings.latency_ns
        for code in run.kinds:
            boxes = self._by_code[code]
            if boxes.listeners or last_arrival_ns > boxes.due_ns:
                return False
        medium.hold_until(run.end_ns)
        self.log.parts.append(run)
        self.arrivals.add_run(run, last_arrival_ns)
        if not self._is_plain:
            losses = []
            if medium.is_lossy:
                transmissions = run.transmissions(self._clock.origin_ns)
                if rows := medium.loss.strikes_among(len(run.lengths), transmissions):
                    losses = run.lose(rows)
            if self._settings.explicit_acks:
                self._clock.follow(self._acknowledge_all(run))
            elif losses:
                self._repeat_all(losses, self._clock.next_event_ns() if is_last else 0)
        return True

    def _repeat_all(self, losses: list[Loss], until_ns: float) -> None:
        """Under ideal acknowledgements, send each lost message again. Those that are due before
        anything else happens are sent here, up to the first that fails. The rest get timers."""
        medium, settings, origin_ns = self._medium, self._settings, self._clock.origin_ns
        entries, failure = self.log.open_rows(), None
        for missed_ns, src, dst, code, payload in losses:
            boxes, retry_ns = self._by_code[code], missed_ns + settings.latency_ns
            size, due_ns = len(payload) + settings.header_bytes, boxes.due_ns
            is_next = settings.retries and retry_ns < until_ns and retry_ns < due_ns
            if not (times := is_next and medium.send(size, due_ns, retry_ns)):
                self._retry(Exchange(src, dst, boxes, payload, due_ns), retry_ns)
                until_ns = 0
                continue
            sent_ns, arrival_ns = times
            if medium.loss.strikes(src, dst, origin_ns + sent_ns):
                failure, until_ns = (Exchange(src, dst, boxes, payload, due_ns, 1), arrival_ns), 0
            else:
                self.arrivals.add(boxes, src, (dst,), payload, arrival_ns)
            fate = LOST if failure else DELIVERED
            entries += (sent_ns, arrival_ns, src, dst, code, payload, size, 1, fate)
        if failure:
            self._retry_once_missed(*failure)

    def _acknowledge_all(self, run: Run) -> Iterator[int]:
        """Acknowledge each message that arrives, and set a timer to repeat each unconfirmed one.
        It goes on until another event comes first, and then yields the time at which to go on."""
        clock, medium, settings, acks = self._clock, self._medium, self._settings, self._acks
        dues_ns, lost = {code: self._by_code[code].due_ns for code in run.kinds}, set(run.lost)
        size, latency_ns = ACK_PAYLOAD_BYTES + settings.header_bytes, settings.latency_ns
        ack_ns, origin_ns = settings.airtime_ns(ACK_PAYLOAD_BYTES), clock.origin_ns
        strikes, is_lossy = medium.loss.strikes, medium.is_lossy
        free_ns, until_ns = run.end_ns, -1.0

        def exchange_of(row: int, src: int, dst: int, code: int) -> Exchange:
            boxes, payload = self._by_code[code], run.payloads[row]
            return Exchange(src, dst, boxes, payload, dues_ns[code], received=row not in lost)

        rows = zip(count(), run.srcs, run.dsts, run.codes, run.column("received_ns"))
        for row, src, dst, code, arrival_ns in rows:
            if arrival_ns >= until_ns:
                medium.hold_until(free_ns)
                yield arrival_ns
                free_ns, until_ns = medium.catch_up(), clock.next_event_ns()
                entries = self.log.open_rows()
                if arrival_ns == until_ns and row not in lost:  # others may send at this instant
                    self._join_queue((dst, src, *acks[code], exchange_of(row, src, dst, code)))
                    continue
            sent_ns = free_ns if free_ns > arrival_ns else arrival_ns
            heard_ns = sent_ns + ack_ns + latency_ns  # or when the sender stops waiting for it
            if row not in lost:
                free_ns = sent_ns + ack_ns
                fate = LOST if is_lossy and strikes(dst, src, origin_ns + sent_ns) else DELIVERED
                ack_code, payload = acks[code]
                entries += (sent_ns, heard_ns, dst, src, ack_code, payload, size, 0, fate)
                if fate == DELIVERED:
                    continue
            self._retry(exchange_of(row, src, dst, code), heard_ns)
            until_ns = clock.next_event_ns()
        medium.hold_until(free_ns)
