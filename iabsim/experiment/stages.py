"""One scheme's training and its evaluation."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from iabsim.errors import UsageError
from iabsim.experiment.checkpoint import Checkpoint, Facts, load_checkpoint
from iabsim.experiment.files import write_bytes
from iabsim.experiment.folder import checkpoint_path, scheme_folder
from iabsim.experiment.monitor import Monitor, deferred_interrupt
from iabsim.experiment.plan import Plan
from iabsim.experiment.recorder import Figures, Recorder
from iabsim.kernel.log import SuperframeLog
from iabsim.system.stages import EVALUATION, PRELUDE, TRAINING
from iabsim.system.trial import Trial, World
from iabsim.tables import count_rows, table_bytes

PROGRESS_EVERY_SUPERFRAMES = 50


class Result(NamedTuple):
    """What one scheme's evaluation yields."""

    figures: dict[str, Any]
    row_counts: dict[str, int]  # of the tables in its folder


def train(plan: Plan, scheme: str, run: Path, monitor: Monitor) -> None:
    """Train to the last episode, from the folder's checkpoint if it has one."""
    trial, path = plan.new_trial(scheme), checkpoint_path(run, scheme)
    training, tracing = plan.scenario.training, plan.scenario.trace
    facts: Facts = {"shape": trial.shape(), "curve": [], "wall_s": 0.0, "sizes": {}}
    tally = None
    if path.exists():
        facts, state, tally = load_checkpoint(path, trial.shape())
        if facts.get("finished"):
            return
        trial.restore(state)
        del state
        monitor.log("resumed", scheme=scheme, episode=len(facts["curve"]))
    _cut_back(path.parent, TRAINING, facts["sizes"])

    with ExitStack() as stack:
        recorder = None
        if trial.emulates_training and training.episodes:
            timetable, traced = plan.timetables[scheme, TRAINING], tracing.record == "all"
            recorder = stack.enter_context(
                Recorder(run, scheme, TRAINING, timetable, traced, monitor)
            )
            if tally:
                recorder.tally.restore(tally)
        interrupt = stack.enter_context(deferred_interrupt())
        headline, saved_at_s = plan.system.metrics[0], time.perf_counter()
        for episode in range(len(facts["curve"]), training.episodes):
            started_s = time.perf_counter()
            if recorder:
                recorder.first_superframe = episode * training.superframes_per_episode
                recorder.is_tracing = traced and episode % tracing.every_episodes == 0
            point = {"episode": episode, "epsilon": training.epsilon(episode)}
            point |= trial.train(episode, recorder.observe if recorder else None)
            facts["curve"].append(point)
            facts["wall_s"] += time.perf_counter() - started_s
            plan.free_episode(scheme)
            monitor.log("episode", scheme=scheme, **point)
            remark = f"{headline.label}: {point[headline.key]:{headline.format}}"
            monitor.progress(f"Training {scheme}", episode + 1, training.episodes, remark)

            stops = interrupt.is_set()
            if stops or time.perf_counter() - saved_at_s >= training.checkpoint_every_s:
                facts["sizes"] = recorder.sync() if recorder else {}
                Checkpoint(
                    facts, trial.state(True), recorder.tally.state() if recorder else {}
                ).save(path)
                monitor.log("checkpoint", scheme=scheme, episodes=episode + 1)
                saved_at_s = time.perf_counter()
            if stops:
                raise KeyboardInterrupt
        facts["control_bytes"] = recorder.finish()["bytes"]["mean"] if recorder else None
        Checkpoint(facts | {"finished": True}, trial.state(False), {}).save(path)
        if interrupt.is_set():
            raise KeyboardInterrupt


def _cut_back(folder: Path, stage: str, sizes: dict[str, int]) -> None:
    """Drop what a stopped run wrote after its last checkpoint."""
    for name, size in sizes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size < size:
            raise UsageError(
                f"{folder / name} is shorter than the checkpoint says. Delete {folder} to train "
                "this scheme again."
            )
        os.truncate(folder / name, size)
    for path in folder.glob(f"{stage}-*"):
        if path.name not in sizes:
            path.unlink()


def evaluate(plan: Plan, scheme: str, run: Path, monitor: Monitor) -> Result:
    """Evaluate the scheme, and write its tables into its folder."""
    trial, folder = plan.new_trial(scheme), scheme_folder(run, scheme)
    for stage in (PRELUDE, EVALUATION):
        _cut_back(folder, stage, {})
    (folder / "superframes.csv").unlink(missing_ok=True)
    tables: dict[str, Any] = {}
    figures = {}
    if trial.learns:
        facts, state, _ = load_checkpoint(checkpoint_path(run, scheme), trial.shape())
        trial.restore(state)
        tables |= {"learning": facts["curve"]} if facts["curve"] else {}
        figures = {
            "training_wall_s": facts["wall_s"],
            "training_control_bytes": facts["control_bytes"],
        }

    tested, more_tables = _observe_evaluation(plan, scheme, trial, run, monitor)
    tables |= more_tables
    for name, rows in tables.items():
        write_bytes(folder / f"{name}.csv", table_bytes(rows, scheme=scheme))
    monitor.log("evaluated", scheme=scheme, **tested)
    counts = {name: count_rows(folder / f"{name}.csv") for name in ("superframes", *tables)}
    return Result(tested | figures, counts)


def _observe_evaluation(
    plan: Plan, scheme: str, trial: Trial, run: Path, monitor: Monitor
) -> tuple[dict[str, Any], dict[str, Any]]:
    superframes, headline = plan.scenario.evaluation.superframes, plan.system.metrics[0]
    recording = (plan.timetables[scheme, EVALUATION], plan.scenario.trace.record != "off", monitor)
    task, started_s = f"Evaluating {scheme}", time.perf_counter()
    with ExitStack() as stack:
        recorder = stack.enter_context(Recorder(run, scheme, EVALUATION, *recording))
        if trial.prelude_superframes:
            prelude = stack.enter_context(Recorder(run, scheme, PRELUDE, *recording))
            prelude.first_superframe = trial.prelude_superframes

        def observe(superframe: int, log: SuperframeLog, figures: Figures, world: World) -> None:
            (recorder if superframe >= 0 else prelude).observe(superframe, log, figures, world)
            if superframe % PROGRESS_EVERY_SUPERFRAMES == 0:
                remark = f"{headline.label}: {figures[headline.key]:{headline.format}}"
                monitor.progress(task, max(superframe, 0), superframes, remark)

        evaluated = trial.evaluate(observe)
        recorder.finish()
        figures = recorder.means() | evaluated.figures
        figures["setup_control_bytes"] = (
            prelude.finish()["bytes"]["total"] if trial.prelude_superframes else 0
        )
    remark = f"{headline.label}: {figures[headline.key]:{headline.format}}"
    monitor.progress(task, superframes, superframes, remark)
    return figures | {"evaluation_wall_s": time.perf_counter() - started_s}, evaluated.tables
