import json
import re
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

import iabsim
from iabsim.trace.views import mermaid

TEXT = '=1+1 <b>"é"</b>;#\\ ]]--{0}%s\nend\x1b[31m\u202e'
SPELLED_OUT = r'=1+1 <b>"é"</b>;#\ ]]--{0}%s\nend\x1b[31m\u202e'


def rows_of(text):
    """The lines of a table or a ladder that show a transmission."""
    return [row for row in text.splitlines() if re.match(r"( +\d+)? +\d+\.\d{3} ", row)]


@pytest.mark.parametrize("view", ["table", "ladder"])
def test_every_transmission_is_shown_with_its_troubles(show, lines_of, lossy_run, view):
    lines, rows = lines_of(lossy_run), rows_of(show(lossy_run, "--format", view))
    for line, row in zip(lines, rows, strict=True):
        words = re.findall(
            r"[a-z]+(?:-[a-z]+)*\d*", row.replace("xsbs", "sbs").replace("xue", "ue")
        )
        assert line["kind"] in words
        assert line["src"] in row
        assert line["dst"] in row
        assert f"{line['sent_ns'] % 10**8 / 1e6:.3f}" in row
        assert (line["reason"] or "") in row
        assert ("retry 1" in row) == (line["attempt"] == 1)
        assert ("lost" in words) == (line["outcome"] == "lost")
        assert line["outcome"] == "lost" or set(line["missed"]) <= set(words)
    assert len({line["reason"] for line in lines}) >= 4
    assert any(line["missed"] for line in lines)


