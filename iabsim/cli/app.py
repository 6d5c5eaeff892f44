"""The commands. Each imports what it needs only when it runs, so that quick ones start quickly."""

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

OBJECTS_PER_COLLECTION = 50_000  # Python's 700 makes importing torch a second slower

app = typer.Typer(
    help="Emulate learning wireless networks, message by message.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Scenario = Annotated[
    str,
    Argument(
        metavar="SCENARIO", help="A scenario's TOML file, or a name that `iabsim scenarios` lists."
    ),
]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="The folder for the results [default: a new one under runs/]."),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a scenario key, as in --set control.loss=0.1. Can be repeated.",
    ),
]
Resume = Annotated[
    bool, Option("--resume", help="Continue an interrupted run or sweep where it stopped.")
]
AsJson = Annotated[bool, Option("--json", help="Print summary.json in place of the table.")]
Report = Annotated[bool, Option(help="Write report.html and the figures.")]
LogLevel = Annotated[
    Literal["warning", "info", "debug"],
    Option(
        help="info prints a line for each episode; debug also prints every control message, with "
        "its simulated time."
    ),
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
    """Run a scenario, and write the results to a run folder.

    The schemes that learn are trained first. Then every scheme is evaluated on the same positions
    and the same radio channel.
    """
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
    """Repeat a run's evaluation under changed conditions.

    The run's trained agents are used as they are, and the results go to a new run folder. Change
    the conditions with --set.
    """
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
        list[str] | None,
        Option(
            metavar="KEY=A,B,C",
            help="A scenario key and the values to try, as in --vary control.loss=0,0.1. Can be "
            "repeated.",
        ),
    ] = None,
    zipped: Annotated[
        bool,
        Option(
            "--zip",
            help="Run the first values of all --vary keys together, then the second values, and "
            "so on, instead of every combination.",
        ),
    ] = False,
    seeds: Annotated[
        int,
        Option(
            metavar="N",
            help="Repeat each combination with N seeds, counting up from the scenario's seed.",
        ),
    ] = 1,
    settings: Settings = None,
    jobs: Annotated[
        int | None,
        Option(
            metavar="N",
            help="How many runs to do at once on this machine [default: as many as its cores and "
            "memory allow].",
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on a Dask cluster, whose scheduler has this address."),
    ] = None,
    out: Out = None,
    resume: Resume = False,
) -> None:
    """Repeat a scenario over values of its keys, and over seeds.

    The results of all the runs are gathered in results.csv.
    """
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
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of a run or a sweep.")],
    animate: Annotated[
        str | None,
        Option(
            metavar="SCHEME", help="Also save a GIF of which cell serves each UE under this scheme."
        ),
    ] = None,
    reference: Annotated[
        str | None,
        Option(metavar="SCHEME", help="Show the other schemes' results as ratios to this one's."),
    ] = None,
) -> None:
    """Write the HTML report and the figures of a run or a sweep."""
    from iabsim.report.page import write_report

    if animate:
        from iabsim.report.movie import write_animation

        print(write_animation(folder, animate))
    print(write_report(folder, reference))


@app.command()
def coverage(
    scenario: Scenario,
    step_m: Annotated[
        float, Option(metavar="METRES", help="The distance between the map's points.")
    ] = 5.0,
    settings: Settings = None,
    out: Out = None,
) -> None:
    """Map the signal of the best cell at every outdoor point.

    It also finds the SBSs that have no clear backhaul path.
    """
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
    """Check a scenario without running it.

    It prints every key with its value, the phases of each scheme's superframe, and the memory and
    disk space that a run needs.
    """
    from iabsim.cli.check import print_plan
    from iabsim.experiment.loading import load
    from iabsim.experiment.plan import Plan

    plan = Plan(load(scenario, _overrides(settings)))
    print_plan(plan)
    plan.require_this_machine()  # last, since the scenario may be meant for another machine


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
    """End with one message, and no traceback, on any error that the user can put right."""
    spell_out_what_cannot_be_shown()
    try:
        try:
            yield
        except SystemExit as stop:  # Typer would treat a closed pipe, as in `| head`, as a failure
            if not isinstance(stop.__context__, BrokenPipeError):
                raise
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # else exiting flushes again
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
