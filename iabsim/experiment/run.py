"""A whole run: train what learns, evaluate every scheme, and write the folder."""

import platform
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from importlib.metadata import version
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from iabsim.catalog import system_type
from iabsim.errors import UsageError
from iabsim.experiment import stages
from iabsim.experiment.changes import changed_files, changed_keys
from iabsim.experiment.checkpoint import load_checkpoint
from iabsim.experiment.destination import choose_folder, holding
from iabsim.experiment.files import object_in, read_toml, replacing, write_bytes, write_json
from iabsim.experiment.findings import remarks_on_results
from iabsim.experiment.folder import (
    FORMAT,
    LABEL_FILE,
    LOG_FILE,
    ORIGIN_FILE,
    SCENARIO_FILE,
    SUMMARY_FILE,
    Run,
    Summary,
    checkpoint_path,
    resume_command,
    scheme_folder,
    was_begun_by_iabsim,
)
from iabsim.experiment.inputs import Inputs
from iabsim.experiment.label import VERSION
from iabsim.experiment.loading import Loaded, build
from iabsim.experiment.monitor import Monitor
from iabsim.experiment.overriding import for_evaluation, value_at
from iabsim.experiment.plan import Plan
from iabsim.experiment.software import LIBRARIES
from iabsim.tables import count_rows, join_tables, table_bytes

RESULT_FILE = "result.json"  # marks a scheme as done until the summary replaces it
REMARK_ON_A_KEY = re.compile(r"(\w+\.\w+): ")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run or a sweep. The message says what resumes it."""

    def __init__(self, folder: Path, way_to_resume: str) -> None:
        super().__init__(way_to_resume)
        self.folder = folder


def run(
    loaded: Loaded, out: Path | None, resume: bool, monitor: Monitor, trained: Run | None = None
) -> Run:
    """Do a whole run. With `trained`, evaluate that run's agents, and train nothing."""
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
                "To use what you have now, give --out a new folder. To go on with the folder's own "
                f"copy of the scenario and of your files: {way_to_resume}"
            )
        if (folder / SUMMARY_FILE).is_file():
            for remark in Run(folder).summary["remarks"]:
                monitor.remark(remark)
            return Run(folder)
        if plan.learns:
            plan = _on_this_hardware(plan, stack, Run(folder) if is_begun else trained)
        inputs = Inputs(plan, folder)
        if not is_begun:
            inputs.begin(trained)
        try:
            if is_begun:
                inputs.take_up(trained)
            inputs.fetch_agents()
            for remark in inputs.label.remarks:  # now, and not after hours of training
                monitor.remark(remark)
            stack.enter_context(monitor.logging_to(folder / LOG_FILE))
            _carry_out(plan, folder, inputs, monitor)
        except KeyboardInterrupt:
            raise Interrupted(folder, way_to_resume) from None
    return Run(folder)


def evaluate(trained: Run, changes: Mapping[str, Any], out: Path | None, monitor: Monitor) -> Run:
    name, first_remarks = f"{trained.path.resolve().name}-evaluated", trained.summary["remarks"]
    loaded = build(trained.scenario, for_evaluation(changes), name, trained.path)
    if more := loaded.scenario.keys_to_stay_trainable():
        loaded = build(trained.scenario, for_evaluation(changes) | more, name, trained.path)
    remarks = _remarks_on_files(first_remarks, trained, loaded) + loaded.remarks
    remarks += _remarks_on_topology(trained, loaded)
    return run(loaded._replace(remarks=remarks), out, False, monitor, trained)


def _remarks_on_files(first_remarks: list[str], trained: Run, loaded: Loaded) -> list[str]:
    """The first run's remarks on the scenario's files that still hold. Others are made afresh."""
    now, system, kept = loaded.resolved_keys(), system_type(loaded.scenario.system), []
    for remark in first_remarks:
        key = found[1] if (found := REMARK_ON_A_KEY.match(remark)) else None
        filled = [key, *(hidden for hidden, hiding in system.hidden_by.items() if hiding == key)]
        if key in system.file_keys and all(
            value_at(now, name) == value_at(trained.scenario, name) for name in filled if name
        ):
            kept.append(remark)
    return kept


