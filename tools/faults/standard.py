"""Random access, rounded reports and limited efficiency: their keys in a case, and their checks."""

import math
from random import Random
from typing import Any

import msgpack
import numpy as np

from faults.episodes import Episode, Superframe, Transmission
from iabsim.iab.world.draws import Draws
from iabsim.kernel import log as logs
from iabsim.kernel.settings import ChannelSettings
from iabsim.radio.units import to_db

# By field: the lowest value, the highest and the step.
NR_SCALES = {"sinr_db": (-23, 40, 0.5), "snr_db": (-33, 92, 1)}


def with_standard_keys(keys: dict[str, Any], number: int) -> dict[str, Any]:
    """Each of the three comes into about a third of the cases. The options are for `a3`."""
    random = Random(f"standard {number}")
    pick, control, channel = random.choice, dict(keys["control"]), dict(keys["channel"])
    if random.random() < 1 / 3:
        control |= {"access": "random", "preambles": pick([1, 2, 5, 54])}
        control |= {"opportunity_ms": pick([0.1, 1.0, 7.0])}
        control |= {"backoff_ms": pick(["auto", "auto", 0.0, 20.0])}
        control |= pick([{}, {}, {"rate_mbps": pick([0.002, 0.01])}])  # far too slow for the load
    if random.random() < 1 / 3:
        control |= {"measurements": "nr"}
    if random.random() < 1 / 3:
        channel |= {"efficiency_factor": pick([0.3, 0.75, 1.0])}
        channel |= {"max_efficiency": pick([None, 1.5, 4.4, 7.4])}
    a3 = {"hysteresis_db": pick([0.0, 3.0]), "time_to_trigger_ms": pick([0.0, 0.0, 500.0])}
    a3 |= {"filter_k": pick([0, 4]), "t310_ms": pick([0.0, 1e3]), "t304_ms": pick([500.0, 1500.0])}
    return keys | {"control": control, "channel": channel, "scheme": {"a3": a3}}


def check_random_access(episode: Episode, draws: Draws) -> None:
    """Terminals send only at opportunities, and collide exactly if they share a preamble."""
    settings, ues = episode.timetable.settings, episode.deployment.ue_addresses
    for frame in episode.setup + episode.superframes:
        sent_rows = [row for row, sent in enumerate(frame.transmissions) if sent.size_bytes]
        uplink = {row for row in sent_rows if frame.transmissions[row].src in ues}
        uplink -= {row for row in uplink if frame.transmissions[row].kind == "ack"}
        collided = {row for row in sent_rows if frame.transmissions[row].fate == logs.COLLIDED}
        if not settings.random_access:
            assert not collided and len(sent_rows) == len(frame.transmissions), "not scheduled"
            continue
        times_ns = [opportunity.time_ns for opportunity in frame.opportunities]
        assert len(set(times_ns)) == len(times_ns), "an opportunity came twice"
        contended, doomed = set[int](), set[int]()
        for time_ns, groups, rows in frame.opportunities:
            assert time_ns % settings.random_access.opportunity_ns == 0, "no such opportunity"
            rivals = {src: len(group) - 1 for group in groups for src in group}
            assert len(rivals) == sum(map(len, groups)), "a terminal has two preambles"
            for row in uplink.intersection(rows):
                sent = frame.transmissions[row]
                assert sent.src in rivals and sent.sent_ns >= time_ns, "sent with no preamble"
                contended.add(row)
                doomed.update([row] * bool(rivals[sent.src]))
        assert contended == uplink, "a terminal did not wait for an opportunity"
        assert collided == doomed, "the wrong transmissions collided"
        _check_deadlines(episode, frame)


def _check_deadlines(episode: Episode, frame: Superframe) -> None:
    """However great the load, no queue builds up: all that is sent fits a window of its kind."""
    timetable = episode.timetable
    layout, jitter_ns = timetable.layout(frame.number), timetable.settings.jitter_ns
    for sent in frame.transmissions:
        if sent.size_bytes and sent.kind != "ack":
            last_ns = max(
                deadline_ns
                for window, deadline_ns in zip(layout.windows, layout.deadlines_ns, strict=True)
                if any(load.message.kind == sent.kind for load in window.phase.loads)
            )
            assert sent.received_ns <= last_ns + jitter_ns, "sent with no hope of arriving in time"


def busy_ms(transmissions: list[Transmission], settings: ChannelSettings) -> float:
    """The time in which anything is on the air."""
    busy_ns, free_ns = 0.0, -math.inf
    for start_ns, size_bytes in sorted((sent.sent_ns, sent.size_bytes) for sent in transmissions):
        end_ns = start_ns + size_bytes * 8000 / settings.rate_mbps
        busy_ns += max(end_ns - max(start_ns, free_ns), 0)
        free_ns = max(free_ns, end_ns)
    return busy_ns / 1e6


def _smoothed(snr: np.ndarray, weight: float) -> np.ndarray:
    """A weighted mean in dB is a geometric one. It begins anew after an outage."""
    smoothed = snr.astype(float)
    for now in range(1, len(snr)):
        last = np.where(smoothed[now - 1] > 0, smoothed[now - 1], smoothed[now])
        smoothed[now] = last ** (1 - weight) * smoothed[now] ** weight
    return smoothed


def check_reports(episode: Episode, draws: Draws) -> None:
    """What a UE reports of a link is the truth: as a float, or as its nearest level."""
    deployment = episode.deployment
    is_nr = deployment.scenario.control.measurements == "nr"
    options = episode.trial.options[deployment.stage]
    smoothed = _smoothed(draws.snr, 2 ** (-getattr(options, "filter_k", 0) / 4))
    for frame in episode.superframes:
        for sent in frame.transmissions:
            if sent.src not in deployment.ue_addresses:
                continue
            names = [field.name for field in episode.timetable.messages[sent.code].fields]
            fields = dict(zip(names, msgpack.unpackb(sent.payload)[1:], strict=True))
            for name in NR_SCALES.keys() & fields.keys():
                cells = fields.get("sbs", [deployment.station_at[sent.dst]])
                truth = draws.sinr if name == "sinr_db" else smoothed
                links = frame.number, deployment.ue_addresses.index(sent.src), cells
                true_db, wire = to_db(truth[links]), np.atleast_1d(fields[name])
                if not is_nr:
                    assert np.allclose(wire, true_db, atol=1e-3), "a report is wrong"
                    continue
                low, high, step = NR_SCALES[name]
                assert wire.dtype.kind == "i" and len(wire) <= 9, "a report is not NR's"
                off_db = np.abs(low + step * wire - true_db.clip(low, high))
                assert off_db.max() <= step / 2 + 1e-3, "a report is not the nearest level"
