import gzip
import json
import lzma
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iabsim
from iabsim.places import source

EXAMPLES = Path(__file__).parents[2] / "examples"
MBS = {"topology.mbs_latitude_deg": 45.0, "topology.mbs_longitude_deg": -70.0}
TRACKS = {"key": "mobility.tracks", "keys": {"mobility.model": "tracks"}}


@pytest.fixture
def read(tmp_path):
    def load(content, keys=None, name="sites.csv", key="topology.sbs"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (tmp_path / "s.toml").write_text("topology.radius_m = 2000")
        return iabsim.load(tmp_path / "s.toml", {key: name} | (keys or {}))

    return load


def collection(*geometries, **members):
    features = [{"type": "Feature", "properties": {}, "geometry": g} for g in geometries]
    return json.dumps({"type": "FeatureCollection", "features": features} | members)


def point(*coordinates):
    return {"type": "Point", "coordinates": coordinates}


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n12.5,-40\n1234.5,0.25\n",
        "\ufeffx_m,y_m\r\n12.5,-40\r\n1234.5,0.25",
        "x,y\r12.5,-40\r1234.5,0.25\r",
        "sep=;\nX;Y\n12,5;-40\n1.234,5;0,25\n",
        "X (m)\tY (m)\n12,5\t\u221240\n1 234,5\t0,25\n",
        'x,y\n"12,5",-40\n"1234,5","0,25"\n',
        'x,y\n12.5 m, -40 m\n"1,234.5",2.5E-1\n',
        'Poles, 2024\n,,\nName,Northing,Easting,\n"a,\nb",-40,12.5,\n\n,,\n#2,.25,1234.5,\n',
        "x,y\n# the first street\n12.5,-40\nx,y\n1234.5,0.25\n",
        "street,x,y\nGroße Straße,12.5,-40\nb,1234.5,0.25\n".encode("cp1252"),
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content).scenario.topology.sbs == [[12.5, -40], [1234.5, 0.25]]


