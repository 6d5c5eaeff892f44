"""A run folder: where everything lies in it, and reading it back."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from shlex import join
from typing import Any

from iabsim.errors import UsageError, suggest
from iabsim.experiment.files import read_json, read_toml
from iabsim.trace.overhead import overhead_rows
from iabsim.trace.reader import Trace
from iabsim.trace.records import Transmission
from iabsim.trace.tables import Row, read_table

FORMAT = 1
SCENARIO_FILE, SUMMARY_FILE = "scenario.toml", "summary.json"
STAGES = ("evaluation", "training", "setup")
GROUPINGS = ("kind", "node", "link", "superframe")


def scheme_folder(run: Path, scheme: str) -> Path:
    return run / "schemes" / scheme.replace(":", "-")


def checkpoint_path(run: Path, scheme: str) -> Path:
    return scheme_folder(run, scheme) / "checkpoint.npz"


def stage_path(run: Path, scheme: str, stage: str, name: str) -> Path:
    """`name` is trace.msgpack, overhead.json or overhead.csv."""
    return scheme_folder(run, scheme) / f"{stage}-{name}"


def resume_command(run: Path) -> str:
    return join(["iabsim", "run", str(run / SCENARIO_FILE), "--out", str(run), "--resume"])


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content = read_json(path)
    except ValueError as error:
        raise UsageError(f"{path} is damaged ({error}). Run again.") from None
    if not isinstance(content, dict):
        raise UsageError(f"{path} is damaged (it holds no JSON object). Run again.")
    if content.get("format") != FORMAT:
        raise UsageError(f"{path} has format {content.get('format')}. Upgrade iabsim to read it.")
    return content


class Run:
    """A run's results. Tables and traces come as records, ready for pandas.DataFrame."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not (self.path / SCENARIO_FILE).is_file():
            raise UsageError(
                f"{self.path} is not a run folder: it has no {SCENARIO_FILE}. "
                "Give a folder that `iabsim run` wrote."
            )

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def scenario(self) -> dict[str, Any]:
        return read_toml(self.path / SCENARIO_FILE)

    @property
    def is_finished(self) -> bool:
        return (self.path / SUMMARY_FILE).is_file()

    @cached_property
    def summary(self) -> dict[str, Any]:
        if not self.is_finished:
            raise UsageError(f"{self.path} is unfinished. Finish it with: {self.resume_command}")
        return read_versioned(self.path / SUMMARY_FILE)

    @property
    def resume_command(self) -> str:
        return resume_command(self.path)

    def results(self) -> list[Row]:
        """A row for each scheme, with its summary figures."""
        return [{"scheme": name} | figures for name, figures in self.summary["schemes"].items()]

    def tables(self) -> list[str]:
        return sorted(path.stem for path in self.path.glob("*.csv"))

    def table(self, name: str) -> list[Row]:
        """One of the folder's CSV tables, such as "superframes" or "learning"."""
        return list(self.rows(name))

    def rows(self, name: str) -> Iterator[Row]:
        """The same, a row at a time."""
        if name not in self.tables():
            raise UsageError(f"{self.path} has no table '{name}'. {suggest(name, self.tables())}")
        return read_table(self.path / f"{name}.csv")

    def overhead(
        self, scheme: str | None = None, stage: str = "evaluation", by: str = "kind"
    ) -> list[Row]:
        """Control overhead per superframe, for each message kind, node, link or superframe."""
        if by not in GROUPINGS:
            raise UsageError(f"Overhead cannot be grouped by '{by}'. {suggest(by, GROUPINGS)}")
        path = self._stage_file(scheme, stage, "overhead.json")
        if not path.is_file():
            absent = {
                "training": "It does not learn, or was trained in another run or without messages.",
                "setup": "It has no one-time set-up.",
            }
            raise UsageError(
                f"{self.path} has no {stage} overhead for '{self._scheme(scheme)}'. "
                + (absent[stage] if self.is_finished else f"Finish it: {self.resume_command}")
            )
        if by == "superframe":
            return list(read_table(path.with_suffix(".csv")))
        return overhead_rows(read_versioned(path), by)

    def open_trace(self, scheme: str | None = None, stage: str = "evaluation") -> Trace:
        path = self._stage_file(scheme, stage, "trace.msgpack")
        if not path.is_file():
            record = self.scenario["trace"]["record"]
            needed = "all" if stage == "training" else "evaluation"
            is_unrecorded = record not in ("all", needed)
            raise UsageError(
                f"{self.path} has no {stage} trace for '{self._scheme(scheme)}'. "
                + (
                    f"Run with --set trace.record={needed}."
                    if is_unrecorded
                    else "The scheme has no such stage, or the run has not reached it."
                )
            )
        return Trace(path)

    def trace(
        self,
        scheme: str | None = None,
        superframes: int | range | None = None,
        nodes: Iterable[str] = (),
        kinds: Iterable[str] = (),
        stage: str = "evaluation",
    ) -> Iterator[Transmission]:
        """The transmissions, optionally only those that some nodes sent or could hear."""
        span = range(superframes, superframes + 1) if isinstance(superframes, int) else superframes
        nodes, kinds = ([names] if isinstance(names, str) else names for names in (nodes, kinds))
        stored = self.open_trace(scheme, stage).superframes(span, nodes, kinds)
        return (line for superframe in stored for line in superframe.transmissions)

    def _scheme(self, scheme: str | None) -> str:
        schemes = self.scenario["schemes"]
        if scheme is not None and scheme not in schemes:
            raise UsageError(f"{self.path} has no scheme '{scheme}'. {suggest(scheme, schemes)}")
        return scheme or schemes[0]

    def _stage_file(self, scheme: str | None, stage: str, name: str) -> Path:
        if stage not in STAGES:
            raise UsageError(f"There is no stage '{stage}'. {suggest(stage, STAGES)}")
        return stage_path(self.path, self._scheme(scheme), stage, name)
