"""Numbers that a scheme's programs record."""

import pytest
from experiment.comparing import as_options

import iabsim

SOURCE = """
from iabsim.iab import START, Mean, Total, key
from iabsim.iab.schemes.da import Da
from iabsim.iab.schemes.maddqn.ddqn import Maddqn
from iabsim.iab.schemes.sl import Sl
from iabsim.symbiotic.schemes.yardsticks import Random

class Counting:
    "In superframe n, the first n terminals record, each its own index."

    metrics = (Total("calls", "Calls made", ".3f"), Mean("level", "Mean level"), Mean("never", ""))

    def count(self, node):
        if node.index < abs(node.superframe):
            node.record("calls")
            node.record("level", node.index + 10 * self.episode + self.options.offset)

    def counted(self, node, program):
        last = None
        for event in program:
            yield event
            if node.superframe != last:
                last = node.superframe
                self.count(node)

    def ue(self, ue):
        return self.counted(ue, super().ue(ue))

    def device(self, device):
        return self.counted(device, super().device(device))

def counting(base):
    class Options(base.Options):
        offset: float = key(0.0, "Added to each level.")

    return type(base.__name__, (Counting, base), {"Options": Options})

Plain, Standing, Learning, Symbiotic = map(counting, (Sl, Da, Maddqn, Random))
"""
FAULTY = """
from iabsim.iab import Mean, Total
from iabsim.iab.schemes.sl import Sl

class Faulty(Sl):
    metrics = {}

    def preferences(self, ue):
        ue.record({})
        return super().preferences(ue)
"""
SMALL = {"topology.ues": 3, "topology.sbs": 2, "evaluation.superframes": 4}
CALLS, LEVELS = [0, 1, 2, 3], [None, 0, 0.5, 1]
MEAN_LEVEL = (0 + 0 + 1 + 0 + 1 + 2) / 6  # of the values, and not of the superframes' means


@pytest.fixture(autouse=True)
def _module(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)


def columns(rows, *names):
    return [[row[name] for row in rows] for name in names]


@pytest.mark.parametrize("scheme", ["Plain", "Standing", "Symbiotic"])
def test_records_are_in_each_superframes_row_and_in_the_summary(scheme):
    """`Standing` also records while it sets itself up, which counts for nothing."""
    keys = {"system": "symbiotic", "evaluation.superframes": 4} if scheme == "Symbiotic" else SMALL
    run = iabsim.run({"schemes": [f"mine:{scheme}"]}, keys)
    names = ("calls", "level", "never")
    assert columns(run.table("superframes"), *names) == [CALLS, LEVELS, [None] * 4]
    assert columns(run.results(), *names) == [[1.5], [pytest.approx(MEAN_LEVEL)], [None]]
    labels = [metric["label"] for metric in run.summary["metrics"] if metric["key"] in names]
    assert labels == ["Calls made", "Mean level", "never"]


def test_a_node_that_is_off_records_nothing():
    run = iabsim.run({"schemes": ["mine:Plain"]}, SMALL | {"control.outages": [{"node": "ue0"}]})
    assert columns(run.table("superframes"), "calls", "level") == [
        [0, 0, 1, 2],
        [None, None, 1, 1.5],
    ]


def test_the_learning_table_has_each_episodes_own_means():
    keys = {"training.episodes": 2, "training.superframes_per_episode": 4, "training.hidden": [4]}
    run = iabsim.run(
        {"schemes": ["mine:Learning"]}, SMALL | keys | {"training.updates_per_episode": 1}
    )
    assert columns(run.table("learning"), "calls", "level", "never") == [
        [1.5, 1.5],
        pytest.approx([MEAN_LEVEL, 10 + MEAN_LEVEL]),
        [None, None],
    ]


def test_a_sweep_has_them_for_the_schemes_that_record_them():
    scenario = {"schemes": ["sl", "own"], "scheme": {"own": {"use": "mine:Plain"}}}
    sweep = iabsim.sweep(scenario, {"scheme.own.offset": [0, 5]}, SMALL, jobs=1)
    assert columns(sweep.results(), "calls", "level") == [
        [None, 1.5, None, 1.5],
        [None, pytest.approx(MEAN_LEVEL), None, pytest.approx(5 + MEAN_LEVEL)],
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_schemes_with_different_metrics_share_a_table(order):
    rows = iabsim.run({"schemes": ["sl", "mine:Plain"][::order]}, SMALL).table("superframes")
    plain, counting = (rows[:4], rows[4:])[::order]
    assert columns(counting, "calls", "level") == [CALLS, LEVELS]
    for row, twin in zip(plain, counting, strict=True):
        assert row == twin | {"scheme": "sl", "calls": None, "level": None}


def test_the_closing_table_and_the_report_show_them(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("iabsim.report.page.render", lambda *_: b"")  # most of a report's time
    done = cli("run", "tiny", *as_options(SMALL | {"schemes": ["sl", "mine:Plain"]}), "--out", "a")
    assert done.returncode == 0, done.stderr
    for shown in (done.stdout, (tmp_path / "a" / "report.html").read_text(encoding="utf-8")):
        assert "Calls" in shown
        assert "1.500" in shown


MOVES = '(Total("moves", "Moves"),)'


@pytest.mark.parametrize(
    ("metrics", "recorded", "complaint"),
    [
        ("()", '"moves"', "records 'moves', which it has not declared. Add metrics = "),
        (MOVES, '"move"', "Did you mean 'moves'?"),
        *(
            (MOVES, f'"moves", {value}', "Give a finite number")
            for value in ("1e999", "'3'", "None", "[1]")
        ),
        ('Total("moves", "Moves")', '"moves"', "Faulty.metrics should list metrics"),
        ('["moves"]', '"moves"', "Faulty.metrics should list metrics"),
        ('[Mean("moves", "", "d")]', '"moves"', "'d' is no format for the numbers of 'moves'"),
        (f"2 * {MOVES}", '"moves"', "'moves' cannot name a column"),
        ('[Mean("a b", "")]', '"a b"', "'a b' cannot name a column"),
    ],
)
def test_a_wrong_declaration_or_record_says_what_to_change(metrics, recorded, complaint, tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY.format(metrics, recorded))
    with pytest.raises(iabsim.UsageError) as refusal:
        iabsim.run({"schemes": ["faulty:Faulty"]}, SMALL)
    assert complaint in str(refusal.value)


def test_no_metric_can_take_the_name_of_a_column_that_it_would_stand_beside(tiny_run, tmp_path):
    rows = [tiny_run.table("superframes")[0], tiny_run.table("learning")[0], *tiny_run.results()]
    for name in {name for row in rows for name in row} | {"point", "seed", "run", "bound_gbps"}:
        (tmp_path / "faulty.py").write_text(FAULTY.format(f'[Mean("{name}", "")]', f'"{name}"'))
        with pytest.raises(iabsim.UsageError, match=f"'{name}' cannot name a column"):
            iabsim.run({"schemes": ["faulty:Faulty"]}, SMALL)
