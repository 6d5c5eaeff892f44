"""The link layer: it puts messages on the medium, repeats those that are missed, and delivers them.

A transmission's fate is settled when it leaves the queue, and `arrivals.py` takes it from there.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, filterfalse, repeat
from typing import Any

from iabsim.kernel.arrivals import Arrivals
from iabsim.kernel.clock import Clock, Timer
from iabsim.kernel.log import (
    DELIVERED,
    DUPLICATE,
    EVERYONE,
    LATE,
    LOST,
    RECEIVER_DOWN,
    SuperframeLog,
)
from iabsim.kernel.mailboxes import Mailboxes
from iabsim.kernel.medium import Medium
from iabsim.kernel.messages import Message
from iabsim.kernel.timetable import ACK_PAYLOAD_BYTES, Timetable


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
        self.sendable: defaultdict[str, dict[Message, Mailboxes]] = defaultdict(dict)  # by role
        for message, boxes in self.mailboxes.items():
            self.sendable[message.sender][message] = boxes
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
        self._is_plain = not (medium.is_lossy or self._settings.explicit_acks)  # nothing follows up

    def begin_superframe(self, down: frozenset[int]) -> None:
        self.down, self.log = down, SuperframeLog()
        self._medium.begin_superframe()
        for boxes in self._by_code:
            if boxes.mail or boxes.failing or boxes.failed:
                boxes.begin_superframe()

    def wake(self) -> None:
        """Serve the queue once everyone who sends at this instant has joined it."""
        if not self._serves_at_once:
            self._clock.soon(self._serve_queue)

    def bundle(self, boxes: Mailboxes, src: int, receivers: Collection[int], values: bytes) -> bool:
        """Queue a message for each receiver in one step, if that can be done. Returns whether."""
        return False

    @property
    def _is_awake(self) -> bool:
        """Whether anything waits to be sent at this instant."""
        return bool(self.queue)

    def _alarm(self, arrival_ns: int, boxes: Mailboxes, address: int) -> None:
        def hand_over(_: object) -> None:
            self.arrivals.land(arrival_ns)
            # Its answer needs no event of its own, unless others are already waiting to send.
            self._serves_at_once = is_alone = not self._is_awake
            self.arrivals.hand_over(boxes, address)
            self._serves_at_once = False
            if is_alone and self.queue:
                self._serve_queue(None)

        self._clock.at(arrival_ns, hand_over)

    def _serve_queue(self, _: object) -> None:
        self._medium.catch_up()
        self._send_one_by_one()
        self.queue.clear()

    def _acknowledge(self, exchange: Exchange, arrival_ns: int) -> None:
        code, payload = self._acks[exchange.boxes.code]
        frame = (exchange.dst, exchange.src, code, payload, exchange)
        self._clock.at(arrival_ns, self._enqueue_when_due, frame)

    def _frames(self) -> Iterator[Frame]:
        items = iter(self.queue)
        return zip(items, items, items, items, items)  # noqa: B905

    def _send_one_by_one(self) -> None:
        """And with them, the acknowledgements and repeats that come due before anything else."""
        frames = self._frames()
        if not self._is_plain:
            frames = chain(frames, self._clock.take_over(self._enqueue_when_due))
        self._transmit(frames)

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
        reached, missed = audience, []
        if self.down:
            reached = [dst for dst in audience if dst not in self.down]
        if self._medium.is_lossy:
            receptions = zip(repeat(src), reached, repeat(self._clock.origin_ns + sent_ns))
            if struck := self._medium.loss.strikes_among(len(reached), receptions):
                reached = reached.copy()
                missed = [*map(reached.pop, reversed(struck))][::-1]
        if self.down:
            lacking = self.down.union(missed)
            missed = [dst for dst in audience if dst in lacking]
        exchange.lacking = missed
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
        ack_ns = settings.airtime_ns(ACK_PAYLOAD_BYTES)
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
        self._join_queue(timer.value)

    def _join_queue(self, frame: Frame) -> None:
        is_first = not self.queue
        self.queue += frame
        if is_first and self._clock.is_quiet():
            self._serve_queue(None)
        elif is_first:
            self.wake()
