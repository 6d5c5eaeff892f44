"""A run folder: where everything lies in it, and reading it back."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from iabsim.catalog import system_type
from iabsim.errors import UsageError, suggest
from iabsim.experiment.advice import command_line
from iabsim.experiment.files import object_in, read_json, read_toml
from iabsim.tables import Row, damaged, read_table, require_rows
from iabsim.trace.overhead import OverheadReport, overhead_rows, superframe_rows

if TYPE_CHECKING:
    from iabsim.trace.reader import Trace
    from iabsim.trace.records import Superframe, Transmission, Unserved

FORMAT = 1
SCENARIO_FILE, SUMMARY_FILE = "scenario.toml", "summary.json"
LABEL_FILE, LOG_FILE, LOCK_FILE = "label.json", "run.log", ".lock"
ORIGIN_FILE = "trained-with.toml"  # only in a run that evaluates another's agents
PAGE_FILE, FIGURES_FOLDER, SCHEMES_FOLDER = "report.html", "figures", "schemes"
GIS_FILE = "network.geojson"
SHARED_TABLES = ("superframes", "learning", "nodes", "associations")
STAGES = ("evaluation", "training", "setup")
GROUPINGS = ("kind", "node", "link", "superframe")


class StoredMetric(TypedDict):
    """A dictionary that says how to show one figure of the results."""

    key: str  # the figure's name in the summary and the tables
    label: str  # the heading of its column
    format: str  # how its values are printed, as a Python format such as ".1f"
    own: NotRequired[bool]  # whether a scheme declared it in its `metrics`


class Legend(TypedDict):
    """The figures to show: the system's, any of the schemes' own, and the two of control."""

    metrics: list[StoredMetric]  # the figures that the closing table and the report show
    yardstick: NotRequired[StoredMetric]  # which figure is the upper bound, if one is known


class Summary(Legend):
    """A run's summary.json, as the dictionary `Run.summary`. It also holds the upper bound, under
    the key that `yardstick` names."""

    format: int  # the version of the file's format
    versions: dict[str, str]  # the versions of Python, iabsim and its libraries, by name
    system: str  # the scenario's `system`
    name: str  # the scenario's name
    remarks: list[str]  # sentences for the user, such as that a key has no effect
    seed: int  # the scenario's seed
    derived: dict[str, Any]  # the network's size, and the numbers that `auto` stood for
    # by scheme, the values of its options in the evaluation
    options: NotRequired[dict[str, dict[str, Any]]]
    # the paths, within the folder, of the copies of your modules and data
    own_files: NotRequired[list[str] | None]
    tables: NotRequired[dict[str, int]]  # the number of rows in each table
    schemes: dict[str, Row]  # by scheme, its figures


def scheme_folder(run: Path, scheme: str) -> Path:
    return run / SCHEMES_FOLDER / scheme.replace(":", "-")


def checkpoint_path(run: Path, scheme: str) -> Path:
    return scheme_folder(run, scheme) / "checkpoint.npz"


def stage_path(run: Path, scheme: str, stage: str, name: str) -> Path:
    """The path of a stage's file. `name` is trace.msgpack, overhead.json or overhead.csv."""
    return scheme_folder(run, scheme) / f"{stage}-{name}"


def may_be_written_by_a_run(pattern: str, system_tables: Iterable[str]) -> bool:
    """Whether a path or a glob, relative to a run folder, can mean one of iabsim's own files."""
    first = pattern.lower().partition("/")[0]  # macOS and Windows ignore case
    if pattern.endswith(".py") and first in (FIGURES_FOLDER, SCHEMES_FOLDER):
        return False
    if first == SCHEMES_FOLDER and pattern.count("/") == 1 and "." in pattern:
        return False  # iabsim puts only folders there
    names = [FIGURES_FOLDER, SCHEMES_FOLDER, SCENARIO_FILE, SUMMARY_FILE, LABEL_FILE, LOG_FILE]
    names += [LOCK_FILE, ORIGIN_FILE, PAGE_FILE, GIS_FILE]
    names += [f"{table}.csv" for table in (*SHARED_TABLES, *system_tables)]
    return any(fnmatchcase(name, first.removesuffix(".partial")) for name in names)


def was_begun_by_iabsim(folder: Path) -> bool:
    """Whether iabsim began a run in this folder. A scenario.toml alone does not show that, since
    users give their own files that name too."""
    if not (folder / SCENARIO_FILE).is_file():
        return False
    if object_in(folder / LABEL_FILE, "name", "remarks"):
        return True
    if object_in(folder / SUMMARY_FILE, "format", "versions", "schemes"):
        return True
    if (folder / LOG_FILE).is_file():
        with (folder / LOG_FILE).open("rb") as log:
            opening = log.readline(4096)
        return opening.startswith(b'{"scenario": ') and b'"event": "started"' in opening
    # Version 0.1.0 wrote its label only after the scenario and the user's modules.
    others = {path.name for path in folder.iterdir() if path.suffix not in (".py", ".partial")}
    return others - {"__pycache__"} == {LOCK_FILE, SCENARIO_FILE}


