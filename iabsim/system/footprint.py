"""Estimates of the memory that emulating and recording take, in any system.

The sizes are rounded up from the peak resident memory of large runs under 64-bit CPython.
"""

from contextlib import suppress

from iabsim.errors import UsageError
from iabsim.kernel.messages import Load
from iabsim.kernel.timetable import Timetable, Window
from iabsim.system.sections import Scenario
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.system.trial import Trial

NODE_BYTES = 19_000  # its program, and its part of the overhead's report
TALLY_BYTES = 300  # for each node, and each superframe that waits to be counted
MOST_WAITING_SUPERFRAMES = 500
DETAIL_ROW_BYTES = 850
EPISODE_BYTES = 1_200  # its point on the learning curve, with the copies that are written
TRANSMISSION_BYTES = 600
IMPERFECT_TRANSMISSION_BYTES = 1_000  # with the timers for its repeats
RECEPTION_BYTES = 20  # of a broadcast
IMPERFECT_RECEPTION_BYTES = 120
BURST_PAIR_BYTES = 280  # the state of the losses between two nodes
LIST_BYTES_PER_BYTE = 30  # a list once decoded, and the receiver's work on it


def trial_bytes(trial: Trial) -> int:
    team_bytes = sum(team.memory_bytes() for team in trial.teams.values())
    return trial.world_bytes() + team_bytes + _emulation_bytes(trial)


def _emulation_bytes(trial: Trial) -> int:
    """The most that a stage takes for its nodes, their messages, and the records of both."""
    scenario = trial.scenarios[TRAINING]
    training = scenario.training
    lengths = {EVALUATION: scenario.evaluation.superframes}
    if trial.learns and trial.emulates_training:
        lengths[TRAINING] = training.episodes * training.superframes_per_episode
    most_bytes = 0.0
    for stage, superframes in lengths.items():
        with suppress(UsageError):  # whoever goes on to ask for this timetable reports it
            timetable, outages = trial.timetable(stage), trial.scenarios[stage].control.outages
            most_bytes = max(most_bytes, _stage_bytes(timetable, superframes, bool(outages)))
    return int(most_bytes) + trial.learns * EPISODE_BYTES * training.episodes


def detail_bytes(scenario: Scenario, terminals: int) -> int:
    evaluation = scenario.evaluation
    rows = terminals * min(evaluation.superframes, evaluation.detailed_superframes)
    return DETAIL_ROW_BYTES * rows


def _stage_bytes(timetable: Timetable, superframes: int, has_outages: bool) -> float:
    node_bytes = NODE_BYTES + TALLY_BYTES * min(superframes, MOST_WAITING_SUPERFRAMES)
    loads = [load for window in timetable.windows for load in window.phase.loads]
    return (
        len(timetable.roster.names) * node_bytes
        + sum(
            _load_bytes(load, timetable, has_outages) * attempts(load, window, timetable)
            for window in timetable.windows
            for load in window.phase.loads
        )
        + BURST_PAIR_BYTES * _bursting_pairs(loads, timetable, superframes)
    )


def attempts(load: Load, window: Window, timetable: Timetable) -> float:
    """That collisions can cause, for each message of the load: at most one an opportunity."""
    access, contention = timetable.settings.random_access, timetable.contention_in(window.phase)
    if not (access and contention and timetable.contends(load.message)):
        return 1
    opportunities = (window.end_ns - window.start_ns) / access.opportunity_ns
    return 1 + min(sum(contention.retry_chances), opportunities)


def _load_bytes(load: Load, timetable: Timetable, has_outages: bool) -> float:
    settings, message = timetable.settings, load.message
    transmissions = (1 + sum(settings.retry_chances)) * (1 + settings.explicit_acks)
    transmission_bytes, reception_bytes = IMPERFECT_TRANSMISSION_BYTES, IMPERFECT_RECEPTION_BYTES
    if settings.is_perfect and not has_outages:
        transmission_bytes, reception_bytes = TRANSMISSION_BYTES, RECEPTION_BYTES
    each_bytes = transmissions * (transmission_bytes + 3 * load.payload_bytes)
    lists = sum(field.is_list for field in message.fields)
    if message.is_broadcast:
        # Every receiver keeps its own decoded copy. A list seldom has more entries than nodes.
        entries = lists * min(load.payload_bytes, len(timetable.roster.names))
        copy_bytes = reception_bytes + max(10 * entries, load.payload_bytes)
        each_bytes += _receivers(load, timetable) * copy_bytes
    elif lists:
        each_bytes += LIST_BYTES_PER_BYTE * load.payload_bytes
    return _most_messages(load) * each_bytes


def _bursting_pairs(loads: list[Load], timetable: Timetable, superframes: int) -> float:
    """The pairs of nodes that can come to talk, if losses come in bursts."""
    if not (timetable.settings.loss and timetable.settings.burst_ns):
        return 0
    pairs: dict[frozenset[str], float] = {}
    for load in loads:
        message = load.message
        for receiver in message.receivers:
            senders, receivers = (
                len(timetable.roster.members[role]) for role in (message.sender, receiver)
            )
            met = superframes * _most_messages(load) * (receivers if message.is_broadcast else 1)
            roles = frozenset((message.sender, receiver))
            pairs[roles] = min(pairs.get(roles, 0) + met, senders * receivers)
    return sum(pairs.values())


def _most_messages(load: Load) -> float:
    return max(load.messages, load.opening_messages)


def _receivers(load: Load, timetable: Timetable) -> int:
    return sum(len(timetable.roster.members[role]) for role in load.message.receivers)