@pytest.mark.parametrize(
    ("content", "x_m"),
    [
        ("x,y\n1.234,5", 1.234),
        ("x;y\n1,234;5", 1.234),
        ("x;y\n1.234;5,5", 1234),
        ("x;y\n1.234;5.5", 1.234),
        ('x,y\n"1,234",5.5', 1234),
    ],
)
def test_the_other_numbers_settle_three_digits_after_a_mark(read, content, x_m):
    assert read(content).scenario.topology.sbs[0][0] == x_m


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n3;4\n1.234;5", "line 3: x is 1.234, which could mean 1.234 or 1234"),
        ("x\ty\n1,234\t5", "line 2.*could mean"),
        ("x,y\n12,5,40,5", "line 2: it has 4 values under 2 headings"),
        ("title\nx,y\n\n1,2\n3,n/a", "line 5: y is 'n/a'"),
        ("n,x,y\na,1,2\nTotal,1,2", "line 3: 'Total' looks like a summary"),
        ("x,y\nnan,2", "line 2: x is 'nan'"),
        ("x,y\n1e999,2", "line 2: x is '1e999'"),
        ("x,y\n1,2\n3", "line 3: y is empty"),
        ('n,x,y\n"a,1,2\nb,3,4', "line 2.*quotes"),
        ("1,2\n3,4", "no header"),
        ("", "no header"),
        ("x,y\n1,2".encode("utf-16")[:2] + b"\xff\x01" * 9, "UTF-8"),
        ("Poles\nx,height\n1,2", "line 2: no header names .* are 'x', 'height'"),
        ("ID,X_GRID,Y_GRID\n1,10,0", "are 'ID', 'X_GRID', 'Y_GRID'.* the columns x and y"),
        (gzip.compress(b"x,y\n1,2", mtime=0), "compressed with gzip"),
        (lzma.compress(b"x,y\n1,2"), "compressed with xz"),
        ("x,y\n1,2".encode("utf-16"), "encoding is UTF-16"),
        ("x,y\n1,2".encode("utf-16-le"), "text in UTF-16"),
        ("lat,lon\n45°,-70°".encode("cp1252"), "line 2: .* The byte 0xb0 .* Windows-1252"),
        ("Breite,Länge\n45,-70".encode("cp1252"), "line 1: .* The byte 0xe4 .* Windows-1252"),
        ('<?xml version="1.0"?>\n<gpx>', "it seems to be GPX.*Give it as mobility.tracks"),
        ("X,Y\n7.00,46.00\n7.01,46.00\n9.00,47.50", "x and y look like degrees"),
        ("x,y\n1,2\n#N/A,#N/A", "line 3: x is '#N/A'"),
        ("name,x,y,note\na,1,2,\npole,12,10,20,", "line 3: it has 5 values under 4 headings"),
        ("ue,t,x,y\na,0,10,0\na,2,20,0", "it holds tracks.*mobility.tracks"),
        ("x,y,X\n1,2,3", "line 1: the header has 2 columns for x"),
        ("x,y", "no positions"),
        ("x,y,lat,lon\n1,2,45,-70", "both metres and degrees"),
        ("x,y\n-70.001,45\n-70,45.002", "line 2: x and y look like degrees"),
        ("lat,lon\n45,-70", "mbs_latitude_deg"),
        ("x,y\n3000,4000", "the nearest is 5,000 m away"),
    ],
)
def test_wrong_files_name_the_line_and_the_cause(read, content, message):
    with pytest.raises(iabsim.UsageError, match=f"topology.sbs: .*sites.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "lat,lon\n45,-70\n-70,45.001", "line 3.*swapped"),
        ("a.csv", "lat,lon\n45,70", "line 2.*west is negative"),
        ("a.csv", "lat,lon\n45,-70\n95,10", "line 3.*no such place"),
        ("a.csv", "lat,lon\n45,-70 W", "line 2: longitude is"),
        ("a.csv", "x,y\n-70,45", "look like degrees"),
        ("a.geojson", collection(point(-70, 45), point(45, -70)), "feature 2.*swapped"),
        ("a.geojson", collection({"type": "LineString"}), "feature 1: 'LineString'"),
        ("a.geojson", collection(point(-70, None)), "feature 1: the coordinates"),
        ("a.geojson", collection(point(1, 2), crs="EPSG:3857"), "WGS 84"),
        ("a.geojson", '{\n"type":', "line 2: it is not valid JSON"),
        ("a.geojson", "[" * 500_000, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_wrong_degrees(read, name, content, message):
    with pytest.raises(iabsim.UsageError, match=message):
        read(content, MBS, name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Longitude,Latitude\n-70,45.001\n-69.999,45"),
        ("a.csv", "lat;lng\n45,001° N;70 W\n45;69,999°W"),
        ("a.csv", "x,y,lat,lon\n1,2,45.001,-70\n3,4,45,-69.999"),
        ("a.geojson", collection(point(-70, 45.001, 8), point(-69.999, 45))),
        (
            "a.JSON",
            collection({"type": "MultiPoint", "coordinates": [[-70, 45.001], [-69.999, 45]]}),
        ),
    ],
)
def test_degrees_become_metres_east_and_north(read, name, content):
    # At 45 degrees on WGS 84, a degree of latitude is 111,132 m and one of longitude 78,847 m.
    sites = read(content, MBS, name).scenario.topology.sbs
    np.testing.assert_allclose(sites, [[0, 111.132], [78.847, 0]], atol=0.002)


def test_the_date_line_is_no_edge(read):
    keys = {"topology.mbs_latitude_deg": 45.0, "topology.mbs_longitude_deg": 180.0}
    sites = read("lat,lon\n45,-179.999", keys).scenario.topology.sbs
    np.testing.assert_allclose(sites, [[78.847, 0]], atol=0.002)


def test_every_site_is_accounted_for(read):
    keys = {"topology.mbs_x_m": 5e5, "topology.mbs_y_m": 4e6, "topology.keep_sbs": 3}
    offsets_m = [11, 10, -2000, 2001, 1500, 1490]
    rows = "".join(f"pole,{500_000 + x_m},4000000\n" for x_m in offsets_m)
    loaded = read(f"name,x,y\n{rows}planned,,\n", keys)
    assert loaded.scenario.topology.sbs == [[10, 0], [-2000, 0], [1500, 0]]
    assert loaded.remarks == [
        "topology.sbs: 6 sites read from sites.csv, 1 more without a position (first at line 8), "
        "1 clipped (over 2000 m from the MBS at x = 500000 m, y = 4000000 m), 2 thinned out, "
        "3 kept."
    ]
    assert loaded.scenario.resolved(Path("nowhere")) == (loaded.scenario, [])


@pytest.mark.parametrize(
    ("content", "sites", "remark"),
    [
        ("id,x,y\na,10,20\n#b,50,60", [[10, 20]], "1 more commented out (first at line 3)"),
        ("id,x,y\n1,10,20\n#2,50,60\n// 3,5,6", [[10, 20]], "2 more commented out"),
        ("x,y\n# north, then south, of it\n10,20\n#50,60", [[10, 20]], "commented out"),
        ("id,x,y\n#a,10,20\n#b,50,60", [[10, 20], [50, 60]], "2 kept"),
        ("name,x,y,note\n路灯\uff0c12,10,20,", [[10, 20]], "1 kept"),
        ("x\uff0cy\n\uff11\uff10\uff0c20", [[10, 20]], "1 kept"),
        ('"Pole\nheight, m",x,y,z\n5,1,2,7', [[1, 2]], "1 kept"),
        ('"Poles\nx,y\n1,2', [[1, 2]], "1 kept"),
        ("x_m,y_m\n7,46\n7.01,46\n9,47.5", [[7, 46], [7.01, 46], [9, 47.5]], "3 kept"),
        ("time,x,y\n0,1,2\n9,3,4", [[1, 2], [3, 4]], "for UEs that move, set mobility.tracks"),
    ],
)
def test_rows_that_are_easy_to_misread(read, content, sites, remark):
    loaded = read(content)
    assert loaded.scenario.topology.sbs == sites
    assert remark in loaded.remarks[0]


def test_a_feature_without_geometry_is_counted(read):
    (remark,) = read(collection(point(-70, 45), None), MBS, "a.geojson").remarks
    assert "1 more without a position (first at feature 2)" in remark


@given(st.permutations([[float(x), float(x * x % 7)] for x in range(12)]), st.integers(1, 11))
def test_thinning_is_nested_and_ignores_the_order_of_rows(sites, keep):
    def kept(role, listed, count):
        keys = {f"topology.{role}": listed, f"topology.keep_{role}": count}
        return set(map(tuple, getattr(iabsim.load({}, keys).scenario.topology, role)))

    for role in ("sbs", "ues"):
        assert len(kept(role, sites, keep)) == keep
        assert kept(role, sites, keep) < kept(role, sorted(sites), keep + 1)


def test_the_seed_picks_the_ues(read):
    content = "x,y\n" + "".join(f"{x},0\n" for x in range(50))
    first, again, other = (
        read(content, {"topology.keep_ues": 5, "seed": seed}, key="topology.ues").scenario.topology
        for seed in (1, 1, 2)
    )
    assert first.ues == again.ues != other.ues


def test_limits(read, monkeypatch):
    with pytest.raises(iabsim.UsageError, match=r"keep_sbs is 2, but there are only 1"):
        read("x,y\n1,2", {"topology.keep_sbs": 2})
    with pytest.raises(iabsim.UsageError, match=r"limit is 5,000\. Set topology\.keep_sbs"):
        read("x,y\n" + "1,2\n" * 5001)
    with pytest.raises(iabsim.UsageError, match="no such file"):
        iabsim.load({}, {"topology.ues": "absent.csv"})
    monkeypatch.setattr(source, "MAX_POSITIONS", 2)
    with pytest.raises(iabsim.UsageError, match="more than 2 positions"):
        read("x,y\n" + "1,2\n" * 3)
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 5)
    with pytest.raises(iabsim.UsageError, match="larger than 5 bytes"):
        read("x,y\n1,2")


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("0", "2,5"),
        ("1700000000", "1700000002.5"),
        ("9:59:59", "10:00:01.5"),
        ("2024-05-17 23:59:59", "2024-05-18T00:00:01.5"),
        ("2024-05-17T10:00:00+01:00", "2024-05-17T09:00:02.5Z"),
    ],
)
def test_tracks_set_the_ues(read, early, late):
    rows = f"ue10;{late};7;8\nue2;{late};3;4\nue2;{early};1;2\nue2;{early};1;2"
    loaded = read(f"UE;Time;X;Y\n{rows}", **TRACKS)
    assert loaded.scenario.mobility.tracks == [[[0, 1, 2], [2.5, 3, 4]], [[2.5, 7, 8]]]
    assert loaded.scenario.topology.ues == [[1, 2], [7, 8]]
    assert "1 of them a single point" in loaded.remarks[0]
    assert loaded.scenario.resolved(Path("nowhere")) == (loaded.scenario, [])