def resume_command(run: Path) -> str:
    return command_line("iabsim", "run", run / SCENARIO_FILE, "--out", run, "--resume")


def read_versioned(path: Path) -> Any:
    try:
        content = read_json(path)
    except FileNotFoundError:
        raise damaged(path, "is missing") from None
    except ValueError as error:
        raise damaged(path, f"is cut or damaged ({error})") from None
    if not isinstance(content, dict) or "format" not in content:
        raise damaged(path, "is damaged, or was not written by iabsim")
    if content.get("format") != FORMAT:
        raise UsageError(f"{path} has format {content.get('format')}. Upgrade iabsim to read it.")
    return content


class Run:
    """The results in the run folder at `path`. Tables and traces come as rows for pandas.

    Where a call takes `scheme`, the default is the run's first. `stage` is "evaluation", "training"
    or "setup". Nodes are named as in a trace.
    """

    path: Path  # the run folder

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
        """The folder's scenario.toml, as nested dictionaries."""
        return read_toml(self.path / SCENARIO_FILE)

    @property
    def is_finished(self) -> bool:
        """Whether the run reached its end, and so has a summary."""
        return (self.path / SUMMARY_FILE).is_file()

    @cached_property
    def summary(self) -> Summary:
        """The folder's summary.json, as nested dictionaries."""
        if not was_begun_by_iabsim(self.path):
            raise UsageError(
                f"{self.path} is not a run folder: iabsim did not write its {SCENARIO_FILE}. "
                "Give a folder that `iabsim run` wrote."
            )
        if not self.is_finished:
            raise UsageError(f"{self.path} is unfinished. Finish it with: {self.resume_command}")
        return read_versioned(self.path / SUMMARY_FILE)

    @property
    def resume_command(self) -> str:
        """The command line that continues this run if it is unfinished."""
        return resume_command(self.path)

    def results(self) -> list[Row]:
        """Return a row for each scheme, with its name under `scheme`, and its figures."""
        return [{"scheme": name} | figures for name, figures in self.summary["schemes"].items()]

    def yardsticks(self) -> dict[str, float]:
        """Return the upper bound on the main figure, under its key. The dictionary is empty if no
        bound is known."""
        metric = self.summary.get("yardstick")
        return {metric["key"]: cast(Row, self.summary)[metric["key"]]} if metric else {}

    @cached_property
    def _row_counts(self) -> dict[str, int]:
        """The number of rows in each table. Version 0.1.0 did not record these, but they follow
        from the run's size."""
        summary, evaluation = self.summary, self.scenario["evaluation"]
        if "tables" in summary:
            return summary["tables"]
        sizes = system_type(summary["system"]).presentation.first_version_sizes
        assert sizes, "only the systems of version 0.1.0 have such runs"
        schemes = len(summary["schemes"])
        stations, terminals, counts = sizes(self.path, summary["derived"], schemes)
        if learners := sum("training_wall_s" in figures for figures in summary["schemes"].values()):
            counts["learning"] = learners * self.scenario["training"]["episodes"]
        detailed = min(evaluation["superframes"], evaluation["detailed_superframes"])
        return counts | {
            "nodes": 1 + stations + terminals,
            "superframes": schemes * evaluation["superframes"],
            "associations": schemes * detailed * terminals,
        }

    def tables(self) -> list[str]:
        """The names of the folder's CSV tables, which `table` and `rows` take."""
        return sorted(self._row_counts) if self.is_finished else []

    def table(self, name: str) -> list[Row]:
        """Return the rows of the table called `name`, such as "superframes" or "learning"."""
        return list(self.rows(name))

    def rows(self, name: str) -> Iterator[Row]:
        """Yield the rows of the table called `name` one at a time, to save memory."""
        return read_table(self.table_path(name))

    def table_path(self, name: str) -> Path:
        """Return the path of the CSV file of the table called `name`. It raises `UsageError` if the
        file has lost rows.
        """
        if name not in self._row_counts:
            raise UsageError(f"{self.path} has no table '{name}'. {suggest(name, self.tables())}")
        require_rows(path := self.path / f"{name}.csv", self._row_counts[name])
        return path

    def overhead(
        self, scheme: str | None = None, stage: str = "evaluation", by: str = "kind"
    ) -> list[Row]:
        """Return the control overhead per superframe of `scheme` in `stage`. `by` is "kind",
        "node", "link" or "superframe", and each of those gets a row. For the first three, columns
        have names such as `messages_mean`, `bytes_p95` and `airtime_ms_max`, and the last row is
        the total.
        """
        if by not in GROUPINGS:
            raise UsageError(f"Overhead cannot be grouped by '{by}'. {suggest(by, GROUPINGS)}")
        path = self._stage_file(scheme, stage, "overhead.json")
        if not path.is_file() and (reason := self._why_no_overhead(self._scheme(scheme), stage)):
            raise UsageError(
                f"{self.path} has no {stage} overhead for '{self._scheme(scheme)}'. {reason}"
            )
        report: OverheadReport = read_versioned(path)
        if by == "superframe":
            require_rows(path.with_suffix(".csv"), report["superframes"])
            return superframe_rows(read_table(path.with_suffix(".csv")), self._superframe_ms(stage))
        return overhead_rows(report, cast(Any, by), self._superframe_ms(stage))

    def _superframe_ms(self, stage: str) -> float:
        changed = {} if stage == "training" else self.scenario["evaluation"].get("control", {})
        return (self.scenario["control"] | changed)["superframe_ms"]

    def _why_no_overhead(self, scheme: str, stage: str) -> str | None:
        """Why the run has no overhead for this stage, or None if it should have."""
        if not self.is_finished and was_begun_by_iabsim(self.path):
            return f"Finish it: {self.resume_command}"
        figures = self.summary["schemes"][scheme]
        is_trained_here = not (self.path / ORIGIN_FILE).exists()
        if stage == "training" and not (is_trained_here and figures.get("training_control_bytes")):
            return (
                "It does not learn, or was trained in another run, without messages or not at all."
            )
        if stage == "setup" and not figures["setup_control_bytes"]:
            return "It has no one-time set-up."
        return None

    def open_trace(self, scheme: str | None = None, stage: str = "evaluation") -> Trace:
        from iabsim.trace.reader import Trace  # which `iabsim overhead` does without

        path = self._stage_file(scheme, stage, "trace.msgpack")
        if not path.is_file():
            record = self.scenario["trace"]["record"]
            needed = "all" if stage == "training" else "evaluation"
            advice = f"Run with --set trace.record={needed}."
            if record in ("all", needed):
                advice = (
                    f"There is no {path}: the scheme has no such stage, the run has not reached "
                    "it, or the file was removed."
                )
            elif stage != "training" and self.is_finished:
                traced = f"trace.record={needed}"
                again = command_line("iabsim", "evaluate", self.path, "--set", traced)
                advice = f"To repeat its evaluation with a trace, and without training: {again}"
            raise UsageError(
                f"{self.path} has no {stage} trace for '{self._scheme(scheme)}'. {advice}"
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
        """Yield each transmission of `scheme` in `stage`. To narrow them down, give `superframes`
        as a number or a range, `nodes` as a list of their names, or `kinds` as names of messages.
        With `nodes`, you get what those nodes sent or could hear."""
        stored = self._traced(scheme, superframes, nodes, kinds, stage)
        return (line for superframe in stored for line in superframe.transmissions)

    def unserved(
        self,
        scheme: str | None = None,
        superframes: int | range | None = None,
        nodes: Iterable[str] = (),
        stage: str = "evaluation",
    ) -> Iterator[Unserved]:
        """Yield the reason for each node and superframe in which the node carried no data.
        `scheme`, `superframes`, `nodes` and `stage` are as for `trace`.
        """
        stored = self._traced(scheme, superframes, nodes, (), stage)
        return (note for superframe in stored for note in superframe.notes)

    def delays(
        self,
        scheme: str | None = None,
        superframes: int | range | None = None,
        nodes: Iterable[str] = (),
        stage: str = "evaluation",
    ) -> Iterator[Unserved]:
        """Yield where each slow file spent its time, in the order they ended. `scheme`,
        `superframes`, `nodes` and `stage` are as for `trace`.
        """
        stored = self._traced(scheme, superframes, nodes, (), stage)
        return (note for superframe in stored for note in superframe.delays)

    def _traced(
        self,
        scheme: str | None,
        superframes: int | range | None,
        nodes: Iterable[str],
        kinds: Iterable[str],
        stage: str,
    ) -> Iterator[Superframe]:
        span = range(superframes, superframes + 1) if isinstance(superframes, int) else superframes
        nodes, kinds = ([names] if isinstance(names, str) else names for names in (nodes, kinds))
        trace = self.open_trace(scheme, stage)
        if self.is_finished and not trace.is_complete:
            raise damaged(trace.path, "is cut short")
        return trace.superframes(span, nodes, kinds)

    def _scheme(self, scheme: str | None) -> str:
        schemes = self.scenario["schemes"]
        if scheme is not None and scheme not in schemes:
            raise UsageError(f"{self.path} has no scheme '{scheme}'. {suggest(scheme, schemes)}")
        return scheme or schemes[0]

    def _stage_file(self, scheme: str | None, stage: str, name: str) -> Path:
        if stage not in STAGES:
            raise UsageError(f"There is no stage '{stage}'. {suggest(stage, STAGES)}")
        return stage_path(self.path, self._scheme(scheme), stage, name)
