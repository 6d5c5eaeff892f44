"""A whole run: train what learns, evaluate every scheme, and write the folder."""

import platform
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

from iabsim.errors import UsageError
from iabsim.experiment import stages
from iabsim.experiment.checkpoint import load_checkpoint
from iabsim.experiment.destination import choose_folder, holding
from iabsim.experiment.files import read_json, replacing, write_bytes, write_json
from iabsim.experiment.folder import (
    FORMAT,
    SCENARIO_FILE,
    SUMMARY_FILE,
    Run,
    checkpoint_path,
    resume_command,
    scheme_folder,
)
from iabsim.experiment.loading import Loaded, build, flatten
from iabsim.experiment.monitor import Monitor
from iabsim.experiment.plan import Plan
from iabsim.trace.tables import write_table

LIBRARIES = ("iabsim", "numpy", "simpy", "msgpack", "torch", "scipy")
RESULT_FILE = "result.json"  # marks a scheme as done until the summary replaces it
LABEL_FILE = "label.json"  # the name and remarks, which a resumed run could not work out again
ORIGIN_FILE = "trained-with.toml"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run or a sweep. The message says what resumes it."""

    def __init__(self, folder: Path, way_to_resume: str) -> None:
        super().__init__(way_to_resume)
        self.folder = folder


def run(
    loaded: Loaded, out: Path | None, resume: bool, monitor: Monitor, trained: Run | None = None
) -> Run:
    """With `trained`, that run's agents are evaluated, and nothing is trained."""
    plan = Plan(loaded)
    plan.require_this_machine()
    with ExitStack() as stack:
        if trained:
            for scheme, trial in plan.trials.items():
                if trial.learns:
                    load_checkpoint(checkpoint_path(trained.path, scheme), trial.shape())
        folder = out or choose_folder(
            loaded.name, resume, lambda old: not differences(loaded, plan.sources, old)
        )
        way_to_resume = resume_command(folder)
        is_begun = stack.enter_context(holding(folder, SCENARIO_FILE, resume, way_to_resume))
        if is_begun and (unlike := differences(loaded, plan.sources, folder)):
            raise UsageError(
                f"{folder} was begun with another scenario: {'; '.join(unlike[:5])}. "
                f"Give --out a new folder, or resume with: {way_to_resume}"
            )
        if (folder / SUMMARY_FILE).is_file():
            return Run(folder)
        if plan.learns:
            plan = _on_this_hardware(plan, stack, Run(folder) if is_begun else trained)
        if not is_begun:
            write_bytes(folder / SCENARIO_FILE, plan.loaded.toml().encode())
        try:
            _copy_inputs(plan, folder, trained)
            stack.enter_context(monitor.logging_to(folder / "run.log"))
            _carry_out(plan, folder, monitor)
        except KeyboardInterrupt:
            raise Interrupted(folder, way_to_resume) from None
    return Run(folder)


def evaluate(trained: Run, changes: Mapping[str, Any], out: Path | None, monitor: Monitor) -> Run:
    """Changes to `control` and `channel` become the evaluation's, so the scenario stays true."""
    overrides = {}
    for key, value in flatten(changes).items():
        section = key.partition(".")[0]
        if section == "training" and key not in ("training.device", "training.threads"):
            raise UsageError(
                f"{key} would have no effect: evaluate does not train. Use `iabsim run`."
            )
        overrides[f"evaluation.{key}" if section in ("control", "channel") else key] = value
    name, remarks = f"{trained.path.resolve().name}-evaluated", trained.summary["remarks"]
    loaded = build(trained.scenario, overrides, name, trained.path)
    return run(loaded._replace(remarks=remarks + loaded.remarks), out, False, monitor, trained)


def _on_this_hardware(plan: Plan, stack: ExitStack, earlier: Run | None) -> Plan:
    """Take the scenario's threads, and fix the precision: `auto` keeps what it meant `earlier`."""
    from iabsim.learning import hardware  # imports torch

    training = plan.scenario.training
    stack.enter_context(hardware.threads(training.threads))
    if training.dtype != "auto":
        return plan
    dtype = (
        earlier.scenario["training"]["dtype"]
        if earlier
        else hardware.fastest_dtype(training.device)
    )
    training = training.model_copy(update={"dtype": dtype})
    return Plan(
        plan.loaded._replace(scenario=plan.scenario.model_copy(update={"training": training}))
    )


def differences(loaded: Loaded, sources: dict[str, bytes], folder: Path) -> list[str]:
    """What keeps this scenario, with the user's schemes, from resuming the run in `folder`."""
    if not (folder / SCENARIO_FILE).is_file():
        return ["it is no run"]
    now, then = flatten(loaded.resolved_keys()), flatten(Run(folder).scenario)
    if now["training.dtype"] == "auto":
        now["training.dtype"] = then.get("training.dtype")
    keys = [key for key in now | then if now.get(key) != then.get(key)]
    changed_code = [
        f"{name} has changed"
        for name, source in sources.items()
        if (folder / name).is_file() and (folder / name).read_bytes() != source
    ]
    return [
        f"{key} was {then.get(key)!s:.40}, not {now.get(key)!s:.40}" for key in keys
    ] + changed_code


def _copy_inputs(plan: Plan, folder: Path, trained: Run | None) -> None:
    """The folder keeps the user's schemes and the trained agents, so that it stands alone."""
    for name, source in plan.sources.items():
        write_bytes(folder / name, source)
    if not (folder / LABEL_FILE).exists():
        write_json(folder / LABEL_FILE, {"name": plan.loaded.name, "remarks": plan.loaded.remarks})
    if trained:
        origin = trained.path / ORIGIN_FILE
        write_bytes(
            folder / ORIGIN_FILE,
            (origin if origin.exists() else trained.path / SCENARIO_FILE).read_bytes(),
        )
        for scheme, trial in plan.trials.items():
            if trial.learns:
                write_bytes(
                    checkpoint_path(folder, scheme),
                    checkpoint_path(trained.path, scheme).read_bytes(),
                )


def _carry_out(plan: Plan, folder: Path, monitor: Monitor) -> None:
    monitor.log("started", scenario=plan.loaded.name, seed=plan.scenario.seed)
    figures = {}
    for scheme, trial in plan.trials.items():
        result = scheme_folder(folder, scheme) / RESULT_FILE
        if not result.exists():
            if trial.learns:
                stages.train(plan, scheme, folder, monitor)
            write_json(result, stages.evaluate(plan, scheme, folder, monitor))
        figures[scheme] = read_json(result)

    scheme_folders = [scheme_folder(folder, scheme) for scheme in plan.trials]
    parts = [path for own in scheme_folders for path in own.glob("*.csv") if "-" not in path.name]
    for name in {path.name for path in parts}:
        _join_tables([path for path in parts if path.name == name], folder / name)
    write_table(folder / "nodes.csv", plan.system.nodes())
    summary = {
        "format": FORMAT,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "system": plan.scenario.system,
        **read_json(folder / LABEL_FILE),
        "seed": plan.scenario.seed,
        "derived": plan.system.derived(),
        **plan.legend(),
        **plan.system.yardsticks(),
        "schemes": figures,
    }
    write_json(folder / SUMMARY_FILE, summary)
    for path in (*parts, folder / LABEL_FILE, *(own / RESULT_FILE for own in scheme_folders)):
        path.unlink(missing_ok=True)
    monitor.log("finished")


def _join_tables(parts: list[Path], path: Path) -> None:
    with replacing(path) as joined:
        for position, part in enumerate(parts):
            with part.open("rb") as rows:
                if position:
                    rows.readline()
                shutil.copyfileobj(rows, joined)
