import subprocess
import sys

import pytest

from iabsim import Run, UsageError
from iabsim.trace.export import save
from iabsim.trace.views.excerpt import Excerpt


@pytest.mark.parametrize(
    ("span", "expected"),
    [("3", [3]), ("2:4", [2, 3, 4]), ("3:3", [3]), ("4:", [4, 5]), (":1", [0, 1]), ("0", [0])],
)
def test_a_span_includes_both_ends(lines_of, lossy_run, span, expected):
    found = lines_of(lossy_run, "--superframe", span)
    assert found == [line for line in lines_of(lossy_run) if line["superframe"] in expected]
    assert {line["superframe"] for line in found} == set(expected)


def test_a_node_gets_what_it_sent_or_could_hear(lines_of, lossy_run):
    heard = {"ue7": {"cell-full"}, "sbs2": {"backhaul-grant"}}
    everything = lines_of(lossy_run)
    for nodes in (["ue7"], ["sbs2"], ["ue7", "sbs2"]):
        expected = [
            line
            for line in everything
            if any(n in (line["src"], line["dst"]) or line["kind"] in heard[n] for n in nodes)
        ]
        assert lines_of(lossy_run, *(f"--node={node}" for node in nodes)) == expected != []


def test_kinds_add_up_and_combine_with_nodes(lines_of, lossy_run):
    kinds = ("ack", "backhaul-demand")
    expected = [line for line in lines_of(lossy_run, "--node=mbs") if line["kind"] in kinds]
    assert lines_of(lossy_run, "--node=mbs", *(f"--kind={kind}" for kind in kinds)) == expected
    assert {line["kind"] for line in expected} == set(kinds)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        *((["--superframe", bad], "410:415") for bad in ("x", "-1", "1:2:3", "1.5", "", "9" * 30)),
        (["--superframe", "4:2"], "Try 2:4"),
        (["--superframe", "6"], "ends with superframe 5"),
        (["--superframe", "6:"], "superframes 6 and later"),
        (["--node", "ue77"], "Did you mean 'ue7'"),
        (["--kind", "acces-request"], "Did you mean 'access-request'"),
        (["--scheme", "da"], "no scheme 'da'"),
        (["--stage", "training"], "no training trace"),
        (["--format", "svg"], "'pcapng'"),
    ],
)
def test_mistakes_exit_2_and_write_nothing(cli, lossy_run, tmp_path, arguments, complaint):
    done = cli("trace", lossy_run, *arguments, "--out", "new/file")
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert complaint in done.stderr


def test_what_falls_short_of_the_request_is_said(cli, lossy_run):
    assert "the last that is stored is 5" in cli("trace", lossy_run, "--superframe=4:9").stderr
    assert (
        "No transmission" in cli("trace", lossy_run, "--node=ue1", "--kind=backhaul-demand").stderr
    )
    assert cli("trace", lossy_run, "--superframe=4:").stderr == ""


@pytest.mark.parametrize("view", ["table", "jsonl", "ladder", "mermaid", "perfetto"])
def test_out_holds_what_would_be_printed(show, lossy_run, tmp_path, view):
    arguments = (lossy_run, "--superframe=1", "--format", view)
    assert show(*arguments, "--out", "views/one") == ""
    assert (tmp_path / "views/one").read_text() == show(*arguments)


@pytest.mark.parametrize("taken", ["x.pcapng", "x.lua"])
def test_nothing_is_overwritten(cli, lossy_run, tmp_path, taken):
    (tmp_path / taken).write_text("mine")
    done = cli("trace", lossy_run, "--format=pcapng", "--out=x.pcapng")
    assert (done.returncode, f"{taken} already exists" in done.stderr) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {taken: "mine"}


@pytest.mark.parametrize(("out", "complaint"), [("x.lua", "dissector"), (".", "is a folder")])
def test_a_capture_needs_a_name_of_its_own(cli, lossy_run, out, complaint):
    done = cli("trace", lossy_run, "--format=pcapng", "--out", out)
    assert (done.returncode, complaint in done.stderr) == (2, True)


def test_an_export_that_fails_leaves_no_file(lossy_run, tmp_path):
    trace = Run(lossy_run).open_trace()

    def failing():
        yield from trace.superframes(range(2))
        raise UsageError("damaged")

    with pytest.raises(UsageError):
        save(Excerpt(trace.header, failing(), (), print), "pcapng", tmp_path / "x.pcapng")
    assert list(tmp_path.iterdir()) == []


def test_binary_is_kept_from_a_terminal(cli, lossy_run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    done = cli("trace", lossy_run, "--format=pcapng")
    assert (done.returncode, done.stdout, "--out" in done.stderr) == (2, "", True)


def test_a_closed_pipe_ends_it_quietly(lossy_run):
    command = [sys.executable, "-m", "iabsim", "trace", lossy_run, "--format=perfetto"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"traceEvents" in process.stdout.readline()  # the rest is more than a pipe holds
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
