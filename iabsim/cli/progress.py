"""Progress on standard error: bars on a terminal, and a line now and then elsewhere."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from rich import progress as bars
from rich.console import Console

from iabsim.experiment.advice import command_line
from iabsim.experiment.monitor import Progress
from iabsim.experiment.run import Interrupted
from iabsim.experiment.sweep_folder import SweepHalted
from iabsim.trace.text import printable

PLAIN_LINE_EVERY_S = 10
INTERRUPTED_STATUS = 130


@contextmanager
def progress_display(shown: bool, command: Sequence[str] = ()) -> Iterator[Progress | None]:
    """Show progress, and on Ctrl-C print the command that resumes the work.

    For a sweep, `command` is the command line that began it.
    """
    try:
        if shown and sys.stderr.isatty():
            with _bars() as update:
                yield update
        else:
            yield _lines(announces=bool(command)) if shown else None
    except Interrupted as stop:
        again = _resuming(command, stop.folder) if command else stop
        print(f"Stopped. Resume with:\n  {again}", file=sys.stderr)
        sys.exit(INTERRUPTED_STATUS)
    except SweepHalted as stop:
        raise SweepHalted(stop.cause, stop.folder, _resuming(command, stop.folder)) from None


def _resuming(command: Sequence[str], folder: Path) -> str:
    options_end = command.index("--") if "--" in command else len(command)
    kept = [
        word
        for before, word in pairwise(["", *command[:options_end]])
        if before != "--out" and word.partition("=")[0] not in ("--out", "--resume")
    ]
    return command_line(*kept, "--out", folder, "--resume", *command[options_end:])


@contextmanager
def _bars() -> Iterator[Progress]:
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=None),
        bars.MofNCompleteColumn(),
        bars.TextColumn("{task.fields[remark]}", markup=False),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
    )
    tasks: dict[str, bars.TaskID] = {}

    def update(task: str, done: int, total: int, remark: str) -> None:
        if task not in tasks:
            tasks[task] = display.add_task(task, total=total, completed=done, remark=remark)
        display.update(tasks[task], completed=done, remark=remark)

    with display:
        yield update


def _lines(announces: bool) -> Progress:
    """With `announces`, each task also gets a line as it begins."""
    began: dict[str, tuple[float, int]] = {}
    printed_s = time.monotonic()

    def update(task: str, done: int, total: int, remark: str) -> None:
        nonlocal printed_s
        now_s = time.monotonic()
        if announces and task not in began and done < total:
            print(f"{task}: {done}/{total}", file=sys.stderr)
        began_s, done_then = began.setdefault(task, (now_s, done))
        if done == total or (done > done_then and now_s - printed_s >= PLAIN_LINE_EVERY_S):
            left_s = (now_s - began_s) * (total - done) / max(done - done_then, 1)
            parts = (f"{task}: {done}/{total}", printable(remark), f"{left_s:.0f} s left")
            print(", ".join(filter(None, parts)), file=sys.stderr)
            printed_s = now_s

    return update
