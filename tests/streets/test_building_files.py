import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from pyproj import Transformer

import iabsim
from iabsim.places import buildings as reading

# At 45 degrees on WGS 84, a degree of latitude is 111,132 m and one of longitude 78,847 m.
MBS = {"topology.mbs_latitude_deg": 45.0, "topology.mbs_longitude_deg": -70.0}


def ring(west, south, east, north):
    corners = [(west, south), (east, south), (east, north), (west, north), (west, south)]
    return [[-70 + x / 78_847, 45 + y / 111_132] for x, y in corners]


def feature(kind="Polygon", coordinates=None, **properties):
    geometry = {"type": kind, "coordinates": coordinates or [ring(10, 20, 40, 60)]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


@pytest.fixture
def read(tmp_path):
    def load(*features, keys=MBS, text=None, **members):
        collection = {"type": "FeatureCollection", "features": features} | members
        (tmp_path / "b.geojson").write_text(text or json.dumps(collection), encoding="utf-8")
        return iabsim.load({}, {"topology.buildings": str(tmp_path / "b.geojson")} | keys)

    return load


def bounds(corners):
    return pytest.approx([*np.min(corners, 0), *np.max(corners, 0)], abs=0.01)


def test_polygons_multipolygons_and_courtyards_and_the_account_of_the_rest(read):
    parts = [[ring(-90, 0, -50, 40), ring(-80, 10, -60, 30)], [ring(-30, 0, -20, 10)]]
    loaded = read(
        feature(height=12),
        feature("MultiPolygon", parts, **{"building:levels": "4"}),
        feature("Point", [-70, 45]),
        feature("LineString", ring(0, 0, 5, 5)),
        feature(leisure="park"),
        feature(building="yes", location="underground"),
        feature(coordinates=[ring(900, 0, 910, 10)]),
        {"type": "Feature", "geometry": None},
    )
    first, second, third = loaded.scenario.topology.buildings
    assert bounds(first.outline) == [10, 20, 40, 60] and len(first.outline) == 4
    assert bounds(second.courtyards[0]) == [-80, 10, -60, 30]
    assert (first.height_m, second.height_m, third.height_m) == (12, 12, 12)
    for count in (
        "4 buildings read from b.geojson",
        "2 more with another geometry than a polygon (first at feature 3)",
        "2 more tagged as open ground or as underground",
        "1 more without a position",
        "1 clipped",
        "3 kept. Of those, 1 have a height, 2 have levels of 3 m, and 0 take",
    ):
        assert count in loaded.remarks[0]
    assert loaded.scenario.resolved(Path("nowhere")) == (loaded.scenario, [])
    assert iabsim.load(tomllib.loads(loaded.toml())).scenario == loaded.scenario


@pytest.mark.parametrize(
    ("properties", "keys", "height_m"),
    [
        ({"height": "12.13 m", "building:levels": 9}, {}, 12.13),
        ({"HEIGHT": "12,5"}, {}, 12.5),
        ({"height_m": 7}, {}, 7),
        ({"height": "40 ft"}, {}, 12.192),
        ({"height": "7'4\""}, {}, 2.235),
        ({"height": None, "building:levels": "3.5"}, {}, 10.5),
        ({"height": "12;15", "levels": 2}, {"level_height_m": 4}, 8),
        ({"tags": {"height": "9"}}, {}, 9),
        ({"height": None, "other_tags": '"roof:height"=>"2","height"=>"9"'}, {}, 9),
        ({"height": -1}, {}, 15),
        ({"height": True}, {"default_height_m": 6}, 6),
        ({"height": 3, "ROOF": 100}, {"buildings_columns": {"height_ft": "roof"}}, 30.48),
        ({"kerrokset": 5}, {"buildings_columns": {"levels": "kerrokset"}}, 15),
    ],
)
def test_heights_as_people_write_them(read, properties, keys, height_m):
    loaded = read(feature(**properties), keys=MBS | {"topology": keys})
    assert loaded.scenario.topology.buildings[0].height_m == height_m
    assert len(loaded.remarks) == 1


def test_a_height_that_is_not_understood_is_pointed_out(read):
    assert "first 'tall' in feature 1" in read(feature(height="tall")).remarks[0]
    assert "If one of 'heightroof', 'bin' is" in read(feature(bin=1, heightroof=80)).remarks[0]
    with pytest.raises(iabsim.UsageError, match=r"no building has the property 'h'.*'bin'"):
        read(feature(bin=1), keys=MBS | {"topology.buildings_columns.height_m": "h"})


@pytest.mark.parametrize("code", [32619, 3857, 2249], ids=["UTM", "Web Mercator", "US feet"])
def test_a_file_on_another_grid(read, code):
    to_grid = Transformer.from_crs(4326, code, always_xy=True)
    corners = [[*to_grid.transform(*corner), 0] for corner in ring(10, 20, 40, 60)]
    crs = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{code}"}}
    (building,) = read(feature(coordinates=[corners]), crs=crs).scenario.topology.buildings
    assert bounds(building.outline) == [10, 20, 40, 60]
    with pytest.raises(iabsim.UsageError, match="not degrees, and it names no other crs"):
        read(feature(coordinates=[corners]))
    if code != 32619:
        with pytest.raises(iabsim.UsageError, match="not in true metres"):
            read(feature(coordinates=[corners]), crs=crs, keys={"topology.mbs_x_m": 0})


def test_a_file_in_metres(read):
    corners = [[[510, 20], [540, 20], [540, 60]]]
    topology = read(feature(coordinates=corners), keys={"topology.mbs_x_m": 500}).scenario.topology
    assert bounds(topology.buildings[0].outline) == [10, 20, 40, 60]
    with pytest.raises(iabsim.UsageError, match="in degrees, so the MBS needs a position"):
        read(feature(), keys={"topology.mbs_x_m": 0})


def test_an_outline_that_crosses_itself_is_repaired(read):
    a, b, c, d, _ = ring(10, 20, 40, 60)
    loaded = read(feature(coordinates=[[a, c, b, d, a]]))
    assert [len(part.outline) for part in loaded.scenario.topology.buildings] == [3, 3]
    assert "1 with a faulty outline" in loaded.remarks[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (feature("Point", [-70, 45]), "no Polygon or MultiPolygon"),
        (feature(coordinates=[[c[::-1] for c in ring(1, 2, 30, 40)]]), "feature 1.*swapped"),
        (feature(coordinates=[ring(5000, 0, 5010, 9)]), "nearest is about 5,000 m"),
        (feature(coordinates=[[[-70, 45], [-70, None], [-70, 45]]]), "feature 1: the coordinates"),
        (feature(coordinates=ring(1, 2, 30, 40)), "feature 1: the coordinates"),
        (feature("MultiPolygon", [ring(1, 2, 30, 40)]), "feature 1: the coordinates"),
        (feature(coordinates=[[[-70, 45]] * 4]), "none of its buildings has an area"),
        ({"elements": []}, "Overpass"),
        ('<?xml version="1.0"?>\n<osm version="0.6">', "OpenStreetMap's own XML"),
        ("\0\0\0\r\n\tOSMHeader", "PBF"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_wrong_files(read, given, message):
    with pytest.raises(iabsim.UsageError, match=f"topology.buildings: .*b.geojson.*{message}"):
        read(text=given if isinstance(given, str) else json.dumps(given))


SQUARE = [[10, 10], [20, 10], [20, 20], [10, 20]]


@pytest.mark.parametrize(
    ("building", "message"),
    [
        ({"outline": SQUARE, "height": 9}, "Did you mean 'topology.buildings.height_m'"),
        ({"outline": SQUARE, "height_m": -1}, "topology.buildings.height_m: -1"),
        ({"outline": SQUARE[:2]}, "topology.buildings.outline"),
        ({"outline": [[10, 10], [20, 20], [20, 10], [10, 20]]}, "building 1 is no polygon"),
        ({"outline": [[11, 48], [11.001, 48], [11, 48.001]]}, "look like degrees"),
        ({"outline": [[-300, -300], [300, -300], [300, 300], [-300, 300]]}, "no open ground"),
    ],
)
def test_wrong_lists(building, message, tmp_path):
    with pytest.raises(iabsim.UsageError, match=message):
        iabsim.run({"topology": {"buildings": [building]}}, out=tmp_path)


def test_limits(read, monkeypatch):
    circle = [[50 + 9 * np.cos(a), 9 * np.sin(a)] for a in np.arange(0, 6.28, 2e-4)]
    with pytest.raises(iabsim.UsageError, match="with 1,000 stations the limit is 30,000"):
        iabsim.load({"topology": {"sbs": 999, "buildings": [{"outline": circle}]}})
    monkeypatch.setattr(reading, "MAX_POSITIONS", 7)
    with pytest.raises(iabsim.UsageError, match="over 7 corners"):
        read(feature(), feature())
    monkeypatch.setattr(reading, "MAX_FILE_CORNERS", 9)
    with pytest.raises(iabsim.UsageError, match="more than 9 positions"):
        read(feature(), feature())


def test_nodes_may_not_go_where_the_buildings_were_clipped(read):
    loaded = read(feature(), feature(coordinates=[ring(300, 0, 310, 9)]))
    saved = tomllib.loads(loaded.toml())
    with pytest.raises(iabsim.UsageError, match=r"can be 400 m from the MBS.*clipped"):
        iabsim.load(saved, {"topology.radius_m": 400})
    iabsim.load(saved, {"topology.radius_m": 400, "topology.buildings": [{"outline": SQUARE}]})
    assert len(loaded.changed({"topology.ues": [[320, 0]]}).scenario.topology.buildings) == 2
