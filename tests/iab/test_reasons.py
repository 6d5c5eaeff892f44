"""Why a UE got nothing, under the built-in schemes, and every place that gives the word."""

import json
from functools import partial

import pytest
from support import FRAGILE, STEADY, dropping, episode_of

import iabsim

# ue0 and ue1 are close to sbs0, and ue2 to sbs1. Each is sure to hear its own and never the other.
APART = {
    "topology.sbs": [[-900.0, 0.0], [900.0, 0.0]],
    "topology.ues": [[-905.0, 0.0], [-900.0, 8.0], [905.0, 0.0]],
    "channel.shadowing": "off",
    "backhaul.blocks": 20,
    "backhaul.max_blocks_per_ue": 5,
}
LONE = APART | {"topology.ues": APART["topology.ues"][::2]}
ASKING = {"hl": ("mbs", "measurement-report")} | dict.fromkeys(
    ["sl", "maddqn", "da"], ("sbs0", "access-request")
)

ON_DEVICES = {"control.units": "devices", "training.distributed_hidden": [4]}
ON_DEVICES |= {"training.episodes": 1, "training.superframes_per_episode": 2}


def play(scheme, keys, superframes=3):
    """Under `maddqn`, a UE asks the SBS that it hears best for five blocks."""
    return episode_of(scheme, keys, superframes, policy=lambda links, _: 6 * links.argmax(-1) + 5)


def reasons(episode):
    """For each superframe and by UE: the word, and then the nodes that it is about."""
    names = episode.timetable.roster.names
    return [
        {
            names[note.address]: " ".join([note.reason, *(names[other] for other in note.about)])
            for note in frame.notes
            if note.reason != "down"
        }
        for frame in episode.superframes
    ]


def down(node, start=1, superframes=1):
    return {
        "control.outages": [{"node": node, "start_superframe": start, "superframes": superframes}]
    }


def losing(scheme, *victims, keys=LONE):
    return reasons(dropping(partial(play, scheme, keys | FRAGILE), *victims))


@pytest.mark.parametrize("scheme", ASKING)
@pytest.mark.parametrize("start", [0, 1])
def test_a_dead_sbs_is_named_for_as_long_as_it_is_down(scheme, start):
    episode = play(scheme, LONE | down("sbs0", start, 5), 5)
    assert reasons(episode) == [{}] * start + [{"ue0": "cell-down sbs0"}] * (5 - start)


@pytest.mark.parametrize("scheme", ["hl", "sl", "maddqn"])
def test_a_lost_report_or_request_is_named(scheme):
    receiver, kind = ASKING[scheme]
    assert losing(scheme, (1, "ue0", receiver, kind))[:2] == [
        {},
        {"ue0": f"uplink-lost {receiver}"},
    ]


@pytest.mark.parametrize("scheme", ASKING)
def test_with_every_message_lost_no_ue_is_said_to_be_left_out(scheme):
    first, *_ = reasons(play(scheme, LONE | {"control.loss": 1.0, "control.link_states": "local"}))
    receivers = ["mbs", "mbs"] if scheme == "hl" else ["sbs0", "sbs1"]
    assert first == {f"ue{ue}": f"uplink-lost {name}" for ue, name in enumerate(receivers)}


@pytest.mark.parametrize(("scheme", "cell"), [("da", "sbs0"), ("mbs-only", "mbs")])
def test_a_standing_scheme_is_judged_by_the_signaling_of_the_superframe_before(scheme, cell):
    """ue0 returns in superframe 1. Its cell takes it, and keeps the place while it asks again."""
    keys = STEADY | LONE | FRAGILE | {"control.outages": [{"node": "ue0", "superframes": 1}]}
    victims = (1, cell, "ue0", "access-accept"), (2, "ue0", cell, "access-request")
    words = reasons(dropping(partial(play, scheme, keys, 5), *victims))
    assert words[2:] == [{"ue0": f"downlink-lost {cell}"}, {"ue0": f"uplink-lost {cell}"}, {}]


@pytest.mark.parametrize("scheme", ASKING)
def test_a_ue_for_which_there_is_no_place_is_left_out(scheme):
    keys = APART | {"access.max_ues_per_sbs": 1}
    keys |= STEADY if scheme == "da" else {}
    all_or_none = dict.fromkeys(["ue0", "ue1"], "overloaded sbs0")
    expected = all_or_none if scheme == "maddqn" else {"ue1": "left-out"}
    assert reasons(play(scheme, keys)) == [expected] * 3


