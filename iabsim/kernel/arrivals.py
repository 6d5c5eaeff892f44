"""Messages that are on their way. Each is decoded into its receiver's mailbox once it has arrived.

Programs only run when a phase ends, or when a message that they listen for arrives. So mailboxes
are filled at those moments, and any other message costs no SimPy event.
"""

from bisect import bisect, insort
from collections.abc import Callable, Sequence
from functools import partial

from iabsim.kernel.clock import Clock
from iabsim.kernel.log import EVERYONE, Run
from iabsim.kernel.mailboxes import Mailboxes

# When it arrives, its sender's index, its bytes, the code of its kind, and its receivers.
Letter = tuple[int, int, bytes, int, Sequence[int]]


class Arrivals:
    def __init__(self, clock: Clock, by_code: Sequence[Mailboxes]) -> None:
        self._clock, self._by_code = clock, by_code
        self._letters: list[Letter] = []  # in the order of their arrival
        self._runs: list[Run] = []  # whose messages need no times of their own, if they land whole

    def add_run(self, run: Run) -> None:
        """Nobody may be listening for any of its messages."""
        self._runs.append(run)

    def add(
        self, boxes: Mailboxes, src: int, receivers: Sequence[int], payload: bytes, arrival_ns: int
    ) -> None:
        letters = self._letters
        letter = (arrival_ns, boxes.sender_index[src], payload, boxes.code, receivers)
        if letters and arrival_ns <= letters[-1][0]:
            insort(letters, letter)
        else:
            letters.append(letter)
        if boxes.listeners:
            for dst in receivers:
                if dst in boxes.listeners:
                    self._clock.at(arrival_ns, partial(self.hand_over, boxes, dst, arrival_ns))

    def land(self, now_ns: int) -> None:
        """Put all that has arrived by now into the mailboxes, oldest first."""
        letters, by_code = self._letters, self._by_code
        if self._runs:
            if letters or self._runs[-1].last_arrival_ns > now_ns:
                self._break_up_runs()
            for run in self._runs:
                self._land_whole(run)
            self._runs.clear()
        if letters:
            arrived = bisect(letters, (now_ns + 1,))
            for _, sender, payload, code, receivers in letters[:arrived]:
                boxes = by_code[code]
                if len(receivers) == 1:
                    boxes.mail[receivers[0]].append(boxes.decode(sender, payload))
                else:
                    boxes.deliver_to_all(sender, receivers, payload)
            del letters[:arrived]

    def _land_whole(self, run: Run) -> None:
        by_code, kind = self._by_code, -1
        for src, dst, code, payload, _ in run.frames:
            if code != kind:  # messages come in runs of one kind
                kind, boxes = code, by_code[code]
                mail, decode, index = boxes.mail, boxes.decode, boxes.sender_index
            if dst == EVERYONE:
                boxes.deliver_to_all(index[src], boxes.audience(src), payload)
            else:
                mail[dst].append(decode(index[src], payload))

    def _break_up_runs(self) -> None:
        for run in self._runs:
            timed = zip(run.frames, run.column("received_ns"), strict=True)
            for (src, dst, code, payload, _), arrival_ns in timed:
                boxes = self._by_code[code]
                self.add(boxes, src, tuple(boxes.receivers_of(src, dst)), payload, arrival_ns)
        self._runs.clear()

    def listen(self, boxes: Mailboxes, address: int, handle: Callable[..., None]) -> None:
        """Call `handle(sender, *fields)` for what is in the mailbox, and then as each arrives."""
        if self._runs and any(boxes.code in run.kinds for run in self._runs):
            self._break_up_runs()
        boxes.listeners[address] = handle
        for arrival_ns, _, _, code, receivers in self._letters:
            if code == boxes.code and address in receivers:
                self._clock.at(arrival_ns, partial(self.hand_over, boxes, address, arrival_ns))
        self.hand_over(boxes, address)

    def hand_over(
        self, boxes: Mailboxes, address: int, now_ns: int | None = None, _: object = None
    ) -> None:
        """Give a listener its mail. `now_ns` is for a moment at which no phase ends."""
        if handle := boxes.listeners.get(address):
            if now_ns is not None:
                self.land(now_ns)
            for received in boxes.mail.pop(address, ()):
                handle(*received)
