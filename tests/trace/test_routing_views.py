"""A routing's messages in the views, the summary of a span, and the split of the overhead."""

import json
import re

import pandas as pd
import pytest

from iabsim import Run
from iabsim.trace.records import Columns, Decoder, Selection, Superframe
from iabsim.trace.views.excerpt import Excerpt
from iabsim.trace.views.summary import summary

ROUTING_KINDS = {"beacon", "no-path", "join-request", "join-answer"}
STATIONS = {"mbs", *(f"sbs{number}" for number in range(8))}


def rows_after(heading, text):
    return [line.replace(",", "").split() for line in text.split(heading)[1].splitlines()[1:]]


@pytest.mark.parametrize("stage", ["setup", "evaluation"])
def test_the_kind_routing_is_what_the_overhead_counts_as_routing(lines_of, relayed_run, stage):
    lines = lines_of(relayed_run, "--stage", stage, "--kind=routing")
    (counted,) = (
        row for row in Run(relayed_run).overhead("sl", stage, "link") if row["link"] == "routing"
    )
    assert len(lines) == counted["messages_total"] > 0
    assert sum(line["bytes"] for line in lines) == counted["bytes_total"]
    assert {line["kind"] for line in lines} - ROUTING_KINDS == {"ack"}


def test_every_station_and_no_ue_hears_a_beacon(lines_of, show, relayed_run):
    beacons = (relayed_run, "--stage=setup", "--kind=beacon")
    every = lines_of(*beacons)
    assert lines_of(*beacons, "--node=mbs") == lines_of(*beacons, "--node=sbs4") == every
    assert lines_of(*beacons, "--node=ue0") == []

    events = json.loads(show(*beacons, "--format=perfetto"))["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    heard = {line["id"]: set() for line in every}
    for event in (event for event in events if event.get("cat") == "receive"):
        heard[event["args"]["id"]].add(names[event["tid"]])
    for line in (line for line in every if line["outcome"] != "lost"):
        assert heard[line["id"]] == STATIONS - {line["src"], *line["missed"]}


def test_the_mbs_appears_by_its_own_name_as_a_cell(show, relayed_run):
    ladder = show(relayed_run, "--node=mbs", "--format=ladder")
    assert re.search(r"mbs<-+ue\d+ +access-request", ladder)
    assert re.search(r"mbs=+>all +cell-full", ladder)


def test_a_missed_broadcast_is_not_hidden_by_a_later_one_of_its_kind(relayed_run):
    header = Run(relayed_run).open_trace().header
    code = [message["kind"] for message in header["messages"]].index("backhaul-grant")
    mbs, sbs, ue = map(header["nodes"].index, ("mbs", "sbs0", "ue0"))
    record = {"superframe": 0, "first_id": 0, "sent_ns": [1, 2], "received_ns": [3, 4]}
    record |= {"src": [mbs] * 2, "dst": [-1] * 2, "attempt": [0, 0], "fate": [0, 0]}
    record["payload"] = [bytes([0x93, code, total, 0xC4, 0]) for total in (5, 6)]
    record |= {"missed": [[0, [sbs]]], "notes": [[ue, "dark", "no-backhaul", [sbs]]]}
    (cause,) = Decoder(header, Selection(frozenset({"ue0"}))).decode(record).causes
    assert (cause["fields"]["total_ues"], cause["missed"]) == (5, ["sbs0"])


def test_the_summary_agrees_with_the_tables(show, relayed_run):
    text = show(relayed_run, "--format=summary")
    told = {
        (name, superframe)
        for names, first, last in re.findall(
            r"  (.*) for .* \(superframes? (\d+)(?: to (\d+))?\)", text
        )
        for name in names.split(", ")
        for superframe in range(int(first), int(last or first) + 1)
    }
    dark = pd.read_csv(relayed_run / "associations.csv").query("throughput_gbps == 0")
    assert len(dark) > 0
    assert told == {*zip(dark.ue, dark.superframe, strict=True), *(("sbs1", n) for n in (3, 4, 5))}
    assert "sbs1 for 300 ms (superframes 3 to 5)" in text

    _, *rows = rows_after("Sent:", text)
    assert {kind: tuple(map(int, figures[:3])) for kind, *figures in rows} == {
        row["kind"]: (
            row["messages_total"],
            row["bytes_total"],
            row["lost_total"] + row["late_total"],
        )
        for row in Run(relayed_run).overhead()
        if row["messages_total"]
    }


def test_a_spell_ends_with_its_reason_and_at_a_gap(relayed_run):
    def superframe(number, **reasons):
        notes = [
            {"superframe": number, "node": node, "reason": word, "text": f"{word} {number}"}
            for node, word in reasons.items()
        ]
        return Superframe(number, Columns(), notes, [], [], 0)

    superframes = [superframe(0, a="x", b="x"), superframe(1, a="x", b="x"), superframe(2, a="y")]
    superframes += [superframe(9, a="y"), superframe(10)]
    header = Run(relayed_run).open_trace().header
    assert list(summary(Excerpt(header, superframes, (), print))) == [
        "No data:",
        *("  a, b for 200 ms (superframes 0 to 1)", "      x 0"),
        *("  a for 100 ms or more (superframe 2)", "      y 2"),
        *("  a for 100 ms or more (superframe 9)", "      y 9"),
        *("", "In all:", "  x: 2 nodes, for up to 200 ms at a time"),
        "  y: 1 node, for up to 100 ms at a time",
        *("", "Sent:", "  nothing"),
    ]


def test_overhead_is_split_between_access_and_routing(cli, lines_of, relayed_run, lossy_run):
    total, routing = (
        sum(line["bytes"] for line in lines_of(relayed_run, *kinds))
        for kinds in ((), ["--kind=routing"])
    )
    *_, access_row, routing_row = map(str.split, cli("overhead", relayed_run).stdout.splitlines())
    for row, name, size in (
        (access_row, "access", total - routing),
        (routing_row, "routing", routing),
    ):
        assert [row[0], *row[2:]] == [name, f"{size / 8:.1f}", f"{size / total:.1%}"]
    assert "routing" not in cli("overhead", lossy_run).stdout


@pytest.mark.parametrize("columns", [40, 80])
def test_a_narrow_terminal_gets_every_figure(cli, relayed_run, monkeypatch, columns):
    def figures(text):
        rows = [line.split()[1:] for line in text.splitlines() if line.startswith("beacon")]
        return [figure for row in rows for figure in row]

    wide = cli("overhead", relayed_run).stdout
    monkeypatch.setenv("COLUMNS", str(columns))
    narrow = cli("overhead", relayed_run).stdout
    assert max(map(len, narrow.splitlines())) <= columns < max(map(len, wide.splitlines()))
    assert figures(narrow) == figures(wide) != []
