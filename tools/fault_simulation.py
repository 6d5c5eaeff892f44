"""Throws seeded random faults at every IAB scheme, and checks what must always hold.

    python tools/fault_simulation.py --cases 10000
    python tools/fault_simulation.py --cases 1 --first 4711    # one case again

A case is a small network, a scheme and faults that end part-way through the episode. The checkers
read only the draws, the transmissions and what nodes committed to, and hold the world's rates and
reasons against those.
"""

import argparse
import math
import sys
import traceback
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile
from pkgutil import resolve_name
from random import Random
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from iabsim.iab.messages import Reason
from iabsim.iab.nodes.network import Network
from iabsim.iab.nodes.routing import Routing
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.routing import ROUTINGS
from iabsim.iab.scenario.scenario import Scenario
from iabsim.iab.schemes.da import RETRY_NEARER_EVERY
from iabsim.iab.system import Iab
from iabsim.iab.trial import IabTrial
from iabsim.iab.world.bound import bound_gbps
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import ChannelDraws, Draws
from iabsim.kernel import log as logs
from iabsim.kernel.loss import LossProcess
from iabsim.kernel.timetable import DATA, Timetable
from iabsim.system.scheme import Listed
from iabsim.system.stages import EVALUATION, TRAINING
from iabsim.trace.overhead import MEASURES
from iabsim.trace.records import Note
from iabsim.trace.tally import Tally

FAULTY_SUPERFRAMES = 5
ROUNDING = 1e-6
MBS_ADDRESS = 0
STANDING = ("da", "mbs-only")  # schemes whose attachments outlast a superframe
VARIANTS = [(name, EVALUATION) for name in Iab.schemes] + [
    ("maddqn", TRAINING),
    ("maddqn-plus", TRAINING),
]


class Transmission(NamedTuple):
    kind: str
    sent_ns: int
    received_ns: int
    src: int
    dst: int
    code: int
    payload: bytes
    size_bytes: int
    attempt: int
    fate: int


class Superframe(NamedTuple):
    number: int
    transmissions: list[Transmission]
    missed: dict[int, list[int]]  # by a broadcast's place in `transmissions`
    ue_cells: list[int]
    cell_shares: dict[int, dict[int, float]]
    granted_shares: dict[int, float]
    ue_gbps: list[float]
    figures: dict[str, float]
    notes: list[Note]
    beliefs: Any  # the links that each UE's agent observed in it, if it has an agent


@dataclass
class Episode:
    trial: IabTrial
    network: Network
    deployment: Deployment
    timetable: Timetable
    setup: list[Superframe]
    superframes: list[Superframe]
    tally: Tally

    @property
    def is_direct(self) -> bool:
        """Whether the MBS serves the UEs itself."""
        return self.deployment.serving_role == "mbs"

    def draws(self) -> Draws:
        count = len(self.superframes)
        return ChannelDraws(self.deployment, 0, count).take(count)


def trial_of(
    scheme: str | type[Scheme], scenario: Scenario, routing: type[Routing] | None = None
) -> IabTrial:
    """`scheme` is a built-in name or a class. Without `routing`, it runs over the scenario's."""
    name = scenario.backhaul.routing
    if isinstance(scheme, str):
        scheme = resolve_name(Iab.schemes[scheme])
    if not routing and (reference := ROUTINGS.get(name, name)):
        routing = resolve_name(reference)
    options = scenario.routing.options
    companion = routing and Listed(name, routing, options, options_key="routing.options")
    return Iab(scenario).trial(Listed(scheme.__name__, scheme, {}, companion))


def scripted_policy(levels: int) -> Any:
    """The best link, and a number of blocks that varies with the links: at times too many."""

    def policy(links: Any, scalars: Any) -> Any:
        return links.argmax(-1) * levels + (levels - 1 - links.sum(-1, dtype=int) % 3) % levels

    return policy