def test_demands_past_the_band_are_named_as_the_cause():
    expected = {"ue0": "overdrawn sbs0", "ue1": "overdrawn sbs0", "ue2": "overdrawn sbs1"}
    assert reasons(play("maddqn", APART | {"backhaul.blocks": 14})) == [expected] * 3


@pytest.mark.parametrize(
    ("scheme", "victims", "expected"),
    [
        ("hl", [("mbs", "ue0", "allocation")], "downlink-lost mbs"),
        ("hl", [("mbs", "sbs0", "allocation")], "cell-message-lost sbs0"),
        ("hl", [("mbs", "sbs0", "allocation"), ("mbs", "ue0", "allocation")], "downlink-lost mbs"),
        *(
            (scheme, [victim], expected)
            for scheme in ("sl", "maddqn")
            for victim, expected in [
                (("sbs0", "ue0", "access-accept"), "downlink-lost sbs0"),
                (("sbs0", "mbs", "backhaul-demand"), "cell-message-lost sbs0"),
                (("mbs", "sbs0", "backhaul-grant"), "cell-message-lost sbs0"),
            ]
        ),
    ],
    ids=str,
)
def test_a_lost_answer_is_told_from_a_lost_grant(scheme, victims, expected):
    assert losing(scheme, *((1, *victim) for victim in victims)) == [{}, {"ue0": expected}, {}]


def test_a_ue_that_stops_asking_because_its_refusal_was_lost_is_not_left_out():
    keys = APART | STEADY | {"access.max_ues_per_sbs": 1, "topology.ues": APART["topology.ues"][:2]}
    words = losing("sl", (1, "sbs0", "ue1", "access-reject"), keys=keys)
    assert words == [{}, {"ue1": "downlink-lost sbs0"}, {}]


def test_a_ue_that_hl_leaves_out_is_not_excused_by_missing_the_allocation():
    keys = APART | {"access.max_ues_per_sbs": 1}
    assert losing("hl", (1, "mbs", "ue1", "allocation"), keys=keys)[1] == {"ue1": "left-out"}


@pytest.mark.parametrize("scheme", ["hl", "sl"])
def test_a_ue_that_hears_no_cell_is_out_of_reach(scheme):
    keys = APART | {"topology.ues": [[0.0, 9e4]]}
    assert reasons(play(scheme, keys)) == [{"ue0": "out-of-reach"}] * 3


@pytest.mark.parametrize("system", ["iab", "symbiotic"])
def test_the_table_the_json_lines_and_the_api_give_the_same_word(system, cli):
    scheme, rate, station, terminal = {
        "iab": ("sl", "throughput_gbps", "sbs0", "ue1"),
        "symbiotic": ("distributed", "rate_bps_hz", "user0", "device1"),
    }[system]
    keys = {"system": system, "schemes": [scheme], "evaluation.superframes": 12}
    keys |= {"control.loss": 0.25, "control.retries": 0} | (
        APART if system == "iab" else ON_DEVICES
    )
    keys["control.outages"] = [
        {"node": node, "start_superframe": 5} for node in (station, terminal)
    ]
    run = iabsim.run({}, keys)

    def printed(view):
        done = cli("trace", run.path, "--superframe", "0:11", "--format", view)
        return [json.loads(line) for line in done.stdout.splitlines()]

    rows = run.table("associations")
    assert [row["reason"] is None for row in rows] == [row[rate] > 0 for row in rows]
    words = {(row["superframe"], row["ue"]): row["reason"] for row in rows if row["reason"]}
    assert set(words.values()) > {"off"}
    words |= {(superframe, station): "down" for superframe in range(5, 12)}
    notes = list(run.unserved())
    assert {(note["superframe"], note["node"]): note["reason"] for note in notes} == words
    assert printed("unserved") == notes
    assert list(run.unserved(superframes=6, nodes=terminal)) == [
        {"superframe": 6, "node": terminal, "reason": "off", "text": "switched off", "about": []}
    ]
    lines = printed("jsonl")
    assert any(line["unserved"] for line in lines)
    for line in lines:
        ends = [(line["superframe"], line[end]) for end in ("src", "dst")]
        assert line["unserved"] == {end[1]: words[end] for end in ends if end in words}