def test_a_track_is_clipped_only_if_it_never_enters_the_disc(read):
    rows = "through,0,-3000,0\nthrough,90,3000,0\npast,0,-3000,2500\npast,9,3000,2500"
    loaded = read(f"ue,t,x,y\n{rows}", **TRACKS)
    assert loaded.scenario.topology.ues == [[-3000, 0]]
    for count in ("2 tracks read from 4 rows", "1 clipped", "1 of them followed beyond"):
        assert count in loaded.remarks[0]


@pytest.mark.parametrize(
    ("content", "tracks"),
    [
        (
            "ue,t,x,y\nfar,0,9000,0\nfar,10,9010,0\nnear,86400,10,0\nnear,86410,60,0",
            [[[0, 10, 0], [10, 60, 0]]],
        ),
        (
            "ue,date,time,x,y\na,2024-05-18,09:30:05,100,10\na,2024-05-17,09:30:10,14,10",
            [[[0, 14, 10], [86395, 100, 10]]],
        ),
        (
            "ue,date,time,x,y\na,17/05/24,09:30:00,0,10\na,17/05/24,09:30:10,14,10",
            [[[0, 0, 10], [10, 14, 10]]],
        ),
        ("ue,time,x,y\na,23:59:50,0,10\na,24:00:00,14,10", [[[0, 0, 10], [10, 14, 10]]]),
        (
            "ue,t,x,y\naB,0,0,10\nAb,5,100,10\naB,10,1,10",
            [[[5, 100, 10]], [[0, 0, 10], [10, 1, 10]]],
        ),
    ],
)
def test_tracks_that_are_easy_to_misread(read, content, tracks):
    assert read(content, **TRACKS).scenario.mobility.tracks == tracks