def play(trial: IabTrial, stage: str, policy: Any = None) -> Episode:
    """Emulate one episode, and keep all that happened in it. Agents follow a policy that is
    scripted, and learn nothing."""
    timetable, network = trial.timetable(stage), trial.network(stage)
    deployment = Deployment(trial.scenarios[TRAINING], stage, trial.listed.type.serving_role)
    episode = Episode(trial, network, deployment, timetable, [], [], Tally(timetable))
    kinds = [message.kind for message in timetable.messages]
    team: Any = trial.teams.get("ue")
    if team:
        team.policy, team.learn = policy or scripted_policy(team.game.levels), lambda: None

    def observe(number: int, log: logs.SuperframeLog, figures: Any, world: Any) -> None:
        episode.tally.add(log)
        rows = zip(*map(log.column, logs.COLUMNS), strict=True)
        (episode.superframes if number >= 0 else episode.setup).append(
            Superframe(
                number,
                [Transmission(kinds[row[4]], *row) for row in rows],
                dict(log.missed),
                list(world.committed.attachments),
                dict(world.committed.admissions),
                dict(world.committed.grants.get(network.mbs_cell, {})),
                list(world.throughput_gbps),
                dict(figures),
                world.notes(),
                team.lived.links[0, number * network.is_training].copy() if team else None,
            )
        )

    trial.emulate(stage, 0, observe)
    return episode


class Case(NamedTuple):
    scheme: str
    stage: str
    keys: dict[str, Any]

    @property
    def superframes(self) -> int:
        return self.keys["training"]["superframes_per_episode"]

    def play(self, faulty: bool) -> Episode:
        keys = self.keys
        if not faulty:
            keys = keys | {"control": keys["control"] | {"outages": []}}
        trial = trial_of(self.scheme, Scenario.model_validate(keys))
        superframe_ns = trial.timetable(self.stage).settings.superframe_ns
        end_ns = faulty * (trial.prelude_superframes + FAULTY_SUPERFRAMES) * superframe_ns
        strikes = LossProcess.strikes

        def strikes_until_the_end(loss: LossProcess, src: int, dst: int, time_ns: int) -> bool:
            return time_ns < end_ns and strikes(loss, src, dst, time_ns)

        with patch.object(LossProcess, "strikes", strikes_until_the_end):
            return play(trial, self.stage)


def draw_case(number: int) -> Case:
    random = Random(number)
    pick = random.choice
    scheme, stage = VARIANTS[number % len(VARIANTS)]
    ues, cells = random.randint(1, 7), random.randint(1, 4)
    nodes = ["mbs", *(f"sbs{i}" for i in range(cells)), *(f"ue{i}" for i in range(ues))]
    outages = []
    for node in random.sample(nodes, pick([0, 0, 1, 2, 3])):
        start = random.randrange(FAULTY_SUPERFRAMES)
        length = random.randint(1, FAULTY_SUPERFRAMES - start)
        outages.append({"node": node, "start_superframe": start, "superframes": length})
    # A UE that DA turned away waits before it asks again, and may then ask each cell in turn.
    recovery = RETRY_NEARER_EVERY + cells if scheme == "da" else 3
    keys = {
        "seed": number,
        "topology": {"ues": ues, "sbs": cells, "radius_m": pick([30.0, 80.0, 200.0])},
        "access": {"max_ues_per_sbs": pick([1, 2, 3, 20])},
        "backhaul": {"blocks": pick([3, 20, 300]), "limit_all_schemes": pick([False, True])},
        "channel": {
            "blockage": pick(["independent", "markov", "static"]),
            "shadowing": pick(["per-link", "per-superframe"]),
            "interference": pick(["all", "all", "busy"]),
        },
        "mobility": {"model": pick(["static", "static", "waypoint"]), "speed_m_s": 20.0},
        "activity": {"mean_on_s": 4.0, "mean_off_s": pick([0.0, 0.0, 1.0])},
        "control": {
            "superframe_ms": 500.0,
            "rate_mbps": pick([0.5, 20.0]),
            "latency_ms": pick([0.0, 0.5]),
            "loss": pick([0.0, 0.05, 0.3, 0.7, 1.0]),
            "loss_burst_ms": pick([0.0, 0.0, 2.0, 800.0]),
            "jitter_ms": pick([0.0, 0.0, 0.1, 2.0]),
            "retries": pick([0, 1, 2, 4]),
            "ack": pick(["ideal", "explicit"]),
            "link_states": pick(["on-change", "on-change", "packed", "local"]),
            "outages": outages,
        },
        "training": {
            "superframes_per_episode": FAULTY_SUPERFRAMES + recovery,
            "epsilon_start": 0.5,
        },
        "evaluation": {"superframes": FAULTY_SUPERFRAMES + recovery},
    }
    return Case(scheme, stage, keys)


