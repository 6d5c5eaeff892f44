"""The shared control channel: one queue, one transmission at a time, and the link layer on it.

A transmission's fate is settled when it leaves the queue, and its bytes wait in the receiver's
mailbox with their arrival time. So a message costs no SimPy event unless somebody must react to it.
"""

from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import simpy

from iabsim.kernel.log import (
    DELIVERED,
    DUPLICATE,
    EVERYONE,
    LATE,
    LOST,
    RECEIVER_DOWN,
    SuperframeLog,
)
from iabsim.kernel.loss import LossProcess
from iabsim.kernel.mailboxes import Route
from iabsim.kernel.timetable import ACK_PAYLOAD_BYTES, Timetable


@dataclass(slots=True)
class Exchange:
    """A message on an imperfect channel, across all of its attempts."""

    src: int
    dst: int
    route: Route
    payload: bytes
    due_ns: int
    attempt: int = 0
    received: bool = False
    lacking: list[int] | None = None  # of a broadcast's receivers, those that have missed it so far


Queued = tuple[int, int, Route, bytes, Exchange | None]  # src, dst, route, payload, exchange


class ControlChannel:
    def __init__(self, env: simpy.Environment, timetable: Timetable, seed: int) -> None:
        self.env = env
        self.settings = settings = timetable.settings
        self.routes = {
            message: Route(message, code, timetable.roster)
            for code, message in enumerate(timetable.messages)
        }
        self.queue: list[Queued] = []
        self.log = SuperframeLog()
        self.origin_ns = 0  # when this superframe began; all other times count from it
        self._timetable = timetable
        self._free_ns = 0
        self.down: frozenset[int] = frozenset()
        self._random = Random(seed)
        self._loss = LossProcess(settings.loss, settings.burst_ns, self._random)

    def begin_superframe(self, down: frozenset[int]) -> None:
        self._free_ns -= int(self.env.now) - self.origin_ns
        self.origin_ns = int(self.env.now)
        self.down = down
        self.log = SuperframeLog()
        for route in self.routes.values():
            route.begin_superframe()

    def wake(self) -> None:
        """Serve the queue once everyone who sends at this instant has joined it."""
        self.env.timeout(0).callbacks.append(self._serve_queue)

    def at(self, time_ns: int, action: Callable[[object], None]) -> None:
        self.env.timeout(self.origin_ns + time_ns - self.env.now).callbacks.append(action)

    def _serve_queue(self, _: object) -> None:
        settings, cells, down = self.settings, self.log.cells, self.down
        header_bytes, latency_ns = settings.header_bytes, settings.latency_ns
        ps_per_byte = settings.ps_per_byte
        free_ns = max(self._free_ns, int(self.env.now) - self.origin_ns)
        last_route = None
        for src, dst, route, payload, exchange in self.queue:
            if route is not last_route:  # messages come in runs of one kind
                last_route, code, mail, first = route, route.code, route.mail, route.first_sender
                is_plain = settings.is_perfect and not (down or route.listeners)
                plain_until_ns = route.due_ns if is_plain and dst != EVERYONE else -1
            if down and src in down:
                route.give_up(src, dst)
                continue
            size = len(payload) + header_bytes
            sent_ns = free_ns
            free_ns += size * ps_per_byte // 1000
            arrival_ns = free_ns + latency_ns
            if arrival_ns <= plain_until_ns:
                mail[dst].append((arrival_ns, src - first, payload))
                cells += (sent_ns, arrival_ns, src, dst, code, payload, size, 0, DELIVERED)
                continue
            exchange = exchange or Exchange(src, dst, route, payload, route.due_ns)
            attempt = exchange.attempt if exchange.route is route else 0
            if attempt and arrival_ns > exchange.due_ns:  # it would only delay the next window
                route.give_up(src, dst)
                free_ns = sent_ns
                continue
            if settings.jitter_ns:
                arrival_ns += self._random.randint(0, settings.jitter_ns)
            if dst == EVERYONE:
                fate = self._broadcast(exchange, sent_ns, arrival_ns)
            elif exchange.route is not route:
                fate = self._acknowledge(exchange, sent_ns, arrival_ns)
            else:
                fate = self._attempt(exchange, sent_ns, arrival_ns)
            cells += (sent_ns, arrival_ns, src, dst, code, payload, size, attempt, fate)
        self.queue.clear()
        self._free_ns = free_ns

    def _reception(self, src: int, dst: int, sent_ns: int) -> int:
        if dst in self.down:
            return RECEIVER_DOWN
        if self.settings.loss and self._loss.strikes(src, dst, self.origin_ns + sent_ns):
            return LOST
        return DELIVERED

    def _post(self, src: int, dst: int, route: Route, payload: bytes, arrival_ns: int) -> None:
        insort(route.mail[dst], (arrival_ns, src - route.first_sender, payload))
        if listener := route.listeners.get(dst):
            self.at(arrival_ns, listener)

    def _broadcast(self, exchange: Exchange, sent_ns: int, arrival_ns: int) -> int:
        src, route, payload, settings = (
            exchange.src,
            exchange.route,
            exchange.payload,
            self.settings,
        )
        if arrival_ns > exchange.due_ns:
            return LATE
        audience = exchange.lacking
        if audience is None:
            audience = [dst for dst in route.addresses if dst != src]
        if settings.is_perfect and not (self.down or route.listeners):
            letter, mail = (arrival_ns, src - route.first_sender, payload), route.mail
            for dst in audience:
                mail[dst].append(letter)
            return DELIVERED
        exchange.lacking = missed = []
        for dst in audience:
            if self._reception(src, dst, sent_ns) == DELIVERED:
                self._post(src, dst, route, payload, arrival_ns)
            else:
                missed.append(dst)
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

    def _attempt(self, exchange: Exchange, sent_ns: int, arrival_ns: int) -> int:
        src, dst, route = exchange.src, exchange.dst, exchange.route
        fate = self._reception(src, dst, sent_ns)
        if arrival_ns > exchange.due_ns:
            route.give_up(src, dst)
            return LATE if fate == DELIVERED else fate
        if fate != DELIVERED:
            self._retry_once_missed(exchange, arrival_ns)
            return fate
        if self.settings.explicit_acks:
            ack = self.routes[self._timetable.acks[route.message]]
            queued = (dst, src, ack, ack.encode(()), exchange)
            self.at(arrival_ns, lambda _: self._enqueue(queued))
        if exchange.received:
            return DUPLICATE
        exchange.received = True
        self._post(src, dst, route, exchange.payload, arrival_ns)
        return DELIVERED

    def _acknowledge(self, exchange: Exchange, sent_ns: int, arrival_ns: int) -> int:
        fate = self._reception(exchange.dst, exchange.src, sent_ns)
        if fate != DELIVERED:
            self._retry(exchange, arrival_ns)
        return fate

    def _retry_once_missed(self, exchange: Exchange, arrival_ns: int) -> None:
        self.at(arrival_ns, lambda _: self._retry(exchange, self._feedback_deadline_ns(exchange)))

    def _feedback_deadline_ns(self, exchange: Exchange) -> int:
        """When a sender stops waiting, given that its message should have arrived just now.

        An explicit acknowledgement would queue behind the traffic that the sender can hear, so its
        timer allows for that, and a busy channel alone never causes a retransmission.
        """
        settings = self.settings
        now_ns = int(self.env.now) - self.origin_ns
        if not settings.explicit_acks or exchange.dst == EVERYONE:
            return now_ns + settings.latency_ns
        ack_ns = (ACK_PAYLOAD_BYTES + settings.header_bytes) * settings.ps_per_byte // 1000
        return max(now_ns, self._free_ns) + ack_ns + settings.latency_ns + settings.jitter_ns

    def _retry(self, exchange: Exchange, retry_ns: int) -> None:
        if exchange.attempt == self.settings.retries or retry_ns >= exchange.due_ns:
            exchange.route.give_up(exchange.src, exchange.dst)
            return
        exchange.attempt += 1
        queued = (exchange.src, exchange.dst, exchange.route, exchange.payload, exchange)
        self.at(retry_ns, lambda _: self._enqueue(queued))

    def _enqueue(self, queued: Queued) -> None:
        if not self.queue:
            self.wake()
        self.queue.append(queued)