@pytest.mark.parametrize("other", ["Walker", "walker.", "wal ker"])
def test_names_that_may_be_one_are_pointed_out(read, other):
    (remark,) = read(f"ue,t,x,y\nwalker,0,1,2\n{other},5,3,4", **TRACKS).remarks
    assert "2 of them separate UEs with names as alike as" in remark and repr(other) in remark


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_track_that_is_thinned_out_does_not_set_the_start(read, seed):
    rows = "".join(f"{n},{100 * n},{n},0\n{n},{100 * n + 7},{n},9\n" for n in range(20))
    keys = TRACKS["keys"] | {"topology.keep_ues": 1, "seed": seed}
    (track,) = read(f"ue,t,x,y\n{rows}", keys, key="mobility.tracks").scenario.mobility.tracks
    assert [time_s for time_s, _, _ in track] == [0, 7]


DAY_AND_A_HALF = "".join(f"a,{hour % 24}:{hour:02}:00,{hour},9\n" for hour in range(0, 36, 3))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ue,time,x,y\nb,00:00:10,28,10\na,23:59:50,0,10", "line 2: .* line 3.*midnight"),
        (f"ue,time,x,y\n{DAY_AND_A_HALF}", "line 10: .* line 9.*midnight"),
        ("ue,date,t,x,y\na,01/02/24,9:00:00,1,2\na,02/02/24,9:00:05,3,4", "line 2: date is"),
        ("ue,Datum,t,x,y\na,1.2.24,9:00:00,1,2\na,2.2.24,9:00:05,3,4", "'Datum' holds several"),
        ("ue,day,t,x,y\na,1,50,1,2\na,2,10,3,4", "several dates"),
        ("ue,time,x,y\na,45429.39583,0,10\na,45429.39595,14,10", "line 3: .*spreadsheet's days"),
        ("ue,time,x,y\na,0,0,10\na,1,900,10", "line 3: UE 'a' moves 900.0 m in the 1 s since"),
        ("ue,t,x,y\na,0,7,46\na,9,7.001,46\nb,0,9,47\nb,9,9,47.001", "look like degrees"),
        ("ue,time,x,y\na,0,1,2\na,0,3,4", "line 3: UE 'a' is somewhere else .* line 2"),
        ("ue,when,x,y\na,0,1,2", "line 1: .* no column for time.*tracks_columns.time"),
        ("ue,time,x,y\n,0,1,2", "line 2: ue is empty"),
        ("ue,time,x,y\na,01/02/2024,1,2", "line 2: time is"),
        ("ue,time,x,y\na,17000000000000,1,2", "line 2: time is .* mobility.time_unit"),
        ("ue,time,x,y\na,2024-05-17T10:00Z,1,2\na,2024-05-17T11:00,1,2", "line 3: time is"),
    ],
)
def test_wrong_tracks(read, content, message):
    with pytest.raises(iabsim.UsageError, match=message):
        read(content, **TRACKS)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mobility": {"model": "tracks", "tracks": [[[1, 0, 0], [1, 5, 5]]]}}, "ue0 must rise"),
        ({"mobility": {"model": "tracks", "tracks": [[[0, 1e9, 0]]]}}, "ue0 goes over"),
        ({"mobility": {"model": "tracks"}}, "Set mobility.tracks"),
        ({"mobility": {"tracks": [[[0, 0, 0]]]}}, "Also set mobility.model"),
        ({"mobility": {"model": "waypoint"}, "evaluation": {"superframes": 10**9}}, "waypoints"),
        ({"topology": {"mbs_latitude_deg": 45}}, "go together"),
    ],
)
def test_wrong_keys(keys, message):
    with pytest.raises(iabsim.UsageError, match=message):
        iabsim.load(keys)


