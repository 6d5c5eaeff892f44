"""Sweep folders with figures simple enough to work out by hand."""

import json
from html import escape
from itertools import product

import numpy as np
import pandas as pd
import pytest

import iabsim
from iabsim.report.page import read_page, write_report

T_975_TWO_DEGREES = 4.303
RATES = {"sl": [16, 28, 46], "hl": [10, 20, 30]}


def make_sweep(folder, points, rates=RATES, **changes):
    """At the n-th point, each scheme has n times its `rates`, seed by seed; None is a failure."""
    rows = [
        {"point": number, "seed": seed, "scheme": scheme, "rate": rate * (number + 1)}
        for number in range(len(points))
        for scheme, by_seed in rates.items()
        for seed, rate in enumerate(by_seed)
        if rate is not None
    ]
    table = pd.DataFrame(rows, columns=["point", "seed", "scheme", "rate"])
    table.sample(frac=1, random_state=1).sort_values("scheme", ascending=False).to_csv(
        folder / "results.csv", index=False
    )
    summary = {"format": 1, "name": "n", "system": "iab", "varied": list(points[0])}
    summary |= {"points": points, "zipped": False, "seeds": [0, 1, 2], "finished": True}
    summary |= {"metrics": [{"key": "rate", "label": "Rate", "format": ".1f"}], "failures": []}
    (folder / "sweep.json").write_text(json.dumps(summary | changes))
    return folder


def drawn(axes, place=0):
    """The x, means and half-widths of one scheme's error bars."""
    line, _, (bars,) = axes.containers[place]
    half_widths = [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()]
    return np.array([*line.get_data(), half_widths], float)


def table_rows(folder):
    return read_page(folder).parts[-1].tables[0].rows


def test_means_and_ratios_are_plotted_in_order_with_their_intervals(tmp_path, plates_of):
    plates = plates_of(make_sweep(tmp_path, [{"loss": 0.5}, {"loss": 0.1}]))
    half_width = T_975_TWO_DEGREES * 10 / 3**0.5
    expected = [[0.1, 0.5], [40, 20], [2 * half_width, half_width]]
    assert drawn(plates["rate"].figure.axes[0], 1) == pytest.approx(np.array(expected), rel=2e-4)
    expected = [[0.1, 0.5], [1.5, 1.5], [T_975_TWO_DEGREES / 20] * 2]
    assert drawn(plates["rate-ratio"].figure.axes[0]) == pytest.approx(np.array(expected), rel=2e-4)


def test_delays_have_ratios_too_which_an_overloaded_reference_marks(tmp_path, plates_of):
    metrics = [{"key": key, "label": key, "format": ".1f"} for key in ("rate", "delay_mean_ms")]
    make_sweep(
        tmp_path, [{"load": 1}, {"load": 2}], {"sl": [5] * 3, "hl": [5] * 3}, metrics=metrics
    )
    table = pd.read_csv(tmp_path / "results.csv")
    is_hl = table.scheme == "hl"
    table["delay_mean_ms"] = (1 + 50 * table.seed) * np.where(is_hl, 4, 1)
    table["overloaded_ues"] = 1 * (is_hl & (table.point == 1))
    table.to_csv(tmp_path / "results.csv", index=False)

    tables = {table.name: table.rows for table in read_page(tmp_path).latex_tables}
    assert tables["delay_mean_ms-ratio"] == [["1", "0.250 ± 0.000†"], ["2", "0.250 ± 0.000†*"]]
    plates = plates_of(tmp_path)
    assert "Hollow markers" in plates["delay_mean_ms-ratio"].caption
    low, high = plates["delay_mean_ms"].figure.axes[0].get_ylim()  # the interval reaches -293
    assert -0.05 * high < low <= 0
    assert plates["rate-ratio"].figure.axes[0].get_ylim()[1] >= 1.01


@pytest.mark.parametrize(
    ("values", "scale"), [([200, 500, 1000, 10_000], "log"), ([1, 10, 20, 30], "linear")]
)
def test_the_axis_spreads_its_values_evenly(values, scale, tmp_path, plates_of):
    (axes,) = plates_of(make_sweep(tmp_path, [{"x": x} for x in values]))["rate"].figure.axes
    assert (axes.get_xscale(), list(axes.get_xticks())) == (scale, values)


