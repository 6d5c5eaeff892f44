"""The modules and data beside a scenario travel with the run.

Each scheme here serves as many UEs as a number in those files says, which shows what it read.
"""

import importlib
import os
import shutil
import sys
from pathlib import Path

import pytest
from experiment.comparing import advised, stop

import iabsim
from iabsim.experiment.plan import Plan

SCHEME = """
import importlib
from pathlib import Path
from iabsim.iab import NO_CELL, MbsChooses
HERE = Path(__file__).parent
{top}

class Mine(MbsChooses):
    {declaration}

    def decide(self, mbs, reports):
        {before}
        served = int({number})
        return [0] * served + [NO_CELL] * (6 - served), []
"""
SCENARIO = """
schemes = ["mine:Mine"]
topology = {ues = 6, sbs = 1, radius_m = 30}
channel = {blockage = "off"}
evaluation = {superframes = 2}
"""
READ = '(HERE / "n.txt").read_text()'
# How a scheme gets its number, and the file that holds it.
WAYS = {
    "import": ({"top": "import helper", "number": "helper.N"}, "helper.py"),
    "lazy import": ({"before": "from helper import N", "number": "N"}, "helper.py"),
    "lazy package": (
        {"before": "from kit.deep import helper", "number": "helper.N"},
        "kit/deep/helper.py",
    ),
    "read on import": ({"top": f"N = {READ}", "number": "N"}, "n.txt"),
    "declared": ({"declaration": 'data_files = ("n.txt",)', "number": READ}, "n.txt"),
    "declared glob": (
        {"declaration": 'data_files = ["d/*.csv"]', "number": 'next(HERE.glob("d/*")).read_text()'},
        "d/ues.csv",
    ),
    "declared folder": (
        {"declaration": 'data_files = "d"', "number": '(HERE / "d/e/n").read_text()'},
        "d/e/n",
    ),
    "own path": (
        {
            "top": "import sys; sys.path.append(str(HERE / 'lib')); import helper",
            "number": "helper.N",
        },
        "lib/helper.py",
    ),
}
FOUND_WHILE_RUNNING = {
    "undeclared": ({"number": READ}, "n.txt"),
    "computed import": ({"number": 'importlib.import_module("hel" + "per").N'}, "helper.py"),
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir()
    (tmp_path / "home/own.toml").write_text(SCENARIO)
    return tmp_path / "home"


def write_scheme(home, **parts):
    (home / "mine.py").write_text(
        SCHEME.format(**{"top": "", "declaration": "", "before": ""} | parts)
    )


def put(path, number):
    """Keeps the file's size and time, as an edit within one second does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"N = {number}" if path.suffix == ".py" else str(number))
    os.utime(path, (1e9, 1e9))


def served(run):
    return run.results()[0]["served_ues"]


@pytest.mark.parametrize("way", WAYS | FOUND_WHILE_RUNNING)
def test_the_folder_stands_alone_and_edits_count(way, home):
    parts, name = (WAYS | FOUND_WHILE_RUNNING)[way]
    write_scheme(home, **parts)
    put(home / name, 2)
    first = iabsim.run(home / "own.toml")
    with pytest.raises(KeyboardInterrupt) as stopped:
        iabsim.run(home / "own.toml", out="stopped", progress=stop)
    put(home / name, 3)
    assert (served(first), served(iabsim.run(home / "own.toml"))) == (2, 3)
    for begun in (first.path, "stopped"):
        with pytest.raises(iabsim.UsageError, match=f"{name} has changed"):
            iabsim.run(home / "own.toml", out=begun, resume=True)

    shutil.rmtree(home)
    assert served(iabsim.evaluate(iabsim.evaluate(first))) == 2
    assert served(iabsim.run(advised(str(stopped.value))[1], out="stopped", resume=True)) == 2
    assert not {"mine", "helper", "kit"} & sys.modules.keys()
    assert not any(str(home) in path for path in sys.path)


@pytest.mark.parametrize("way", WAYS)
def test_the_sources_of_a_plan_are_all_that_a_run_needs(way, home):
    parts, name = WAYS[way]
    write_scheme(home, **parts)
    put(home / name, 4)
    (home / "unrelated.py").touch()
    assert Plan(iabsim.load(home / "own.toml")).sources.keys() == {"mine.py", name}
    assert served(iabsim.sweep(home / "own.toml", jobs=1)) == 4


@pytest.mark.parametrize("way", ["import", "lazy import", "computed import"])
def test_a_helper_that_the_caller_has_imported_is_loaded_afresh(way, home, monkeypatch):
    write_scheme(home, **(WAYS | FOUND_WHILE_RUNNING)[way][0])
    put(home / "helper.py", 1)
    monkeypatch.syspath_prepend(home)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    callers = importlib.import_module("helper")
    try:
        put(home / "helper.py", 5)
        run = iabsim.run(home / "own.toml")
        put(home / "helper.py", 2)
        assert served(run) == served(iabsim.evaluate(run)) == 5
        assert sys.modules["helper"] is callers and callers.N == 1
    finally:
        del sys.modules["helper"]


def test_a_module_named_like_one_of_pythons_leaves_that_one_alone(home):
    write_scheme(home, top="import random", number="random.Random(0).choice([3])")
    (home / "mine.py").rename(home / "random.py")
    pythons = sys.modules["random"]
    assert served(iabsim.run(home / "own.toml", {"schemes": ["random:Mine"]})) == 3
    assert sys.modules["random"] is pythons


def test_schemes_may_live_in_a_package_called_schemes(home):
    (home / "schemes").mkdir()
    write_scheme(home / "schemes", declaration='data_files = ("n.txt",)', number=READ)
    put(home / "schemes/n.txt", 3)
    run = iabsim.run(home / "own.toml", {"schemes": ["schemes.mine:Mine"]})
    shutil.rmtree(home)
    assert served(iabsim.evaluate(run)) == 3


def test_a_symbiotic_scheme_declares_files_too(home):
    (home / "mine.py").write_text(
        "from iabsim.symbiotic.schemes.yardsticks import Random\n"
        "class Base(Random): data_files = ('a.csv',)\n"
        "class Mine(Base): data_files = ('b.csv',)\n"
    )
    (home / "own.toml").write_text('system = "symbiotic"\nschemes = ["mine:Mine"]')
    put(home / "a.csv", 1)
    put(home / "b.csv", 2)
    run = iabsim.run(home / "own.toml", {"evaluation.superframes": 2})
    assert [(run.path / name).read_text() for name in ("a.csv", "b.csv")] == ["1", "2"]
    assert run.tables() == ["associations", "devices", "nodes", "superframes"]


def test_a_file_that_joins_or_leaves_a_glob_is_a_change(home):
    write_scheme(home, declaration='data_files = ["d/*"]', number="1")
    for name in "ab":
        put(home / "d" / name, 1)
    run = iabsim.run(home / "own.toml")
    (home / "d/b").rename(home / "d/c")
    with pytest.raises(iabsim.UsageError, match="d/c is new; d/b is gone"):
        iabsim.run(home / "own.toml", out=run.path, resume=True)


def test_what_a_scheme_writes_itself_is_not_an_input(home):
    write_scheme(home, before='(HERE / "n.txt").write_text(str(mbs.superframe + 1))', number=READ)
    run = iabsim.run(home / "own.toml")
    assert (served(run), run.summary["own_files"]) == (1.5, ["mine.py"])


def test_a_file_that_changes_during_a_run_stops_it(home):
    write_scheme(home, **WAYS["declared"][0])
    put(home / "n.txt", 2)
    with pytest.raises(iabsim.UsageError, match=r"n\.txt has changed since the run began"):
        iabsim.run(
            home / "own.toml", out="run", progress=lambda *_: (home / "n.txt").write_text("5")
        )
    assert served(iabsim.run("run/scenario.toml", out="run", resume=True)) == 2


@pytest.mark.parametrize(
    "reading",
    [
        'number = open("home/n.txt").read()',
        'number = open("HOME/n.txt").read()',
        'try: number = open("home/n.txt").read()\n        except: number = 1',
    ],
)
def test_a_path_that_would_miss_the_copy_is_refused(reading, home):
    write_scheme(home, before=reading.replace("HOME", str(home)), number="number")
    put(home / "n.txt", 2)
    with pytest.raises(iabsim.UsageError, match=r'Path\(__file__\).parent / "n.txt"'):
        iabsim.run(home / "own.toml", out="run")
    assert not Path("run/summary.json").exists()


def test_a_sweep_says_which_line_an_undeclared_file_needs(home):
    write_scheme(home, number=READ)
    put(home / "n.txt", 2)
    (failure,) = iabsim.sweep(home / "own.toml", jobs=1).failures
    assert 'data_files = ("n.txt",)' in failure["error"]


@pytest.mark.parametrize(
    "declared, complaint",
    [
        ('["absent.npy"]', "no file 'absent.npy'"),
        ('["../n.txt"]', "is not within"),
        ("[3]", "should list paths"),
        ('["*.csv"]', r"'data/\*.csv'"),
        ('["big.bin"]', "101 MB.*limit is 100 MB"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(declared, complaint, home):
    write_scheme(home, declaration=f"data_files = {declared}", number="1")
    put(home.parent / "n.txt", 1)
    put(home / "n.csv", 1)
    with (home / "big.bin").open("wb") as file:
        file.truncate(101_000_000)
    with pytest.raises(iabsim.UsageError, match=complaint):
        iabsim.run(home / "own.toml")
    assert not Path("runs").exists()


def test_no_file_of_a_run_can_be_taken_by_a_scheme(home, tiny_run):
    written = [path for path in tiny_run.path.rglob("*") if path.is_file()]
    names = [path.relative_to(tiny_run.path).as_posix() for path in written]
    for name in [*names, "report.html", "figures/a.svg", "label.json", "UEs.csv"]:
        write_scheme(home, declaration=f"data_files = [{name!r}]", number="1")
        put(home / name, 1)
        with pytest.raises(iabsim.UsageError, match="files of its own"):
            iabsim.run(home / "own.toml")
