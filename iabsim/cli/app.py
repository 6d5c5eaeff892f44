"""The commands. Each imports what it needs when it runs, so that the quick ones stay quick."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

import typer
from typer import Argument, Option

from iabsim.cli.signaling import overhead, trace
from iabsim.cli.terminal import spell_out_what_cannot_be_shown
from iabsim.errors import UsageError
from iabsim.trace.text import printable

OBJECTS_PER_COLLECTION = 50_000  # at Python's 700, importing torch spends a second on collections

app = typer.Typer(
    help="Emulate learning wireless networks, message by message.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Scenario = Annotated[str, Argument(metavar="SCENARIO", help="A TOML file, or a bundled name.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The folder to write [default: under runs/].")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a scenario key.")
]
Resume = Annotated[bool, Option("--resume", help="Continue where it stopped.")]
AsJson = Annotated[bool, Option("--json", help="Print summary.json in place of the table.")]
Report = Annotated[bool, Option(help="Write report.html and the figures.")]
LogLevel = Annotated[
    Literal["warning", "info", "debug"],
    Option(help="info logs each episode; debug prints the signaling live, in simulated time."),
]


@app.command()
def run(
    scenario: Scenario,
    out: Out = None,
    seed: Annotated[int | None, Option(metavar="N", help="Override the scenario's seed.")] = None,
    settings: Settings = None,
    resume: Resume = False,
    as_json: AsJson = False,
    report: Report = True,
    log_level: LogLevel = "warning",
) -> None:
    """Train what learns, evaluate every scheme on the same draws, and write a run folder."""
    from iabsim import api
    from iabsim.cli.progress import progress_display
    from iabsim.cli.results import close_run, print_remark

    loaded = api.load(scenario, _overrides(settings) | ({} if seed is None else {"seed": seed}))
    with progress_display(log_level == "warning") as progress:
        done = api.run(
            loaded,
            out=out,
            resume=resume,
            progress=progress,
            log_level=log_level,
            on_remark=print_remark,
        )
    close_run(done, as_json, report)


@app.command()
def evaluate(
    run: Annotated[Path, Argument(metavar="RUN", help="A finished run folder.")],
    out: Out = None,
    settings: Settings = None,
    as_json: AsJson = False,
    report: Report = True,
    log_level: LogLevel = "warning",
) -> None:
    """Run trained agents again under changed conditions, into a new run folder."""
    from iabsim import api
    from iabsim.cli.progress import progress_display
    from iabsim.cli.results import close_run, print_remark

    with progress_display(log_level == "warning") as progress:
        done = api.evaluate(
            run,
            _overrides(settings),
            out=out,
            progress=progress,
            log_level=log_level,
            on_remark=print_remark,
        )
    close_run(done, as_json, report)


@app.command()
def sweep(
    scenario: Scenario,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="A scenario key, and its values.")
    ] = None,
    zipped: Annotated[
        bool, Option("--zip", help="Pair the keys' values, instead of crossing them.")
    ] = False,
    seeds: Annotated[
        int, Option(metavar="N", help="Run the scenario's seed and the N-1 after it.")
    ] = 1,
    settings: Settings = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Local processes [default: as many as fit].")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the cluster of this Dask scheduler.")
    ] = None,
    out: Out = None,
    resume: Resume = False,
) -> None:
    """Run a grid of scenarios over several seeds, and gather the figures in results.csv."""
    from iabsim import api
    from iabsim.cli.progress import progress_display
    from iabsim.cli.results import print_remark
    from iabsim.cli.sweeps import close_sweep, parse_varied

    with progress_display(True, ["iabsim", *sys.argv[1:]]) as progress:
        done = api.sweep(
            scenario,
            parse_varied(vary or []),
            _overrides(settings),
            zipped=zipped,
            seeds=seeds,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            resume=resume,
            progress=progress,
            on_remark=print_remark,
        )
    close_sweep(done)


app.command()(trace)
app.command()(overhead)


@app.command()
def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run or a sweep.")],
    animate: Annotated[
        str | None, Option(metavar="SCHEME", help="Also save this scheme's associations as a GIF.")
    ] = None,
    reference: Annotated[
        str | None, Option(metavar="SCHEME", help="The scheme that ratios refer to.")
    ] = None,
) -> None:
    """Write one offline HTML page, and its figures, for a run or a sweep."""
    from iabsim.report.page import write_report

    if animate:
        from iabsim.report.movie import write_animation

        print(write_animation(folder, animate))
    print(write_report(folder, reference))


@app.command()
def coverage(
    scenario: Scenario,
    step_m: Annotated[float, Option(metavar="METRES", help="The spacing of the points.")] = 5.0,
    settings: Settings = None,
    out: Out = None,
) -> None:
    """Map the best cell's signal over the outdoors, and find the SBSs with no clear backhaul."""
    from iabsim import api
    from iabsim.cli.results import print_remark

    loaded = api.load(scenario, _overrides(settings))
    for remark in loaded.remarks:
        print_remark(remark)
    done = api.coverage(loaded, step_m=step_m, out=out)
    print(*done.findings, sep="\n", flush=True)
    print(f"\nMap: {done.path / 'coverage.png'}\nResults: {done.path}", file=sys.stderr)


@app.command()
def check(scenario: Scenario, settings: Settings = None) -> None:
    """Validate a scenario; print its defaults, its timeline, and the memory and disk it needs."""
    from iabsim.cli.check import print_plan
    from iabsim.experiment.loading import load
    from iabsim.experiment.plan import Plan

    plan = Plan(load(scenario, _overrides(settings)))
    print_plan(plan)
    plan.require_this_machine()  # last, as the scenario may be meant for another


@app.command()
def scenarios(name: Annotated[str | None, Argument(metavar="[NAME]")] = None) -> None:
    """List the bundled scenarios, or print one to start from."""
    from iabsim.errors import suggest
    from iabsim.experiment.bundled import bundled_scenarios

    texts = {key: path.read_text(encoding="utf-8") for key, path in bundled_scenarios().items()}
    if name is None:
        for key, text in texts.items():
            print(f"{key:10} {text.splitlines()[0].removeprefix('# ')}")
    elif name in texts:
        print(texts[name], end="")
    else:
        raise UsageError(f"There is no bundled scenario '{name}'. {suggest(name, texts)}")


def _overrides(settings: list[str] | None) -> dict[str, Any]:
    from iabsim.experiment.loading import parse_overrides

    return parse_overrides(settings or ())


@contextmanager
def exit_on_mistakes() -> Iterator[None]:
    """What the user can put right ends with one message, and no traceback."""
    spell_out_what_cannot_be_shown()
    try:
        try:
            yield
        except SystemExit as stop:  # Typer would make a failure of a reader that has read enough
            if not isinstance(stop.__context__, BrokenPipeError):
                raise
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit would flush
    except UsageError as error:
        _refuse(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _refuse(f"{place}{error.strerror or error}. Check the path, its permissions and its disk.")
    except MemoryError:
        _refuse("Memory ran out. `iabsim check` tells what a scenario needs; make it smaller.")


def _refuse(message: str) -> NoReturn:
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(2)


def main() -> None:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # or the exit would search every object for garbage
    with exit_on_mistakes():
        app(prog_name="iabsim")
