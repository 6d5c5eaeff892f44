"""How soon the routings heal, and how little they say while nothing changes."""

import math

import pytest
from recovery import recovery_superframes, recovery_table
from support import episode_of, sized

import iabsim
from iabsim.iab.routing.beacons import SbsChooses
from iabsim.kernel.port import Port

ROUTINGS = ["best-snr", "wired-first", "widest-path", "central"]
SMALL = {"topology.sbs": 8, "topology.ues": 2, "backhaul.blockage_loss_db": 80.0}


@pytest.mark.parametrize("routing", ROUTINGS)
@pytest.mark.parametrize(
    ("fault", "loss", "most"), [("blockage", 0.0, 5), ("blockage", 0.1, 10), ("outage", 0.0, 5)]
)
def test_a_subtree_is_soon_served_again(routing, fault, loss, most):
    counts = recovery_superframes(routing, 2, SMALL | {"control.loss": loss}, fault)
    assert counts
    assert max(counts) <= most


def test_a_beacon_that_the_mbs_lost_is_sent_again(tmp_path, monkeypatch):
    keys = {"schemes": ["a3"], "topology.sbs": 8, "topology.ues": 10, "topology.radius_m": 100}
    keys |= {"backhaul.routing": "widest-path", "backhaul.los_decay_m": 100, "seed": 5}
    keys |= {"control.loss": 0.3, "control.retries": 1, "evaluation.superframes": 50}

    def starved(name):
        notes = iabsim.run("dense", keys, out=tmp_path / name).unserved()
        return sum("has not heard of that cell's path" in note["text"] for note in notes)

    repaired = starved("repaired")
    monkeypatch.setattr(Port, "unconfirmed", lambda *_: ())
    assert 5 * repaired < starved("unaware")


def test_the_count_includes_the_wait_for_a_failed_link():
    quick, patient = (
        recovery_superframes("central", 2, SMALL | {"routing.failure_ms": ms}) for ms in (100, 800)
    )
    assert (set(quick), set(patient)) == ({1}, {8})


def test_a_subtree_that_is_never_served_again_counts_as_infinite(monkeypatch):
    monkeypatch.setattr(SbsChooses, "_may_wait", lambda *_: True)
    assert set(recovery_superframes("best-snr", 2, SMALL)) == {math.inf}


def test_a_fault_that_cuts_nobody_off_is_not_counted():
    keys = SMALL | {"topology.sbs": 4, "backhaul.blockage_loss_db": 0.0}
    assert [row[:2] for row in recovery_table(1, keys, "blockage")][1:] == [
        (r, 0) for r in ROUTINGS
    ]


@pytest.mark.parametrize("routing", ["widest-path", "central"])
def test_routing_adds_under_a_tenth_to_the_bytes_of_sl_while_nothing_changes(routing):
    keys = sized(30, 20, 200.0) | {"backhaul.los_decay_m": 100.0, "backhaul.routing": routing}
    episode = episode_of("sl", keys, 70)
    sent_bytes = {True: 0, False: 0}
    for sent in (sent for frame in episode.superframes[20:] for sent in frame.transmissions):
        sent_bytes[episode.timetable.messages[sent.code].sender == "station"] += sent.size_bytes
    assert 0 < sent_bytes[True] <= sent_bytes[False] / 10  # over one whole refresh_ms


@pytest.mark.parametrize(("routing", "seed"), [("wired-first", 15), ("widest-path", 6)])
def test_moves_after_a_repair_push_nobody_past_the_hop_limit(routing, seed):
    # In these two networks an SBS that has been repaired is tempted by a relay that is moving down.
    assert max(recovery_superframes(routing, seed, {})) <= 5