def _remarks_on_topology(trained: Run, loaded: Loaded) -> list[str]:
    origin = trained.path / ORIGIN_FILE
    keys = read_toml(origin) if origin.exists() else trained.scenario
    return loaded.scenario.remarks_on_topology(build(keys, {}, loaded.name, trained.path).scenario)


def _on_this_hardware(plan: Plan, stack: ExitStack, earlier: Run | None) -> Plan:
    """Apply `training.threads`, and settle `training.dtype`.

    If there is an `earlier` run, `auto` keeps the precision that it had there.
    """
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
    """The differences that keep this scenario and its files from resuming the run in `folder`."""
    if not was_begun_by_iabsim(folder):
        return ["the folder holds no run"]
    return changed_keys(loaded, folder) + changed_files(sources, loaded.folder, folder)


def _carry_out(plan: Plan, folder: Path, inputs: Inputs, monitor: Monitor) -> None:
    monitor.log("started", scenario=plan.loaded.name, seed=plan.scenario.seed)
    figures, row_counts, parts = {}, Counter[str](), []
    for scheme, trial in plan.trials.items():
        own = scheme_folder(folder, scheme)
        result = _stored_result(folder, scheme, trial.learns)
        if not result:
            (own / RESULT_FILE).unlink(missing_ok=True)
            with plan.running(inputs.keep):
                if trial.learns:
                    stages.train(plan, scheme, folder, monitor)
                result = stages.evaluate(plan, scheme, folder, monitor)
            plan.free_episode(scheme)
            write_json(own / RESULT_FILE, {"version": VERSION, **result._asdict()})
        figures[scheme] = result.figures
        row_counts.update(result.row_counts)
        parts += [own / f"{name}.csv" for name in result.row_counts]

    for name in row_counts:
        with replacing(folder / f"{name}.csv") as file:
            text = TextIOWrapper(file, "utf-8", newline="")
            join_tables([path for path in parts if path.stem == name], text)
            text.detach()  # which flushes it, and leaves the file open
    nodes = plan.system.nodes()
    write_bytes(folder / "nodes.csv", table_bytes(nodes))
    for remark in (findings := remarks_on_results(plan, figures, folder)):
        monitor.remark(remark)
    summary: Summary = {
        "format": FORMAT,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "system": plan.scenario.system,
        "name": inputs.label.name,
        "remarks": inputs.label.remarks + findings,
        "seed": plan.scenario.seed,
        "derived": plan.system.derived(),
        "options": plan.options(),
        "own_files": inputs.label.own_files,
        "tables": {"nodes": len(nodes), **row_counts},
        **plan.legend(),
        "schemes": figures,
    }
    write_json(folder / SUMMARY_FILE, {**summary, **plan.system.yardsticks()})
    results = [scheme_folder(folder, scheme) / RESULT_FILE for scheme in plan.trials]
    for path in (*parts, folder / LABEL_FILE, *results):
        path.unlink(missing_ok=True)
    monitor.log("finished")


def _stored_result(folder: Path, scheme: str, learns: bool) -> stages.Result | None:
    """A scheme's stored result, if it is complete and this version of iabsim wrote it.

    So no summary mixes the rules of two versions.
    """
    own = scheme_folder(folder, scheme)
    stored = object_in(own / RESULT_FILE, "version", *stages.Result._fields)
    if stored.pop("version", None) != VERSION:
        return None
    result = stages.Result(**stored)
    tables = {own / f"{name}.csv": rows for name, rows in result.row_counts.items()}
    is_whole = all(path.is_file() and count_rows(path) == rows for path, rows in tables.items())
    return result if is_whole and (not learns or checkpoint_path(folder, scheme).exists()) else None