def test_ratios_pair_only_the_seeds_that_both_have(tmp_path):
    make_sweep(tmp_path, [{}], {"sl": [None, 40, 60], "hl": [10, 20, 30]})
    assert table_rows(tmp_path) == [
        ["sl", "2", "50.0 ± 127.1", "2.000 ± 0.000†"],
        ["hl", "3", "20.0 ± 24.8", "1"],
    ]


def test_without_hl_the_first_scheme_is_the_reference(tmp_path, plates_of):
    make_sweep(tmp_path, [{}], {"sl": [4], "da": [1]}, seeds=[0])
    assert table_rows(tmp_path)[1] == ["da", "1", "1.0", "0.250"]
    assert plates_of(tmp_path)["rate-ratio"].title == "Rate, as a ratio to sl"


def test_a_grid_has_a_number_along_the_axis_and_a_panel_for_the_rest(tmp_path, plates_of):
    points = [{"mode": mode, "ues": ues} for mode, ues in product(["a", True, [1, 2]], [5, 9])]
    panels = plates_of(make_sweep(tmp_path, points))["rate"].figure.axes
    assert {axes.get_title(): drawn(axes, 1)[:2].tolist() for axes in panels} == {
        "mode = a": [[5, 9], [20, 40]],
        "mode = true": [[5, 9], [60, 80]],
        "mode = [1, 2]": [[5, 9], [100, 120]],
    }


def test_zipped_keys_share_the_axis(tmp_path, plates_of):
    make_sweep(tmp_path, [{"ues": 20, "blocks": 18}, {"ues": 40, "blocks": 9}], zipped=True)
    (axes,) = plates_of(tmp_path)["rate"].figure.axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["20\n18", "40\n9"]


LONG = [
    f"{'far/' * 9}{middle}{'/away' * 9}.csv" for middle in ("north", "south", "so\tth", "so th")
]


@pytest.mark.parametrize("points", [[{"file": name} for name in LONG], [{"a": 1}, {"a": "1 "}]])
def test_no_two_ticks_look_alike(points, tmp_path, plates_of):
    (axes,) = plates_of(make_sweep(tmp_path, points))["rate"].figure.axes
    assert len({label.get_text().strip() for label in axes.get_xticklabels()}) == len(points)


def test_panel_titles_show_where_long_values_differ(tmp_path, plates_of):
    points = [{"file": name, "ues": ues} for name, ues in product(LONG[:2], [5, 9])]
    north, south = plates_of(make_sweep(tmp_path, points))["rate"].figure.axes
    assert "north" in north.get_title()
    assert "south" in south.get_title()


def test_values_and_failures_stay_text(tmp_path):
    failure = {"point": {"file": "<i>"}, "seed": 2, "error": "<script>x</script> failed"}
    make_sweep(tmp_path, [{"file": "=<b>$\\x$"}], failures=[failure], finished=False)
    html = write_report(tmp_path).read_text(encoding="utf-8")
    for text in ("=<b>$\\x$", "file = <i>", failure["error"]):
        assert text not in html
        assert f">{escape(text)}<" in html
    assert "unfinished" in html
    assert escape("=<b>$\\x$") in (tmp_path / "figures/rate.svg").read_text(encoding="utf-8")
    saved = pd.read_csv(tmp_path / "figures/intervals.csv")
    assert saved[["file", "scheme", "mean", "ratio"]].to_numpy().tolist() == [
        ["'=<b>$\\x$", "sl", 30, 1.5],
        ["'=<b>$\\x$", "hl", 20, 1],
    ]


def test_a_sweep_that_failed_throughout_still_lists_why(tmp_path):
    failure = {"point": {"ues": 1}, "seed": 0, "error": "out of memory"}
    make_sweep(tmp_path, [{"ues": 1}], {}, failures=[failure])
    assert "out of memory" in write_report(tmp_path).read_text(encoding="utf-8")


def test_a_real_sweep_is_read(tmp_path, plates_of):
    overrides = {"schemes": ["hl", "da"], "evaluation.superframes": 2}
    sweep = iabsim.sweep("tiny", {"topology.ues": [2, 4]}, overrides, seeds=2, jobs=1, out=tmp_path)
    results = pd.read_csv(sweep.path / "results.csv").query("scheme == 'hl'")
    means = results.groupby("topology.ues").throughput_gbps.mean()
    x, y, _ = drawn(plates_of(sweep.path)["throughput_gbps"].figure.axes[0])
    assert dict(zip(x, y, strict=True)) == pytest.approx(means.to_dict())
