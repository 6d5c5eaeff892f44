"""Buildings with the commands and with every other feature."""

import csv
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import tomli_w
from support import STEADY, deployment_of, draws_of, episode_of, scoring_policy

import iabsim
from iabsim.iab.environment import IabEnv
from iabsim.iab.nodes.network import Network
from iabsim.iab.system import Iab
from iabsim.iab.world.deployment import Deployment
from iabsim.kernel.log import DELIVERED

WALL = {"outline": [[20, -30], [30, -30], [30, 30], [20, 30]], "height_m": 40}
YARD = {"outline": [[-70, -20], [-30, -20], [-30, 20], [-70, 20]], "height_m": 12}
YARD["courtyards"] = [[[-60, -10], [-40, -10], [-40, 10], [-60, 10]]]
# sbs1 is behind the wall, and sees the MBS only through sbs0. sbs2 is in the courtyard.
TOPOLOGY = {"buildings": [WALL, YARD], "sbs": [[25, 60], [60, 0], [-45, 0]], "ues": 6}
SCENE = {"topology": TOPOLOGY | {"radius_m": 80, "mbs_height_m": 11}}


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def covered(tmp_path_factory):
    return iabsim.coverage(SCENE, out=tmp_path_factory.mktemp("coverage"))


def test_coverage_has_every_outdoor_point_and_the_link_budget(covered):
    points = {(float(r["x_m"]), float(r["y_m"])): r for r in rows_of(covered.path / "coverage.csv")}
    grid = {(x, y) for x in range(-80, 81, 5) for y in range(-80, 81, 5) if np.hypot(x, y) <= 80}
    indoors = {(x, y) for x, y in grid if 20 <= x <= 30 and abs(y) <= 30}
    indoors |= {(x, y) for x, y in grid if 10 <= max(abs(x + 50), abs(y)) <= 20}
    assert points.keys() == grid - indoors

    def snr_db(exponent, distance_m):
        return 30 + 15 - 61.391 - 10 * exponent * np.log10(distance_m) + 84

    here = points[40, 0]
    assert list(here) == ["x_m", "y_m", "cell", "link", "snr_db", "sinr_db"]
    assert (here["cell"], here["link"]) == ("sbs1", "los")
    assert float(here["snr_db"]) == pytest.approx(snr_db(2.1, 20), abs=0.002)
    mean_gain = (40 / 360 + 320 / 360 / 10) * (50 / 360 + 310 / 360 / 10**0.5)
    others = 10 ** (snr_db(2.1, np.hypot(15, 60)) / 10) + 10 ** (snr_db(3.4, 85) / 10)
    expected_db = snr_db(2.1, 20) - 10 * np.log10(1 + mean_gain * others)
    assert float(here["sinr_db"]) == pytest.approx(expected_db, abs=0.002)
    assert (points[-75, 0]["cell"], points[-75, 0]["link"]) == ("sbs2", "nlos")


def test_coverage_tells_which_posts_can_be_relays_and_which_need_fibre(covered):
    hops = {row["node"]: row["los_hops"] for row in rows_of(covered.path / "nodes.csv")}
    assert hops == {"mbs": "0", "sbs0": "1", "sbs1": "2", "sbs2": ""}
    assert "1 of 3 (sbs2)" in covered.findings[1]
    features = json.loads((covered.path / "network.geojson").read_text())["features"]
    assert features[-1]["geometry"]["coordinates"] == [[25, 60], [60, 0]]
    assert (covered.path / "coverage.png").read_bytes().startswith(b"\x89PNG")


