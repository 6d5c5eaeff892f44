"""The UE of `a3`. It sleeps until its meter, a message or a timer wakes it."""

import numpy as np

from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.roles import Ue
from iabsim.iab.rules import NO_CELL
from iabsim.iab.schemes.a3.options import A3Options
from iabsim.iab.schemes.a3.phases import COMMAND, RESPONSE
from iabsim.iab.world.meters import Better, Found, Weak
from iabsim.kernel.emulator import Program, Steps
from iabsim.kernel.timetable import START


class UeProgram:
    def __init__(self, ue: Ue, network: Network, options: A3Options) -> None:
        self._ue, self._options, self._superframes_in = ue, options, network.superframes_in
        self._meter = ue.meter(2 ** (-options.filter_k / 4))
        self._completions = 0  # numbers its arrivals, so a late release cannot undo a newer one
        self._holders: list[int] = []  # the cells that may still keep a place for it
        self._is_unsure = False  # whether its latest completion may have been lost

    def run(self, first_superframe: int) -> Program:
        ue = self._ue
        yield ue.until(START)
        yield from self._sleep(first_superframe - ue.superframe)
        while True:
            cell = yield from self._search()
            while cell != NO_CELL:
                cell = yield from self._stay(cell)
                self._meter.forget()
                ue.attach(NO_CELL)
                if cell != NO_CELL and not (yield from self._enter(cell)):
                    ue.record("handover_failures")
                    cell = NO_CELL
                    yield ue.until(START)

    def _search(self) -> Steps[int]:
        """From the start of a superframe, try the cells, best first, until one takes it."""
        ue, options, tried = self._ue, self._options, list[int]()
        while True:
            snr_db = self._meter.snr_db()
            snr_db[tried] = -np.inf
            if snr_db[cell := int(snr_db.argmax())] >= options.weakest_snr_db:
                yield ue.until(COMMAND)
                if (yield from self._enter(cell)):
                    return cell
                tried.append(cell)
                yield ue.until(START)
            elif tried:
                tried.clear()
                yield from self._sleep(self._superframes_in(options.report_interval_ms))
            else:
                self._meter.watch(Found(options.weakest_snr_db))
                while not self._meter.fired(Found):
                    yield ue.until_news()

    def _sleep(self, superframes: int) -> Steps[None]:
        until = self._ue.superframe + superframes
        while self._ue.superframe < until:
            yield self._ue.until_news(until)

    def _enter(self, cell: int) -> Steps[bool]:
        """From the end of COMMAND, access the cell until it answers or T304 runs out."""
        ue = self._ue
        self._deadline = ue.superframe + self._superframes_in(self._options.t304_ms)
        while ue.is_on:
            ue.send(cell, m.RANDOM_ACCESS)
            yield ue.until(RESPONSE)
            for response in ue.collect(m.ACCESS_RESPONSE):
                if response.accepted:
                    self._holders = [other for other in self._holders if other != cell]
                    self._completions += 1
                    self._complete(cell)
                    ue.attach(cell, lasting=True)
                return response.accepted
            if ue.superframe + 1 >= self._deadline:
                break
            yield ue.until(COMMAND)
        return False

    def _complete(self, cell: int) -> None:
        self._ue.send(cell, m.HANDOVER_COMPLETE, self._completions, self._holders)
        self._is_unsure = False

    def _stay(self, cell: int) -> Steps[int]:
        """Stay in the cell. Returns the cell that the UE is handed over to, or NO_CELL."""
        target = yield from self._wait_for_a_command(cell)
        self._holders = [*self._holders, cell] if self._is_unsure else [cell]
        return target

    def _wait_for_a_command(self, cell: int) -> Steps[int]:
        ue, meter, options = self._ue, self._meter, self._options
        event_a3 = Better(cell, options.hysteresis_db, options.time_to_trigger_ms)
        meter.watch(event_a3)
        meter.watch(Weak(cell, options.weakest_snr_db, options.t310_ms))
        watch_again_at = None
        while True:
            phase = yield ue.until_news(watch_again_at)
            for command in ue.collect(m.HANDOVER_COMMAND):
                return command.sbs
            if phase != START:
                continue
            self._is_unsure = bool(ue.unconfirmed(m.HANDOVER_COMPLETE))
            if not ue.is_on:
                return NO_CELL
            if meter.fired(Weak):
                ue.record("link_failures")
                return NO_CELL
            if self._is_unsure and ue.superframe >= self._deadline:
                ue.record("handover_failures")
                return NO_CELL
            if self._is_unsure:  # a cell that does not know it has come would ignore a report
                yield ue.until(RESPONSE)
                self._complete(cell)
                meter.watch(event_a3)
            elif better := meter.fired(Better):
                cells = [cell, *better][: m.NR_REPORTED_CELLS]
                ue.send(cell, m.A3_REPORT, cells, meter.snr_db()[cells].tolist())
                pause_ms = options.report_interval_ms - options.time_to_trigger_ms
                watch_again_at = ue.superframe + self._superframes_in(pause_ms) - 1
            if watch_again_at is not None and ue.superframe >= watch_again_at:
                meter.watch(event_a3)
                watch_again_at = None
