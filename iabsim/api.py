"""The Python interface. `import iabsim` offers everything here."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from iabsim.errors import UsageError as UsageError
from iabsim.experiment import loading
from iabsim.experiment import run as running
from iabsim.experiment.folder import Run as Run
from iabsim.experiment.loading import Loaded as Loaded
from iabsim.experiment.monitor import LogLevel, Monitor, Progress
from iabsim.experiment.sweep_folder import Sweep as Sweep

if TYPE_CHECKING:
    from iabsim.report.coverage import Coverage

Source = str | Path | Mapping[str, Any] | Loaded
Overrides = Mapping[str, Any] | None


def load(scenario: Source, overrides: Overrides = None) -> Loaded:
    """Read and check a scenario without running it, and return it as a `Loaded`.

    - `scenario`: the path of a TOML file, the name of a bundled scenario such as "tiny", the keys
      themselves as nested dictionaries, or a `Loaded`.
    - `overrides`: keys to change, by their dotted names, as in `{"control.loss": 0.1}`.
    """
    if not isinstance(scenario, Loaded):
        return loading.load(scenario, overrides or {})
    if not overrides:
        return scenario
    return scenario.changed(overrides)


def run(
    scenario: Source,
    overrides: Overrides = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    progress: Progress | None = None,
    log_level: LogLevel = "warning",
    on_remark: Callable[[str], None] | None = None,
) -> Run:
    """Train and evaluate a scenario's schemes, and return the finished `Run`.

    - `scenario`, `overrides`: as for `load`.
    - `out`: a new or empty folder for the results. By default it is a new one under `runs/`.
    - `resume`: continue an interrupted run of this scenario where it stopped.
    - `progress`: a function that is told how far the work has come.
    - `log_level`: "info" prints a line for each episode, and "debug" every control message too.
    - `on_remark`: a function that is given the text of each remark, such as that a key has no
      effect. Remarks are not printed otherwise.
    """
    monitor = Monitor(progress, log_level, on_remark)
    return running.run(load(scenario, overrides), _path(out), resume, monitor)


def evaluate(
    trained: Run | str | Path,
    overrides: Overrides = None,
    *,
    out: str | Path | None = None,
    progress: Progress | None = None,
    log_level: LogLevel = "warning",
    on_remark: Callable[[str], None] | None = None,
) -> Run:
    """Evaluate a finished run's schemes again under changed conditions, and return a new `Run`.

    Nothing is trained: the agents are those of the first run.

    - `trained`: the finished run, or the path of its folder.
    - `overrides`: keys to change, by their dotted names, as in `{"control.loss": 0.1}`. Of
      `[training]`, only `device` and `threads` can change.
    - `out`, `progress`, `log_level`, `on_remark`: as for `run`.
    """
    source = trained if isinstance(trained, Run) else Run(trained)
    monitor = Monitor(progress, log_level, on_remark)
    return running.evaluate(source, overrides or {}, _path(out), monitor)


def sweep(
    scenario: Source,
    vary: Mapping[str, Iterable[Any]] | None = None,
    overrides: Overrides = None,
    *,
    zipped: bool = False,
    seeds: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    progress: Progress | None = None,
    on_remark: Callable[[str], None] | None = None,
) -> Sweep:
    """Run a scenario for several values of its keys and several seeds, and return the `Sweep`.

    - `scenario`, `overrides`: as for `load`.
    - `vary`: the values to try for each dotted key, as in `{"control.loss": [0, 0.1]}`. Each
      combination of values is called a point.
    - `zipped`: instead of every combination, the first values of all keys make one point, the
      second values the next, and so on.
    - `seeds`: how many seeds each point is run with, counting up from the scenario's seed.
    - `jobs`: how many runs to do at once on this machine. By default, as many as its cores and
      memory allow.
    - `scheduler`: the address of a Dask scheduler, to do the runs on its cluster instead.
    - `out`, `resume`, `progress`, `on_remark`: as for `run`.

    A run that fails raises no error, and is listed in the result's `failures`. A point whose
    signaling does not fit in a superframe is listed in `unfit`.
    """
    from iabsim.experiment import sweep as sweeping  # imports joblib
    from iabsim.experiment.grid import Grid

    base = load(scenario, overrides)
    watchers = (progress or _ignore, on_remark or _ignore)
    with TemporaryDirectory(prefix="iabsim-", ignore_cleanup_errors=True) as scratch:
        grid = Grid(base, overrides or {}, vary or {}, zipped, seeds, Path(scratch).resolve())
        return sweeping.sweep(grid, _path(out), resume, jobs, scheduler, *watchers)


def coverage(
    scenario: Source,
    overrides: Overrides = None,
    *,
    step_m: float = 5.0,
    out: str | Path | None = None,
) -> Coverage:
    """Map the signal of the best cell at every outdoor point, and return the `Coverage`.

    - `scenario`, `overrides`: as for `load`.
    - `step_m`: the distance between the map's points.
    - `out`: a new or empty folder for the map. By default it is a new one under `runs/`.
    """
    from iabsim.report.coverage import write_coverage  # imports matplotlib

    return write_coverage(load(scenario, overrides), step_m, _path(out))


def write_report(folder: Run | Sweep | str | Path, *, reference: str | None = None) -> Path:
    """Write the HTML page, figures and LaTeX tables of a run or a sweep; return the page's path.

    - `folder`: the run or the sweep, or the path of its folder. The report goes into that folder.
    - `reference`: the name of the scheme that the report's ratios are relative to.
    """
    from iabsim.report import page  # imports matplotlib

    path = folder.path if isinstance(folder, Run | Sweep) else Path(folder)
    return page.write_report(path, reference)


def _ignore(*_: object) -> None:
    pass


def _path(given: str | Path | None) -> Path | None:
    return None if given is None else Path(given)
