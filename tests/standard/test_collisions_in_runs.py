"""Random access in whole runs: where collisions show, and what it works with."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from fault_simulation import run_case
from released.archive import released
from support import sized

import iabsim
from iabsim.errors import SignalingDoesNotFit, UsageError
from iabsim.iab.environment import IabEnv
from iabsim.iab.world.efficiency import Efficiency
from iabsim.kernel.log import SuperframeLog
from iabsim.kernel.quantized import Quantized
from iabsim.kernel.random_access import RandomAccessLinkLayer

RANDOM = {"control.access": "random"}
CROWDED = RANDOM | {"control.preambles": 6, "control.retries": 1, "evaluation.superframes": 8}


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    keys = sized(12, 4, 60.0) | CROWDED | {"schemes": ["sl"], "access.mbs_serves": True}
    return iabsim.run({}, keys, out=tmp_path_factory.mktemp("crowded") / "run")


def test_the_trace_the_overhead_and_the_tables_count_the_same_collisions(crowded):
    lines = [line for line in crowded.trace() if line["outcome"] == "collided"]
    assert {(line["kind"], line["received_ns"]) for line in lines} == {("access-request", None)}
    counts = Counter(line["superframe"] for line in lines)
    assert [row["collided_messages"] for row in crowded.table("superframes")] == [
        counts[superframe] for superframe in range(8)
    ]
    assert crowded.results()[0]["collided_messages"] == len(lines) / 8
    by_link = {row["link"]: row["collided_total"] for row in crowded.overhead(by="link")}
    assert by_link == {"uplink": len(lines), "downlink": 0, "sbs-mbs": 0, "total": len(lines)}


def test_a_ue_whose_last_attempt_collided_is_told_apart(crowded):
    last = {
        (x["superframe"], x["src"]): x["outcome"] for x in crowded.trace(kinds="access-request")
    }
    rows = crowded.table("associations")
    dark = {(row["superframe"], row["ue"]) for row in rows if row["reason"] == "collided"}
    assert dark == {asker for asker, outcome in last.items() if outcome == "collided"} != set()


@pytest.mark.parametrize(
    ("view", "mark"),
    [
        ("table", "collided: another terminal picked the same preamble"),
        ("ladder", "#--"),
        ("mermaid", "--x"),
        ("jsonl", '"outcome": "collided"'),
        ("perfetto", "access-request (collided)"),
        ("summary", "collided: "),
        ("unserved", '"reason": "collided"'),
    ],
)
def test_every_view_shows_a_collision(crowded, cli, view, mark):
    assert mark in cli("trace", crowded.path, "--format", view).stdout


def test_overhead_shows_the_share_of_the_channel_in_use(cli, tmp_path):
    keys = {"schemes": ["sl"], "evaluation.control.superframe_ms": 10, "evaluation.superframes": 3}
    run = iabsim.run({}, sized(12, 4) | keys, out=tmp_path / "run")
    figures = run.results()[0]
    share = figures["control_bytes"] * 8 / 20e6 / 0.01
    assert figures["collided_messages"] == 0
    assert run.overhead()[-1]["airtime_fraction_mean"] == pytest.approx(share)
    assert cli("overhead", run.path).stdout.split()[-1] == f"{share:.2%}"


def test_a_load_that_scheduling_refuses_degrades(tmp_path):
    keys = sized(60, 10) | {"schemes": ["hl"], "control.rate_mbps": 0.2}
    keys |= {"evaluation.superframes": 4}
    with pytest.raises(SignalingDoesNotFit):
        iabsim.run({}, keys, out=tmp_path / "refused")
    run = iabsim.run({}, keys | RANDOM, out=tmp_path / "run")
    assert any("overloads the control channel" in remark for remark in run.summary["remarks"])
    for row in run.table("superframes"):
        assert row["late_messages"] > 0 and row["served_ues"] > 0
        assert 0.5 < row["control_airtime_fraction"] <= 1
    unsent = [line for line in run.trace() if line["outcome"] == "late"]
    assert {(line["bytes"], line["received_ns"]) for line in unsent} == {(0, None)}
    assert sum(line["bytes"] for line in run.trace()) == run.overhead()[-1]["bytes_total"]


def test_the_symbiotic_system_contends_too(tmp_path):
    keys = CROWDED | {"schemes": ["distributed"], "control.units": "devices"}
    keys |= {"control.preambles": 2, "training.episodes": 1, "training.superframes_per_episode": 9}
    run = iabsim.run("symbiotic", keys, out=tmp_path)
    kinds = {line["kind"] for line in run.trace() if line["outcome"] == "collided"}
    assert (
        {"attach", "report", "link-report"} <= kinds <= {"join", "attach", "report", "link-report"}
    )
    reached = {(x["superframe"], x["src"]) for x in run.trace(kinds="attach") if x["received_ns"]}
    dark = {(x["superframe"], x["node"]) for x in run.unserved() if x["reason"] == "collided"}
    assert dark and dark.isdisjoint(reached)
    assert run.results()[0]["served_devices"] == len(reached) / 8


def test_the_batched_engine_refuses_it_except_in_the_evaluation(brief, tmp_path):
    keys = brief | {"schemes": ["maddqn"], "training.engine": "batched"}
    with pytest.raises(UsageError, match=r"sends no messages, so it would ignore control\.access"):
        iabsim.run("tiny", keys | RANDOM, out=tmp_path / "refused")
    keys |= {"evaluation.control.access": "random", "evaluation.control.preambles": 4}
    run = iabsim.run("tiny", keys, out=tmp_path / "run")
    assert run.results()[0]["collided_messages"] > 0
    assert not run.summary["remarks"]


def test_in_the_environment_a_ue_that_collides_gets_nothing():
    keys = sized(2, 1, 20.0) | RANDOM | {"control.retries": 0, "channel.blockage": "off"}
    for preambles, is_served in ((1, False), (10**6, True)):
        environment = IabEnv(iabsim.load({}, keys | {"control.preambles": preambles}).scenario)
        environment.reset(seed=1)
        observations = environment.step(dict.fromkeys(environment.agents, np.array([0, 5])))[0]
        assert [bool(seen[-1]) for seen in observations.values()] == [is_served] * 2


def test_keys_of_random_access_get_a_remark_without_it():
    remarks = iabsim.load({}, {"control.preambles": 8}).remarks
    assert remarks == ['control.preambles has no effect unless control.access is "random".']


def test_a_run_from_before_collisions_were_counted_resumes_with_none(tmp_path):
    folder = released("killed-lossy", tmp_path)
    run = iabsim.run(folder / "scenario.toml", out=folder, resume=True)
    table = pd.read_csv(folder / "schemes/maddqn/training-overhead.csv")
    assert (table.columns[-1], table.superframe.tolist()) == ("duplicates", list(range(40)))
    total = json.loads((folder / "schemes/maddqn/training-overhead.json").read_text())["total"]
    for measure in table.columns[1:]:
        assert total["all"][measure]["total"] == pytest.approx(table[measure].sum())
    assert {row["collided"] for row in run.overhead("maddqn", "training", "superframe")} == {0}


@pytest.mark.parametrize(
    ("owner", "name", "broken", "complaint"),
    [
        (RandomAccessLinkLayer, "_keep_if_in_time", lambda *_: True, "no hope|overlap|reason"),
        (
            RandomAccessLinkLayer,
            "_collide",
            lambda link, frames: link._transmit(iter(frames[0])),
            "wrong transmissions collided",
        ),
        (SuperframeLog, "collisions", lambda *_: set(), "wrong reason"),
        (Quantized, "level", lambda scale, x: int(min(max(x, 0), 39) - scale.low), "nearest level"),
        (Efficiency, "from_shannon", lambda _, bits: bits, "wrong rate"),
    ],
)
def test_the_fault_simulation_notices_a_broken_part(monkeypatch, owner, name, broken, complaint):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=complaint):
        for number in range(200):
            run_case(number)
