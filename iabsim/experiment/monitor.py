"""What a run tells whoever is watching: progress, its log, and the signaling as it happens."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import structlog

from iabsim.trace.records import Superframe

LogLevel = Literal["warning", "info", "debug"]
# Its arguments are the task's name, the work done, the total work, and a remark.
Progress = Callable[[str, int, int, str], None]


class Monitor:
    """It has loggers of its own, so structlog's global settings are neither read nor changed."""

    def __init__(
        self,
        progress: Progress | None = None,
        level: LogLevel = "warning",
        on_remark: Callable[[str], None] | None = None,
    ) -> None:
        self.remark = on_remark or (lambda _: None)
        self.progress: Progress = progress or (lambda *_: None)
        self.level = level
        self._loggers = []
        self._console = _logger(
            sys.stderr,
            structlog.dev.ConsoleRenderer(colors=False, sort_keys=False, pad_event_to=20),
        )
        if level != "warning":
            self._loggers.append(self._console)

    @contextmanager
    def logging_to(self, path: Path) -> Iterator[None]:
        with path.open("a", encoding="utf-8") as file:
            stamp = structlog.processors.TimeStamper(fmt="iso")
            self._loggers.append(_logger(file, stamp, structlog.processors.JSONRenderer()))
            try:
                yield
            finally:
                self._loggers.pop()

    def log(self, event: str, **facts: Any) -> None:
        for logger in self._loggers:
            logger.info(event, **facts)

    def show_signaling(self, scheme: str, stage: str, superframe: Superframe) -> None:
        for line in superframe.transmissions:
            self._console.debug(
                line["kind"],
                timestamp=f"{line['sent_ns'] / 1e6:12.4f} ms",
                scheme=scheme,
                stage=stage,
                superframe=line["superframe"],
                src=line["src"],
                dst=line["dst"],
                outcome=line["outcome"],
                fields=line["fields"],
            )


def _logger(file: Any, *processors: Any) -> Any:
    return structlog.BoundLogger(
        structlog.PrintLogger(file), [structlog.processors.add_log_level, *processors], {}
    )


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that work can stop at a clean point."""
    asked = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield asked
        return

    def note(*_: object) -> None:
        asked.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield asked
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
