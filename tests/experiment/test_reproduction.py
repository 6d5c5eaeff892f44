import math
import sys

import pytest
import reproduce_paper
from experiment.comparing import as_options

import iabsim
from iabsim.report.statistics import Interval

MOMENT = {
    "training.episodes": 1,
    "training.superframes_per_episode": 10,
    "training.updates_per_episode": 1,
    "training.minibatch": 4,
    "evaluation.superframes": 2,
}


def test_every_figure_and_claim_comes_from_one_sweep(monkeypatch, capsys, tmp_path):
    options = ["--seeds=1", "--jobs=1", f"--out={tmp_path}", *as_options(MOMENT)]
    monkeypatch.setattr(sys, "argv", ["reproduce_paper.py", *options])
    drawn = []
    monkeypatch.setattr("iabsim.report.style.save_figure", lambda _, stem, __: drawn.append(stem))
    reproduce_paper.main()

    assert [stem.name for stem in drawn] == [f"fig{number}" for number in range(4, 10)]
    table = (tmp_path / "paper/claims.md").read_text(encoding="utf-8")
    assert capsys.readouterr().out == table
    rows = iabsim.Sweep(tmp_path).results()
    assert len(rows) == 5 * 13  # five selfish factors, and four more sizes each of UEs and SBSs
    gbps = {row["scheme"]: row["throughput_gbps"] for row in rows if row["topology.ues"] == 35}
    assert f"| maddqn over hl, 35 UEs | +9.4% | {gbps['maddqn'] / gbps['hl'] - 1:+.1%} |" in table


@pytest.mark.parametrize(
    "paper, mean, half_width, verdict",
    [
        (0.1, 0.09, 0.02, "within our interval"),
        (0.1, 0.02, 0.02, "ours is lower"),
        (0.1, 0.2, 0.02, "ours is higher"),
        (0.1, -0.5, 0.7, "undecided"),
        (None, 0.03, 0.02, "holds"),
        (None, 0.01, 0.02, "undecided"),
        (None, -0.03, 0.02, "does not hold"),
        (None, 0.5, math.nan, "no interval"),
    ],
)
def test_a_verdict_follows_the_interval(paper, mean, half_width, verdict):
    assert reproduce_paper.Claim("", Interval(mean, half_width, 3), paper).verdict() == verdict
