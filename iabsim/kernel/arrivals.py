"""Messages that are on their way. Each is decoded into its receiver's mailbox once it has arrived.

Programs only run when a phase ends, or when a message that they listen for arrives. So mailboxes
are filled at those moments, and any other message costs no SimPy event.
"""

from bisect import bisect, insort
from collections.abc import Callable, Sequence

from iabsim.kernel.mailboxes import Mailboxes
from iabsim.kernel.runs import Run

# When it arrives, its sender, its bytes, the code of its kind, and its receivers.
Letter = tuple[int, int, bytes, int, Sequence[int]]
# Has `land` and `hand_over` called at this time, for the listener at this address.
Alarm = Callable[[int, Mailboxes, int], None]


class Arrivals:
    def __init__(self, by_code: Sequence[Mailboxes], alarm: Alarm) -> None:
        self._by_code, self._alarm = by_code, alarm
        self._broadcasts = {boxes.code for boxes in by_code if boxes.message.is_broadcast}
        self._letters: list[Letter] = []  # in the order of their arrival
        self._runs: list[Run] = []  # whose messages need no times of their own, if they land whole
        self._runs_end_ns = 0  # when the last of those arrives

    def add_run(self, run: Run, last_arrival_ns: int) -> None:
        """Nobody may be listening for any of its messages."""
        self._runs_end_ns = last_arrival_ns
        self._runs.append(run)

    def add(
        self, boxes: Mailboxes, src: int, receivers: Sequence[int], payload: bytes, arrival_ns: int
    ) -> None:
        letters = self._letters
        letter = (arrival_ns, src, payload, boxes.code, receivers)
        if letters and arrival_ns <= letters[-1][0]:
            insort(letters, letter)
        else:
            letters.append(letter)
        if boxes.listeners:
            for dst in receivers:
                if dst in boxes.listeners:
                    self._alarm(arrival_ns, boxes, dst)

    def land(self, now_ns: int) -> bool:
        """Put all that has arrived by now into the mailboxes, oldest first. Returns whether any
        message is still on its way."""
        letters, by_code = self._letters, self._by_code
        if self._runs:
            last_ns = self._runs_end_ns
            if last_ns > now_ns or (letters and letters[0][0] <= last_ns):
                self._break_up_runs()
            for run in self._runs:
                run.land(by_code)
                if not self._broadcasts.isdisjoint(run.kinds):
                    for code in run.kinds & self._broadcasts:
                        by_code[code].spread_broadcasts()
            self._runs.clear()
        if letters:
            arrived = bisect(letters, (now_ns + 1,))
            for _, src, payload, code, receivers in letters[:arrived]:
                boxes = by_code[code]
                received = boxes.known[src].get(payload) or boxes.decode(src, payload)
                if len(receivers) == 1:
                    boxes.mail.setdefault(receivers[0], []).append(received)
                else:
                    boxes.deliver_to_all(receivers, received)
            del letters[:arrived]
        return bool(letters)

    def _break_up_runs(self) -> None:
        for run in self._runs:
            for src, dst, code, payload, arrival_ns in run.delivered(run.column("received_ns")):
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
                self._alarm(arrival_ns, boxes, address)
        self.hand_over(boxes, address)

    def hand_over(self, boxes: Mailboxes, address: int) -> None:
        """Give a listener its mail."""
        if handle := boxes.listeners.get(address):
            for received in boxes.mail.pop(address, ()):
                handle(*received)