def on_by_address(draws: Draws, superframe: int) -> list[bool]:
    *cells, mbs = draws.station_is_on[superframe].tolist()
    return [mbs, *cells, *draws.ue_is_on[superframe].tolist()]


def check_capacity(episode: Episode, draws: Draws) -> None:
    """(22) and (23), in what nodes commit to, before the world has enforced anything."""
    network = episode.network
    for frame in episode.superframes:
        claims = [share for shares in frame.cell_shares.values() for share in shares.values()]
        assert sum(frame.granted_shares.values()) <= 1 + ROUNDING, "the MBS overdrew the band"
        assert sum(claims) <= 1 + ROUNDING, "the cells overdrew the band"
        for cell, shares in frame.cell_shares.items():
            granted = 1.0 if episode.is_direct else frame.granted_shares.get(cell, 0.0)
            assert sum(shares.values()) <= granted + ROUNDING, "a cell claims more than its grant"
            assert episode.is_direct or len(shares) <= network.max_ues_per_sbs, "over N_s"


def check_throughput(episode: Episode, draws: Draws) -> None:
    """Each UE gets what the one cell that it agrees with can carry, and the bound holds."""
    network, direct = episode.network, episode.is_direct
    bounds_gbps = [math.inf] * len(draws.snr) if direct else bound_gbps(episode.deployment, draws)
    for frame, most_gbps in zip(episode.superframes, bounds_gbps, strict=True):
        expected_gbps = _agreed_gbps(network, draws, frame, direct)
        for ue, rate_gbps in enumerate(frame.ue_gbps):
            assert _close(rate_gbps, expected_gbps.get(ue, 0.0)), f"ue{ue} has the wrong rate"
        total_gbps = frame.figures["throughput_gbps"]
        assert _close(total_gbps, sum(expected_gbps.values())), "a UE is counted twice"
        assert total_gbps <= most_gbps * (1 + ROUNDING), "above the bound"


def _agreed_gbps(network: Network, draws: Draws, frame: Superframe, direct: bool) -> dict:
    now = frame.number
    is_on = on_by_address(draws, now)
    served = {
        cell: {
            ue: share
            for ue, share in shares.items()
            if frame.ue_cells[ue] == cell and is_on[1 + network.sbs_count + ue]
        }
        for cell, shares in frame.cell_shares.items()
        if is_on[0] and (direct or is_on[1 + cell])
    }
    rates_gbps = {}
    for cell, shares in served.items():
        for ue, share in shares.items():
            if not share:
                continue
            link = now, ue, 0 if direct else cell
            snr, sinr = float(draws.snr[link]), float(draws.sinr[link])
            if direct:
                rates_gbps[ue] = share * network.access_ghz * math.log2(1 + snr / share)
                continue
            if draws.stray is not None:
                busy = [other for other in served if served[other] and other != cell]
                sinr = snr / (1 + sum(float(draws.stray[now, ue, other]) for other in busy))
            efficiency = math.log2(1 + draws.backhaul_snr[now, cell] / sum(shares.values()))
            rates_gbps[ue] = min(
                network.access_ghz * math.log2(1 + sinr) / len(shares),
                network.backhaul_ghz * share * efficiency,
            )
    return rates_gbps


def _close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-5, abs_tol=1e-9)


