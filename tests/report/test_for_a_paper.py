"""LaTeX tables, the choice of a reference, and figures that can stand alone."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import iabsim
from iabsim.report import ladder, page
from iabsim.report.content import Table
from iabsim.report.latex import latex_bytes
from iabsim.report.style import house_style

T_975_ONE_DEGREE = 12.7062


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    overrides = {"schemes": ["hl", "sl"], "evaluation.superframes": 3}
    out = tmp_path_factory.mktemp("paper")
    return iabsim.sweep("tiny", {"topology.ues": [5, 2]}, overrides, seeds=2, jobs=1, out=out)


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(page, "render", lambda *_: b"")  # the figures would take seconds


def cells_of(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.removesuffix(r" \\").split(" & ") for line in lines if line.endswith(r" \\")]


def test_a_sweep_plots_throughput_against_overhead(sweep, plates_of):
    plates = plates_of(sweep.path)
    (axes,) = plates["against-overhead"].figure.axes
    rows = pd.read_csv(sweep.results_path).query("scheme == 'sl'").groupby("topology.ues")
    line, _, (across, up) = axes.containers[1]
    for at, (key, bars) in enumerate([("control_bytes", across), ("throughput_gbps", up)]):
        assert list(line.get_data()[at]) == pytest.approx(list(rows[key].mean()))
        half_widths = [np.ptp(bar[:, at]) / 2 for bar in bars.get_segments()]
        assert half_widths == pytest.approx(list(T_975_ONE_DEGREE * rows[key].sem()), rel=1e-4)
    assert "smallest is 2, and the largest is 5" in plates["against-overhead"].caption
    labels = {name: " ".join(p.figure.axes[0].get_ylabel().split()) for name, p in plates.items()}
    counts = {name for name, label in labels.items() if label.endswith(" per superframe")}
    assert counts == {"handovers", "ping_pongs", "control_messages", "control_bytes"}


def test_a_sweeps_latex_has_the_means_and_the_chosen_ratios(sweep, cli, undrawn):
    assert cli("report", sweep.path, "--reference", "sl").returncode == 0
    rates = pd.read_csv(sweep.results_path).groupby(["topology.ues", "scheme"]).throughput_gbps
    means, half_widths = rates.mean(), T_975_ONE_DEGREE * rates.sem()
    headings, first, _ = cells_of(sweep.path / "figures/throughput_gbps.tex")
    assert headings == ["topology.ues", "hl", "sl"]
    assert first[::2] == ["5", rf"{means[5, 'sl']:.1f} $\pm$ {half_widths[5, 'sl']:.1f}"]
    headings, first, _ = cells_of(sweep.path / "figures/throughput_gbps-ratio.tex")
    assert headings[1:] == ["hl"]
    assert first[1].split()[0] == f"{means[5, 'hl'] / means[5, 'sl']:.3f}"
    assert set(pd.read_csv(sweep.path / "figures/intervals.csv").reference) == {"sl"}


def test_a_runs_comparison_gets_ratios_when_asked(tiny_run, run_copy, undrawn):
    iabsim.write_report(run_copy, reference="da")
    headings, *rows = cells_of(run_copy / "figures/comparison.tex")
    rates = {row["scheme"]: row["throughput_gbps"] for row in tiny_run.results()}
    assert headings[2] == "Ratio to da"
    assert [row[2] for row in rows] == [f"{rate / rates['da']:.3f}" for rate in rates.values()]


def test_an_unknown_reference_is_refused_before_anything_is_written(sweep, run_copy, cli):
    for folder in (sweep.path, run_copy):
        before = set(folder.rglob("*"))
        done = cli("report", folder, "--reference", "hll")
        assert done.returncode == 2
        assert re.search(r"cannot refer to 'hll'.*\bhl\b", done.stderr)
        assert set(folder.rglob("*")) == before


def test_names_stay_text_in_latex():
    rows = [["[a]_b & 5%\n\\input{x}", "-1.5 ± 2*"], ["$x^2$ #~ <a--b>", "n/a"]]
    lines = latex_bytes(Table("", "one\n\\two", ["a_b", "c"], rows)).decode().splitlines()
    assert lines[0] == r"% one \two"
    assert lines[2:] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & c \\",
        r"\midrule",
        r"{[}a{]}\_b \& 5\% \textbackslash{}input\{x\} & $-$1.5 $\pm$ 2{*} \\",
        r"\$x\textasciicircum{}2\$ \#\textasciitilde{} \textless{}a-{}-b\textgreater{} & n/a \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_the_closing_table_keeps_fairness_and_handovers(sweep, capsys):
    from iabsim.cli.sweeps import close_sweep

    close_sweep(sweep)
    last = capsys.readouterr().out.splitlines()[-1]
    means = pd.read_csv(sweep.results_path).query("scheme == 'sl' and point == 1")
    expected = [f"{means[key].mean():.2f}" for key in ("jain_index", "handovers")]
    assert re.findall(r"(\S+) ±", last)[3:5] == expected


@pytest.mark.parametrize("label", ["W" * 90, "sinr-report: " + "8888, " * 9, "a"])
def test_no_label_runs_off_a_ladder(label):
    lifelines = dict.fromkeys("abc", "10,000 \N{MULTIPLICATION SIGN} device")
    rungs = [ladder.Rung(0, src, [dst], label, False) for src, dst in ("ab", "bc", "cc")]
    with house_style():
        figure = ladder._draw(lifelines, rungs, "black")
        figure.set_dpi(400)  # so that rounding to pixels does not widen the text
        renderer = FigureCanvasAgg(figure).get_renderer()
        boxes = [text.get_window_extent(renderer) for text in figure.axes[0].texts]
    assert all(0 < box.x0 < box.x1 < figure.bbox.x1 for box in boxes)
