"""A folder that has lost part of a file is refused, and a failed report spoils nothing."""

import pytest
from experiment.comparing import UNTRAINED, contents, files_limited_to, stop
from released.archive import released

import iabsim
from iabsim.report.movie import write_animation

DAMAGES = {
    "last row": lambda whole: whole[: whole.rfind(b"\n", 0, -1) + 1],
    "last digit": lambda whole: whole[:-2],
    "half": lambda whole: whole[: len(whole) // 2],
    "header alone": lambda whole: whole[: whole.find(b"\n") + 1],
    "emptied": lambda whole: b"",
    "removed": None,
}


def damage(path):
    """Each damage in turn; the file is whole again afterwards."""
    whole = path.read_bytes()
    for name, cut in DAMAGES.items():
        if cut:
            path.write_bytes(cut(whole))
        else:
            path.unlink()
        yield name
    path.write_bytes(whole)


@pytest.fixture(params=["today", "iab", "symbiotic"])
def folder(request, tmp_path):
    if request.param == "today":
        return request.getfixturevalue("run_copy")
    return released(request.param, tmp_path)


def test_a_damaged_table_is_named(folder):
    paths = sorted(folder.glob("*.csv"))
    assert len(paths) >= 5
    for path in paths:
        for _ in damage(path):
            with pytest.raises(iabsim.UsageError, match=path.name):
                iabsim.Run(folder).rows(path.stem)
            with pytest.raises(iabsim.UsageError, match=path.name):
                iabsim.write_report(folder)
    assert not (folder / "figures").exists()


@pytest.mark.parametrize("stage", ["evaluation", "training"])
@pytest.mark.parametrize("suffix, by", [("json", "kind"), ("csv", "superframe")])
def test_a_damaged_overhead_file_is_named(stage, suffix, by, folder, cli):
    scheme = iabsim.Run(folder).scenario["schemes"][0]
    path = folder / f"schemes/{scheme}/{stage}-overhead.{suffix}"
    commands = [("overhead", folder, "--stage", stage, "--by", by)]
    commands += [("report", folder)] * (path.name == "evaluation-overhead.json")
    for _ in damage(path):
        for command in commands:
            refused = cli(*command)
            assert (refused.returncode, refused.stdout) == (2, "")
            assert str(path) in refused.stderr


def test_a_damaged_checkpoint_is_named(folder, tmp_path):
    path = folder / f"schemes/{iabsim.Run(folder).scenario['schemes'][0]}/checkpoint.npz"
    for _ in damage(path):
        with pytest.raises(iabsim.UsageError, match=r"checkpoint\.npz"):
            iabsim.evaluate(folder, out=tmp_path / "again")


def test_a_finished_runs_cut_trace_is_not_taken_for_the_whole(run_copy):
    path = run_copy / "schemes/hl/evaluation-trace.msgpack"
    path.write_bytes(DAMAGES["half"](path.read_bytes()))
    with pytest.raises(iabsim.UsageError, match=path.name):
        iabsim.Run(run_copy).trace("hl")


def test_a_table_that_was_cut_before_resuming_is_made_again(tmp_path):
    keys = UNTRAINED | {"schemes": ["hl", "sl"]}

    def stop_at_sl(task, *_):
        if task.endswith("sl"):
            stop()

    with pytest.raises(KeyboardInterrupt):
        iabsim.run("tiny", keys, out=tmp_path / "stopped", progress=stop_at_sl)
    path = tmp_path / "stopped/schemes/hl/superframes.csv"
    path.write_bytes(DAMAGES["last row"](path.read_bytes()))
    iabsim.run("tiny", keys, out=tmp_path / "stopped", resume=True)
    whole = iabsim.run("tiny", keys, out=tmp_path / "whole")
    assert contents(tmp_path / "stopped") == contents(whole.path)


@pytest.mark.parametrize("write", [iabsim.write_report, write_animation])
def test_a_report_that_fails_leaves_the_earlier_files(write, tmp_path):
    keys = {"schemes": ["da"], "trace.record": "off", "evaluation.superframes": 1}
    folder = iabsim.run("tiny", keys, out=tmp_path / "run").path
    (folder / "figures").mkdir()
    for name in ("over-time.svg", "over-time.pdf", "associations-da.gif", "../report.html"):
        (folder / "figures" / name).write_text("good")
    before = contents(folder)
    with files_limited_to(1000), pytest.raises(OSError, match="too large"):
        write(folder)
    assert contents(folder) == before


def test_a_sweeps_table_that_was_cut_at_a_line_end_is_named(tmp_path):
    keys = {"schemes": ["sl", "da"], "evaluation.superframes": 2}
    sweep = iabsim.sweep("tiny", {}, keys, jobs=1, out=tmp_path / "sweep")
    lines = sweep.results_path.read_bytes().splitlines(keepends=True)
    sweep.results_path.write_bytes(b"".join(lines[:-1]))
    with pytest.raises(iabsim.UsageError, match=r"results\.csv has 1 whole rows"):
        iabsim.write_report(sweep.path)
