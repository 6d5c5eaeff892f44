"""The figures and tables that a system declares for its report."""

import re
import tracemalloc
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest

import iabsim
from iabsim.iab.presentation import PRESENTATION
from iabsim.report.page import read_page
from iabsim.report.performance import breakdown, distribution
from iabsim.report.source import Source

NEWER_COLUMNS = ["snr_db", "sinr_db", "reason"]


def performance_of(folder):
    (part,) = (part for part in read_page(folder).parts if part.title == "Performance")
    return {plate.name: plate for plate in part.plates}, part.tables


def test_link_qualities_and_reasons_are_those_of_the_table(run_copy):
    rows = pd.read_csv(run_copy / "associations.csv")
    if "reason" not in rows:
        draws, is_attached = np.random.default_rng(1), rows.cell.notna()
        rows["snr_db"] = pd.Series(draws.normal(20, 15, len(rows))).where(is_attached)
        rows["sinr_db"] = rows.snr_db - draws.exponential(8, len(rows))
        rows["reason"] = pd.Series(draws.choice(["one", "other"], len(rows))).mask(is_attached)
        rows.to_csv(run_copy / "associations.csv", index=False)
    plates, (table,) = performance_of(run_copy)

    for name in ("snr", "sinr"):
        axes = plates[name].figure.axes[0]
        for (_, own), line in zip(rows.groupby("scheme", sort=False), axes.lines, strict=True):
            values_db, (x_db, shares) = own[f"{name}_db"].dropna(), line.get_data()
            assert shares[1:] == pytest.approx([(values_db <= x).mean() for x in x_db[1:]])
            assert [x_db[0], x_db[-1]] == pytest.approx(values_db.agg(["min", "max"]), abs=0.25)
            assert axes.get_xlim()[0] < x_db[0]

    expected = pd.crosstab(rows.scheme, rows.reason.fillna("served"), normalize="index")
    shown = pd.DataFrame(table.rows, columns=table.headings).set_index("Scheme")
    assert len(expected.columns) > 1
    assert shown.to_dict() == expected.map("{:.2%}".format).to_dict()


def test_they_are_left_out_where_the_table_lacks_their_columns(run_copy):
    path = run_copy / "associations.csv"
    pd.read_csv(path).drop(columns=NEWER_COLUMNS, errors="ignore").to_csv(path, index=False)
    plates, tables = performance_of(run_copy)
    assert ({"per-ue", "snr", "sinr"} & set(plates), tables) == ({"per-ue"}, [])


def test_a_long_table_is_counted_in_flat_memory(run_copy):
    rows = "".join(f"hl,{number / 2000},{'dark' * (number % 4 == 0)}\n" for number in range(40_000))
    (run_copy / "associations.csv").write_text("scheme,snr_db,reason\n" + rows)
    run = iabsim.Run(run_copy)
    run.summary["tables"]["associations"] = 40_000
    source, (_, snr, _) = Source(run), PRESENTATION.distributions
    tracemalloc.start()
    table, plate = breakdown(source, *PRESENTATION.breakdowns), distribution(source, snr)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.rows == [["hl", "75.00%", "25.00%"]]
    x_db, shares = plate.figure.axes[0].lines[0].get_data()
    assert shares == pytest.approx(x_db / 20, abs=1e-4)
    assert peak_bytes < 1_000_000


def test_the_symbiotic_report_speaks_of_nothing_of_iab(tmp_path):
    overrides = {"schemes": ["optimal"], "evaluation.superframes": 3}
    run = iabsim.run("symbiotic", overrides, out=tmp_path / "run")
    html, image = iabsim.write_report(run).read_text(encoding="utf-8"), r'base64,([^"]*)'
    figures = [b64decode(encoded).decode() for encoded in re.findall(image, html)]
    text = " ".join([re.sub(image, "", html), *re.findall(r">([^<]+)</text>", "".join(figures))])
    assert "dashed line" in text
    assert "Rate per device" in text
    assert not re.findall(r"(?i)\b(?:ue|sbs|mbs|cell|backhaul)s?\b", text)
    assert {"ue", "cell"} <= run.table("associations")[0].keys()
