"""The SimPy process that runs one program of a node, and the moments that programs wait for."""

from collections.abc import Generator
from typing import Any

import simpy
from simpy.events import PENDING

from iabsim.errors import UsageError


class Moment(simpy.Event):
    """An event that wakes the programs that wait for it in one pass, with no callback for each."""

    __slots__ = ("_ok", "_value", "callbacks", "env", "sleepers")

    def __init__(self, env: simpy.Environment) -> None:
        self.env, self._value = env, PENDING
        self.callbacks = [wake_sleepers]
        self.sleepers: Any = []  # None once it is over, as `callbacks` is


def wake_sleepers(moment: Moment) -> None:
    value, sleepers, moment.sleepers = moment._value, moment.sleepers, None
    for process in sleepers:
        try:
            event = process.program.send(value)
        except StopIteration:
            process.succeed()
            continue
        try:
            event.sleepers.append(process)
        except AttributeError:
            process.wait_for(event)


class ProgramProcess(simpy.Process):
    """It wakes in far fewer steps than SimPy's own, since here no event fails and no process is
    interrupted. An error in the program ends the run at once."""

    __slots__ = ("program",)

    def __init__(self, env: simpy.Environment, program: Generator[simpy.Event, Any]) -> None:
        self.program = program
        super().__init__(env, program)

    def _resume(self, event: simpy.Event) -> None:
        alone = Moment(self.env)
        alone.sleepers, alone._value = [self], event._value
        wake_sleepers(alone)

    def wait_for(self, event: Any) -> None:
        """For anything but a moment that is still to come."""
        if not isinstance(event, simpy.Event):
            is_part = isinstance(event, Generator)
            fix = "Write `yield from`" if is_part else "Write `yield node.until(phase)`"
            raise UsageError(
                f"The program `{self.name}` yielded {event!r:.60}, which it cannot wait for. "
                f"{fix} there."
            ) from None
        if event.processed:
            self._resume(event)
        else:
            event.callbacks.append(self._resume)
