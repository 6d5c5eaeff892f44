"""What must hold of UEs, cells and transmissions."""

import math
from collections import Counter
from itertools import takewhile

import numpy as np

from faults.episodes import FAULTY_SUPERFRAMES, Case, Episode, Superframe
from faults.standard import busy_ms
from iabsim.iab.messages import Reason
from iabsim.iab.world.bound import bound_gbps
from iabsim.iab.world.deployment import STATION
from iabsim.iab.world.draws import Draws
from iabsim.kernel import log as logs
from iabsim.kernel.timetable import DATA
from iabsim.trace.overhead import MEASURES
from iabsim.trace.records import Note

ROUNDING = 1e-6
MBS_ADDRESS = 0
A3_SEARCH_SUPERFRAMES = 8
STANDING = ("da", "mbs-only")  # schemes whose attachments outlast a superframe


def on_by_address(draws: Draws, superframe: int) -> list[bool]:
    *cells, mbs = draws.station_is_on[superframe].tolist()
    return [mbs, *cells, *draws.ue_is_on[superframe].tolist()]


def efficiency(episode: Episode, sinr: float) -> float:
    channel = episode.deployment.scenario.channel
    bits = channel.efficiency_factor * math.log1p(sinr) / math.log(2)
    return min(bits, channel.max_efficiency or math.inf)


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
    direct = episode.is_direct
    bounds_gbps = [math.inf] * len(draws.snr) if direct else bound_gbps(episode.deployment, draws)
    for frame, most_gbps in zip(episode.superframes, bounds_gbps, strict=True):
        expected_gbps = _agreed_gbps(episode, draws, frame)
        for ue, rate_gbps in enumerate(frame.ue_gbps):
            assert _close(rate_gbps, expected_gbps.get(ue, 0.0)), f"ue{ue} has the wrong rate"
        total_gbps = frame.figures["throughput_gbps"]
        assert _close(total_gbps, sum(expected_gbps.values())), "a UE is counted twice"
        assert total_gbps <= most_gbps * (1 + ROUNDING), "above the bound"


def _agreed_gbps(episode: Episode, draws: Draws, frame: Superframe) -> dict:
    now, network, direct = frame.number, episode.network, episode.is_direct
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
                rates_gbps[ue] = share * network.access_ghz * efficiency(episode, snr / share)
                continue
            if draws.stray is not None:
                busy = [other for other in served if served[other] and other != cell]
                sinr = snr / (1 + sum(float(draws.stray[now, ue, other]) for other in busy))
            feed_snr = draws.backhaul_snr[now, cell] / sum(shares.values())
            rates_gbps[ue] = min(
                network.access_ghz * efficiency(episode, sinr) / len(shares),
                network.backhaul_ghz * share * efficiency(episode, feed_snr),
            )
    return rates_gbps


def _close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-5, abs_tol=1e-9)


def check_transmissions(episode: Episode, draws: Draws) -> None:
    """One at a time but for collisions, only between nodes that are on, within the retries, and
    all in the tally."""
    settings, free_ns, is_jammed = episode.timetable.settings, 0, False
    frames = episode.setup + episode.superframes
    for place, (frame, totals) in enumerate(zip(frames, episode.tally.flush(), strict=True)):
        is_on = on_by_address(draws, max(frame.number, 0))
        attempts, handed_up = Counter[tuple](), Counter[tuple]()
        on_air = [sent for sent in frame.transmissions if sent.fate != logs.UNSENT]
        for sent in on_air:
            start_ns = place * settings.superframe_ns + sent.sent_ns
            was_jammed, is_jammed = is_jammed, sent.fate == logs.COLLIDED
            assert start_ns >= free_ns or (was_jammed and is_jammed), "two transmissions overlap"
            assert sent.size_bytes == len(sent.payload) + settings.header_bytes
            airtime_ns = round(sent.size_bytes * 8000 / settings.rate_mbps)
            free_ns = max(free_ns, start_ns + airtime_ns)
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
            if sent.dst == logs.EVERYONE or is_jammed:
                continue
            assert is_on[sent.dst] == (sent.fate != logs.RECEIVER_DOWN), "a wrong outcome"
            handed_up[message] += sent.fate == logs.DELIVERED
            assert handed_up[message] <= attempts[message, 0], "a duplicate was handed up"

        tallied = dict(zip(MEASURES, totals, strict=True))
        fates = Counter(sent.fate for sent in frame.transmissions)
        parts = ("payload_bytes", "header_bytes", "ack_bytes", "retransmission_bytes")
        assert tallied["messages"] == len(on_air)
        assert math.isclose(tallied["airtime_ms"], busy_ms(on_air, settings), rel_tol=1e-6)
        assert tallied["bytes"] == sum(sent.size_bytes for sent in frame.transmissions)
        assert tallied["bytes"] == sum(tallied[part] for part in parts)
        assert tallied["lost"] == fates[logs.LOST] + fates[logs.RECEIVER_DOWN]
        assert tallied["late"] == fates[logs.LATE] + fates[logs.UNSENT]
        assert tallied["duplicates"] == fates[logs.DUPLICATE]
        assert tallied["collided"] == fates[logs.COLLIDED]