def check_transmissions(episode: Episode, draws: Draws) -> None:
    """One at a time, only between nodes that are on, within the retries, and all in the tally."""
    settings, free_ns = episode.timetable.settings, 0
    frames = episode.setup + episode.superframes
    for place, (frame, totals) in enumerate(zip(frames, episode.tally.flush(), strict=True)):
        is_on = on_by_address(draws, max(frame.number, 0))
        attempts, handed_up = Counter[tuple](), Counter[tuple]()
        for sent in frame.transmissions:
            start_ns = place * settings.superframe_ns + sent.sent_ns
            assert start_ns >= free_ns, "two transmissions overlap"
            assert sent.size_bytes == len(sent.payload) + settings.header_bytes
            airtime_ns = round(sent.size_bytes * 8000 / settings.rate_mbps)
            free_ns = start_ns + airtime_ns
            delay_ns = sent.received_ns - sent.sent_ns - airtime_ns - settings.latency_ns
            assert 0 <= delay_ns <= settings.jitter_ns, "a wrong delay"
            assert is_on[sent.src], "a node that is off transmitted"
            if sent.kind == "ack":
                assert not sent.attempt, "an acknowledgement is repeated"
                continue
            assert sent.attempt <= settings.retries, "too many attempts"
            message = (sent.src, sent.dst, sent.code, sent.payload)
            attempts[message, sent.attempt] += 1
            if sent.attempt:
                assert attempts[message, sent.attempt] <= attempts[message, sent.attempt - 1]
            if sent.dst == logs.EVERYONE:
                continue
            assert is_on[sent.dst] == (sent.fate != logs.RECEIVER_DOWN), "a wrong outcome"
            handed_up[message] += sent.fate == logs.DELIVERED
            assert handed_up[message] <= attempts[message, 0], "a duplicate was handed up"

        tallied = dict(zip(MEASURES, totals, strict=True))
        fates = Counter(sent.fate for sent in frame.transmissions)
        parts = ("payload_bytes", "header_bytes", "ack_bytes", "retransmission_bytes")
        assert tallied["messages"] == len(frame.transmissions)
        assert tallied["bytes"] == sum(sent.size_bytes for sent in frame.transmissions)
        assert tallied["bytes"] == sum(tallied[part] for part in parts)
        assert tallied["lost"] == fates[logs.LOST] + fates[logs.RECEIVER_DOWN]
        assert (tallied["late"], tallied["duplicates"]) == (fates[logs.LATE], fates[logs.DUPLICATE])


def check_reasons(episode: Episode, draws: Draws) -> None:
    """A UE has one reason if it got nothing and else none, and what the reason says is so."""
    first_ue, frames = 1 + episode.network.sbs_count, episode.setup + episode.superframes
    for place, frame in enumerate(episode.superframes, len(episode.setup)):
        is_on = on_by_address(draws, frame.number)
        down = [address for address in range(first_ue) if not is_on[address]]
        dark = [first_ue + ue for ue, rate_gbps in enumerate(frame.ue_gbps) if not rate_gbps]
        assert [note.address for note in frame.notes] == down + dark, "not one reason for each"
        assert all(note.reason == "down" for note in frame.notes[: len(down)])
        # A scheme with no set-up signals while data flows, for the superframe that follows.
        failed = _failed_pairs(episode, frames[place - (not episode.timetable.setup_ns)])
        for note in frame.notes[len(down) :]:
            fitting = _fitting_reasons(episode, draws, frame, note, failed)
            assert note.reason in fitting, f"a wrong reason in superframe {frame.number}: {note}"


def _failed_pairs(episode: Episode, frame: Superframe) -> set[tuple[int, int]]:
    """The sender and the receiver of each message of the set-up that no attempt delivered."""
    timetable, tried, arrived = episode.timetable, set(), set()
    phases = [window.phase for window in timetable.windows]
    setup = list(takewhile(lambda phase: phase.name != DATA, phases)) or phases
    kinds = {load.message.kind for phase in setup for load in phase.loads}
    for row, sent in enumerate(frame.transmissions):
        if sent.kind not in kinds:
            continue
        receivers = [sent.dst]
        if sent.dst == logs.EVERYONE:
            roles = timetable.messages[sent.code].receivers
            receivers = [at for role in roles for at in timetable.roster.addresses[role]]
        for dst in receivers:
            tried.add(message := (sent.src, dst, sent.code))
            if sent.fate in (logs.DELIVERED, logs.DUPLICATE) and dst not in frame.missed.get(
                row, ()
            ):
                arrived.add(message)
    return {(src, dst) for src, dst, _ in tried - arrived}


