"""Observes one stage of one scheme, and keeps its overhead, trace and per-superframe figures."""

import csv
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import repeat
from pathlib import Path
from typing import IO, Any

from iabsim.experiment.files import write_bytes
from iabsim.experiment.folder import stage_path
from iabsim.experiment.monitor import Monitor
from iabsim.kernel.log import SuperframeLog
from iabsim.kernel.settings import NS_PER_MS
from iabsim.kernel.timetable import Timetable
from iabsim.system.footprint import waiting_superframes
from iabsim.system.stages import EVALUATION
from iabsim.system.trial import World
from iabsim.trace.overhead import MEASURES
from iabsim.trace.records import Decoder, Selection
from iabsim.trace.tally import Tally
from iabsim.trace.writer import TraceWriter, header_of, record_of

Figures = Mapping[str, float | None]
Column = Sequence[Any]

FLUSH_TRANSMISSIONS = 30_000


class Recorder(ExitStack):
    """Appends to the stage's files. Use it as a context manager, and `finish` it on success."""

    def __init__(
        self,
        run: Path,
        scheme: str,
        stage: str,
        timetable: Timetable,
        traced: bool,
        monitor: Monitor,
    ) -> None:
        super().__init__()
        self.tally = Tally(timetable)
        self.first_superframe = 0  # the number that an episode's superframe 0 gets
        self.is_tracing = traced
        self._scheme, self._stage, self._monitor = scheme, stage, monitor
        self._timetable = timetable
        self._flush_superframes = waiting_superframes(len(timetable.roster.names))
        self._report_path = stage_path(run, scheme, stage, "overhead.json")
        self._report_path.parent.mkdir(parents=True, exist_ok=True)
        self._files: list[IO[Any]] = []
        self._overhead_csv = self._table(self._report_path.with_suffix(".csv"))
        with self._report_path.with_suffix(".csv").open(encoding="utf-8") as begun:
            # A table that an earlier version began keeps its columns.
            self._measures = begun.readline().count(",") or len(MEASURES)
        if stage == EVALUATION:
            self._figures_csv = self._table(self._report_path.with_name("superframes.csv"))
        self._figures: list[Figures] = []
        self._sums: dict[str, float] = {}

        header = header_of(timetable, scheme, stage)
        self._live = Decoder(header, Selection()) if monitor.level == "debug" else None
        self._trace = None
        if traced:
            self._trace = TraceWriter(stage_path(run, scheme, stage, "trace.msgpack"), header)
            self._files += map(self.enter_context, self._trace.files)

    def _table(self, path: Path) -> Any:
        self._files.append(self.enter_context(path.open("a", encoding="utf-8", newline="")))
        return csv.writer(self._files[-1], lineterminator="\n")

    def observe(self, superframe: int, log: SuperframeLog, figures: Figures, world: World) -> None:
        if self.is_tracing or self._live:
            notes = world.notes() if superframe >= 0 else []
            number = self.first_superframe + superframe
            record = record_of(number, self.tally.transmissions, log, notes)
            if superframe >= 0 and (delays := world.delays()):
                record["delays"] = delays
            if self._trace and self.is_tracing:
                self._trace.write(record, self._timetable.layout(superframe))
            if self._live:
                self._monitor.show_signaling(self._scheme, self._stage, self._live.decode(record))
        self.tally.add(log)
        self._figures.append(figures)
        is_full = self.tally.pending_transmissions >= FLUSH_TRANSMISSIONS
        if is_full or len(self._figures) >= self._flush_superframes:
            self.flush()

    def flush(self) -> None:
        if not self._figures:
            return
        first, totals = self.tally.superframes, self.tally.flush()
        if not first:
            self._overhead_csv.writerow(["superframe", *MEASURES])
        numbers, measures = range(first, self.tally.superframes), list(zip(*totals, strict=True))
        self._overhead_csv.writerows(zip(numbers, *measures[: self._measures], strict=True))
        if self._stage == EVALUATION:
            values = zip(*(figures.values() for figures in self._figures), strict=True)
            columns = dict(zip(self._figures[0], values, strict=True))
            self._write_figures(numbers, columns | self._control_columns(numbers, measures))
        self._figures.clear()

    def _control_columns(self, superframes: range, measures: Sequence[Column]) -> dict[str, Column]:
        measured = dict(zip(MEASURES, measures, strict=True))
        superframe_ms = self._timetable.settings.superframe_ns / NS_PER_MS
        return {
            "control_messages": measured["messages"],
            "control_bytes": measured["bytes"],
            "control_airtime_fraction": [ms / superframe_ms for ms in measured["airtime_ms"]],
            "lost_messages": measured["lost"],
            "late_messages": measured["late"],
            "collided_messages": measured["collided"],
            "setup_ms": [self._timetable.layout(n).setup_ns / NS_PER_MS for n in superframes],
        }

    def _write_figures(self, superframes: range, columns: dict[str, Column]) -> None:
        if not superframes.start:
            self._figures_csv.writerow(["scheme", "superframe", *columns])
            self._sums = dict.fromkeys(columns, 0.0)
        self._figures_csv.writerows(zip(repeat(self._scheme), superframes, *columns.values()))
        for name, column in columns.items():
            self._sums[name] = sum(filter(None, column), self._sums[name])

    def means(self) -> dict[str, float]:
        """Each figure's mean over the superframes of an evaluation."""
        means = {name: total / self.tally.superframes for name, total in self._sums.items()}
        usual_ns, opening_ns = self._timetable.usual.setup_ns, self._timetable.opening.setup_ns
        setup_ns = usual_ns + (opening_ns - usual_ns) / self.tally.superframes  # with no rounding
        return means | {"setup_ms": setup_ns / NS_PER_MS}

    def sync(self) -> dict[str, int]:
        """Put everything on the disk; return each file's size, for a resumed run to cut back to."""
        self.flush()
        for file in self._files:
            file.flush()
            os.fsync(file.fileno())
        return {Path(file.name).name: os.fstat(file.fileno()).st_size for file in self._files}

    def finish(self) -> dict[str, Any]:
        """Close the stage; return the statistics of its whole overhead."""
        if self._trace:
            self._trace.finish()
        self.sync()
        report = self.tally.report()
        write_bytes(self._report_path, json.dumps(report).encode())  # indenting it is slow
        return report["total"]["all"]