def check_reasons(episode: Episode, draws: Draws, judged_elsewhere: tuple[str, ...] = ()) -> None:
    """A UE has one reason if it got nothing and else none, and what the reason says is so."""
    first_ue, frames = 1 + episode.deployment.sbs_count, episode.setup + episode.superframes
    for place, frame in enumerate(episode.superframes, len(episode.setup)):
        is_on = on_by_address(draws, frame.number)
        down = [address for address in range(first_ue) if not is_on[address]]
        dark = [first_ue + ue for ue, rate_gbps in enumerate(frame.ue_gbps) if not rate_gbps]
        assert [note.address for note in frame.notes] == down + dark, "not one reason for each"
        assert all(note.reason == "down" for note in frame.notes[: len(down)])
        # A scheme with no set-up signals while data flows, for the superframe that follows.
        deciding = frames[place - (not episode.timetable.setup_ns)]
        failed = _failed_pairs(episode, deciding)
        for note in frame.notes[len(down) :]:
            if note.reason in judged_elsewhere:
                continue
            fitting = _fitting_reasons(episode, draws, frame, note, failed)
            if "uplink-lost" in fitting:
                fitting = fitting - {"uplink-lost"} | _words_for_the_uplink(deciding, note)
            assert note.reason in fitting, f"a wrong reason in superframe {frame.number}: {note}"


def _words_for_the_uplink(frame: Superframe, note: Note) -> set[str]:
    """By the last attempt at each kind of message that the UE sent to that station."""
    ends = (note.address, note.about[0])
    fates = {sent.kind: sent.fate for sent in frame.transmissions if (sent.src, sent.dst) == ends}
    return {
        "collided" if fate == logs.COLLIDED else "uplink-lost"
        for kind, fate in fates.items()
        if kind in note.text
    }


def _failed_pairs(episode: Episode, frame: Superframe) -> set[tuple[int, int]]:
    """The sender and the receiver of each message of the set-up that no attempt delivered."""
    timetable, tried, arrived = episode.timetable, set(), set()
    phases = [window.phase for window in timetable.windows]
    setup = list(takewhile(lambda phase: phase.name != DATA, phases)) or phases
    messages = (load.message for phase in setup for load in phase.loads)
    kinds = {message.kind for message in messages if message.sender != STATION}
    for row, sent in enumerate(frame.transmissions):
        if sent.kind not in kinds:
            continue
        receivers = [sent.dst]
        if sent.dst == logs.EVERYONE:
            roles = timetable.messages[sent.code].receivers
            receivers = [at for role in roles for at in timetable.roster.addresses[role]]
        for dst in receivers:
            tried.add(message := (sent.src, dst, sent.code, sent.payload))
            if sent.fate in (logs.DELIVERED, logs.DUPLICATE) and dst not in frame.missed.get(
                row, ()
            ):
                arrived.add(message)
    return {(src, dst) for src, dst, *_ in tried - arrived}