def _fitting_reasons(
    episode: Episode, draws: Draws, frame: Superframe, note: Note, failed: set[tuple[int, int]]
) -> set[str]:
    """The words that are true of this UE and of the station that its note names.

    No built-in scheme breaks a rule, and a handover costs no time here, so those words never are.
    """
    ue, is_on = note.address - 1 - episode.network.sbs_count, on_by_address(draws, frame.number)
    if not is_on[note.address]:
        return {"off"}
    if not is_on[MBS_ADDRESS]:
        return {"mbs-down"}

    def address_of(cell: int) -> int:
        return MBS_ADDRESS if episode.is_direct else 1 + cell

    cell, states = frame.ue_cells[ue], draws.states[frame.number, ue]
    named = note.about[0] if note.about else None
    holders = [address_of(c) for c, shares in frame.cell_shares.items() if ue in shares]
    holders = [address for address in holders if is_on[address]]
    if cell >= 0:
        assert named == address_of(cell), f"a reason names another cell: {note}"
    if named is not None and not is_on[named]:
        return {"cell-down"}
    said = {(sent.src, sent.kind, sent.payload[-1]) for sent in frame.transmissions}
    if cell < 0:
        facts = {
            "overloaded": (named, "access-reject", Reason.OVERLOADED) in said,
            "out-of-reach": not states.any(),
            "uplink-lost": (note.address, named) in failed,
            "downlink-lost": (named, note.address) in failed,
            "not-attached": named in holders,
            "left-out": not holders and states.any(),
        }
    else:
        share = frame.cell_shares.get(cell, {}).get(ue)
        cut = not failed.isdisjoint([(named, MBS_ADDRESS), (MBS_ADDRESS, named)])
        facts = {
            "link-outage": share is not None and not states[0 if episode.is_direct else cell],
            "cell-message-lost": cut and not share,
            "overdrawn": any(kind == "backhaul-reject" for _, kind, _ in said),
            "no-backhaul": share == 0 and not cut,
            "not-admitted": share is None and not cut,
        }
    return {word for word, is_so in facts.items() if is_so}


def check_recovery(case: Case, episode: Episode, draws: Draws) -> None:
    """By the last superframe, nothing is left of the faults."""
    last, network = episode.superframes[-1], episode.network
    ue_is_on = draws.ue_is_on
    assert all(sent.fate != logs.LATE for sent in last.transmissions), "still late"
    held = sorted((ue, cell) for cell, shares in last.cell_shares.items() for ue in shares)
    attached = [(ue, cell) for ue, cell in enumerate(last.ue_cells) if cell >= 0]
    assert held == attached, "UEs and cells still disagree"
    if case.scheme == "maddqn":
        assert (last.beliefs == draws.states[-1])[ue_is_on[-1]].all(), "a belief is still wrong"
    if case.scheme not in STANDING:
        untroubled = case.play(faulty=False).superframes[-1]
        assert all(map(_close, last.ue_gbps, untroubled.ue_gbps)), "service did not return"
        return
    places = math.inf if episode.is_direct else network.sbs_count * network.max_ues_per_sbs
    if network.ue_count <= places:
        for ue in np.flatnonzero(ue_is_on[FAULTY_SUPERFRAMES:].all(0)):
            assert last.ue_cells[ue] >= 0, f"ue{ue} never found a cell"
    elif (
        ue_is_on[FAULTY_SUPERFRAMES:].all()
        and episode.deployment.scenario.mobility.model == "static"
    ):
        assert len(attached) == places, "a place stays empty"


def run_case(number: int) -> None:
    """Raises AssertionError, or whatever the crash was, if the case fails."""
    case = draw_case(number)
    episode = case.play(faulty=True)
    assert [frame.number for frame in episode.superframes] == list(range(case.superframes))
    draws = episode.draws()
    for check in (check_capacity, check_throughput, check_transmissions, check_reasons):
        check(episode, draws)
    check_recovery(case, episode, draws)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=10_000, help="how many cases to run")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    options = parser.parse_args()
    if options.cases < 1 or options.first < 0:
        parser.error("give --cases of at least 1, and --first of at least 0")
    if not __debug__:
        parser.error("the checks are assertions, so run Python without -O")
    failures = 0
    for number in range(options.first, options.first + options.cases):
        try:
            run_case(number)
        except Exception:
            failures += 1
            print(f"Case {number} failed: {draw_case(number)}\n{traceback.format_exc(limit=-1)}")
    print(f"{options.cases} cases from {options.first}: {failures} failed.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
