"""What the figures of a run plot, against the folder as pandas reads it."""

import json
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from PIL import Image

import iabsim
from iabsim.errors import UsageError
from iabsim.iab.presentation import PRESENTATION
from iabsim.report import associations
from iabsim.report.movie import write_animation
from iabsim.report.source import Source
from iabsim.report.style import scheme_looks

SCHEMES = ["maddqn", "hl", "da"]
TIMES = "\N{MULTIPLICATION SIGN}"


@pytest.fixture(scope="module")
def plates(tiny_run, plates_of):
    return plates_of(tiny_run.path)


def table(folder, name, scheme):
    return pd.read_csv(folder / f"{name}.csv").query("scheme == @scheme")


def lines(plate):
    return plate.figure.axes[0].lines


def texts(plate):
    return [text.get_text() for text in plate.figure.axes[0].texts]


def test_curves_are_the_tables(tiny_run, plates):
    learned, hl, _ = lines(plates["learning"])
    expected = table(tiny_run.path, "learning", "maddqn")[["episode", "throughput_gbps"]]
    assert learned.get_xydata() == pytest.approx(expected.to_numpy())
    assert hl.get_ydata()[0] == pytest.approx(
        table(tiny_run.path, "superframes", "hl").throughput_gbps.mean()
    )
    for scheme, line in zip(SCHEMES, lines(plates["over-time"]), strict=True):
        expected = table(tiny_run.path, "superframes", scheme)[["superframe", "throughput_gbps"]]
        assert line.get_xydata() == pytest.approx(expected.to_numpy())


def test_distribution_and_bars_agree_with_the_superframes_ue_by_ue(tiny_run, plates):
    for place, scheme in enumerate(SCHEMES):
        details = table(tiny_run.path, "associations", scheme)
        x, y = lines(plates["per-ue"])[place].get_data()
        assert x[1:] == pytest.approx(sorted(details.groupby("ue").throughput_gbps.mean()))
        assert y == pytest.approx(np.arange(7) / 6)
        panel = plates["access-backhaul"].figure.axes[place]
        for bars, column in zip(panel.collections, ["access_gbps", "backhaul_gbps"], strict=True):
            means = [details[column][details.cell == f"sbs{n}"].sum() / 20 for n in range(3)]
            assert [bar.vertices[:, 1].max() for bar in bars.get_paths()] == pytest.approx(means)


def test_overhead_figures_agree_with_the_trace(tiny_run, plates):
    axes = plates["overhead-by-kind"].figure.axes[0]
    kinds = [label.get_text() for label in axes.get_yticklabels()]
    expected = {}
    for place, scheme in enumerate(SCHEMES[:2]):
        by_kind = pd.DataFrame(tiny_run.trace(scheme)).groupby("kind").bytes.sum() / 20
        point = lines(plates["against-overhead"])[place]
        assert point.get_xdata()[0] == pytest.approx(by_kind.sum())
        expected |= {(to_hex(point.get_color()), kind): size for kind, size in by_kind.items()}
    drawn = zip(axes.patches, kinds, strict=True)
    assert {(to_hex(bar.get_facecolor()), kind): bar.get_width() for bar, kind in drawn} == (
        pytest.approx(expected)
    )


def test_the_map_joins_each_ue_to_its_cell(tiny_run, plates):
    nodes = pd.read_csv(tiny_run.path / "nodes.csv", index_col="node")[["x_m", "y_m"]]
    for scheme, axes in zip(SCHEMES, plates["topology"].figure.axes, strict=True):
        rows = table(tiny_run.path, "associations", scheme).query("superframe == 19")
        rows = rows.dropna(subset="cell")
        expected = np.stack([nodes.loc[rows.ue], nodes.loc[rows.cell]], axis=1)
        segments = np.reshape(axes.collections[0].get_segments(), (-1, 2, 2))
        assert segments == pytest.approx(expected, abs=0.01)


def test_the_ladder_accounts_for_every_transmission(tiny_run, plates):
    sent = pd.DataFrame(tiny_run.trace("maddqn", 19))
    pattern = rf"(\d+) {TIMES} ([\w-]+),(?: broadcast,)? (\d+) B"
    arrows = re.findall(pattern, "\n".join(texts(plates["ladder"])))
    assert {kind: (int(count), int(size)) for count, kind, size in arrows} == {
        kind: (len(rows), rows.bytes.sum()) for kind, rows in sent.groupby("kind")
    }
    ue, sbs, mbs = texts(plates["ladder-node"])[:3]
    (request,) = sent[(sent.kind == "access-request") & (sent.src == ue)].itertuples()
    assert (sbs, mbs) == (request.dst, "mbs")
    assert f"access-request: blocks={request.fields['blocks']}" in texts(plates["ladder-node"])


