"""Estimates of the memory that emulating and recording take, in any system.

The sizes are those of 64-bit CPython. `tools/memory.py` holds the sums against real runs.
"""

from contextlib import suppress

from iabsim.errors import UsageError
from iabsim.kernel.messages import Load
from iabsim.kernel.timetable import Timetable, Window
from iabsim.system.sections import Scenario
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.system.trial import Trial

NODE_BYTES = 8_000  # its program, its mailboxes, and its part of the overhead's report
TALLY_BYTES = 300  # for each node, and each superframe that waits to be counted
MOST_WAITING_SUPERFRAMES = 500
MOST_TALLY_BYTES = 15_000_000
DETAIL_ROW_BYTES = 750  # a row of associations.csv, as a dictionary and then as text
EPISODE_BYTES = 1_200  # its point on the learning curve, with the copies that are written
TRANSMISSION_BYTES = 300
IMPERFECT_TRANSMISSION_BYTES = 400  # with the timers for its repeats
RECEPTION_BYTES = 9  # of a broadcast, whose receivers all share one decoded message
BURST_PAIR_BYTES = 280  # the state of the losses between two nodes
LIST_BYTES_PER_BYTE = 18  # a list once decoded, and the receiver's work on it


def waiting_superframes(nodes: int) -> int:
    """How many superframes may wait to be counted together. In a large network, fewer do."""
    return max(1, min(MOST_WAITING_SUPERFRAMES, MOST_TALLY_BYTES // (TALLY_BYTES * nodes)))


def episode_bytes(trial: Trial) -> int:
    """The world, the nodes and their messages."""
    return trial.world_bytes() + _emulation_bytes(trial)


def team_bytes(trial: Trial) -> int:
    """The agents, which last from one episode to the next."""
    return sum(team.memory_bytes() for team in trial.teams.values())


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
    nodes = len(timetable.roster.names)
    node_bytes = NODE_BYTES + TALLY_BYTES * min(superframes, waiting_superframes(nodes))
    loads = [load for window in timetable.windows for load in window.phase.loads]
    sent_bytes = sum(
        _sent_bytes(load, timetable, has_outages) * attempts(load, window, timetable)
        for window in timetable.windows
        for load in window.phase.loads
    )
    # A mailbox is emptied after each round, so only the largest load of each kind counts.
    by_kind = {load.message: _received_bytes(load, timetable) for load in sorted(loads, key=_most)}
    burst_bytes = BURST_PAIR_BYTES * _bursting_pairs(loads, timetable, superframes)
    return nodes * node_bytes + sent_bytes + sum(by_kind.values()) + burst_bytes


def attempts(load: Load, window: Window, timetable: Timetable) -> float:
    """How often each message of the load is sent because of collisions, the first time included.
    There is at most one attempt at each opportunity for random access."""
    access, contention = timetable.settings.random_access, timetable.contention_in(window.phase)
    if not (access and contention and timetable.contends(load.message)):
        return 1
    opportunities = (window.end_ns - window.start_ns) / access.opportunity_ns
    return 1 + min(sum(contention.retry_chances), opportunities)


def _sent_bytes(load: Load, timetable: Timetable, has_outages: bool) -> float:
    """What the superframe's log and the link layer hold."""
    settings = timetable.settings
    transmissions = (1 + sum(settings.retry_chances)) * (1 + settings.explicit_acks)
    is_perfect = settings.is_perfect and not has_outages
    each_bytes = TRANSMISSION_BYTES if is_perfect else IMPERFECT_TRANSMISSION_BYTES
    return _most(load) * (transmissions * each_bytes + 2 * load.payload_bytes)


def _received_bytes(load: Load, timetable: Timetable) -> float:
    """What the receivers hold, once the messages are decoded."""
    has_lists = any(field.is_list for field in load.message.fields)
    each_bytes = has_lists * LIST_BYTES_PER_BYTE * load.payload_bytes
    if load.message.is_broadcast:
        each_bytes += RECEPTION_BYTES * _receivers(load, timetable)
    return _most(load) * each_bytes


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
            met = superframes * _most(load) * (receivers if message.is_broadcast else 1)
            roles = frozenset((message.sender, receiver))
            pairs[roles] = min(pairs.get(roles, 0) + met, senders * receivers)
    return sum(pairs.values())


def _most(load: Load) -> float:
    """The most messages in any superframe."""
    return max(load.messages, load.opening_messages)


def _receivers(load: Load, timetable: Timetable) -> int:
    return sum(len(timetable.roster.members[role]) for role in load.message.receivers)
