"""Metrics that only some schemes have, and names and labels that users chose."""

import json
from html import escape
from io import StringIO

import pandas as pd
from report.test_sweep_report import make_sweep

import iabsim
from iabsim.cli.sweeps import close_sweep
from iabsim.cli.tables import format_table
from iabsim.experiment.plan import Plan
from iabsim.report.page import read_page
from iabsim.tables import join_tables

LABEL = "[b]<i>$x^$\x1b[2J"


def own(key, label=LABEL):
    return {"key": key, "label": label, "format": ".1f", "own": True}


def test_a_run_shows_a_metric_under_the_schemes_that_have_it(run_copy, cli):
    summary = json.loads((run_copy / "summary.json").read_text())
    summary["metrics"].insert(-2, own("waits"))
    summary["schemes"]["hl"]["waits"], summary["schemes"]["da"]["waits"] = 2.5, None
    (run_copy / "summary.json").write_text(json.dumps(summary))
    expected = [("maddqn", "n/a"), ("hl", "2.5"), ("da", "n/a")]

    (table,) = read_page(run_copy).parts[0].tables
    assert (table.headings[-3], [(row[0], row[-3]) for row in table.rows]) == (LABEL, expected)
    printed = cli("run", run_copy / "scenario.toml", "--out", run_copy, "--resume", "--no-report")
    rows = [line.split() for line in printed.stdout.splitlines()[-5:-2]]
    assert [(row[0], row[-3]) for row in rows] == expected
    assert r"[b]<i>$x^$\x1b[2J" in printed.stdout


def test_a_sweep_shows_them_too(tmp_path, plates_of, capsys):
    shared = [{"key": "rate", "label": label, "format": ".0f"} for label in "ABCDEF"]
    metrics = [*shared[:4], own("waits"), own("Waits", "More"), own("never", "Never"), *shared[4:]]
    make_sweep(tmp_path, [{"loss": 0.1}], {"hl": [1], "007": [2]}, seeds=[0], metrics=metrics)
    (tmp_path / "results.csv").write_text(
        "point,seed,scheme,rate,waits,Waits\n0,0,hl,1,,7\n0,0,007,2,3.5,\n"
    )

    close_sweep(iabsim.Sweep(tmp_path))
    headings, _, *rows = map(str.split, capsys.readouterr().out.splitlines()[-4:])
    assert headings[3:] == ["A", "B", "C", r"[b]<i>$x^$\x1b[2J", "More", "Never", "F"]
    assert [row[:1] + row[-4:] for row in rows] == [
        ["hl", "n/a", "7.0", "n/a", "1"],
        ["007", "3.5", "n/a", "n/a", "2"],
    ]
    plates = plates_of(tmp_path)
    assert "never" not in plates
    for name, scheme, mean in [("waits", "007", 3.5), ("Waits_", "hl", 7)]:
        figure = plates[name].figure
        assert [text.get_text() for text in figure.legends[0].texts] == [scheme]
        assert figure.axes[0].lines[0].get_ydata() == [mean]
    intervals = pd.DataFrame(read_page(tmp_path).intervals).query("metric != 'rate'")
    assert intervals[["scheme", "mean"]].to_numpy().tolist() == [["hl", 7], ["007", 3.5]]

    summary = json.loads((tmp_path / "sweep.json").read_text()) | {"metrics": [own("waits")]}
    (tmp_path / "sweep.json").write_text(json.dumps(summary))
    assert f">{escape(LABEL)}<" in iabsim.write_report(tmp_path).read_text(encoding="utf-8")


def test_a_sweep_lists_the_metrics_of_every_point(tmp_path, monkeypatch):
    def with_own(plan):
        *first, messages, size = (usual := legend(plan))["metrics"]
        added = [own(f"of_{name}") for name in plan.scenario.schemes]
        return usual | {"metrics": [*first, *added, messages, size]}

    legend = Plan.legend
    monkeypatch.setattr(Plan, "legend", with_own)
    vary, keys = {"schemes": [["sl", "da"], ["hl", "sl"]]}, {"evaluation.superframes": 1}
    sweep = iabsim.sweep("tiny", vary, keys, jobs=1, out=tmp_path)
    assert [metric["key"] for metric in sweep.summary["metrics"]][-6:] == [
        *("ping_pongs", "of_sl", "of_da", "of_hl", "control_messages", "control_bytes")
    ]


def test_joined_tables_have_every_schemes_columns(tmp_path):
    texts = [
        "scheme,a,z\none,1,2\n",
        "\n",
        'scheme,a,b,z\ntwo,3,"x,y",4\n',
        "scheme,a,z,b\n3,5,6,7\n",
    ]
    parts = [tmp_path / f"{number}.csv" for number in range(len(texts))]
    for part, text in zip(parts, texts, strict=True):
        part.write_bytes(text.encode())
    join_tables(parts, joined := StringIO())
    assert joined.getvalue() == 'scheme,a,z,b\none,1,2,\ntwo,3,4,"x,y"\n3,5,6,7\n'


def test_a_printed_table_wraps_headings_and_changes_no_figure(monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    rows = [["1e3", "0.100", "12345678901.0"], ["a\nb", "", "007"]]
    assert format_table(["Scheme", "Throughput (Gbit/s)", "Bytes"], rows).splitlines() == [
        "Scheme  Throughput          Bytes",
        "          (Gbit/s)",
        "------  ----------  -------------",
        "1e3          0.100  12345678901.0",
        "a\\nb                          007",
    ]