def _fitting_reasons(
    episode: Episode, draws: Draws, frame: Superframe, note: Note, failed: set[tuple[int, int]]
) -> set[str]:
    """The words that are true of this UE and of the station that its note names.

    No built-in scheme breaks a rule, and a handover costs no time here, so those words never are.
    """
    ue, is_on = note.address - 1 - episode.deployment.sbs_count, on_by_address(draws, frame.number)
    if not is_on[note.address]:
        return {"off"}
    if not is_on[MBS_ADDRESS]:
        return {"mbs-down"}

    def address_of(cell: int) -> int:
        return MBS_ADDRESS if episode.is_direct or cell == episode.deployment.mbs else 1 + cell

    cell, states = frame.ue_cells[ue], draws.states[frame.number, ue]
    named = note.about[0] if note.about else None
    holders = [address_of(c) for c, shares in frame.cell_shares.items() if ue in shares]
    holders = [address for address in holders if is_on[address]]
    if cell >= 0:
        assert named == address_of(cell), f"a reason names another cell: {note}"
    if named is not None and not is_on[named]:
        # Where signaling is for the next superframe, the cell may have failed only since it spoke.
        was_missed = not episode.timetable.setup_ns and (named, note.address) in failed
        return {"cell-down", "downlink-lost"} if was_missed and cell < 0 else {"cell-down"}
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
    assert all(sent.fate not in (logs.LATE, logs.UNSENT) for sent in last.transmissions), (
        "still late"
    )
    if case.scheme == "a3":
        check_handovers_ended(episode, draws)
        return
    held = sorted((ue, cell) for cell, shares in last.cell_shares.items() for ue in shares)
    attached = [(ue, cell) for ue, cell in enumerate(last.ue_cells) if cell >= 0]
    assert held == attached, "UEs and cells still disagree"
    if case.scheme == "maddqn":
        assert (last.beliefs == draws.states[-1])[ue_is_on[-1]].all(), "a belief is still wrong"
    if case.scheme not in STANDING:
        untroubled = case.play(faulty=False).superframes[-1]
        assert all(map(_close, last.ue_gbps, untroubled.ue_gbps, strict=True)), (
            "service did not return"
        )
        return
    places = math.inf if episode.is_direct else network.sbs_count * network.max_ues_per_sbs
    # A UE that changes cell holds two places for a moment, and so may take the last from another.
    if network.ue_count + network.planning.ues_move <= places:
        for ue in np.flatnonzero(ue_is_on[FAULTY_SUPERFRAMES:].all(0)):
            assert last.ue_cells[ue] >= 0, f"ue{ue} never found a cell"
    elif (
        ue_is_on[FAULTY_SUPERFRAMES:].all()
        and episode.deployment.scenario.mobility.model == "static"
    ):
        assert len(attached) == places, "a place stays empty"


def check_handovers_ended(episode: Episode, draws: Draws) -> None:
    """Under `a3`, each UE's cell holds it and no other does, the band goes by the loads, and no UE
    stays without a cell while one with room has long been strong enough."""
    last, network = episode.superframes[-1], episode.network
    for ue, cell in enumerate(last.ue_cells):
        holders = [holder for holder, shares in last.cell_shares.items() if ue in shares]
        assert holders == [cell] if cell >= 0 else len(holders) <= 1, f"ue{ue} is held by {holders}"
        assert draws.ue_is_on[-1, ue] or not holders, f"ue{ue} is off, and still held"
        for other in np.flatnonzero((draws.snr[-A3_SEARCH_SUPERFRAMES:, ue] > 1).all(0)).tolist():
            recent = episode.superframes[-A3_SEARCH_SUPERFRAMES:]
            loads = [len(frame.cell_shares.get(other, ())) for frame in recent]
            has_had_one = any(frame.ue_cells[ue] >= 0 for frame in recent)
            assert has_had_one or max(loads) >= network.max_ues_per_sbs, f"ue{ue} found no cell"
    shares = [share for shares in last.cell_shares.values() for share in shares.values()]
    assert all(_close(share, 1 / len(shares)) for share in shares), "the shares are not equal"
