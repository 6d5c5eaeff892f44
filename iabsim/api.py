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
    """Read and check a scenario, without running it.

    `scenario` is a TOML file, a bundled name, nested dictionaries, or a `Loaded`. `overrides` is a
    dictionary with dotted keys, as `--set` takes them: `{"control.loss": 0.1}`.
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
    """Train and evaluate a scenario's schemes, into `out` or a new folder under `runs/`.

    `scenario` and `overrides` are as for `load`. With `resume`, the run in `out` continues where it
    stopped. `on_remark` is called with each remark, such as that a key has no effect.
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
    """Test a finished run's agents again under changed conditions, into a new run folder."""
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
    """Run every combination of the values in `vary`, each with `seeds` seeds.

    `vary` gives each dotted key a list of values. With `zipped`, the first values of all keys make
    one point, the second values the next, and so on. `jobs` is the number of local processes, and
    `scheduler` the address of a Dask cluster to use instead.

    A run that fails raises nothing: it is listed in the result's `failures`, and a point whose
    signaling does not fit in `unfit`. `on_remark` is given each remark before the runs begin.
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
) -> "Coverage":
    """Map the best cell's signal over the outdoors, into `out` or a new folder under `runs/`."""
    from iabsim.report.coverage import write_coverage  # imports matplotlib

    return write_coverage(load(scenario, overrides), step_m, _path(out))


def write_report(folder: Run | Sweep | str | Path, *, reference: str | None = None) -> Path:
    """Write the HTML page, figures and LaTeX tables of a run or a sweep; return the page's path.

    `reference` names the scheme that ratios refer to.
    """
    from iabsim.report import page  # imports matplotlib

    path = folder.path if isinstance(folder, Run | Sweep) else Path(folder)
    return page.write_report(path, reference)


def _ignore(*_: object) -> None:
    pass


def _path(given: str | Path | None) -> Path | None:
    return None if given is None else Path(given)