def test_other_models_start_the_same_ues_from_the_tracks():
    keys = {"mobility": {"model": "static", "tracks": [[[0, 1, 2], [5, 3, 4]]]}}
    loaded = iabsim.load(keys | {"topology": {"ues": 9}})
    assert (loaded.scenario.topology.ues, loaded.scenario.mobility.tracks) == ([[1, 2]], None)
    assert [remark.split()[0] for remark in loaded.remarks] == ["topology.ues", "mobility.tracks"]


@pytest.mark.parametrize(
    ("key", "value", "inert", "active"),
    [
        ("topology.keep_sbs", 1, {}, {"topology.sbs": [[1, 2], [3, 4]]}),
        (
            "topology.mbs_x_m",
            5,
            {},
            {"mobility.tracks": str(EXAMPLES / "walks.csv"), "mobility.model": "static"},
        ),
        ("mobility.speed_m_s", 9, {}, {"mobility.model": "waypoint"}),
        ("activity.mean_on_s", 9, {}, {"activity.mean_off_s": 1}),
        ("channel.blockage_hold_ms", 9, {}, {"evaluation.channel.blockage": "markov"}),
        ("access.los_exponent", 3, {"channel.model": "umi"}, {"evaluation.channel.model": "umi"}),
    ],
)
def test_a_key_without_effect_gets_a_remark(key, value, inert, active):
    def is_remarked(others):
        return any(
            f"{key} has no effect" in r for r in iabsim.load({}, {key: value} | others).remarks
        )

    assert is_remarked(inert)
    assert not is_remarked(active)


def test_the_run_folder_stands_without_the_files(cli, tmp_path):
    shutil.copytree(EXAMPLES, "mine")
    brief = ("--set", "evaluation.superframes=10", "--no-report")
    first = cli("run", "mine/streets.toml", "--out", "first", *brief)
    assert "11 sites read from lamp_posts.csv, 2 clipped" in first.stderr
    shutil.rmtree("mine")
    assert cli("run", "first/scenario.toml", "--out", "second", *brief).returncode == 0
    for name in ("scenario.toml", "superframes.csv", "associations.csv"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()
    saved = tomllib.loads((tmp_path / "first/scenario.toml").read_text())
    assert (len(saved["topology"]["sbs"]), len(saved["mobility"]["tracks"])) == (6, 4)
