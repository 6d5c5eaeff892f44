"""The SimPy process that runs one program of a node."""

from collections.abc import Generator
from typing import Any

import simpy

from iabsim.errors import UsageError


class ProgramProcess(simpy.Process):
    """It wakes in a third of the steps that SimPy's own takes, since here no event fails and no
    process is interrupted. An error in the program ends the run at once."""

    def __init__(self, env: simpy.Environment, program: Generator[simpy.Event, Any, None]) -> None:
        send = program.send

        def resume(event: Any) -> None:
            try:
                event = send(event._value)
            except StopIteration:
                self.succeed()
                return
            try:
                event.callbacks.append(resume)
            except AttributeError:
                self._require_an_event(event)
                resume(event)  # it has happened already

        self._resume = resume  # type: ignore[method-assign]
        super().__init__(env, program)

    def _require_an_event(self, yielded: Any) -> None:
        if not isinstance(yielded, simpy.Event):
            is_part = isinstance(yielded, Generator)
            fix = "Write `yield from`" if is_part else "Write `yield node.until(phase)`"
            raise UsageError(
                f"The program `{self.name}` yielded {yielded!r:.60}, which it cannot wait for. "
                f"{fix} there."
            ) from None
