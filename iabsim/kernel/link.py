"""The link layer: it puts messages on the medium, repeats those that are missed, and delivers them.

A transmission's fate is settled when it leaves the queue, and `arrivals.py` takes it from there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, filterfalse, repeat
from typing import Any

from iabsim.kernel.arrivals import Arrivals
from iabsim.kernel.clock import Clock, Timer
from iabsim.kernel.log import (
    DELIVERED,
    DUPLICATE,
    EVERYONE,
    FRAME_LENGTH,
    LATE,
    LOST,
    RECEIVER_DOWN,
    Run,
    SuperframeLog,
)
from iabsim.kernel.mailboxes import Mailboxes
from iabsim.kernel.medium import Medium
from iabsim.kernel.timetable import ACK_PAYLOAD_BYTES, Timetable

SHORTEST_RUN = 3  # fewer messages are sent sooner one by one


@dataclass(slots=True)
class Exchange:
    """A message across all of its attempts."""

    src: int
    dst: int
    boxes: Mailboxes
    payload: bytes
    due_ns: int
    attempt: int = 0
    received: bool = False
    lacking: list[int] | None = None  # of a broadcast's receivers, those that have missed it so far


# src, dst, code, payload, and for a repeat or an acknowledgement, the exchange that it belongs to
Frame = tuple[int, int, int, bytes, Exchange | None]


class LinkLayer:
    def __init__(self, clock: Clock, medium: Medium, timetable: Timetable) -> None:
        self.mailboxes = {
            message: Mailboxes(message, code, timetable.roster, timetable.settings.nr_measurements)
            for code, message in enumerate(timetable.messages)
        }
        self._by_code = list(self.mailboxes.values())
        self._acks = {  # by the code of what it confirms, an acknowledgement's code and payload
            self.mailboxes[message].code: (self.mailboxes[ack].code, self.mailboxes[ack].encode(()))
            for message, ack in timetable.acks.items()
        }
        self.arrivals = Arrivals(self._by_code, self._alarm)
        self._enqueue_when_due = self._enqueue  # one object, which the clock recognises at a glance
        self._serves_at_once = False
        self.queue: list[Any] = []  # flat, frame after frame
        self.log = SuperframeLog()
        self.down: frozenset[int] = frozenset()  # the addresses of the nodes that are off
        self._clock, self._medium = clock, medium
        self._timetable, self._settings = timetable, timetable.settings

    def begin_superframe(self, down: frozenset[int]) -> None:
        self.down, self.log = down, SuperframeLog()
        self._allows_runs = self._medium.is_punctual and not down
        self._medium.begin_superframe()
        for boxes in self._by_code:
            if boxes.mail or boxes.failing or boxes.failed:
                boxes.begin_superframe()

    def wake(self) -> None:
        """Serve the queue once everyone who sends at this instant has joined it."""
        if not self._serves_at_once:
            self._clock.soon(self._serve_queue)

    def _alarm(self, arrival_ns: int, boxes: Mailboxes, address: int) -> None:
        def hand_over(_: object) -> None:
            self.arrivals.land(arrival_ns)
            # Its answer needs no event of its own, unless others are already waiting to send.
            self._serves_at_once = is_alone = not self.queue
            self.arrivals.hand_over(boxes, address)
            self._serves_at_once = False
            if is_alone and self.queue:
                self._serve_queue(None)

        self._clock.at(arrival_ns, hand_over)

    def _serve_queue(self, _: object) -> None:
        queue, free_ns = self.queue, self._medium.catch_up()
        is_long = self._allows_runs and len(queue) >= SHORTEST_RUN * FRAME_LENGTH
        length = self._run_length() if is_long else 0
        if length and self._send_as_a_run(queue[:length] if queue[length:] else queue, free_ns):
            del queue[:length]
            if not queue:
                return
        self._send_one_by_one()
        queue.clear()

    def _run_length(self) -> int:
        """How much of the queue can go out as a run. Where messages can be lost or are
        acknowledged, a run has no broadcast, repeat or acknowledgement."""
        queue = self.queue
        if self._by_code[queue[2]].listeners:
            return 0
        if not (self._medium.is_lossy or self._settings.explicit_acks):
            return len(queue)
        if any(queue[4::FRAME_LENGTH]):
            return 0
        dsts = queue[1::FRAME_LENGTH]
        return FRAME_LENGTH * dsts.index(EVERYONE) if EVERYONE in dsts else len(queue)

    def _send_as_a_run(self, frames: list[Any], free_ns: int) -> bool:
        """Send these in one pass, unless one is late or listened for. Returns whether it did."""
        medium = self._medium
        run = Run(frames, free_ns, self._settings)
        for code in run.kinds:
            boxes = self._by_code[code]
            if boxes.listeners or run.last_arrival_ns > boxes.due_ns:
                return False
        medium.hold_until(run.end_ns)
        if medium.is_lossy:
            times_ns = run.edges_ns(self._clock.origin_ns)
            run.lost = medium.loss.strikes_among(run.srcs, run.dsts, times_ns)
        if self._settings.explicit_acks:
            self._acknowledge_or_repeat(run)
        elif run.lost:
            self._repeat_the_lost(run)
        self.log.parts.append(run)
        self.arrivals.add_run(run)
        return True

    def _repeat_the_lost(self, run: Run) -> None:
        for row, arrival_ns in run.losses():
            boxes = self._by_code[run.codes[row]]
            exchange = Exchange(
                run.srcs[row], run.dsts[row], boxes, run.payloads[row], boxes.due_ns
            )
            self._retry_once_missed(exchange, arrival_ns)

    def _acknowledge_or_repeat(self, run: Run) -> None:
        by_code, fates, arrivals_ns = self._by_code, run.column("fate"), run.column("received_ns")
        rows = zip(run.srcs, run.dsts, run.codes, run.payloads, fates, arrivals_ns, strict=True)
        acks, at, enqueue = self._acks, self._clock.at, self._enqueue_when_due
        for src, dst, code, payload, fate, arrival_ns in rows:
            boxes = by_code[code]
            exchange = Exchange(src, dst, boxes, payload, boxes.due_ns, 0, fate == DELIVERED)
            if fate == DELIVERED:
                ack_code, ack_payload = acks[code]
                at(arrival_ns, enqueue, (dst, src, ack_code, ack_payload, exchange))
            else:
                self._retry_once_missed(exchange, arrival_ns)

    def _acknowledge(self, exchange: Exchange, arrival_ns: int) -> None:
        code, payload = self._acks[exchange.boxes.code]
        frame = (exchange.dst, exchange.src, code, payload, exchange)
        self._clock.at(arrival_ns, self._enqueue_when_due, frame)

    def _frames(self) -> Iterator[Frame]:
        items = iter(self.queue)
        return zip(items, items, items, items, items)  # noqa: B905

    def _send_one_by_one(self) -> None:
        """And with them, the acknowledgements and repeats that come due before anything else."""
        self._transmit(chain(self._frames(), self._clock.take_over(self._enqueue_when_due)))

    def _transmit(self, frames: Iterator[Frame]) -> None:
        entries, down, header_bytes = self.log.open_rows(), self.down, self._settings.header_bytes
        medium, origin_ns, acks = self._medium, self._clock.origin_ns, self._settings.explicit_acks
        send, strikes, is_lossy = medium.send, medium.loss.strikes, medium.is_lossy
        by_code, post, catch_up = self._by_code, self.arrivals.add, medium.catch_up
        for src, dst, code, payload, exchange in frames:
            boxes = by_code[code]
            size, attempt, latest_ns = len(payload) + header_bytes, 0, None
            if exchange:
                catch_up()  # time may have moved on to it
                if exchange.boxes is boxes:
                    # A repeat that cannot arrive in time would only delay the next window.
                    attempt, latest_ns = exchange.attempt, exchange.due_ns
            if src in down or not (times := send(size, latest_ns)):
                self._give_up(src, dst, boxes, exchange)
                continue
            sent_ns, arrival_ns = times
            if dst == EVERYONE:
                exchange = exchange or Exchange(src, dst, boxes, payload, boxes.due_ns)
                fate = self._settle_broadcast(exchange, sent_ns, arrival_ns)
            else:
                fate = RECEIVER_DOWN if dst in down else DELIVERED
                if is_lossy and fate == DELIVERED and strikes(src, dst, origin_ns + sent_ns):
                    fate = LOST
                if exchange and not attempt:  # an acknowledgement
                    if fate != DELIVERED:
                        self._retry(exchange, arrival_ns)
                elif exchange or acks or fate != DELIVERED or arrival_ns > boxes.due_ns:
                    exchange = exchange or Exchange(src, dst, boxes, payload, boxes.due_ns)
                    fate = self._settle(exchange, fate, arrival_ns)
                else:
                    post(boxes, src, (dst,), payload, arrival_ns)
            entries += (sent_ns, arrival_ns, src, dst, code, payload, size, attempt, fate)

    def _settle(self, exchange: Exchange, fate: int, arrival_ns: int) -> int:
        """From what the medium did with one attempt to its fate, and whatever follows from it."""
        src, dst, boxes = exchange.src, exchange.dst, exchange.boxes
        if arrival_ns > exchange.due_ns:
            boxes.give_up(src, dst)
            return LATE if fate == DELIVERED else fate
        if fate != DELIVERED:
            self._retry_once_missed(exchange, arrival_ns)
            return fate
        if self._settings.explicit_acks:
            self._acknowledge(exchange, arrival_ns)
        if exchange.received:
            return DUPLICATE
        exchange.received = True
        self.arrivals.add(boxes, src, (dst,), exchange.payload, arrival_ns)
        return DELIVERED

    def _settle_broadcast(self, exchange: Exchange, sent_ns: int, arrival_ns: int) -> int:
        if arrival_ns > exchange.due_ns:
            return LATE
        settings, src, boxes = self._settings, exchange.src, exchange.boxes
        audience = boxes.audience(src) if exchange.lacking is None else exchange.lacking
        reached = [dst for dst in audience if dst not in self.down] if self.down else audience
        if self._medium.is_lossy:
            srcs, times_ns = [src] * len(reached), repeat(self._clock.origin_ns + sent_ns)
            if struck := self._medium.loss.strikes_among(srcs, reached, times_ns):
                reached = reached.copy()
                for place in reversed(struck):
                    del reached[place]
        lacking = set(audience).difference(reached) if len(reached) < len(audience) else ()
        exchange.lacking = missed = [dst for dst in audience if dst in lacking] if lacking else []
        self.arrivals.add(boxes, src, tuple(reached), exchange.payload, arrival_ns)
        if missed:
            self.log.missed.append((len(self.log), missed))
        is_wanted = not self.down.issuperset(missed)
        # Acknowledging a broadcast would flood the channel, so the sender then repeats it blindly.
        if exchange.attempt < len(settings.retry_chances) if settings.explicit_acks else is_wanted:
            self._retry_once_missed(exchange, arrival_ns)
        if len(missed) < len(audience) or not (missed or exchange.attempt):
            return DELIVERED
        if is_wanted:
            return LOST
        return DUPLICATE if exchange.attempt else RECEIVER_DOWN

    def _retry_once_missed(self, exchange: Exchange, arrival_ns: int) -> None:
        """`arrival_ns` is when the message should have arrived."""
        if self._settings.explicit_acks and exchange.dst != EVERYONE:
            self._clock.at(arrival_ns, self._wait_for_an_acknowledgement, exchange)
        else:
            self._retry(exchange, arrival_ns + self._settings.latency_ns)

    def _wait_for_an_acknowledgement(self, timer: Timer) -> None:
        """An acknowledgement would queue behind the traffic that the sender can hear. The sender
        allows for that, so a busy channel alone never causes a retransmission."""
        settings = self._settings
        ack_ns = (ACK_PAYLOAD_BYTES + settings.header_bytes) * settings.ps_per_byte // 1000
        wait_ns = ack_ns + settings.latency_ns + settings.jitter_ns
        self._retry(timer.value, self._medium.catch_up() + wait_ns)

    def _retry(self, exchange: Exchange, retry_ns: int) -> None:
        src, dst, boxes = exchange.src, exchange.dst, exchange.boxes
        if exchange.attempt == self._settings.retries or retry_ns >= exchange.due_ns:
            self._give_up(src, dst, boxes, exchange)
        else:
            exchange.attempt += 1
            frame = (src, dst, boxes.code, exchange.payload, exchange)
            self._clock.at(retry_ns, self._enqueue_when_due, frame)

    def _give_up(self, src: int, dst: int, boxes: Mailboxes, exchange: Exchange | None) -> None:
        """Under ideal acknowledgements, the sender of a broadcast knows who still lacks it."""
        boxes.give_up(src, dst)
        knows = len(boxes.message.receivers) == 1 and not self._settings.explicit_acks
        if knows and exchange and exchange.lacking:
            for lacker in filterfalse(self.down.__contains__, exchange.lacking):
                boxes.give_up(src, lacker)

    def _enqueue(self, timer: Timer) -> None:
        is_first = not self.queue
        self.queue += timer.value
        if is_first and self._clock.is_quiet():
            self._serve_queue(None)
        elif is_first:
            self.wake()
