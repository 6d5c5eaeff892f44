import io
import shutil
import tracemalloc
from contextlib import closing
from io import BytesIO

import msgpack
import pytest

from iabsim import Run, UsageError
from iabsim.trace.export import excerpt_of, render
from iabsim.trace.format import FORMAT, index_path
from iabsim.trace.reader import Trace
from iabsim.trace.writer import TraceWriter


def stored(path):
    """Each map of a trace, with the offset at which it ends."""
    unpacker = msgpack.Unpacker(io.BytesIO(path.read_bytes()))
    return [(record, unpacker.tell()) for record in unpacker]


def numbers(trace, span=None):
    return [superframe.number for superframe in trace.superframes(span)]


@pytest.fixture
def write(tiny_run, tmp_path):
    """Writes a trace with these superframes, each with the first transmissions of a real one."""
    (header, _), (record, _), *_ = stored(tiny_run.open_trace("maddqn").path)
    record = {key: cell[:2] if isinstance(cell, list) else cell for key, cell in record.items()}

    def run(superframes, name="trace"):
        path = tmp_path / f"{name}.msgpack"
        writer = TraceWriter(path, header)
        with closing(writer.files[0]), closing(writer.files[1]):
            for number in superframes:
                writer.write(record | {"superframe": number, "notes": [[4, "no cell"]]})
            writer.finish()
        return path

    return run


def test_plain_msgpack_reads_the_stored_trace(lossy_run, lines_of):
    header, *records, end = (record for record, _ in stored(Run(lossy_run).open_trace().path))
    found = [
        (
            record["superframe"] * header["superframe_ns"] + sent_ns,
            header["nodes"][src],
            header["messages"][msgpack.unpackb(payload)[0]]["kind"],
            len(payload) + header["header_bytes"],
            header["fates"][fate][0],
        )
        for record in records
        for sent_ns, src, payload, fate in zip(
            record["sent_ns"], record["src"], record["payload"], record["fate"], strict=True
        )
    ]
    keys = ("sent_ns", "src", "kind", "bytes", "outcome")
    assert found == [tuple(line[key] for key in keys) for line in lines_of(lossy_run)]
    assert len(found) > 500
    assert end == {"end": "of trace"}


@pytest.mark.parametrize("has_index", [True, False])
def test_a_trace_cut_at_any_byte_reads_up_to_the_cut(write, has_index):
    path = write(range(3))
    whole, (header_end, *ends, _) = path.read_bytes(), [end for _, end in stored(path)]
    if not has_index:
        index_path(path).unlink()
    for size in [*range(0, header_end, 97), *range(header_end - 1, len(whole))]:
        path.write_bytes(whole[:size])
        if size < header_end:
            with pytest.raises(UsageError, match="cut short"):
                Trace(path)
            continue
        trace, expected = Trace(path), [n for n, end in enumerate(ends) if end <= size]
        assert not trace.is_complete
        assert numbers(trace) == expected
        assert numbers(trace, range(1, 9)) == expected[1:]
        assert trace.last_superframe == max(expected, default=None)


def test_zeros_after_a_power_cut_end_the_trace(write):
    path = write(range(3))
    whole, (_, first_end, second_end, *_) = path.read_bytes(), [end for _, end in stored(path)]
    with index_path(path).open("ab") as index:
        index.write(bytes(100))
    for size in range(first_end, second_end):
        path.write_bytes(whole[:size] + bytes(500))
        assert numbers(Trace(path)) in ([0], [0, 1])  # zeros can complete the last string


def test_the_command_says_that_a_trace_is_cut(cli, show, tiny_run, tmp_path):
    copy = shutil.copytree(tiny_run.path, tmp_path / "run")
    path = Run(copy).open_trace().path
    path.write_bytes(path.read_bytes()[: stored(path)[5][1] + 20])
    done = cli("trace", copy)
    assert (done.returncode, done.stdout) == (0, show(tiny_run.path, "--superframe", "0:4"))
    assert "cut short" in done.stderr
    assert "ends with superframe 4" in done.stderr


def test_damage_within_a_finished_trace_is_an_error(write):
    path = write(range(3))
    content, offset = bytearray(path.read_bytes()), stored(path)[1][1]
    content[offset : offset + 30] = bytes(30)
    path.write_bytes(content)
    with pytest.raises(UsageError, match="damaged"):
        numbers(Trace(path))


def test_the_index_spares_reading_what_comes_before(write):
    path = write(range(50))
    content, ends = bytearray(path.read_bytes()), [end for _, end in stored(path)]
    content[ends[0] : ends[40]] = b"\xc1" * (ends[40] - ends[0])  # never valid in msgpack
    path.write_bytes(content)
    assert numbers(Trace(path), range(40, 42)) == [40, 41]
    assert Trace(path).last_superframe == 49


@pytest.mark.parametrize("index", ["whole", "absent", "cut", "foreign"])
def test_spans_with_gaps_are_found_whatever_the_index(write, index):
    present = [*range(5), *range(200, 205)]
    path = write(present)
    if index == "absent":
        index_path(path).unlink()
    elif index == "cut":
        index_path(path).write_bytes(index_path(path).read_bytes()[:40])
    elif index == "foreign":
        shutil.copy(index_path(write(range(20), "other")), index_path(path))
    for span in (range(3, 202), range(7, 9), range(204, 900), range(0, 300, 2), range(0)):
        assert numbers(Trace(path), span) == [number for number in present if number in span]
    assert Trace(path).last_superframe == 204


def test_format_1_gives_the_same_causes_although_its_notes_are_only_text(lossy_run, tmp_path):
    trace = Run(lossy_run).open_trace("sl")
    header, *records = msgpack.Unpacker(BytesIO(trace.path.read_bytes()))
    for record in records[:-1]:
        record["notes"] = [note[:2] for note in record["notes"]]
    (tmp_path / "old").write_bytes(b"".join(map(msgpack.packb, [header | {"format": 1}, *records])))
    ues = {
        note["node"]
        for note in Run(lossy_run).unserved("sl")
        if note["reason"] == "cell-message-lost"
    }
    old, new = (
        [[cause["id"] for cause in superframe.causes] for superframe in each.superframes(None, ues)]
        for each in (Trace(tmp_path / "old"), trace)
    )
    assert old == new
    assert any(old)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "trace").write_bytes(msgpack.packb({"format": FORMAT + 1}))
    with pytest.raises(UsageError, match="Upgrade"):
        Trace(tmp_path / "trace")


@pytest.mark.parametrize("view", ["table", "jsonl", "ladder", "perfetto", "pcapng"])
def test_views_keep_nothing_of_what_they_have_shown(write, view):
    def held_bytes(superframes):
        excerpt = excerpt_of(Trace(write(range(superframes), superframes)), None, (), (), print)
        tracemalloc.start()
        try:
            return max(tracemalloc.get_traced_memory()[0] for _ in render(excerpt, view))
        finally:
            tracemalloc.stop()

    # Keeping the superframes would take over 1 kB each.
    assert held_bytes(300) < held_bytes(20) + 100_000