def test_the_ladder_keeps_51_nodes_in_three_lanes(show, lines_of, lossy_run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = show(lossy_run, "--format=ladder")
    assert text.splitlines()[1].split() == ["ms", "mbs", "sbs*", "ue*"]
    assert max(len(row) for row in text.splitlines() if "note" not in row) <= 80
    for line, row in zip(lines_of(lossy_run), rows_of(text), strict=True):
        src, dst, is_lost = line["src"], line["dst"], line["outcome"] == "lost"
        if line["kind"] == "access-request":
            assert re.search(rf"\| +{dst}{'x' if is_lost else '<'}-+{src} ", row)
        elif line["kind"] == "access-accept":
            assert re.search(rf"\| +{src}-+{'x' if is_lost else '>'}{dst} ", row)


def test_the_ladder_marks_a_broadcast_that_the_watched_node_missed(show, lines_of, lossy_run):
    line = next(line for line in lines_of(lossy_run, "--scheme=hl") if line["missed"])
    node = line["missed"][-1]
    arguments = ("--scheme=hl", "--superframe", line["superframe"], "--node", node)
    text = show(lossy_run, *arguments, "--format=ladder")
    assert re.search(rf"mbs=+x{node} .*missed by {node}\b", text)


@pytest.mark.parametrize("view", ["table", "ladder"])
def test_one_command_tells_why_a_ue_was_dark(show, lines_of, lossy_run, view):
    everything, seen = lines_of(lossy_run), Counter()
    for row in iabsim.Run(lossy_run).rows("associations"):
        ue, cell = row["ue"], row["cell"]
        if row["scheme"] != "sl" or ue not in ("ue0", "ue7", "ue13", "ue21"):
            continue
        text = show(lossy_run, "--superframe", row["superframe"], "--node", ue, "--format", view)
        assert (f"{ue} carried no data: " in text) == (row["throughput_gbps"] == 0)
        if cell and row["share"] == 0:
            lines = [line for line in everything if line["superframe"] == row["superframe"]]
            demands = [x for x in lines if (x["src"], x["kind"]) == (cell, "backhaul-demand")]
            is_unheard = bool(demands) and all(x["outcome"] != "delivered" for x in demands)
            has_missed = any(cell in line["missed"] for line in lines)
            assert (f"elsewhere, {cell} to mbs: backhaul-demand" in text) == is_unheard
            assert bool(re.search(rf"elsewhere, .*missed by .*{cell}\b", text)) == has_missed
            seen.update(unheard=is_unheard, missed=has_missed)
    assert seen["missed"] > 0 < seen["unheard"]


def test_rejections_and_outages_say_why(show, lossy_run, tmp_path):
    overrides = {"schemes": ["sl"], "access.max_ues_per_sbs": 1, "evaluation.superframes": 1}
    crowded = iabsim.run("tiny", overrides, out=tmp_path / "run").path
    for view in ("table", "ladder", "mermaid"):
        assert "reason=cell-full" in show(crowded, "--format", view)
    assert "sbs3 carried no data: down" in show(lossy_run, "--superframe=2", "--node=sbs3")


def test_a_late_message_says_so(show, odd_run):
    for view, arrow in (("table", " late "), ("ladder", "ue0!ue1"), ("mermaid", "ue0-->>ue1")):
        text = show(odd_run, "--kind=wrong", "--format", view)
        assert re.search(rf"{arrow}.*arrived\W+(br/>)?after", text)


def test_jsonl_is_the_records_of_the_api_as_json(show, lossy_run, relayed_run):
    for run in (lossy_run, relayed_run):
        records = list(iabsim.Run(run).trace())
        assert all(any(record[key] for record in records) for key in ("missed", "unserved"))
        expected = [json.dumps(record, default=bytes.hex) for record in records]
        assert show(run, "--format", "jsonl").splitlines() == expected


def test_changing_a_record_leaves_those_of_the_same_message_alone(odd_run):
    records = iabsim.Run(odd_run).trace(kinds=["sample"])
    first = next(records)
    first["fields"]["flags"].clear()
    first["fields"]["whole"] = 0
    fields = next(records)["fields"]
    assert (fields["flags"], fields["whole"]) == ([True, False], 3)


def test_jsonl_spells_out_what_json_lacks(lines_of, odd_run):
    fields = lines_of(odd_run, "--kind=sample")[0]["fields"]
    assert fields["reals"] == [1.5, "NaN", "Infinity", "-Infinity"]
    assert (fields["raw"], fields["empty"], fields["text"]) == ("00ff", "", TEXT)
    assert (fields["mood"], fields["unlabelled"]) == ("very-low", 7)


@pytest.mark.parametrize(
    "command", ["trace", "trace --format=ladder", "trace --format=mermaid", "overhead"]
)
def test_names_cannot_break_a_line_or_drive_the_terminal(cli, odd_run, command):
    text = cli(*command.split(), odd_run).stdout
    assert all(row.isprintable() and not row.startswith("end") for row in text.split("\n"))
    assert SPELLED_OUT in re.sub(r"#(\d+);", lambda code: chr(int(code[1])), text)


def test_names_stay_text_in_json_and_csv(cli, show, odd_run):
    events = json.loads(show(odd_run, "--format=perfetto"), parse_constant=pytest.fail)
    assert {e["cat"] for e in events["traceEvents"] if e["name"] == TEXT} >= {"phase", "send"}
    assert "\"'=1+1 " in cli("overhead", odd_run, "--format=csv").stdout


def test_mermaid_has_an_arrow_for_each_transmission_and_no_stray_syntax(
    show, lines_of, lossy_run, odd_run
):
    label = r"(?:[\w .,=()\[\]+-]|#\d+;|<br/>)+"
    arrows = {"delivered": "->>", "lost": "-x", "late": "-->>"}
    for run in (lossy_run, odd_run):
        first, *rows = show(run, "--format=mermaid", "--superframe=1").splitlines()
        cast = {row.split()[1] for row in rows if re.fullmatch(r"participant \w+", row)}
        notes = [row for row in rows if re.fullmatch(rf"Note over \w+: {label}", row)]
        found = [re.fullmatch(rf"(\w+)(->>|-->>|-x)(\w+): {label}", row) for row in rows]
        drawn = [match.groups() for match in found if match]
        lines = lines_of(run, "--superframe=1")
        assert drawn == [(x["src"], arrows[x["outcome"]], x["dst"]) for x in lines]
        assert cast >= {x[end] for x in lines for end in ("src", "dst")}
        assert (first, len(rows)) == ("sequenceDiagram", len(cast) + len(notes) + len(drawn))


@pytest.mark.parametrize(("limit", "where"), [(30_000, "before"), (2_000, "within")])
def test_mermaid_stays_within_its_limit_and_says_so(cli, lossy_run, monkeypatch, limit, where):
    monkeypatch.setattr(mermaid, "MAX_CHARACTERS", limit)
    done = cli("trace", lossy_run, "--format=mermaid")
    assert limit / 2 < len(done.stdout) <= limit
    assert f"cut {where} superframe" in done.stdout.splitlines()[-1]
    assert f"cut {where} superframe" in done.stderr


def test_perfetto_has_a_track_per_node_and_a_flow_per_reception(show, lines_of, lossy_run):
    events = json.loads(show(lossy_run, "--format=perfetto"))["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert len(set(tracks.values())) == 51 + 2
    starts = {e["id"]: e for e in events if e["ph"] == "s"}
    flows = Counter(
        (tracks[start["tid"]], round(start["ts"] * 1e3), tracks[e["tid"]], round(e["ts"] * 1e3))
        for e in events
        if e["ph"] == "f" and (start := starts.pop(e["id"]))
    )
    audiences = {
        "backhaul-grant": [f"sbs{i}" for i in range(20)],
        "cell-full": [f"ue{i}" for i in range(30)],
    }
    assert not starts
    assert flows == Counter(
        (line["src"], line["sent_ns"], receiver, line["received_ns"] - 1)
        for line in lines_of(lossy_run)
        for receiver in audiences.get(line["kind"], [line["dst"]])
        if line["outcome"] != "lost" and receiver not in line["missed"]
    )

    # Perfetto binds a flow to a slice, and drops slices that overlap.
    slices = [e for e in events if e["ph"] == "X"]
    anchors = {(e["tid"], e["ts"]) for e in slices}
    assert all((e["tid"], e["ts"]) in anchors for e in events if e["ph"] in "sf")
    spans = defaultdict(list)
    for e in slices:
        if e["dur"]:
            spans[tracks[e["tid"]]].append((e["ts"], e["ts"] + e["dur"]))
    assert all(a[1] < b[0] for track in spans.values() for a, b in pairwise(sorted(track)))
    assert sum(end - start for start, end in spans["phase"]) == pytest.approx(6e5, abs=1)
