"""The report of a network with relays, on a tree that the scenario fixes."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import iabsim
from iabsim.report import page
from iabsim.report.associations import animation_data, read_associations
from iabsim.report.source import Source
from iabsim.report.topology import draw_frame

SITES = [[80, 0], [160, 30], [0, 90], [70, 150], [-120, 0], [-150, -70]]
MBS = [0, 0]


def run_of(folder, overrides):
    """sbs4 has fibre. In the last superframe, sbs1's feed is blocked and sbs2 is down."""
    scenario = {
        "schemes": ["sl", "mbs-only"],
        "topology": {"sbs": SITES, "ues": 14, "wired": [4]},
        "access": {"mbs_serves": True},
        "backhaul": {"blockages": [{"between": ["sbs0", "sbs1"], "start_superframe": 3}]},
        "control": {"outages": [{"node": "sbs2", "start_superframe": 4}]},
        "evaluation": {"superframes": 6},
    }
    return iabsim.run(scenario, overrides, out=folder / "run")


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    parents = ["mbs", "sbs0", "mbs", "sbs2", "mbs", "sbs4"]
    overrides = {"backhaul.routing": "fixed", "backhaul.parents": parents}
    return run_of(tmp_path_factory.mktemp("fixed"), overrides)


@pytest.fixture(scope="module")
def routed(tmp_path_factory):
    overrides = {"backhaul.routing": "best-snr", "backhaul.los_decay_m": 60}
    overrides |= {"routing.refresh_ms": 100, "backhaul.blocked_fraction": 0.3}
    return run_of(tmp_path_factory.mktemp("routed"), overrides | {"backhaul.blocked_ms": 200})


@pytest.fixture(scope="module")
def plates(fixed, plates_of):
    return plates_of(fixed.path)


def segments(collection):
    return [segment.tolist() for segment in collection.get_segments()]


def marked(axes, marker, **look):
    (line,) = (
        line
        for line in axes.lines
        if line.get_marker() == marker and all(line.properties()[k] == v for k, v in look.items())
    )
    return line.get_xydata().tolist()


def test_the_map_shows_the_tree_and_what_broke(plates):
    relayed, direct = plates["topology"].figure.axes
    _, los, nlos, blocked = relayed.collections
    assert segments(los) == [[SITES[0], MBS], [SITES[5], SITES[4]]]
    assert (segments(nlos), segments(blocked)) == ([], [[SITES[1], SITES[0]]])
    assert len({str(links.get_linestyle()) for links in (los, nlos, blocked)}) == 3
    assert marked(relayed, "o", markerfacecolor="none") == [MBS, SITES[4]]
    assert marked(relayed, "X") == SITES[2:4]
    assert (len(direct.collections), [*direct.texts]) == (1, [])


def test_throughput_by_hops_is_that_of_the_table(fixed, plates):
    rows = pd.read_csv(fixed.path / "associations.csv").query("scheme == 'sl'")
    by_hops = rows.groupby("hops").throughput_gbps
    (means,), (shares,) = (axes.lines for axes in plates["by-hops"].figure.axes)
    assert means.get_xydata() == pytest.approx(by_hops.mean().reset_index().to_numpy())
    assert shares.get_ydata() == pytest.approx((by_hops.size() / rows.hops.count()).tolist())
    assert list(means.get_xdata()) == [0, 1, 2]


def test_the_mbs_has_bars_beside_the_sbss(fixed, plates):
    (axes,) = plates["access-backhaul"].figure.axes
    cells = pd.read_csv(fixed.path / "cells.csv").query("scheme == 'sl'").set_index("cell")
    bar = axes.collections[0].get_paths()[-1].vertices
    assert bar[:, 1].max() == pytest.approx(cells.access_gbps["mbs"])
    assert (axes.get_xticklabels()[-1].get_text(), axes.get_xticks()[-1]) == (
        "mbs",
        bar[:, 0].max(),
    )
    assert axes.get_xlim()[1] > bar[:, 0].max() > 5


def test_the_animation_has_the_links_of_every_superframe(routed):
    source = Source(routed)
    data = animation_data(source, read_associations(source))
    names, tree, (relayed, direct) = [n[0] for n in data["nodes"]], data["tree"], data["schemes"]
    shown, parents, states = set(), None, None
    for frame, superframe in enumerate(data["superframes"]):
        parents, states = relayed["parents"][frame] or parents, relayed["states"][frame] or states
        shown |= {
            (superframe, names[parent], names[child], tree["states"][state].lower())
            for child, parent, state in zip(tree["children"], parents, states, strict=True)
            if parent >= 0
        }
    links = pd.read_csv(routed.path / "links.csv")
    assert shown == set(links[["superframe", "parent", "child", "link"]].itertuples(index=False))
    assert links.link.nunique() > 1
    assert [names[root] for root in tree["roots"]] == ["mbs", "sbs4"]
    assert "parents" not in direct


def test_the_gif_highlights_a_new_parent_for_three_frames(routed):
    source, links = Source(routed), pd.read_csv(routed.path / "links.csv")
    associations = read_associations(source)
    parents = links.pivot(index="superframe", columns="child", values="parent").fillna("")
    has_moved = (parents != parents.shift()).loc[1:]
    assert has_moved.any(axis=None)
    for frame in range(6):
        is_new = has_moved.loc[frame - 2 : frame].any() & (parents.loc[frame] != "")
        axes = Figure().add_subplot()
        draw_frame(axes, source, associations, "sl", frame)
        children = [ends[0] for ends in segments(axes.collections[-1])]
        assert children == [SITES[int(name[3:])] for name in is_new.index[is_new]]


DRIVER = """<script>
const part = (name) => document.querySelector(`#animation ${name}`), seen = [];
for (let clicks = 0; clicks < 3; clicks++) {
  part(".next").click();
  seen.push([part("output").textContent.split("attached")[1], part(".changes").textContent]);
}
document.documentElement.textContent = encodeURIComponent(JSON.stringify(seen));
</script>"""


def test_the_page_steps_from_change_to_change(fixed, browse, monkeypatch):
    monkeypatch.setattr(page, "render", lambda *_: b"")  # the figures would take seconds
    blocked = ["", "Latest change, in superframe 3: the link from sbs0 to sbs1 is now blocked."]
    assert browse(page.write_report(fixed.path).read_text("utf-8") + DRIVER) == [
        blocked,
        [
            "; 2 with no path",
            "Latest change, in superframe 4: sbs2 lost its path through mbs; "
            "sbs3 lost its path through sbs2.",
        ],
        blocked,
    ]


def test_overhead_is_split_and_beacons_reach_the_ladder(routed, plates, plates_of):
    own = plates_of(routed.path)
    lines = pd.DataFrame(routed.trace("sl"))
    is_routing = lines.kind.isin(["beacon", "no-path", "join-request", "join-answer"])
    bars = [bar.get_width() for bar in own["overhead-split"].figure.axes[0].patches]
    assert bars == pytest.approx(np.array(lines.groupby(is_routing).bytes.sum()) / 6)
    assert any("beacon" in text.get_text() for text in own["ladder"].figure.axes[0].texts)
    assert "overhead-split" not in plates


def test_the_star_has_no_tree(tiny_run, plates_of):
    source = Source(tiny_run)
    assert "tree" not in animation_data(source, read_associations(source))
    assert not {"by-hops", "overhead-split"} & plates_of(tiny_run.path).keys()
