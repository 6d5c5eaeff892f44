"""A sweep runs one version of the user's files, and its table holds one version of iabsim's."""

import json
import shutil
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import pytest
from experiment.comparing import SMALL, UNTRAINED, contents, events, untimed
from support import PRICED

import iabsim

RELEASED = Path(__file__).parents[1] / "released/format-1/folders.zip"
# Serves only as many UEs as its helper and its data file say together.
LIMITED = """
from pathlib import Path
from iabsim.iab.schemes.hl import Hl
import helper

class Limited(Hl):
    data_files = ("more.txt",)

    def decide(self, mbs, reports):
        most = helper.MOST + int((Path(__file__).parent / "more.txt").read_text())
        return super().decide(mbs, reports[:most])
"""
OPENING_AT_ONCE = """def __init__(self, *arguments):
        super().__init__(*arguments)
        (Path(__file__).parent / "more.txt").read_text()"""
KEYS = {
    "schemes": ["limited:Limited"],
    "topology.sbs": "sites.csv",
    "topology.ues": [[50, 1], [-50, 1], [1, 50], [1, -50]],
    "channel.blockage": "off",
    "evaluation.superframes": 2,
}
FIRST = {"helper.py": "MOST = 1", "more.txt": "1", "sites.csv": "x,y\n50,0\n-50,0\n0,50\n0,-50"}
EDITED = {"helper.py": "MOST = 2", "more.txt": "2", "sites.csv": "x,y\n50,0"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)


def sweep_limited(**options):
    return iabsim.sweep({}, {"access.sbs_power_dbm": [30, 31]}, KEYS, jobs=1, out="out", **options)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, FIRST | {"limited.py": LIMITED})
    return tmp_path


@pytest.mark.parametrize("moment", ["while checking", "between runs"])
def test_edits_during_a_sweep_reach_no_run(moment, here, monkeypatch):
    def edit_after_the_first(task, done, *_):
        if done and task == {"while checking": "Checking points", "between runs": "Runs"}[moment]:
            write(here, EDITED | {"limited.py": "raise ImportError"})

    monkeypatch.setattr("iabsim.experiment.grid.QUIET_CHECKING_S", -1)
    sweep = sweep_limited(seeds=2, progress=edit_after_the_first)
    assert (here / "more.txt").read_text() == "2"
    assert [row["served_ues"] for row in sweep.results()] == [2] * 4
    assert [run.summary["derived"]["sbs"] for run in sweep.runs(1)] == [4, 4]


@pytest.mark.parametrize("name", EDITED)
def test_a_sweep_is_not_resumed_with_an_edited_file(name, here):
    before = contents(sweep_limited().path)
    write(here, {name: EDITED[name]})
    with pytest.raises(iabsim.UsageError, match=rf"{name} has changed|topology\.sbs was"):
        sweep_limited(seeds=2, resume=True)
    assert contents(here / "out") == before


@pytest.mark.parametrize("path", ['"more.txt"', 'Path.cwd() / "more.txt"'])
def test_a_scheme_cannot_reach_past_the_copies(path, here):
    write(
        here, {"limited.py": LIMITED.replace('Path(__file__).parent / "more.txt"', f"Path({path})")}
    )
    sweep = sweep_limited()
    assert ["Path(__file__).parent" in failure["error"] for failure in sweep.failures] == [True] * 2


def test_a_file_that_a_scheme_opens_as_it_is_made_needs_no_declaring(here):
    undeclared = LIMITED.replace('data_files = ("more.txt",)', OPENING_AT_ONCE)
    write(here, {"limited.py": undeclared})
    assert [row["served_ues"] for row in sweep_limited().results()] == [2, 2]


def test_a_sweep_over_an_idle_key_that_was_once_allowed_can_be_finished(here, monkeypatch):
    sweep = partial(iabsim.sweep, "tiny", {"mobility.pause_s": [1, 2]}, UNTRAINED, jobs=1)
    with pytest.raises(iabsim.UsageError, match="would change nothing"):
        sweep(resume=True)
    with monkeypatch.context() as patch:
        patch.setattr("iabsim.experiment.no_effect.EffectCheck.refuse_idle_keys", lambda _: None)
        sweep()
    assert len(sweep(seeds=2, resume=True).results()) == 4


def test_an_error_names_the_users_file_and_not_its_copy(here):
    write(here, {"bad.csv": "x,y\n1,oops"})
    with pytest.raises(iabsim.UsageError) as refusal:
        iabsim.sweep("tiny", {"topology.sbs": ["sites.csv", "bad.csv"]}, UNTRAINED)
    assert str(here / "bad.csv") in str(refusal.value)


def test_a_released_sweep_opens_and_takes_more_seeds(tmp_path):
    def resume(seeds, out):
        keys = {"schemes": ["hl", "sl"], "evaluation.superframes": 5} | PRICED
        vary = {"backhaul.blocks": [30, 60]}
        return iabsim.sweep("tiny", vary, keys, seeds=seeds, jobs=1, out=out, resume=True)

    with ZipFile(RELEASED) as archive:
        archive.extractall(tmp_path, [n for n in archive.namelist() if n.startswith("sweep/")])
    folder = tmp_path / "sweep"
    before, old_rows = contents(folder), iabsim.Sweep(folder).results()
    assert resume(2, folder).results() == old_rows
    assert contents(folder) == before

    resumed, fresh = resume(3, folder), resume(3, tmp_path / "fresh")
    assert list(map(untimed, resumed.results())) == list(map(untimed, fresh.results()))
    assert contents(folder / "earlier/1") == before
    assert sum("earlier/1" in remark for remark in resumed.remarks) == 1


def test_another_versions_agents_are_evaluated_again_and_not_trained(tmp_path, monkeypatch):
    def sweep(seeds):
        keys, vary = SMALL | {"schemes": ["maddqn"]}, {"evaluation.control.loss": [0, 0.3]}
        return iabsim.sweep("tiny", vary, keys, seeds=seeds, jobs=1, out=tmp_path, resume=True)

    true_rows = list(map(untimed, sweep(1).results()))
    described = json.loads((tmp_path / "sweep.json").read_text())
    described["software"]["iabsim source"] = "other"
    (tmp_path / "sweep.json").write_text(json.dumps(described))
    summary = json.loads((tmp_path / "point-0/seed-1/summary.json").read_text())
    summary["schemes"]["maddqn"]["goodput_gbps"] = -1  # as by other rules
    (tmp_path / "point-0/seed-1/summary.json").write_text(json.dumps(summary))
    shutil.rmtree(tmp_path / "point-1")

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        rename = Path.rename  # stopped with the runs moved, and their new folder not yet named

        def stop(path, goal):
            if path.name == "partial":
                raise KeyboardInterrupt
            return rename(path, goal)

        patch.setattr(Path, "rename", stop)
        sweep(1)
    resumed = sweep(1)
    assert list(map(untimed, resumed.results())) == true_rows
    assert [events(resumed.runs(point)[0].path, "episode") for point in (0, 1)] == [[], []]
    assert iabsim.Run(tmp_path / "earlier/1/point-0/seed-1").summary == summary