def test_a_scheme_has_one_colour_in_every_figure_and_run(plates):
    colours = [to_hex(scheme_looks([scheme], PRESENTATION)[scheme].colour) for scheme in SCHEMES]
    assert len(set(colours)) == 3
    for name in ("learning", "over-time", "per-ue", "against-overhead"):
        assert [to_hex(line.get_color()) for line in lines(plates[name])[:3]] == colours
    many = scheme_looks([*(f"mine:Scheme{n}" for n in range(30)), "hl"], PRESENTATION)
    assert len(set(many.values())) == 31
    assert to_hex(many["hl"].colour) == colours[1]


def test_a_long_run_is_averaged_in_flat_memory(run_copy):
    rows = "".join(f"hl,{superframe},{2 * superframe}\n" for superframe in range(100_000))
    (run_copy / "superframes.csv").write_text("scheme,superframe,throughput_gbps\n" + rows)
    run = iabsim.Run(run_copy)
    run.summary["tables"]["superframes"] = 100_000
    source = Source(run)
    tracemalloc.start()
    curves = source.headline_curves("superframes", "superframe", 100_000, 100)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    middles = 499.5 + 1000 * np.arange(100)
    assert np.array(curves.points["hl"]) == pytest.approx(np.array([middles, 2 * middles]))
    assert peak_bytes < 300_000


def test_the_animation_follows_ues_that_move_and_switch_off(tmp_path, monkeypatch):
    overrides = {"schemes": ["sl"], "evaluation.superframes": 30, "mobility.model": "waypoint"}
    overrides |= {"mobility.speed_m_s": 30, "activity.mean_on_s": 1, "activity.mean_off_s": 1}
    run = iabsim.run("tiny", overrides, out=tmp_path / "run")
    monkeypatch.setattr(associations, "MAX_FRAMES", 4)
    source = Source(run)
    data = associations.animation_data(source, associations.read_associations(source))
    assert data["superframes"] == [0, 8, 16, 24]
    details = table(run.path, "associations", "sl").fillna({"cell": ""})
    assert details.on.nunique() == 2
    names = [node[0] for node in data["nodes"]] + [""]
    played = pd.DataFrame({"cells": data["schemes"][0]["stations"], "off": data["off"]}).ffill()
    for frame, superframe in enumerate(data["superframes"]):
        rows = details[details.superframe == superframe]
        places = rows[["x_m", "y_m"]].to_numpy().ravel()
        assert data["places"][frame] == pytest.approx(places, abs=0.051)
        assert played.off[frame] == np.flatnonzero(rows.on == 0).tolist()
        assert [names[cell] for cell in played.cells[frame]] == rows.cell.tolist()

    with Image.open(write_animation(run.path)) as gif:
        assert gif.n_frames == 4
    with pytest.raises(UsageError, match="Did you mean 'sl'"):
        write_animation(run.path, "sll")


def test_figures_without_data_are_left_out(tmp_path, plates_of):
    overrides = {"schemes": ["da"], "trace.record": "off", "evaluation.superframes": 1}
    run = iabsim.run("tiny", overrides | {"topology.ues": 1}, out=tmp_path / "run")
    expected = {"over-time", "per-ue", "against-overhead", "access-backhaul", "topology"}
    assert set(plates_of(run.path)) - {"snr", "sinr"} == expected


@pytest.mark.filterwarnings("error")
def test_total_loss_is_drawn_as_zeros_and_lost_messages(tmp_path, plates_of):
    overrides = {"schemes": ["hl"], "control.loss": 1.0, "evaluation.superframes": 3}
    plates = plates_of(iabsim.run("tiny", overrides, out=tmp_path / "run").path)
    assert list(lines(plates["over-time"])[0].get_ydata()) == [0, 0, 0]
    assert any(re.fullmatch(r"18 .*, 18 lost", text) for text in texts(plates["ladder"]))


def test_another_system_is_drawn_by_its_own_headline(tmp_path, plates_of):
    overrides = {"schemes": ["optimal", "random"], "evaluation.superframes": 5}
    run = iabsim.run("symbiotic", overrides, out=tmp_path / "run")
    plates = plates_of(run.path)
    assert {"per-device", "topology", "ladder"} <= set(plates)
    assert "access-backhaul" not in plates
    headline = json.loads((run.path / "summary.json").read_text())["metrics"][0]
    assert plates["over-time"].figure.axes[0].get_ylabel() == headline["label"]
    expected = table(run.path, "superframes", "optimal").sum_rate_bps_hz
    assert lines(plates["over-time"])[0].get_ydata() == pytest.approx(expected.to_numpy())