def test_coverage_without_buildings_takes_the_median_state():
    # (11) gives LOS a chance of one half at 34.7 m, and (13) gives outage that at 124.7 m.
    survey = Iab(iabsim.load({"topology": {"sbs": [[0, 0]]}}).scenario).survey(5)
    apart_m, link = np.hypot(survey.columns["x_m"], survey.columns["y_m"]), survey.columns["link"]
    expected = np.select([apart_m < 34.66, apart_m < 124.66], ["los", "nlos"], "outage")
    assert (link == expected).all()
    assert (np.isnan(survey.columns["snr_db"]) == (link == "outage")).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("city --step-m 0.01", "give a step from 0.316"),
        ("city --step-m nan", "give a step from"),
        ("symbiotic", "no coverage"),
        ("tiny --out .", "not empty"),
    ],
)
def test_coverage_refuses(cli, tmp_path, arguments, message):
    (tmp_path / "coverage.csv").write_text("mine")
    done = cli("coverage", *arguments.split())
    assert (done.returncode, message in done.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("scheme", Iab.schemes)
def test_every_scheme_serves_walkers_among_buildings_in_time(scheme):
    keys = SCENE | {"mobility.model": "waypoint", "mobility.speed_m_s": 30}
    keys |= {"backhaul.routing": "best-snr", "backhaul.band": "in-band"}
    policies = {"maddqn": lambda links, _: 0 * links[..., 0] + 9, "maddqn-plus": scoring_policy}
    episode = episode_of(scheme, keys, 12, policy=policies.get(scheme))
    assert sum(frame.figures["throughput_gbps"] for frame in episode.superframes) > 0
    fates = {sent.fate for frame in episode.superframes for sent in frame.transmissions}
    assert fates <= {DELIVERED}


def test_windows_are_planned_for_the_links_that_are_clear():
    """The paper's odds would put nearly all of these links in outage."""
    keys = {"topology": {"buildings": [WALL], "radius_m": 900, "ues": 40, "sbs": 30}}
    keys |= {"mobility.model": "waypoint", "channel.blockage": "static"}
    deployment = deployment_of(keys)
    heard = (draws_of(deployment, 20).states > 0).sum((1, 2))
    assert 1000 < heard.max() <= Network.of(deployment).planning.heard_links


def test_windows_are_planned_for_links_that_pass_behind_a_building():
    keys = {"topology.ues": 40, "channel.blockage": "off", "mobility.speed_m_s": 15}
    deployment = Deployment(iabsim.load("city", keys).scenario, "evaluation")
    changes = (np.diff(draws_of(deployment, 300).states, axis=0) != 0).sum((1, 2))
    assert 10 < changes.max() <= Network.of(deployment).planning.link_changes < 5 * changes.max()


def test_each_episodes_topology_stands_outdoors_and_has_its_own_sight():
    keys = {"topology": TOPOLOGY | {"sbs": 12, "radius_m": 80}, "training.topology": "per-episode"}
    first, second = map(deployment_of(keys | STEADY, "training").in_episode, (0, 1))
    assert (first.mesh.is_los != second.mesh.is_los).any()
    assert all(one.city.are_outdoors(one.sbs_xy_m).all() for one in (first, second))


def test_the_environment_runs_and_pickles():
    env = IabEnv(iabsim.load(SCENE, {"mobility.model": "waypoint"}).scenario)
    env.reset(seed=1)
    copy = pickle.loads(pickle.dumps(env))
    for one in (env, copy):
        one.reset(seed=2)
    assert (env.state() == copy.state()).all()


@pytest.mark.parametrize(
    ("key", "value", "others"),
    [
        ("backhaul.los_decay_m", 50, SCENE),
        ("access.los_decay_m", 20, SCENE),
        ("access.blocked_fraction", 0.3, SCENE | {"channel.model": "umi"}),
        ("topology.default_height_m", 9, SCENE),
        ("access.blocked_fraction", 0.3, {}),
        ("topology.ue_height_m", 3, {}),
    ],
)
def test_a_key_without_effect_gets_a_remark(key, value, others):
    (remark,) = iabsim.load({}, others | {key: value}).remarks
    assert remark.startswith(f"{key} has no effect")


def test_nlos_keys_count_among_buildings_even_without_blockage():
    keys = {"access.nlos_exponent": 3, "backhaul.nlos_exponent": 3, "channel.blockage": "off"}
    assert not iabsim.load(SCENE, keys).remarks


def test_a_run_from_a_file_stands_alone_and_exports_its_tree(cli, tmp_path, brief):
    name = "</script><b>=1+1"
    ring = [[11 + x / 74_625, 48 + y / 111_190] for x, y in WALL["outline"]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    feature = {"type": "Feature", "geometry": geometry, "properties": {name: name}}
    (tmp_path / "b.geojson").write_text(json.dumps(feature))
    keys = {"buildings": "b.geojson", "mbs_latitude_deg": 48, "mbs_longitude_deg": 11}
    keys = {"topology": SCENE["topology"] | keys, "schemes": ["maddqn"]} | brief
    keys |= {"training.engine": "batched", "backhaul.routing": "fixed"}
    keys |= {"backhaul.parents": ["mbs", "sbs0", "sbs1"]}
    run = iabsim.run({}, keys, out="first")
    swept = iabsim.sweep({}, {"topology.sbs_height_m": [5, 50]}, keys | {"schemes": ["da"]}, jobs=1)
    assert len({row["throughput_gbps"] for row in swept.results()}) == 2
    iabsim.run({}, keys, out="first", resume=True)
    (tmp_path / "b.geojson").unlink()
    again = iabsim.evaluate(run, out="again")
    assert again.table("associations") == run.table("associations")
    assert again.summary["remarks"] == run.summary["remarks"]
    assert run.results()[0]["throughput_gbps"] <= run.summary["bound_gbps"]
    bare = iabsim.evaluate(run, {"topology.buildings": []}, out="bare")
    assert "as topology.buildings changed" in bare.summary["remarks"][-1]

    page = iabsim.write_report(again).read_text(encoding="utf-8")
    assert "&lt;/script&gt;&lt;b&gt;=1+1" in page and name not in page
    assert (
        '"buildings":[[' in page and "dcdad5" in (again.path / "figures/topology.svg").read_text()
    )
    features = json.loads((again.path / "network.geojson").read_text())["features"]
    links = {f["properties"].get("child"): f for f in features}
    assert [links[f"sbs{n}"]["properties"]["link"] for n in range(3)] == ["los", "los", "nlos"]
    expected = [[11, 48], [11 + 25 / 74_625, 48 + 60 / 111_190]]
    np.testing.assert_allclose(
        links["sbs0"]["geometry"]["coordinates"], expected, atol=1e-7, rtol=0
    )


def test_a_scenario_without_buildings_never_imports_shapely():
    code = "import sys, iabsim; iabsim.load('multihop'); sys.exit('shapely' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_run_that_was_stored_without_its_origin_resumes(tmp_path):
    (tmp_path / "a.csv").write_text("lat,lon\n48.0001,11")
    keys = {"sbs": str(tmp_path / "a.csv"), "mbs_latitude_deg": 48, "mbs_longitude_deg": 11}
    keys = {"topology": keys, "schemes": ["da"], "evaluation": {"superframes": 1}}
    stored = iabsim.run(keys, out=tmp_path / "run").scenario
    assert stored["topology"].pop("origin_deg") == [11, 48]
    (tmp_path / "run/scenario.toml").write_text(tomli_w.dumps(stored))
    assert iabsim.run(keys, out=tmp_path / "run", resume=True).is_finished
